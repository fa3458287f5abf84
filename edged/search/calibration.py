"""From the evidence about a pair to its score: -10 log10 of the chance that a stranger does as well."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from edged.network import Perceptron
from edged.template import Floats

KINDS = ("images", "mixed", "records")
"""Pairs by how many of the two are minutiae records. Each kind has its own evidence, so its own scorer."""


@dataclass(frozen=True)
class Scorer:
    """Fitted by tools/train_scores.py."""

    gate: float
    """The pairing strength from which a pair is verified. Weaker ones score below every verified pair."""
    verifier: Perceptron
    evidence_range: Floats
    """(2, EVIDENCE): the least and the most that the verifier learnt from. Beyond them it would be guessing."""
    strength_curve: Floats
    """(2, knots): pairing strengths, and their scores."""
    verdict_curve: Floats
    """(2, knots): the verifier's outputs, and their scores."""

    @classmethod
    def load(cls, arrays: Mapping[str, Any], kind: str) -> Self:
        tables = {name: arrays[f"{kind}.{name}"] for name in ("evidence_range", "strength_curve", "verdict_curve")}
        return cls(float(tables["strength_curve"][0, -1]), Perceptron.load(arrays, f"{kind}.verifier"), **tables)

    def __call__(self, strengths: Floats, evidence: Floats) -> Floats:
        scores: Floats = np.interp(strengths, *self.strength_curve).astype(np.float32)
        verified = strengths >= self.gate
        if verified.any():
            verdicts = self.verifier(evidence[verified].clip(*self.evidence_range))[:, 0]
            scores[verified] = np.interp(verdicts, *self.verdict_curve)
        return scores
