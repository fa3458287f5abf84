"""The probabilistic neural network of the paper's section 6."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edged.kernels import kernel
from edged.pattern.archive import require
from edged.pattern.classes import CLASSES, NATURAL_SHARES, Labels, natural_weights
from edged.template import Floats

PRUNING = 4.0
"""The paper's lambda: prototypes that add under 10 ** -lambda of the nearest one's term are left out."""
SIGMA_TRIALS = np.geomspace(0.03, 0.5, 20)
"""The values of sigma to try, as shares of the prototypes' root mean square length."""
LEAST_POSTERIOR = 0.003
"""Added to each posterior in fitting sigma, so that a few wrong labels do not widen the kernel."""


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
        queries = np.ascontiguousarray(features, np.float32)
        activations = _activations(self.prototypes, self.labels, self._class_weights, queries, self.sigma, margin)
        return np.asarray(activations / activations.sum(axis=1, keepdims=True), np.float32)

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
def _activations(
    prototypes: Floats, labels: Labels, weights: Floats, queries: Floats, sigma: float, margin: float
) -> NDArray[np.float64]:
    """Each class's sum over the set of equation 9, relative to the nearest prototype's term so as not to underflow."""
    count, features = prototypes.shape
    sums = np.zeros((len(queries), len(weights)))
    distances = np.empty(count, np.float32)
    for query in range(len(queries)):
        nearest = np.inf
        for prototype in range(count):
            distance = np.float32(0)
            for feature in range(features):
                distance += (prototypes[prototype, feature] - queries[query, feature]) ** 2
                if distance > nearest + margin:
                    break
            distances[prototype] = distance
            nearest = min(nearest, distance)
        for prototype in range(count):
            if distances[prototype] <= nearest + margin:
                sums[query, labels[prototype]] += math.exp((nearest - distances[prototype]) / (2 * sigma**2))
    return sums * weights
