"""Learns a cascade: candidate lines, a window on each, and the greedy choice among them (the paper's Algorithm 1)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import Description, Floats, Template
from edged.index.cascade import LARGEST, RADII, Cascade, FeatureSource, Grades, features
from edged.pattern.karhunen_loeve import KarhunenLoeve

Lines: TypeAlias = Literal["random", "pca", "lda", "all"]
Windows: TypeAlias = Literal["spread", "widest"]
Fingers: TypeAlias = NDArray[np.int64]
Pairs: TypeAlias = NDArray[np.int64]
"""(count, 2): indices of prints."""

RANDOM_LINES = 3000
FITTED_LINES = 100
"""How many PCA and how many LDA lines are offered, as in the paper."""
SPREAD_REACH = 3.5
"""A "spread" window in deviations of the mates' differences, while lines are chosen. Validation then rescales it."""
MOST_MATES = 6000
MOST_IMPOSTORS = 24_000
MOST_PRINTS = 6000
"""Most prints on which the lines are chosen. The projections of each take 12 KB."""
BYTE_DEVIATIONS = 4
"""Standard deviations from the mean at which projections fill a byte."""
WITHIN_FLOOR = 0.1
"""Share of the mean within-finger variance added in every direction: a few hundred mates cannot show one to be quiet.
"""
SUBSPACE_FLOOR = 2.0
"""That share for the span of the random lines.

Learned vectors are far steadier on training fingers than on new ones.
"""


@dataclass(frozen=True)
class Recipe:
    stages: int = 64
    lines: Lines = "random"
    windows: Windows = "spread"
    """"widest" is the paper's rule: just wide enough for every training mate."""
    subspace: int | None = 10
    """Draw random lines from the span of this many leading LDA lines. None draws from all directions, as the paper."""


@dataclass(frozen=True)
class Vectors:
    """Feature vectors, with the finger and the radius of each one's print."""

    rows: Floats
    fingers: Fingers
    grades: Grades

    @classmethod
    def of(cls, reader: FeatureSource, prints: Sequence[tuple[Template, Description]], fingers: Sequence[Any]) -> Self:
        """Every print must have a vector, and a name or number in `fingers`."""
        rows, grades = zip(*(features(reader, *print_) or () for print_ in prints), strict=True)
        return cls(np.array(rows), np.unique(fingers, return_inverse=True)[1], np.array(grades, np.uint8))

    def where(self, chosen: NDArray[np.bool_]) -> Self:
        return type(self)(self.rows[chosen], self.fingers[chosen], self.grades[chosen])

    def mates(self, most: int, dice: np.random.Generator) -> Pairs:
        """Pairs of one finger's prints. Each print pairs with at most the next seven, so many do not swamp few."""
        order = np.argsort(self.fingers, kind="stable")
        pairs = np.concatenate([np.column_stack([order[:-gap], order[gap:]]) for gap in range(1, 8)])
        return dice.permutation(pairs[self.fingers[pairs[:, 0]] == self.fingers[pairs[:, 1]]])[:most]

    def impostors(self, most: int, dice: np.random.Generator) -> Pairs:
        pairs = dice.integers(len(self.fingers), size=(most, 2))
        return np.asarray(pairs[self.fingers[pairs[:, 0]] != self.fingers[pairs[:, 1]]])


def fit_cascade(
    reader: FeatureSource, training: Vectors, validation: Vectors, recipe: Recipe, dice: np.random.Generator
) -> Cascade:
    """`training` chooses the lines. `validation`, best of other fingers, ties the windows to a hit rate."""
    shuffled = dice.permutation(np.unique(training.fingers))
    affordable = len(shuffled) * MOST_PRINTS // len(training.fingers)
    training = training.where(np.isin(training.fingers, shuffled[:affordable]))
    mean = training.rows.mean(axis=0)
    centred = training.rows - mean
    mates = training.mates(MOST_MATES, dice)
    lines = candidate_lines(centred, mates, recipe, dice)
    lines *= LARGEST / BYTE_DEVIATIONS / ((centred @ lines).std(axis=0) + 1e-6)
    chosen, widths = choose(centred @ lines, mates, training.impostors(MOST_IMPOSTORS, dice), recipe)
    draft = Cascade(reader, mean, np.ascontiguousarray(lines[:, chosen]), widths, np.ones(MOST_MATES, np.float32))
    return calibrated(draft, validation, dice)


