"""From the evidence about a pair to its score: -10 log10 of the chance that a stranger does as well.

The evidence gives the pair a standing. How rare that standing is among strangers depends on the two prints' traits.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from edged.core.kernels import kernel
from edged.core.network import Perceptron
from edged.core.template import Floats

KINDS = ("images", "mixed", "records")
"""Pairs by how many of the two are minutiae records. Each kind has its own evidence, so its own scorer."""
HIGHEST_SCORE = 300


class Curve(NamedTuple):
    knots: Floats
    """Rising standings. The score is straight from each to the next, and on from the last."""
    steepest: Floats
    """The most that the logarithm of the slope may be after each knot."""
    margin: float
    """Taken off, so that the stated rate holds in the worst condition too."""
    whitening: Floats
    """(2, axes, TRAITS + 1): for each print, from its traits and a 1 to a vector that real prints keep within 1."""


@dataclass(frozen=True)
class Verifier:
    gate: float
    """The pairing strength from which a pair is verified. Weaker ones stand below every verified pair."""
    network: Perceptron
    evidence_range: Floats
    """(2, EVIDENCE): the least and the most that the network learnt from. Beyond them it would be guessing."""

    @classmethod
    def load(cls, arrays: Mapping[str, Any]) -> Self:
        return cls(float(arrays["gate"]), Perceptron.load(arrays, "verifier"), arrays["evidence_range"])

    def __call__(self, strengths: Floats, evidence: Floats) -> Floats:
        """The standings. `evidence` has a row for each strength that reaches the gate."""
        standings = strengths.copy()
        if len(evidence):
            verdicts = self.network(evidence.clip(*self.evidence_range)).ravel()
            standings[strengths >= self.gate] = self.gate + np.logaddexp(verdicts, 0)
        return standings


@dataclass(frozen=True)
class Scorer:
    """Fitted by tools/train/scores.py."""

    verifier: Verifier
    slopes: Perceptron
    """From the lesser and the greater of each trait to the logarithm of the slope after each knot."""
    curve: Curve

    @classmethod
    def load(cls, arrays: Mapping[str, Any]) -> Self:
        curve = Curve(arrays["knots"], arrays["steepest"], float(arrays["margin"]), arrays["whitening"])
        return cls(Verifier.load(arrays), Perceptron.load(arrays, "slopes"), curve)

    def __call__(self, strengths: Floats, evidence: Floats, traits: Floats) -> Floats:
        """`traits` is (pairs, 2, TRAITS), with an image's before a record's."""
        log_slopes = self.slopes(np.sort(traits, axis=1).reshape(len(traits), -1))
        return _read_off(self.curve, self.verifier(strengths, evidence), log_slopes, traits)


@kernel
def _read_off(curve: Curve, standings: Floats, log_slopes: Floats, traits: Floats) -> Floats:
    knots = curve.knots
    scores = np.empty(len(standings), np.float32)
    for index, standing in enumerate(standings):
        score = 0.0
        for knot in range(len(knots)):
            end = min(standing, knots[knot + 1]) if knot + 1 < len(knots) else standing
            score += max(end - knots[knot], 0) * math.exp(min(log_slopes[index, knot], curve.steepest[knot]))
        score = max(score - curve.margin, score / 2)
        scores[index] = min(score / cheapness(curve.whitening, traits[index]), HIGHEST_SCORE)
    return scores


@kernel
def cheapness(whitening: Floats, traits: Floats) -> float:
    """From 1: the squared distance of the more finger-like print from real ones.

    Rates were measured on fingers. Two prints that are both unlike a finger, in whatever way, probably share a fault,
    and their agreement says that much less of whose they are.
    """
    least = np.inf
    for side in range(2):
        squared = 0.0
        for axis in whitening[side]:
            along = axis[-1]
            for trait in range(traits.shape[1]):
                along += axis[trait] * traits[side, trait]
            squared += along * along
        least = min(least, squared)
    return max(least, 1.0)
