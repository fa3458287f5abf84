"""The score of a small press on a target, from their ridge fields alone: place, lock, weigh the overlap, calibrate."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from edged.core.kernels import kernel
from edged.core.network import Perceptron
from edged.core.template import Floats
from edged.matching.small.locking import Lock, lock_on
from edged.matching.small.overlap import gather
from edged.matching.small.patches import STRIDE, Press, Target, press_of, target_of
from edged.matching.small.placing import place
from edged.matching.small.skin import skin_of
from edged.model import load_arrays

USUAL_OVERLAP = 100
"""The usual overlap in cells, by which sums over an overlap are kept near unit size."""
CURVES = ("narrow", "wide", "whole")
"""The calibration curves, by the target: of about the press's size, a larger press or mosaic, or a whole print."""
_WIDE = 1.4


class Fit(NamedTuple):
    lock: Lock
    cells: Floats
    whole: Floats


@dataclass(frozen=True, eq=False)
class DenseMatcher:
    """Fitted by tools/train/small.py."""

    patches: Perceptron
    gate: float
    """The strength from which a placing is locked and weighed. Weaker ones score 0."""
    by_cell: Perceptron
    by_whole: Perceptron
    curves: Floats
    """(CURVES, 2, knots): verdicts and their scores."""

    @classmethod
    def load(cls, arrays: Mapping[str, Any]) -> "DenseMatcher":
        patches, by_cell, by_whole = (Perceptron.load(arrays, name) for name in ("patches", "by_cell", "by_whole"))
        return cls(patches, float(arrays["gate"]), by_cell, by_whole, arrays["curves"])

    @staticmethod
    @functools.cache
    def default() -> "DenseMatcher":
        return DenseMatcher.load(load_arrays("small"))

    def press(self, waves: Floats) -> Press:
        return press_of(skin_of(waves), self.patches)

    def target(self, waves: Floats) -> Target:
        return target_of(skin_of(waves), self.patches)

    def fit(self, press: Press, target: Target) -> Fit | None:
        return fitted(press, target, self.gate)

    def verdict(self, fit: Fit | None) -> float:
        """Roughly the log of the odds that the press and the target are one finger."""
        if fit is None:
            return -np.inf
        sums = self.by_cell(fit.cells).sum(axis=0)
        summary = np.concatenate([sums / USUAL_OVERLAP, sums / len(fit.cells), fit.whole])
        return float(self.by_whole(summary[None])[0, 0])

    def score(self, press: Press, target: Target, whole: bool = False) -> float:
        return float(np.interp(self.verdict(self.fit(press, target)), *self.curves[curve_for(press, target, whole)]))


def curve_for(press: Press, target: Target, whole: bool) -> int:
    """Which of CURVES applies.

    On a wide target strangers must agree over more skin, but a whole print offers them far more places to try.
    """
    wide = len(target.anchors) * STRIDE**2 > _WIDE * len(press.anchors) / 2
    return CURVES.index("whole" if whole else "wide" if wide else "narrow")


@kernel
def fitted(press: Press, target: Target, gate: float) -> Fit | None:
    placing = place(press, target)
    if placing.strength < gate or len(placing.links) == 0:
        return None
    lock = lock_on(press.skin.waves, target.skin.waves, placing.links)
    cells, whole = gather(press, target, placing, lock)
    if len(cells) == 0:
        return None
    return Fit(lock, cells, whole)
