"""From the evidence about a pair to its score: -10 log10 of the chance that a stranger does as well."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.network import Perceptron
from edged.core.template import Floats

KINDS = ("images", "mixed", "records")
"""Pairs by how many of the two are minutiae records. Each kind has its own evidence, so its own scorer."""
BAND_EDGES = np.array([25, 40, 55, 70])
"""Of the poorer print's quality. Poor prints resemble strangers more often, so each band has its own curves."""


@dataclass(frozen=True)
class Scorer:
    """Fitted by tools/train/scores.py."""

    gate: float
    """The pairing strength from which a pair is verified. Weaker ones score below every verified pair."""
    verifier: Perceptron
    evidence_range: Floats
    """(2, EVIDENCE): the least and the most that the verifier learnt from. Beyond them it would be guessing."""
    strength_curves: Floats
    """(bands, 2, knots): pairing strengths, and their scores."""
    verdict_curves: Floats
    """(bands, 2, knots): the verifier's outputs, and their scores."""

    @classmethod
    def load(cls, arrays: Mapping[str, Any], kind: str) -> Self:
        tables = {name: arrays[f"{kind}.{name}"] for name in ("evidence_range", "strength_curves", "verdict_curves")}
        return cls(float(tables["strength_curves"][0, 0, -1]), Perceptron.load(arrays, f"{kind}.verifier"), **tables)

    def __call__(self, strengths: Floats, evidence: Floats, poorer_qualities: NDArray[np.intp]) -> Floats:
        bands = quality_bands(poorer_qualities)
        scores = _read_off(self.strength_curves, bands, strengths)
        verified = strengths >= self.gate
        if verified.any():
            verdicts = self.verifier(evidence[verified].clip(*self.evidence_range)).ravel()
            scores[verified] = _read_off(self.verdict_curves, bands[verified], verdicts)
        return scores


def quality_bands(qualities: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.searchsorted(BAND_EDGES, qualities, side="right")


@kernel
def _read_off(curves: Floats, bands: NDArray[np.intp], values: Floats) -> Floats:
    """Linear between the knots, and level beyond them."""
    scores = np.empty(len(values), np.float32)
    for index, value in enumerate(values):
        knots, heights = curves[bands[index], 0], curves[bands[index], 1]
        above = 1
        while above < len(knots) - 1 and knots[above] < value:
            above += 1
        share = min(max((value - knots[above - 1]) / (knots[above] - knots[above - 1]), 0), 1)
        scores[index] = heights[above - 1] + share * (heights[above] - heights[above - 1])
    return scores
