"""The probabilistic neural network of the paper's section 6."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import Floats
from edged.pattern.archive import require
from edged.pattern.classes import CLASSES, NATURAL_SHARES, Labels, natural_weights

PRUNING = 4.0
"""The paper's lambda: prototypes that add under 10 ** -lambda of the nearest one's term are left out."""
STEP = 4
"""Features between two tests of the limit. The paper's prototypes mostly drop out after four or five."""
_ROUNDING = 1e-5
"""Allowance for rounding: the nearest prototype's distance is summed twice, and must pass its own limit."""
SIGMA_TRIALS = np.geomspace(0.03, 0.5, 20)
"""The values of sigma to try, as shares of the prototypes' root mean square length."""
LEAST_POSTERIOR = 0.003
"""Amount added to each posterior in fitting sigma, so that a few wrong labels do not widen the kernel."""


@dataclass(frozen=True, eq=False)
class PNN:
    prototypes: Floats
    """(count, features), with the features in order of decreasing variance."""
    labels: Labels
    sigma: float

    def __post_init__(self) -> None:
        require(self.prototypes.ndim == 2 and self.prototypes.size > 0, "a PNN needs prototypes")
        require(self.labels.shape == self.prototypes.shape[:1], "each prototype needs a label")
        require(np.isin(self.labels, range(len(CLASSES))).all(), "labels must be classes")
        require(1e-6 < self.sigma < 1e6, "sigma is out of range")

    def posterior(self, features: Floats, pruning: float = PRUNING) -> Floats:
        """Equation 10 for each row of `features`, normalised. Infinite `pruning` gives equation 6."""
        require(features.shape[1:] == self.prototypes.shape[1:], "the features must be as long as the prototypes")
        margin = 2 * self.sigma**2 * pruning * math.log(10)
        return _posteriors(self._steps, self.labels, self._class_weights, _in_steps(features), self.sigma, margin)

    @cached_property
    def _steps(self) -> Floats:
        return _in_steps(self.prototypes)

    @cached_property
    def _class_weights(self) -> Floats:
        return class_weights(self.labels)


def class_weights(labels: Labels) -> Floats:
    """p(i) / M(i) of equation 6."""
    return (NATURAL_SHARES / np.maximum(np.bincount(labels, minlength=len(CLASSES)), 1)).astype(np.float32)


def fit_sigma(
    prototypes: Floats, labels: Labels, queries: Floats, truth: Labels, hidden: NDArray[np.bool_]
) -> tuple[float, Floats]:
    """The sigma under which the queries' true classes are likeliest, and their posteriors under it.

    `hidden`, (queries, prototypes), marks the prototypes that a query must not see.
    """
    distances = (queries**2).sum(axis=1)[:, None] + (prototypes**2).sum(axis=1) - 2 * queries @ prototypes.T
    distances[hidden] = np.inf
    distances -= distances.min(axis=1, keepdims=True)
    votes = (labels[:, None] == np.arange(len(CLASSES))) * class_weights(labels)

    def posteriors(sigma: float) -> Floats:
        activations = np.exp(np.maximum(distances / (-2 * sigma**2), -60)) @ votes
        return np.asarray(activations / activations.sum(axis=1, keepdims=True), np.float32)

    def loss(sigma: float) -> float:
        right = posteriors(sigma)[np.arange(len(truth)), truth]
        return float(-natural_weights(truth) @ np.log(right + LEAST_POSTERIOR))

    length = max(math.sqrt(prototypes.var(axis=0).sum()), 1e-3)
    sigma = min((float(length * share) for share in SIGMA_TRIALS), key=loss)
    return sigma, posteriors(sigma)


@kernel
def _in_steps(rows: Floats) -> Floats:
    """(steps, count, STEP), padded with zeros."""
    steps = np.zeros((-(-rows.shape[1] // STEP), len(rows), STEP), np.float32)
    for row in range(len(rows)):
        for feature in range(rows.shape[1]):
            steps[feature // STEP, row, feature % STEP] = rows[row, feature]
    return steps


@kernel
def _posteriors(
    prototypes: Floats, labels: Labels, weights: Floats, queries: Floats, sigma: float, margin: float
) -> Floats:
    """From each class's sum over the set of equation 9, relative to the nearest prototype's, lest it underflow.

    All prototypes advance together, a few features at a time, and those past the limit drop out. That exits as early
    as the paper's loop over one prototype at a time, without a branch that the processor cannot predict.
    """
    steps, count, _ = prototypes.shape
    posteriors = np.empty((queries.shape[1], len(weights)), np.float32)
    alive = np.empty(count, np.uint32)
    distances = np.empty(count, np.float32)
    for query in range(queries.shape[1]):
        for place in range(count):
            alive[place], distances[place] = place, 0
        left = count
        nearest = least = np.float32(np.inf)
        for step in range(steps):
            leader, least = 0, np.float32(np.inf)
            for place in range(left):
                distances[place] += _squared(prototypes[step, alive[place]], queries[step, query])
                if distances[place] < least:
                    leader, least = place, distances[place]
            for later in range(step + 1, steps):  # the leader's whole distance bounds the nearest one's
                least += _squared(prototypes[later, alive[leader]], queries[later, query])
            nearest = min(nearest, least)
            limit = (nearest + margin) * (1 + _ROUNDING)
            kept = np.uint64(0)
            for place in range(left):
                distance = distances[place]
                alive[kept], distances[kept] = alive[place], distance
                kept += np.uint64(distance <= limit)
            left = int(kept)
        sums, total = np.zeros(len(weights)), 0.0
        for place in range(left):  # after the last step, the leader is the nearest
            label = labels[alive[place]]
            term = weights[label] * math.exp((least - distances[place]) / (2 * sigma**2))
            sums[label] += term
            total += term
        for label in range(len(weights)):
            posteriors[query, label] = sums[label] / total
    return posteriors


@kernel
def _squared(first: Floats, second: Floats) -> np.float32:
    total = np.float32(0)
    for feature in range(STEP):
        total += (first[feature] - second[feature]) * (first[feature] - second[feature])
    return total
