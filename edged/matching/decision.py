"""Thresholds, and the fusion of several prints' scores into one with the same meaning.

Every score here is -10 log10 of the chance that a stranger scores as high.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edged.core.template import Floats

SAME_FINGER = 30.0
"""Score from which two prints offered as one person's are one finger: 1 in 1,000 pairs of different fingers passes."""
SHARED_LIKENESS = 6.0
"""Amount taken off each finger's score but the best. A person's fingers are alike, and so are their chance scores."""

_NATS = math.log(10) / 10


@dataclass(frozen=True)
class Finger:
    """Which finger a print is of."""

    position: int
    """The ISO position, or 0 if unknown."""
    cluster: int
    """A number shared by a person's prints of one finger, whatever positions were declared."""


def threshold(rate: float, comparisons: int = 1) -> float:
    """The score that any of so many strangers reaches with the chance `rate` (Šidák's correction)."""
    comparisons = max(comparisons, 1)
    chance = -math.expm1(math.log1p(-rate) / comparisons)
    return -10 * math.log10(chance) if chance > 0 else 10 * (math.log10(comparisons) - math.log10(rate))


def pooled(scores: Sequence[float]) -> float:
    """Several tries at one question, however they depend on each other: the harmonic mean of their chances.

    Repeats of one score leave it as it is, and one good score among n poor ones loses 10 log10 n.
    """
    best = max(scores)
    return best + 10 * math.log10(sum(10 ** ((score - best) / 10) for score in scores) / len(scores))


def combined(scores: Sequence[float]) -> float:
    """Independent answers, by Fisher's method: the chance that so many scores of strangers add up to as much."""
    total = sum(scores) * _NATS
    series = sum(total**power / math.factorial(power) for power in range(len(scores)))
    return (total - math.log(series)) / _NATS


def fused(scores: Floats, probes: Sequence[Finger], enrolled: Sequence[Finger]) -> float | None:
    """One score for a person from the (probes, enrolled) pair scores, or None if no pair can be of one finger."""
    if scores.size == 1:
        return float(scores[0, 0]) if may_be_same(probes[0].position, enrolled[0].position) else None
    by_fingers: dict[tuple[int, int], list[float]] = {}
    for probe, row in zip(probes, scores.tolist(), strict=True):
        for other, score in zip(enrolled, row, strict=True):
            if may_be_same(probe.position, other.position):
                by_fingers.setdefault((probe.cluster, other.cluster), []).append(score)
    if not by_fingers:
        return None
    evidence = {fingers: pooled(tries) for fingers, tries in by_fingers.items()}
    any_finger = pooled(list(evidence.values()))
    fewer, more = sorted(len({fingers[side] for fingers in evidence}) for side in (0, 1))
    if fewer == 1:
        return any_finger
    best, *rest = _one_to_one(evidence)
    discounted = [best, *(max(score - SHARED_LIKENESS, 0) for score in rest)]
    discounted += [0] * (fewer - len(discounted))
    pairings = 1 if len(evidence) == fewer else math.perm(more, fewer)
    all_fingers = max(combined(discounted) - 10 * math.log10(pairings), 0)
    return pooled([any_finger, all_fingers])


def may_be_same(position: int, other: int) -> bool:
    return position == other or position == 0 or other == 0


def _one_to_one(evidence: dict[tuple[int, int], float]) -> list[float]:
    """The scores of a greedy pairing of probe fingers with enrolled fingers, best first."""
    chosen: list[tuple[int, int]] = []
    for probe, other in sorted(evidence, key=evidence.__getitem__, reverse=True):
        if all(probe != taken[0] and other != taken[1] for taken in chosen):
            chosen.append((probe, other))
    return [evidence[fingers] for fingers in chosen]


def components(links: NDArray[np.bool_]) -> list[int]:
    """For each row of a symmetric matrix, the first row that a chain of links joins it to."""
    labels = np.arange(len(links))
    while True:
        lowest = np.minimum(labels, np.where(links, labels, len(links)).min(axis=1))
        if np.array_equal(lowest, labels):
            return [int(label) for label in labels]
        labels = lowest
