"""What a search reads of each print, held as one array a field."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edged.core.arrays import digest, read_arrays
from edged.core.template import ANGLE, MOST_CODES, Description, Floats, Minutiae, Template, X, Y
from edged.extraction.model import Model
from edged.index.cascade import Cascade, Grades, Placement
from edged.pattern import CLASSES, Classifier

Indices: TypeAlias = NDArray[np.int64]

PLACE_STEP = 4
"""Pixels in a unit of `places`: finer than skin stretches, and a byte then spans a rolled print."""
PLACE_TURN = 256
"""Units of a place's angle in a full turn."""


@cache
def row_type(stages: int) -> np.dtype[np.void]:
    """One print's fields as they are stored, in the order of those of Columns."""
    return np.dtype(
        [
            ("ids", "<i8"),
            ("owners", "<u8"),
            ("fingers", "u1"),
            ("counts", "u1"),
            ("posteriors", "<f4", (len(CLASSES),)),
            ("projections", "i1", (stages,)),
            ("grades", "u1"),
            ("codes", "<u8", (MOST_CODES,)),
            ("places", "i1", (3, MOST_CODES)),
        ]
    )


@dataclass(frozen=True)
class Columns:
    """The first axis of every array is the print."""

    ids: Indices
    owners: NDArray[np.uint64]
    """The subject's id."""
    fingers: NDArray[np.uint8]
    counts: NDArray[np.uint8]
    """How many of the codes and places are in use."""
    posteriors: Floats
    projections: NDArray[np.int8]
    grades: Grades
    codes: NDArray[np.uint64]
    places: NDArray[np.int8]
    """(prints, 3, MOST_CODES): x, y and angle of each code's minutia, about the middle of them all."""

    @classmethod
    def zeros(cls, count: int, stages: int) -> "Columns":
        layout = row_type(stages)
        return cls(*(np.zeros(count, layout[name]) for name in layout.names or ()))

    @classmethod
    def from_bytes(cls, data: bytes, stages: int) -> "Columns":
        rows = np.frombuffer(data, row_type(stages))
        return cls(*(rows[name].copy() for name in rows.dtype.names or ()))

    @classmethod
    def joined(cls, pieces: Sequence["Columns"]) -> "Columns":
        return cls(*map(np.concatenate, zip(*(piece._arrays() for piece in pieces), strict=True)))

    def to_bytes(self) -> bytes:
        rows = np.empty(len(self), row_type(self.projections.shape[1]))
        for name, array in vars(self).items():
            rows[name] = array
        return rows.tobytes()

    @property
    def placement(self) -> Placement:
        return Placement(self.projections, self.grades)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | NDArray[Any] | list[int]) -> "Columns":
        return Columns(*(array[rows] for array in self._arrays()))

    def __setitem__(self, rows: slice, source: "Columns") -> None:
        for array, values in zip(self._arrays(), source._arrays(), strict=True):
            array[rows] = values

    def _arrays(self) -> Iterator[NDArray[Any]]:
        return iter(vars(self).values())


def places(minutiae: Minutiae) -> NDArray[np.int8]:
    """(3, count)"""
    position = minutiae[:, [X, Y]].T
    middle = (position.min(axis=1, keepdims=True) + position.max(axis=1, keepdims=True)) / 2
    steps = np.clip(np.rint((position - middle) / PLACE_STEP), -127, 127)
    angles = np.rint(minutiae[:, ANGLE] * (PLACE_TURN / (2 * np.pi)))
    return np.vstack([steps, angles]).astype(np.int32).astype(np.int8)


@dataclass(frozen=True, eq=False)
class Basis:
    """Everything that the columns depend on. Columns of two bases must never be compared."""

    model: Model
    classifier: Classifier
    cascade: Cascade

    @classmethod
    def of(cls, model: Model, classifier: bytes, cascade: bytes) -> "Basis":
        """From the stored forms of a gallery's classifier and cascade."""
        return cls(model, Classifier.from_bytes(classifier), Cascade.from_bytes(cascade))

    @staticmethod
    @cache
    def default() -> "Basis":
        return Basis(Model.default(), Classifier.default(), Cascade.default())

    @cached_property
    def stamp(self) -> str:
        fitted = (read_arrays(self.classifier.to_bytes()), read_arrays(self.cascade.to_bytes()))
        return digest({"model": self.model.name}, *fitted)

    def columns(self, template: Template, description: Description, finger: int = 0) -> Columns:
        """The one row of a print, with no id or owner yet."""
        count = len(description.codes)
        row = Columns.zeros(1, self.cascade.stages)
        row.fingers[0] = finger
        row.counts[0] = count
        row.posteriors[0] = self.classifier.posterior(template)
        placement = self.cascade.place([(template, description)])
        row.projections[:], row.grades[:] = placement.values, placement.grades
        row.codes[0, :count] = description.codes
        row.places[0, :, :count] = places(template.minutiae[:count])
        return row
