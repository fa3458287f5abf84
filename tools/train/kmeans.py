"""Spherical k-means."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edged.core.template import Floats
from edged.core.vectors import unit


def clusters(vectors: Floats, count: int, dice: Generator, rounds: int = 6) -> tuple[Floats, NDArray[np.int64]]:
    """Each cluster's mean, and each vector's cluster."""
    means = vectors[dice.choice(len(vectors), count, replace=False)]
    pieces = np.array_split(vectors, len(vectors) // 1024 + 1)
    for _ in range(rounds):
        directions = unit(means).T
        nearest = np.concatenate([(some @ directions).argmax(axis=1) for some in pieces])
        means = means_of(vectors, nearest, means)
    return means, nearest


def means_of(vectors: Floats, labels: NDArray[np.int64], before: Floats) -> Floats:
    """A label that nothing has keeps its mean from before."""
    counts = np.bincount(labels, minlength=len(before))[:, None]
    sums = np.stack([np.bincount(labels, column, len(before)) for column in vectors.T], axis=1)
    return np.where(counts > 0, sums / np.maximum(counts, 1), before).astype(np.float32)
