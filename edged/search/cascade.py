"""Iqbal and Namboodiri's cascade: a print is projected onto a few lines, and a mate lies within a window on each."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edged.minutiae.histograms import QUADRUPLET_FEATURES, TRIPLET_FEATURES, Codebook
from edged.pattern import archive
from edged.pattern.classes import BIN_MISS_SHARE
from edged.pattern.embedding import Embedding
from edged.pattern.registration import directions
from edged.pattern.views import views
from edged.template import Description, Floats, Template

Values: TypeAlias = NDArray[np.int8]

Reader: TypeAlias = Embedding | Codebook
"""Where the vector comes from: a learned signature of the ridge flow beside the model's own vector, or the paper's
histograms.
"""

ANY = -128
"""The value, at every stage, of a print that the cascade cannot place. It passes every window."""
LARGEST = 127
WIDEST = 255
"""A half-width that drops nothing."""
MOST_STAGES = 100
LEAST_QUALITY = 30
LEAST_CONFIDENCE = 0.6
"""Below either, windows would lose over a tenth of a print's mates, whatever hit rate was asked."""
SIGNATURE_FLATTENING = 0.6
"""Full prints have long signatures that also vary more. Dividing by this power of the length evens out the misses."""
VECTOR_WEIGHT = 0.6
"""Of the model's vector beside the signature. More helps rolled prints, and less helps small ones."""
USUAL_QUALITY = 70
SLACK_PER_QUALITY = 0.006
"""A poorer probe lies farther from its mates, so each point of quality less widens its windows by this share."""
LEAST_MEASURED_MISSES = 3
"""A miss rate that rests on fewer validation pairs than this is extrapolated."""


@dataclass(frozen=True, eq=False)
class Cascade:
    reader: Reader
    mean: Floats
    lines: Floats
    """(features, stages), in the order of use, and scaled so that projections fill a byte."""
    widths: Floats
    """(stages,): the half-widths that training gave."""
    reaches: Floats
    """For each pair of validation mates, the multiple of `widths` that keeps it at the usual quality. Largest first."""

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

    def project(self, template: Template, description: Description) -> Values:
        """Equation 7 for every stage."""
        vector = features(self.reader, template, description)
        return np.full(self.stages, ANY, np.int8) if vector is None else self.values(vector)

    def values(self, vectors: Floats) -> Values:
        """For what `features` gave: one vector, or rows of them."""
        projected: Floats = (vectors - self.mean) @ self.lines
        return np.clip(np.rint(projected), -LARGEST, LARGEST).astype(np.int8)

    def windows(self, hit_rate: float, quality: int = USUAL_QUALITY) -> NDArray[np.int32]:
        """For a probe of this quality, half-widths that lose the share of mates which the class bins leave to them."""
        misses = (1 - hit_rate) * (1 - BIN_MISS_SHARE)
        if misses <= 0:
            return np.full(self.stages, WIDEST, np.int32)
        measured = max(misses, LEAST_MEASURED_MISSES / len(self.reaches))
        reach = self.reaches[int(measured * len(self.reaches))]
        gaussian_tail = math.sqrt(math.log(misses) / math.log(measured))
        widths = self.widths * reach * gaussian_tail * slack(quality)
        return np.asarray(np.clip(np.rint(widths), 1, WIDEST), np.int32)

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


def slack(quality: int | NDArray[np.int64]) -> NDArray[np.float64]:
    return np.asarray(np.exp(SLACK_PER_QUALITY * (USUAL_QUALITY - quality)))


def features(reader: Reader, template: Template, description: Description) -> Floats | None:
    """The vector to project, or None for a print that has none."""
    if isinstance(reader, Codebook):
        return reader(template.minutiae)
    if template.field is None or not placeable(template):
        return None
    signature = reader(views(directions(template.field)))
    signature = signature / (np.linalg.norm(signature) + 1e-6) ** SIGNATURE_FLATTENING
    return np.concatenate([signature, VECTOR_WEIGHT * description.vector], dtype=np.float32)


def placeable(template: Template) -> bool:
    """Whether the learned vector can be relied on. Without ridges there is none."""
    field = template.field
    if field is None or template.quality < LEAST_QUALITY or not field.mask.any():
        return False
    return bool(field.confidence[field.mask].mean() >= LEAST_CONFIDENCE)


def survivors(values: Values, probe_values: Values, windows: NDArray[np.integer[Any]]) -> NDArray[np.bool_]:
    """Algorithm 2: which of the prints with these values, (count, stages), lie in the probe's window at every stage."""
    inside = np.abs(values.astype(np.int16) - probe_values) <= windows
    return np.asarray((inside | (values == ANY) | (probe_values == ANY)).all(axis=1))
