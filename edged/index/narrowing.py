"""Sorts a gallery's prints into those that pass the class bins and projection windows, and the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edged.core.cores import spread
from edged.core.kernels import kernel
from edged.core.template import Floats
from edged.index.cascade import Grades, outside
from edged.index.columns import Basis, Columns, Indices
from edged.pattern import CLASSES, bin_weights


@dataclass(frozen=True)
class Narrowed:
    """Rows of each part. Prints of another finger position than the probe's are in neither list."""

    survivors: list[Indices]
    others: list[Indices]
    in_bins: int

    @property
    def in_windows(self) -> int:
        return sum(map(len, self.survivors))


def narrow(
    parts: Sequence[Columns],
    probe: Columns,
    basis: Basis,
    hit_rate: float,
    masks: Sequence[NDArray[np.bool_]] | None = None,
) -> Narrowed:
    """With `masks`, only the rows that they mark."""
    weights = bin_weights(probe.posteriors[0], hit_rate)
    least = 0.0 if weights is None else 1.0
    weights = np.zeros(len(CLASSES), np.float32) if weights is None else weights.astype(np.float32)
    bounds = basis.cascade.bounds(probe.placement, hit_rate)
    finger = probe.fingers[0]

    def split(number: int) -> tuple[Indices, Indices, int]:
        part = parts[number]
        wanted = np.ones(len(part), np.bool_) if masks is None else masks[number]
        columns = (wanted, part.fingers, part.posteriors, part.projections, part.grades)
        return _split(*columns, finger, weights, least, *bounds)

    pieces = spread(split, range(len(parts)))
    return Narrowed([piece[0] for piece in pieces], [piece[1] for piece in pieces], sum(piece[2] for piece in pieces))


@kernel
def _split(
    wanted: NDArray[np.bool_],
    fingers: NDArray[np.uint8],
    posteriors: Floats,
    projections: NDArray[np.int8],
    grades: Grades,
    finger: int,
    weights: Floats,
    least: float,
    lows: NDArray[np.int8],
    highs: NDArray[np.int8],
) -> tuple[Indices, Indices, int]:
    """Free of branches, because whether a print passes is as hard to predict as a coin."""
    survivors = np.empty(len(fingers), np.int64)
    others = np.empty(len(fingers), np.int64)
    survivor_count = 0
    other_count = 0
    in_bins = 0
    for row in range(len(fingers)):
        possible = wanted[row] & ((finger == 0) | (fingers[row] == 0) | (fingers[row] == finger))
        evidence = np.float32(0)
        for pattern in range(len(CLASSES)):
            evidence += posteriors[row, pattern] * weights[pattern]
        dropped = False
        for stage in range(lows.shape[1]):
            dropped |= outside(projections, grades, lows, highs, row, stage)
        binned = possible & (evidence >= least)
        survives = binned & (not dropped)
        survivors[survivor_count] = row
        others[other_count] = row
        in_bins += binned
        survivor_count += survives
        other_count += possible & (not survives)
    return survivors[:survivor_count], others[:other_count], in_bins
