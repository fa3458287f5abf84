"""The five classes, how often each occurs, and which prints share a bin."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edged.core.template import Floats

Labels: TypeAlias = NDArray[np.int64]
"""Indices into CLASSES."""

CLASSES = "ALRTW"
"""Arch, left loop, right loop, tented arch, whorl."""
NATURAL_SHARES: Floats = np.array([0.037, 0.338, 0.317, 0.029, 0.279], np.float32)
"""The paper's Table 1: the priors, from 222 million classified fingers."""
MIRRORED: Labels = np.array([CLASSES.index(name) for name in "ARLTW"])
"""The class of each class's mirror image."""

BIN_MISS_SHARE = 0.15
"""The part of a search's allowed misses that the bins may spend. The cascade's windows get the rest."""
RATIO_PER_MISS = 100.0
"""Mates whose likelihood ratio is under a small t make up about t / 100 of validation pairs."""
HIGHEST_RATIO = 0.9
"""Highest likelihood ratio that a bin may demand. It is under 1, so that a print of unknown class is in every bin."""


def bin_weights(probe_posterior: Floats, hit_rate: float) -> Floats | None:
    """A print is in the probe's bins if its posterior times these is at least 1. None means that all prints are.

    The sum of p(c) q(c) / prior(c) is how much likelier two prints are to be of one finger than of two.
    """
    if hit_rate >= 1:
        return None
    least_ratio = min(RATIO_PER_MISS * BIN_MISS_SHARE * (1 - hit_rate), HIGHEST_RATIO)
    return (probe_posterior / NATURAL_SHARES / least_ratio).astype(np.float32)


def bins(posteriors: NDArray[np.floating[Any]], probe_posterior: Floats, hit_rate: float) -> NDArray[np.bool_]:
    """Which of the prints with these posteriors, (count, 5), could be of the probe's class."""
    weights = bin_weights(probe_posterior, hit_rate)
    if weights is None:
        return np.ones(len(posteriors), bool)
    kept: NDArray[np.bool_] = posteriors @ weights >= 1
    return kept


def natural_weights(labels: Labels) -> NDArray[np.float64]:
    """A weight for each print, summing to 1, under which the classes present occur as they do in people."""
    weights: NDArray[np.float64] = NATURAL_SHARES[labels] / np.bincount(labels)[labels]
    return weights / float(weights.sum())


def rejection_threshold(posteriors: Floats, labels: Labels, rejected: float) -> float:
    """The confidence under which this share of naturally weighted prints falls."""
    confidence = posteriors.max(axis=1)
    order = np.argsort(confidence, kind="stable")
    below = np.cumsum(natural_weights(labels)[order])
    return float(confidence[order[np.argmax(below > rejected)]])


def error_rate(posteriors: Floats, labels: Labels, rejected: float = 0.0) -> float:
    """Equation 15 as a share, naturally weighted: wrong among accepted, once the least confident are rejected."""
    accepted = posteriors.max(axis=1) >= rejection_threshold(posteriors, labels, rejected)
    wrong = posteriors.argmax(axis=1) != labels
    return float(np.average(wrong[accepted], weights=natural_weights(labels)[accepted]))
