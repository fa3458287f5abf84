"""The Karhunen-Loève transform of the paper's section 5."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edged.core.template import Floats
from edged.core.vectors import projected
from edged.pattern.archive import require


@dataclass(frozen=True)
class KarhunenLoeve:
    mean: Floats
    """(inputs,)"""
    basis: Floats
    """(inputs, features): the covariance's eigenvectors, by decreasing variance."""

    def __post_init__(self) -> None:
        require(self.basis.ndim == 2 and self.mean.shape == self.basis.shape[:1], "the KL mean and basis must agree")

    @classmethod
    def fit(cls, vectors: Floats, features: int) -> Self:
        mean = vectors.mean(axis=0)
        _, _, eigenvectors = np.linalg.svd(vectors - mean, full_matrices=False)
        return cls(mean, np.ascontiguousarray(eigenvectors[:features].T))

    def __call__(self, vectors: Floats) -> Floats:
        return projected(vectors, self.mean, self.basis)
