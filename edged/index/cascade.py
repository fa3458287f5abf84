"""Iqbal and Namboodiri's cascade: a print is projected onto a few lines, and a mate lies within a window on each.

A print also has a radius, which says how far its other impressions may lie. A pair's windows follow the sum of the two.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import Description, Floats, Template
from edged.core.vectors import projected
from edged.minutiae.histograms import QUADRUPLET_FEATURES, TRIPLET_FEATURES, Codebook
from edged.pattern import archive
from edged.pattern.classes import BIN_MISS_SHARE
from edged.pattern.embedding import Embedding
from edged.pattern.views import Course

Values: TypeAlias = NDArray[np.int8]
Grades: TypeAlias = NDArray[np.uint8]
"""Indices into RADII."""

Features: TypeAlias = tuple[Floats, int] | None
"""The vector to project and the grade of its radius, or None for a print that has none."""
FeatureSource: TypeAlias = Embedding | Codebook
"""Where the vector comes from: a learned signature of the ridge flow beside the model's own vector, or the paper's
histograms.
"""

USUAL = 16
ANYWHERE = 48
"""The grade of a print with no ridges to read. It passes every window."""
RADIUS_STEP = 0.06
RADII = np.append(np.exp(RADIUS_STEP * (np.arange(ANYWHERE) - USUAL)) / 2, np.inf)
LARGEST = 127
WIDEST = 255
"""A half-width that drops nothing."""
MOST_STAGES = 100
LEAST_QUALITY = 30
LEAST_CONFIDENCE = 0.6
DOUBT = 7
"""Grades added to a print below LEAST_QUALITY or LEAST_CONFIDENCE, which would otherwise lose far more of its mates."""
VECTOR_WEIGHT = 0.45
"""Weight of the model's vector beside the signature. More helps rolled prints, and less helps small ones."""
LEAST_MEASURED_MISSES = 3
"""Fewest validation pairs on which a miss rate may rest. A lower rate is extrapolated."""


@dataclass(frozen=True)
class Placement:
    """Where prints lie. The first axis is the print."""

    values: Values
    grades: Grades

    def __getitem__(self, rows: slice | NDArray[Any] | list[int]) -> "Placement":
        return Placement(self.values[rows], self.grades[rows])


