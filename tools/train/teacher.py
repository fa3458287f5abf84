"""Model-made labels for the flow network, from slow classical analysis that says nothing where it is unsure."""

import cv2
import numpy as np

from edged.core.template import CELL, USUAL_PERIOD, Floats, Grey
from edged.ridges.contrast import SHRINK, normalise
from edged.ridges.field import fit_field
from edged.ridges.filters import contextual
from edged.ridges.flow import Flow
from edged.ridges.masks import main_parts
from edged.ridges.patches import patches_of

INSIDE, OUTSIDE, COSINE, SINE, LOG_PERIOD, TRUST = range(6)
_REACH = (0.6, 0.45)
"""Wider than in extraction, as nothing has cleaned these ridges yet."""


def blur(values: Floats, sigma: float) -> Floats:
    return cv2.GaussianBlur(values.astype(np.float32), None, sigma)


def disc(radius: int) -> Grey:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def on_cells(values: Floats) -> Floats:
    return cv2.resize(values, None, fx=SHRINK / CELL, fy=SHRINK / CELL, interpolation=cv2.INTER_AREA)


def labels(image: Grey, card: bool) -> tuple[Floats, Floats]:
    """(rows, columns, 6) on the field's cells, and clean ridges at half resolution.

    A cell may be neither INSIDE nor OUTSIDE.
    The top of a `card` holds a ruled line and text, which pass for ridges, so nothing is said of it.
    """
    darkness, contrast = np.moveaxis(normalise(image), 2, 0).copy()
    across, down = np.gradient(cv2.resize(darkness, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC))[::-1]
    tensor = np.dstack([down**2 - across**2, -2 * across * down, across**2 + down**2])
    tensor = cv2.resize(tensor, darkness.shape[::-1], interpolation=cv2.INTER_AREA)
    near, far = on_cells(blur(tensor, 2.6)), on_cells(blur(tensor, 6))
    coherence = np.hypot(near[..., 0], near[..., 1]) / (near[..., 2] + 1e-4)
    mixed = near + np.clip((0.7 - coherence) * 5, 0, 3)[..., None] * far
    doubled = np.arctan2(mixed[..., 1], mixed[..., 0])
    everywhere, ones = np.ones(doubled.shape, bool), np.ones(doubled.shape, np.float32)
    period = USUAL_PERIOD * ones
    for _ in range(5):  # each pass moves the filter's period towards the peak of the local spectrum
        flow = Flow(everywhere, doubled / 2 % np.float32(np.pi), period, ones)
        waves = contextual(1.2 * darkness, flow, _REACH)  # as strong as restored ridges are
        field = fit_field(patches_of(waves, flow), flow)
        weight = field.confidence**3
        period = np.exp(blur(weight * np.log(field.period), 1.5) / blur(weight, 1.5))
    contrast = on_cells(contrast)
    ridged = (field.confidence > 0.55) & (blur(coherence, 1) > 0.3)
    level = np.quantile(contrast[ridged], 0.6) if ridged.any() else 1
    ridged &= contrast > level - 0.3
    if card:
        ridged[:12] = False
    core = main_parts(cv2.morphologyEx(ridged.astype(np.uint8), cv2.MORPH_OPEN, disc(2)) > 0).astype(np.uint8)
    hull = np.zeros_like(core)
    if core.any():
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(core)), 1)
    inside = (cv2.morphologyEx(core, cv2.MORPH_CLOSE, disc(4)) > 0) & (hull > 0)
    distance = cv2.distanceTransform(1 - hull, cv2.DIST_L2, 3)
    outside = (distance > 0) & (contrast < level - 0.36)
    outside |= (distance > 2) & (blur(field.confidence, 1.5) < 0.45) & (not card)
    trust = inside * np.clip((field.confidence - 0.45) * 4, 0, 1)
    planes = [inside, outside, np.cos(doubled), np.sin(doubled), np.log(period / USUAL_PERIOD), trust]
    return np.dstack(planes).astype(np.float32), waves[0] / np.sqrt((waves**2).sum(0) + 0.115) * 1.1
