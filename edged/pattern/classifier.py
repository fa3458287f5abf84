"""From a template to its class posterior: registration, direction grid, KL transform, PNN."""

import functools
from dataclasses import dataclass
from typing import Any, Self, cast, get_args

import numpy as np

from edged.core.template import Floats, Template
from edged.pattern import archive
from edged.pattern.classes import NATURAL_SHARES
from edged.pattern.embedding import Embedding
from edged.pattern.grids import VECTORS, Grid, grid_vectors
from edged.pattern.karhunen_loeve import KarhunenLoeve
from edged.pattern.pnn import PNN
from edged.pattern.views import Course


@dataclass(frozen=True, eq=False)
class Classifier:
    reader: Embedding | Grid
    """What feeds the KL transform: the learned embedding, or one of the paper's grids, which need upright prints."""
    transform: KarhunenLoeve
    pnn: PNN
    threshold: float
    """Highest posterior below which a print is rejected as ambiguous (section 7)."""

    def __post_init__(self) -> None:
        archive.require(isinstance(self.reader, Embedding) or self.reader in get_args(Grid), "the grid is unknown")
        inputs = self.reader.length if isinstance(self.reader, Embedding) else 2 * VECTORS
        shape = (inputs, self.pnn.prototypes.shape[1])
        archive.require(self.transform.basis.shape == shape, "the KL basis must fit the grid and the prototypes")

    @classmethod
    @functools.cache
    def default(cls) -> Self:
        return cls.from_bytes(archive.shipped("pattern"))

    def posterior(self, template: Template, course: Course | None = None) -> Floats:
        """The chance of each of CLASSES. Minutiae alone tell nothing, so a record gets the priors."""
        if template.field is None:
            return NATURAL_SHARES.copy()
        posterior: Floats = self.posteriors(read(self.reader, course or Course.of(template.field))[None])[0]
        return posterior

    def posteriors(self, vectors: Floats) -> Floats:
        """The class posteriors of rows that `read` gave."""
        return self.pnn.posterior(self.transform(vectors))

    def to_bytes(self) -> bytes:
        reader: dict[str, Any] = self.reader.arrays if isinstance(self.reader, Embedding) else {"grid": self.reader}
        return archive.packed(
            reader
            | {
                "mean": self.transform.mean,
                "basis": self.transform.basis,
                "prototypes": self.pnn.prototypes,
                "labels": self.pnn.labels.astype(np.uint8),
                "sigma": self.pnn.sigma,
                "threshold": self.threshold,
            }
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with archive.opened(data, "classifier") as arrays:

            def floats(name: str) -> Floats:
                return arrays[name].astype(np.float32)

            return cls(
                cast(Grid, str(arrays["grid"])) if "grid" in arrays else Embedding(arrays),
                KarhunenLoeve(floats("mean"), floats("basis")),
                PNN(floats("prototypes"), arrays["labels"].astype(np.int64), float(arrays["sigma"])),
                float(arrays["threshold"]),
            )


def read(reader: Embedding | Grid, course: Course) -> Floats:
    """The vector that the KL transform reduces."""
    return reader(course.views) if isinstance(reader, Embedding) else grid_vectors(course.directions, reader)
