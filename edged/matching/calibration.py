"""From the evidence about a pair to its score: -10 log10 of the chance that a stranger does as well.

The evidence gives the pair a standing. How rare that standing is among strangers depends on the two prints' profiles.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from edged.core.kernels import kernel
from edged.core.network import Layer, Perceptron, perceive
from edged.core.packing import View
from edged.core.template import USUAL_PERIOD, Floats
from edged.core.traits import TRAITS

KINDS = ("images", "mixed", "records")
"""The kinds of pair, by how many of the two are minutiae records. Each has its own evidence, so its own scorer."""
HIGHEST_SCORE = 300
PROFILE = TRAITS + 1
"""Length of what the calibration knows of a print: its traits, and then how far apart its ridges are."""
_FLATTENING = math.log(1.4)
"""How far under the steepest the last slope may be. Unbounded, some prints could reach no large gallery's threshold."""


class Curve(NamedTuple):
    knots: Floats
    """Rising standings. The score is straight from each to the next, and on from the last."""
    steepest: Floats
    """The most that the logarithm of the slope may be after each knot."""
    margin: float
    """Amount taken off every score, so that the stated rate holds in the worst condition too."""
    whitening: Floats
    """(2, axes, TRAITS + 1): for each print, from its traits and a 1 to a vector that real prints keep within 1."""


class Verifier(NamedTuple):
    gate: float
    """The pairing strength from which a pair is verified. Weaker ones stand below every verified pair."""
    layers: tuple[Layer, ...]
    evidence_range: Floats
    """(2, EVIDENCE): the least and the most that the network learnt from. Beyond them it would be guessing."""

    @classmethod
    def load(cls, arrays: Mapping[str, Any]) -> Self:
        return cls(float(arrays["gate"]), Perceptron.load(arrays, "verifier").layers, arrays["evidence_range"])


class Scorer(NamedTuple):
    """Fitted by tools/train/scores.py."""

    verifier: Verifier
    slopes: tuple[Layer, ...]
    """Layers from the lesser and greater of each number of two profiles to the log of the slope after each knot."""
    curve: Curve

    @classmethod
    def load(cls, arrays: Mapping[str, Any]) -> Self:
        curve = Curve(arrays["knots"], arrays["steepest"], float(arrays["margin"]), arrays["whitening"])
        return cls(Verifier.load(arrays), Perceptron.load(arrays, "slopes").layers, curve)


@kernel
def profile_of(packed: View) -> Floats:
    profile = np.empty(PROFILE, np.float32)
    for trait in range(TRAITS):
        profile[trait] = packed.traits[trait]
    profile[TRAITS] = 3 * math.log(packed.period / packed.scale / USUAL_PERIOD)
    return profile


@kernel
def standings_of(verifier: Verifier, strengths: Floats, evidence: Floats) -> Floats:
    """`evidence` has a row for each strength that reaches the gate."""
    least, most = verifier.evidence_range[0], verifier.evidence_range[1]
    known = np.empty_like(evidence)
    for row in range(len(evidence)):
        for column in range(evidence.shape[1]):
            known[row, column] = min(max(evidence[row, column], least[column]), most[column])
    verdicts = perceive(verifier.layers, known)
    standings = strengths.copy()
    row = 0
    for index in range(len(strengths)):
        if strengths[index] >= verifier.gate and row < len(verdicts):
            verdict = verdicts[row, 0]
            standings[index] = verifier.gate + max(verdict, 0) + math.log1p(math.exp(-abs(verdict)))
            row += 1
    return standings


@kernel
def ordered(profiles: Floats) -> Floats:
    """The inputs of `slopes`, from profiles of shape (pairs, 2, PROFILE)."""
    rows = np.empty((len(profiles), 2 * PROFILE), np.float32)
    for pair in range(len(profiles)):
        for at in range(PROFILE):
            rows[pair, at] = min(profiles[pair, 0, at], profiles[pair, 1, at])
            rows[pair, PROFILE + at] = max(profiles[pair, 0, at], profiles[pair, 1, at])
    return rows


@kernel
def calibrated(scorer: Scorer, strengths: Floats, evidence: Floats, profiles: Floats) -> tuple[Floats, Floats]:
    """The pairs' scores, and the discount that each is to be divided by. An image's profile is before a record's."""
    knots, steepest, margin, whitening = scorer.curve
    scores = standings_of(scorer.verifier, strengths, evidence)
    log_slopes = perceive(scorer.slopes, ordered(profiles))
    discounts = np.empty_like(scores)
    for index, standing in enumerate(scores):
        score = 0.0
        for knot in range(len(knots) - 1):
            rise = max(min(standing, knots[knot + 1]) - knots[knot], 0)
            score += rise * math.exp(min(log_slopes[index, knot], steepest[knot]))
        onward = min(max(log_slopes[index, -1], steepest[-1] - _FLATTENING), steepest[-1])
        score += max(standing - knots[-1], 0) * math.exp(onward)
        scores[index] = max(score - margin, score / 2)
        discounts[index] = _cheapness(whitening, profiles[index])
    return scores, discounts


@kernel
def _cheapness(whitening: Floats, profiles: Floats) -> float:
    """From 1: the squared distance of the more finger-like print from real ones.

    Rates were measured on fingers. Two prints that are both unlike a finger, in whatever way, probably share a fault,
    and their agreement says that much less of whose they are.
    """
    least = np.inf
    for side in range(2):
        squared = 0.0
        for axis in range(whitening.shape[1]):
            along = whitening[side, axis, TRAITS]
            for trait in range(TRAITS):
                along += whitening[side, axis, trait] * profiles[side, trait]
            squared += along * along
        least = min(least, squared)
    return max(least, 1.0)