def calibrated(cascade: Cascade, validation: Vectors, dice: np.random.Generator) -> Cascade:
    """The same lines, with windows that give the asked hit rate on these mates."""
    values = cascade.values(validation.rows).astype(np.float32)
    first, second = validation.mates(MOST_MATES, dice).T
    reaches = (np.abs(values[first] - values[second]) / cascade.widths).max(axis=1)
    reaches /= RADII[validation.grades[first]] + RADII[validation.grades[second]]
    return replace(cascade, reaches=-np.sort(-reaches))


def candidate_lines(centred: Floats, mates: Pairs, recipe: Recipe, dice: np.random.Generator) -> Floats:
    """(features, candidates)"""
    span = np.eye(centred.shape[1])
    if recipe.subspace is not None:
        span = lda_lines(centred, mates, SUBSPACE_FLOOR)[:, : recipe.subspace]
    kinds: dict[str, NDArray[np.floating[Any]]] = {
        "random": span @ dice.standard_normal((span.shape[1], RANDOM_LINES)),
        "pca": KarhunenLoeve.fit(centred, FITTED_LINES).basis,
        "lda": lda_lines(centred, mates)[:, :FITTED_LINES],
    }
    return np.hstack([lines for kind, lines in kinds.items() if recipe.lines in (kind, "all")], dtype=np.float32)


def lda_lines(centred: Floats, mates: Pairs, floor: float = WITHIN_FLOOR) -> NDArray[np.float64]:
    """The maximisers of equation 2, best first, scaled to unit variance within a finger."""
    differences = (centred[mates[:, 0]] - centred[mates[:, 1]]).astype(np.float64)
    variances, axes = np.linalg.eigh(differences.T @ differences / (2 * len(mates)))
    whitening = axes / np.sqrt(variances + floor * variances.mean() + 1e-12)
    # Total scatter is between plus within, so it has the same eigenvectors once within is the identity.
    return np.asarray(whitening @ KarhunenLoeve.fit(centred @ whitening, centred.shape[1]).basis)


def fitness(impostors_outside: Floats, mates_outside: Floats) -> Floats:
    """Equation 9, of the shares c and f."""
    return impostors_outside / (1 + mates_outside)


def choose(projections: Floats, mates: Pairs, impostors: Pairs, recipe: Recipe) -> tuple[list[int], Floats]:
    """Algorithm 1: the best line for the pairs that earlier stages left, again and again, and each one's window.

    A "widest" window drops no mate and a "spread" one very few, so each line's window is computed once.
    """
    differences = np.abs(projections[mates[:, 0]] - projections[mates[:, 1]])
    spread = SPREAD_REACH * np.sqrt(np.square(differences).mean(axis=0))
    widths = np.maximum(differences.max(axis=0) if recipe.windows == "widest" else spread, 1)
    left = [impostors, mates]
    outside = [_count_outside(projections, pairs, widths) for pairs in left]
    chosen: list[int] = []
    for _ in range(min(recipe.stages, projections.shape[1])):
        scores = fitness(*(count / np.float32(max(len(pairs), 1)) for count, pairs in zip(outside, left, strict=True)))
        scores[chosen] = -1
        best = int(scores.argmax())
        chosen.append(best)
        for kind, pairs in enumerate(left):
            dropped = np.abs(projections[pairs[:, 0], best] - projections[pairs[:, 1], best]) > widths[best]
            outside[kind] -= _count_outside(projections, pairs[dropped], widths)
            left[kind] = pairs[~dropped]
    return chosen, widths[chosen]


@kernel
def _count_outside(projections: Floats, pairs: Pairs, widths: Floats) -> Floats:
    counts = np.zeros(len(widths), np.float32)
    for pair in range(len(pairs)):
        first, second = projections[pairs[pair, 0]], projections[pairs[pair, 1]]
        for line in range(len(widths)):
            counts[line] += np.float32(abs(first[line] - second[line]) > widths[line])
    return counts
