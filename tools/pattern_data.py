"""Direction fields with known classes: rolled prints, thinned crops, and zero-pole fields."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from edged.pattern import CLASSES
from edged.pattern.registration import Directions, directions
from edged.synthetic import random_flow
from edged.template import CELL
from tools import corpus
from tools.data import THINNED, Sample, samples
from tools.pattern_copies import PLACES

THINNED_CELLS = 38
"""The crops' ridges are two thirds of the usual distance apart, so their 200 pixels stand for about 304."""


@dataclass(frozen=True)
class Labelled:
    flow: Directions
    label: int
    finger: int
    kind: str
    """"rolled", "damaged" (part of a rolled print, spoilt and extracted again), "thinned" or "synthetic"."""
    validates: bool = False


def real_fields() -> list[Labelled]:
    def labelled(flow: Directions, sample: Sample, kind: str) -> Labelled:
        # Thinned crops are most of the fingers, so only a third of the held-out ones are spared.
        validates = sample.held_out and (kind != "thinned" or int(sample.subject) % 3 == 0)
        return Labelled(flow, CLASSES.index(sample.pattern), int(sample.subject), kind, validates)

    rolled = [
        labelled(directions(impression.field), impression.sample, "damaged" if impression.damaged else "rolled")
        for impression in corpus.load()
        if impression.sample.source == "sd4"
    ]
    crops = [sample for sample in samples(thinned=True) if sample.source == THINNED]
    return rolled + [labelled(thinned_flow(sample), sample, "thinned") for sample in crops]


def thinned_flow(sample: Sample) -> Directions:
    """From the structure tensor of the lines, weighted by their coherence and density."""
    lines = cv2.GaussianBlur(cv2.imread(str(sample.path), cv2.IMREAD_GRAYSCALE).astype(np.float32), None, 1.1)
    x, y = cv2.Sobel(lines, -1, 1, 0), cv2.Sobel(lines, -1, 0, 1)
    tensor = cv2.resize(cv2.merge([y * y - x * x, -2 * x * y, x * x + y * y]), (2 * THINNED_CELLS,) * 2, None, 0, 0, 3)
    tensor = cv2.resize(cv2.GaussianBlur(tensor, None, 1.1), (THINNED_CELLS,) * 2, interpolation=cv2.INTER_AREA)
    cosine, sine, energy = cv2.split(tensor)
    length = np.hypot(cosine, sine) + 1e-3
    weight = np.clip(length / (energy + 1e-3) / 0.3, 0, 1) * np.clip(4 * energy / np.median(energy) - 0.6, 0, 1)
    return cv2.merge([cosine / length * weight, sine / length * weight, weight])


def synthetic_field(dice: np.random.Generator) -> Labelled:
    """A loop, or a whorl whose cores may lie far apart: real ones of that kind are few, and pass for loops."""
    pattern = dice.choice(list("LRWW"))
    flow = random_flow(pattern, dice)
    if pattern == "W":
        apart = dice.uniform(20, 170) * np.exp(1j * dice.normal(np.pi / 2, 0.5))
        deltas = tuple(delta + 0.5j * apart.imag for delta in flow.deltas)
        flow = replace(flow, cores=(flow.cores[0], flow.cores[0] + apart), deltas=deltas)
    doubled = 2 * flow.orientation(CELL * PLACES.real, CELL * PLACES.imag)
    inside = (np.abs(CELL * PLACES.real) < dice.uniform(150, 240)).astype(np.float32)
    field = cv2.merge([np.cos(doubled) * inside, np.sin(doubled) * inside, inside])
    return Labelled(field, CLASSES.index(pattern), -1, "synthetic")
