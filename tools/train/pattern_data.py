"""Direction fields to train on: rolled prints, flat ones, thinned crops, and zero-pole fields."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from edged.core.template import CELL
from edged.pattern import CLASSES
from edged.pattern.embedding import Embedding
from edged.pattern.grids import Grid, core
from edged.pattern.registration import Directions, directions, mirrored
from edged.pattern.training import Examples
from edged.synthetic.flow import Flow, random_flow
from tools.data import THINNED
from tools.train import corpus
from tools.train.pattern_copies import PLACES, Build, altered, clouds
from tools.train.view_network import stored_views

SYNTHETIC_SHARES = (0.08, 0.3, 0.3, 0.06, 0.26)
"""Of the CLASSES: nearly nature's, with more arches."""


@dataclass(frozen=True)
class Field:
    flow: Directions
    kind: str
    """"rolled", "flat", "damaged" (part of either, spoilt and extracted again), "thinned" or "synthetic"."""
    label: int | None
    finger: int
    held_out: bool = False

    @cached_property
    def centre(self) -> complex:
        row, column = core(self.flow)
        return complex(column, row)

    def copy(self, build: Build, partial: bool, flipped: bool, dice: Generator) -> np.ndarray:
        """The stored views of another impression."""
        flow = altered(self.flow, self.centre, build, partial, dice)
        return stored_views(mirrored(flow) if flipped else flow)


def real_fields() -> list[Field]:
    fingers: dict[str, int] = {}
    fields = []
    for impression in corpus.load():
        sample, flow = impression.sample, directions(impression.field)
        finger = fingers.setdefault(sample.finger, len(fingers))
        label = CLASSES.index(sample.pattern) if sample.pattern else None
        if sample.source == THINNED:
            # Thinned crops are most of the fingers, so only a third of the held-out ones are spared.
            fields.append(Field(flow, "thinned", label, finger, sample.held_out and int(sample.subject) % 3 == 0))
        else:
            kind = "damaged" if impression.damaged else "rolled" if sample.pattern else "flat"
            fields.append(Field(flow, kind, label, finger, sample.held_out))
    return fields


def examples_of(reader: Embedding | Grid, fields: list[Field]) -> Examples:
    labels, fingers = np.array([(field.label, field.finger) for field in fields]).T
    return Examples.of(reader, [field.flow for field in fields], labels, fingers)


def synthetic_field(dice: Generator) -> Field:
    """A loop, or a whorl whose cores may lie far apart: real ones of that kind are few, and pass for loops."""
    pattern = dice.choice(list("LRWW"))
    flow = random_flow(pattern, dice)
    if pattern == "W":
        apart = dice.uniform(20, 170) * np.exp(1j * dice.normal(np.pi / 2, 0.5))
        deltas = tuple(delta + 0.5j * apart.imag for delta in flow.deltas)
        flow = replace(flow, cores=(flow.cores[0], flow.cores[0] + apart), deltas=deltas)
    inside = _strip(dice)
    spacing = 0.25 + 0.2 * clouds(dice, 6) + 0.15 * clouds(dice, 24)
    return Field(_drawn(flow, 0, spacing, inside), "synthetic", CLASSES.index(pattern), -1)


def synthetic_finger(dice: Generator) -> Field:
    """Of any class. They differ less than real ones, so they teach what sets two fingers of one pattern apart."""
    pattern = dice.choice(list(CLASSES), p=SYNTHETIC_SHARES)
    flow, waver = random_flow(pattern, dice), dice.uniform(0, 0.25) * clouds(dice, 5)
    coarse, fine = dice.uniform(0.03, 0.2) * clouds(dice, 6), dice.uniform(0.05, 0.15) * clouds(dice, 20)
    spacing = dice.normal(0, 0.1) + coarse + fine
    return Field(_drawn(flow, waver, spacing, _strip(dice)), "synthetic", CLASSES.index(pattern), -1)


def _strip(dice: Generator) -> np.ndarray:
    return (np.abs(CELL * PLACES.real) < dice.uniform(150, 240)).astype(np.float32)


def _drawn(flow: Flow, waver: np.ndarray | float, spacing: np.ndarray, inside: np.ndarray) -> Directions:
    doubled = 2 * flow.orientation(CELL * PLACES.real, CELL * PLACES.imag) + waver
    return cv2.merge([np.cos(doubled), np.sin(doubled), np.ones_like(inside), spacing]) * inside[..., None]