@dataclass(frozen=True, eq=False)
class Cascade:
    reader: FeatureSource
    mean: Floats
    lines: Floats
    """(features, stages), in the order of use, and scaled so that projections fill a byte."""
    widths: Floats
    """(stages,): the half-widths that training gave."""
    reaches: Floats
    """For each pair of validation mates, the multiple of `widths` times its radii that keeps it. Largest first."""

    def __post_init__(self) -> None:
        archive.require(self.mean.ndim == self.widths.ndim == self.reaches.ndim == 1, "the arrays must be vectors")
        archive.require(self.lines.shape == (len(self.mean), self.stages), "the lines must fit the mean and windows")
        archive.require(1 <= self.stages <= MOST_STAGES, f"there must be 1 to {MOST_STAGES} stages")
        archive.require(len(self.reaches) > LEAST_MEASURED_MISSES, "the windows need validation pairs")
        if isinstance(self.reader, Codebook):
            shapes = (self.reader.triplets.shape[1:], self.reader.quadruplets.shape[1:])
            archive.require(shapes == ((TRIPLET_FEATURES,), (QUADRUPLET_FEATURES,)), "the bins must fit the figures")
            archive.require(self.reader.length == len(self.mean), "the lines must fit the histograms")

    @classmethod
    @functools.cache
    def default(cls) -> Self:
        return cls.from_bytes(archive.shipped("cascade"))

    @property
    def stages(self) -> int:
        return len(self.widths)

    @functools.cached_property
    def scales(self) -> Floats:
        """(stages,): what a difference on each line counts in a distance, of which mates usually lie half apart."""
        return np.asarray(1 / np.maximum(self.widths * np.median(self.reaches), 1) / math.sqrt(self.stages), np.float32)

    def place(self, prints: Sequence[tuple[Template, Description]]) -> Placement:
        """Equation 7 for every stage."""
        return self.place_features([features(self.reader, *print_) for print_ in prints])

    def place_features(self, found: Sequence[Features]) -> Placement:
        vectors, grades = zip(*(each or (self.mean, ANYWHERE) for each in found), strict=True)
        return Placement(self.values(np.array(vectors)), np.array(grades, np.uint8))

    def values(self, vectors: Floats) -> Values:
        return _values(vectors, self.mean, self.lines)

    def windows(self, hit_rate: float, grade: int) -> NDArray[np.int16]:
        """(grades, stages): half-widths between a probe of this grade and a print of each.

        They lose the share of mates which the class bins leave to them.
        """
        misses = (1 - hit_rate) * (1 - BIN_MISS_SHARE)
        if misses <= 0:
            return np.full((len(RADII), self.stages), WIDEST, np.int16)
        measured = max(misses, LEAST_MEASURED_MISSES / len(self.reaches))
        reach = self.reaches[int(measured * len(self.reaches))]
        gaussian_tail = math.sqrt(math.log(misses) / math.log(measured))
        return _windows(self.widths, float(reach) * gaussian_tail, int(grade))

    def bounds(self, probe: Placement, hit_rate: float) -> tuple[Values, Values]:
        """(grades, stages) each: the least and the most that lie in one probe's windows."""
        return _bounds(probe.values, self.windows(hit_rate, probe.grades[0]))

    def inside(self, gallery: Placement, probe: Placement, hit_rate: float) -> NDArray[np.bool_]:
        """(prints, stages): which lie in one probe's window at each stage."""
        return _inside(gallery.values, gallery.grades, *self.bounds(probe, hit_rate))

    def survivors(self, gallery: Placement, probe: Placement, hit_rate: float) -> NDArray[np.bool_]:
        """Algorithm 2."""
        return np.asarray(self.inside(gallery, probe, hit_rate).all(axis=1))

    def stopped(self, stages: int) -> Self:
        """The first stages alone. They keep every print that the whole cascade keeps."""
        return replace(self, lines=np.ascontiguousarray(self.lines[:, :stages]), widths=self.widths[:stages])

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {
            "mean": self.mean,
            "lines": self.lines,
            "widths": self.widths,
            "reaches": self.reaches,
        }
        return archive.packed(arrays | self.reader.arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with archive.opened(data, "cascade") as arrays:
            floats = {name: array.astype(np.float32) for name, array in arrays.items()}
            reader = Codebook(floats["triplets"], floats["quadruplets"]) if "triplets" in floats else Embedding(arrays)
            return cls(reader, floats["mean"], floats["lines"], floats["widths"], floats["reaches"])


@kernel
def _values(vectors: Floats, mean: Floats, lines: Floats) -> Values:
    exact = projected(vectors, mean, lines)
    values = np.empty(exact.shape, np.int8)
    for row in range(len(exact)):
        for stage in range(exact.shape[1]):
            values[row, stage] = min(max(np.rint(exact[row, stage]), -LARGEST), LARGEST)
    return values


@kernel
def _windows(widths: Floats, reach: float, own_grade: int) -> NDArray[np.int16]:
    windows = np.empty((len(RADII), len(widths)), np.int16)
    for grade in range(len(RADII)):
        radii = RADII[grade] + RADII[own_grade]
        for stage in range(len(widths)):
            windows[grade, stage] = min(np.rint(radii * max(widths[stage] * reach, 1)), WIDEST)
    return windows


@kernel
def _bounds(values: Values, windows: NDArray[np.int16]) -> tuple[Values, Values]:
    lows, highs = np.empty(windows.shape, np.int8), np.empty(windows.shape, np.int8)
    for grade in range(len(windows)):
        for stage in range(windows.shape[1]):
            lows[grade, stage] = max(values[0, stage] - windows[grade, stage], -LARGEST - 1)
            highs[grade, stage] = min(values[0, stage] + windows[grade, stage], LARGEST)
    return lows, highs


@kernel
def outside(values: Values, grades: Grades, lows: Values, highs: Values, row: int, stage: int) -> bool:
    """The window filter, for one print at one stage."""
    grade = min(grades[row], len(lows) - 1)
    return bool((values[row, stage] < lows[grade, stage]) | (values[row, stage] > highs[grade, stage]))


@kernel
def _inside(values: Values, grades: Grades, lows: Values, highs: Values) -> NDArray[np.bool_]:
    inside = np.empty(values.shape, np.bool_)
    for row in range(len(values)):
        for stage in range(values.shape[1]):
            inside[row, stage] = not outside(values, grades, lows, highs, row, stage)
    return inside


def features(reader: FeatureSource, template: Template, description: Description) -> Features:
    return completed(reader, own_features(reader, template), description)


def completed(reader: FeatureSource, own: Features, description: Description) -> Features:
    if own is None or isinstance(reader, Codebook):
        return own
    return np.concatenate([own[0], VECTOR_WEIGHT * description.vector], dtype=np.float32), own[1]


def own_features(reader: FeatureSource, template: Template, course: Course | None = None) -> Features:
    """The part that needs no description."""
    if isinstance(reader, Codebook):
        return reader(template.minutiae), USUAL
    if template.field is None or not template.field.mask.any():
        return None
    outputs = reader((course or Course.of(template.field)).views)
    signature, log_radius = outputs[:-1], float(outputs[-1])
    grade = USUAL + round(log_radius / RADIUS_STEP) + (0 if reliable(template) else DOUBT)
    return signature, min(max(grade, 0), ANYWHERE - 1)


def reliable(template: Template) -> bool:
    """Whether the learned vector is good enough to fit on, and its radius to be taken as it is."""
    field = template.field
    return field is not None and template.quality >= LEAST_QUALITY and field.clarity >= LEAST_CONFIDENCE
