"""What a search reads of each print, held as one array a field."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edged.core.arrays import digest, read_arrays
from edged.core.template import Description, Floats, Template
from edged.extraction.model import Model
from edged.index.cascade import Cascade, Features, Grades, Placement, completed, own_features
from edged.index.centroids import Centroids
from edged.index.lists import Indices
from edged.index.postings import MOST_POSTED, Words, places, posted
from edged.pattern import CLASSES, Classifier
from edged.pattern.views import Course

__all__ = ["Basis", "Columns", "Indices", "Rows", "placed", "row_type"]


@cache
def row_type(stages: int) -> np.dtype[np.void]:
    """One print's fields as they are stored, in the order of those of Columns."""
    return np.dtype(
        [
            ("ids", "<i8"),
            ("owners", "<u8"),
            ("fingers", "u1"),
            ("posteriors", "<f2", (len(CLASSES),)),
            ("projections", "i1", (stages,)),
            ("grades", "u1"),
            ("counts", "u1"),
            ("words", "<i8", (MOST_POSTED,)),
        ]
    )


@dataclass(frozen=True)
class Rows:
    """What stays in memory as it is stored. The first axis of every array is the print."""

    ids: Indices
    owners: NDArray[np.uint64]
    """The subject's id."""
    fingers: NDArray[np.uint8]
    posteriors: NDArray[np.float16]
    projections: NDArray[np.int8]
    grades: Grades

    @classmethod
    def zeros(cls, count: int, stages: int) -> Self:
        layout = row_type(stages)
        return cls(*(np.zeros(count, layout[name]) for name in cls.__dataclass_fields__))

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([vars(piece)[name] for piece in pieces]) for name in cls.__dataclass_fields__))

    @property
    def placement(self) -> Placement:
        return Placement(self.projections, self.grades)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | NDArray[Any] | list[int]) -> Self:
        return type(self)(*(array[rows] for array in vars(self).values()))

    def __setitem__(self, rows: slice, source: Self) -> None:
        for name, array in vars(self).items():
            array[rows] = vars(source)[name]


@dataclass(frozen=True)
class Columns(Rows):
    """Rows together with their minutiae's words, which memory holds as inverted lists."""

    counts: NDArray[np.uint8]
    """How many of the words are in use."""
    words: Words
    """Each print's words, sorted so that the words of one list lie together."""

    @classmethod
    def from_bytes(cls, data: bytes, stages: int) -> Self:
        rows = np.frombuffer(data, row_type(stages))
        return cls(*(rows[name].copy() for name in cls.__dataclass_fields__))

    def to_bytes(self) -> bytes:
        rows = np.empty(len(self), row_type(self.projections.shape[1]))
        for name, array in vars(self).items():
            rows[name] = array
        return rows.tobytes()


def placed(filed: Words, template: Template) -> Words:
    """A row's words, from the lists and codes of the template's best minutiae."""
    return np.sort(filed | places(template.minutiae[: len(filed)], template.pitch))


class Pattern(NamedTuple):
    """What the bins and windows read from the ridge flow alone."""

    posterior: Floats
    features: Features


@dataclass(frozen=True, eq=False)
class Basis:
    """Everything that the columns depend on. Columns of two bases must never be compared."""

    model: Model
    classifier: Classifier
    cascade: Cascade
    centroids: Centroids = field(default_factory=Centroids.default)

    @classmethod
    def of(cls, model: Model, classifier: bytes, cascade: bytes) -> "Basis":
        """The basis with the stored forms of a gallery's classifier and cascade."""
        return cls(model, Classifier.from_bytes(classifier), Cascade.from_bytes(cascade))

    @staticmethod
    @cache
    def default() -> "Basis":
        return Basis(Model.default(), Classifier.default(), Cascade.default())

    @cached_property
    def stamp(self) -> str:
        fitted = (read_arrays(self.classifier.to_bytes()), read_arrays(self.cascade.to_bytes()))
        return digest({"model": self.model.name, "centroids": self.centroids.name}, *fitted)

    def pattern(self, template: Template) -> Pattern:
        course = Course.of(template.field) if template.field else None
        return Pattern(self.classifier.posterior(template, course), own_features(self.cascade.reader, template, course))

    def columns(
        self,
        template: Template,
        description: Description,
        finger: int = 0,
        pattern: Pattern | None = None,
        filed: bool = True,
    ) -> Columns:
        """The one row of a print, with no id or owner yet. It has words only if `filed`."""
        pattern = pattern or self.pattern(template)
        count = posted(len(template.minutiae))
        row = Columns.zeros(1, self.cascade.stages)
        row.fingers[0] = finger
        row.counts[0] = count
        row.posteriors[0] = pattern.posterior
        placement = self.cascade.place_features([completed(self.cascade.reader, pattern.features, description)])
        row.projections[:], row.grades[:] = placement.values, placement.grades
        if filed:
            row.words[0, :count] = placed(self.centroids.file(description.descriptors[:count]), template)
        return row
