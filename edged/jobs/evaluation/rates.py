"""Error rates, as shares from 0 to 1. A score at the threshold is accepted, and a refused print scores REFUSED."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Shares: TypeAlias = NDArray[np.float64]

REFUSED = -np.inf


def share_at_least(scores: ArrayLike, thresholds: ArrayLike) -> Shares:
    """The share of `scores` that each threshold accepts."""
    ordered = np.sort(np.asarray(scores, np.float64), axis=None)
    return np.asarray((len(ordered) - np.searchsorted(ordered, np.asarray(thresholds))) / len(ordered))


@dataclass(frozen=True)
class Tradeoff:
    """The DET curve: both errors at every threshold that changes one of them, from the laxest to infinity."""

    thresholds: Shares
    false_matches: Shares
    misses: Shares

    @classmethod
    def of(cls, genuine: ArrayLike, impostor: ArrayLike) -> "Tradeoff":
        scores = np.concatenate((np.ravel(genuine), np.ravel(impostor), [np.inf]), dtype=np.float64)
        thresholds = np.unique(scores[scores > REFUSED])
        return cls(thresholds, share_at_least(impostor, thresholds), 1 - share_at_least(genuine, thresholds))

    @property
    def equal_error(self) -> float:
        closest = np.argmin(np.abs(self.misses - self.false_matches))
        return float(self.misses[closest] + self.false_matches[closest]) / 2

    def misses_at(self, false_match_rate: float) -> float:
        """The fewest misses with no more than that share of false matches."""
        return float(self.misses[self.false_matches <= false_match_rate].min())


def found_within(places: ArrayLike, depths: ArrayLike) -> Shares:
    """The share of searches whose mate lies within each depth: the rank curve, or hit against penetration.

    A mate that was never found has the place infinity.
    """
    return share_at_least(-np.asarray(places, np.float64), -np.asarray(depths, np.float64))


def error_against_reject(wrong: ArrayLike, confidence: ArrayLike, weights: ArrayLike, rejected: ArrayLike) -> Shares:
    """The weighted error that is left when each share in `rejected`, below 1, is set aside, least confident first."""
    order = np.argsort(confidence, kind="stable")
    weight = np.asarray(weights, np.float64)[order]
    first_kept = np.searchsorted(np.cumsum(weight) / weight.sum(), np.asarray(rejected), side="right")
    errors_from, weight_from = (np.cumsum(part[::-1])[::-1] for part in (weight * np.asarray(wrong)[order], weight))
    return np.asarray(errors_from[first_kept] / weight_from[first_kept])


def confusion(truth: Sequence[str], answers: Sequence[str | None], classes: str) -> NDArray[np.int64]:
    """Counts with a row for each true class, and a column for each answer and a last one for no answer."""
    counts = np.zeros((len(classes), len(classes) + 1), np.int64)
    for label, answer in zip(truth, answers, strict=True):
        counts[classes.index(label), classes.index(answer) if answer else -1] += 1
    return counts
