"""From an image, or a record's minutiae, to a template and its description."""

from dataclasses import replace

import cv2
import numpy as np

from edged.core import packing
from edged.core.network import sigmoid
from edged.core.template import (
    CELL,
    DPI,
    MOST_MINUTIAE,
    QUALITY,
    Description,
    Floats,
    Grey,
    Minutiae,
    RidgeField,
    Template,
    X,
    Y,
)
from edged.extraction.model import Model
from edged.extraction.plausibility import require_plausible
from edged.extraction.quality import distances, quality, require_minutiae, require_ridges
from edged.extraction.resolution import at_working_period, require_resolution
from edged.extraction.touch import one_touch
from edged.minutiae.detection import find_candidates, select
from edged.ridges.contrast import SHRINK
from edged.ridges.filters import to_grey
from edged.ridges.masks import Mask, main_parts
from edged.ridges.strength import strength_of

RECORD_QUALITY = 0.8
"""Quality given to every minutia of a minutiae record: vendors' own figures share no scale."""
_SAME_MINUTIA = 3.0
"""Pixels within which a record lists one minutia twice."""


def extract(image: Grey, model: Model, pictures: dict[str, Grey] | None = None, dpi: float = DPI) -> Template:
    """Raises PoorQualityError, with advice. `pictures` collects the stages, even then.

    The image is at 500 dpi already. `dpi` is what the capture was taken to have, for the advice to name.
    """
    working, ridges, scale = at_working_period(image, model.flow)
    if pictures is not None:
        stages = {"normalised": ridges.normalised, "restored": ridges.restored, "filtered": ridges.waves[0]}
        pictures.update({name: _picture(darkness, image, scale) for name, darkness in stages.items()})
    require_ridges(ridges.field, image.shape)
    strength = strength_of(working, ridges)
    ridges = one_touch(ridges, strength)
    require_ridges(ridges.field, image.shape)  # of what is left
    require_finger = model.finger_test(image, ridges, scale) if model.finger_test else None
    candidates, cues = find_candidates(ridges)
    minutiae = select(candidates, sigmoid(model.minutia_quality(cues)[:, 0]))
    template = _accepted(minutiae, ridges.field, scale)
    require_resolution(template, dpi)
    if require_finger:
        require_finger(template)
    return replace(template, strength=strength)


def without(template: Template, cells: Mask) -> Template:
    """An image's template without `cells` and their minutiae. Raises PoorQualityError if too little is left."""
    assert template.field is not None
    kept = main_parts(template.field.mask & ~cells)
    field = replace(template.field, confidence=template.field.confidence * kept)
    require_ridges(field)
    columns, rows = np.clip(template.minutiae[:, [X, Y]] // CELL, 0, np.subtract(kept.shape[::-1], 1)).astype(int).T
    return replace(_accepted(template.minutiae[kept[rows, columns]], field, template.scale), strength=template.strength)


def enhance(image: Grey, model: Model) -> Grey:
    """The contextual filter's output."""
    _, ridges, scale = at_working_period(image, model.flow)
    return _picture(ridges.waves[0], image, scale)


def from_minutiae(minutiae: Minutiae) -> Template:
    """The template of a minutiae record. Raises PoorQualityError."""
    template = untested_record(minutiae)
    require_plausible(template.minutiae)
    return template


def untested_record(minutiae: Minutiae) -> Template:
    """The template of a record's minutiae, without asking whether a finger could have given them."""
    best = minutiae[np.argsort(-minutiae[:, QUALITY], kind="stable")[:MOST_MINUTIAE]]
    best = best[~np.tril(distances(best) < _SAME_MINUTIA, -1).any(axis=1)]
    best[:, QUALITY] = RECORD_QUALITY
    return _accepted(best, None)


def describe(template: Template, model: Model) -> Description:
    return model.describer(template)


def _accepted(minutiae: Minutiae, field: RidgeField | None, scale: float = 1.0) -> Template:
    template = Template(minutiae, field, quality(minutiae), scale)
    require_minutiae(template)
    return packing.rounded(template)


def _picture(darkness: Floats, image: Grey, scale: float) -> Grey:
    """A picture of `darkness` at the image's own size."""
    step = scale / SHRINK
    onto = np.array([[step, 0, (step - 1) / 2], [0, step, (step - 1) / 2]])
    brightness = cv2.warpAffine(-darkness, onto, image.shape[::-1], flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
    return to_grey(np.asarray(brightness, np.float32))
