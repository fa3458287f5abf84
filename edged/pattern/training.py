"""Fits the KL transform, the PNN and the rejection threshold to labelled prints."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edged.core.template import Floats
from edged.pattern.classes import MIRRORED, Labels, rejection_threshold
from edged.pattern.classifier import Classifier, read
from edged.pattern.embedding import Embedding
from edged.pattern.grids import Grid
from edged.pattern.karhunen_loeve import KarhunenLoeve
from edged.pattern.pnn import PNN, fit_sigma
from edged.pattern.registration import Directions, mirrored
from edged.pattern.views import Course

GRID_FEATURES = 96
"""Number of KL features of a grid. The paper found no gain from more."""
REJECTED = 0.1
"""The share of prints like the training ones that the threshold rejects: the paper's operating point."""
MOST_PROTOTYPES = 6000
"""Most prototypes in the PNN. More cost time on every print and space in the gallery, and gain little."""
MOST_QUERIES = 1000
"""Most prints on which sigma and the threshold are chosen, which is enough for two numbers."""


@dataclass(frozen=True)
class Examples:
    vectors: Floats
    labels: Labels
    fingers: NDArray[np.int64]

    @classmethod
    def of(
        cls, reader: Embedding | Grid, flows: Sequence[Directions], labels: Labels, fingers: NDArray[np.int64]
    ) -> Self:
        """Each print and its mirror image, which is as real and has a known class."""
        vectors = [read(reader, Course(flow)) for flow in (*flows, *map(mirrored, flows))]
        return cls(np.array(vectors), np.concatenate([labels, MIRRORED[labels]]), np.tile(fingers, 2))

    def some(self, most: int, dice: np.random.Generator) -> Self:
        return self.where(dice.permutation(len(self.labels))[:most])

    def where(self, chosen: NDArray[np.bool_] | NDArray[np.int64]) -> Self:
        return type(self)(self.vectors[chosen], self.labels[chosen], self.fingers[chosen])


def fit_classifier(
    reader: Embedding | Grid, prototypes: Examples, queries: Examples, features: int = GRID_FEATURES
) -> Classifier:
    """The queries set sigma and the threshold. None of them is judged by prototypes of its own finger."""
    transform = KarhunenLoeve.fit(prototypes.vectors, features)
    return _tuned(reader, transform, replace(prototypes, vectors=transform(prototypes.vectors)), queries)


def fit_to_site(examples: Examples, reader: Embedding | Grid, dice: np.random.Generator) -> Classifier:
    """A grid's prototypes are the site's alone. The embedding's are topped up with shipped ones, so few will do."""
    prototypes, queries = examples.some(MOST_PROTOTYPES, dice), examples.some(MOST_QUERIES, dice)
    if not isinstance(reader, Embedding):
        return fit_classifier(reader, prototypes, queries)
    shipped = Classifier.default()
    no_finger = np.full(len(shipped.pnn.labels), -1)
    added = Examples(shipped.pnn.prototypes, shipped.pnn.labels, no_finger)
    added = added.some(MOST_PROTOTYPES - len(prototypes.labels), dice)
    joined = Examples(
        np.concatenate([shipped.transform(prototypes.vectors), added.vectors]),
        np.concatenate([prototypes.labels, added.labels]),
        np.concatenate([prototypes.fingers, added.fingers]),
    )
    return _tuned(reader, shipped.transform, joined, queries)


def _tuned(reader: Embedding | Grid, transform: KarhunenLoeve, prototypes: Examples, queries: Examples) -> Classifier:
    """The prototypes are already transformed."""
    own = queries.fingers[:, None] == prototypes.fingers
    sigma, posteriors = fit_sigma(
        prototypes.vectors, prototypes.labels, transform(queries.vectors), queries.labels, own
    )
    threshold = rejection_threshold(posteriors, queries.labels, REJECTED)
    return Classifier(reader, transform, PNN(prototypes.vectors, prototypes.labels, sigma), threshold)
