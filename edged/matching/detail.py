"""Whether two aligned prints wiggle alike.

Any two fingers can agree in their smooth flow. The small bends and swellings of the ridges are one finger's own, and
they show even where the warp is a few pixels out.
"""

import math

import numpy as np

from edged.core.kernels import kernel
from edged.matching.overlap import ANGLES, CLARITIES, PERIODS, PINNED, WEIGHT, Overlap

_STRONGEST_BEND = 0.06
_STRONGEST_SWELLING = 0.25
_STRONGEST_DIP = 0.1
"""Limit at which each dip is cut off, so that one minutia or crease does not outweigh the rest."""


@kernel
def shared_detail(overlap: Overlap, reach: int) -> tuple[float, ...]:
    """The correlations of second differences over `reach` cells, overall and then near paired minutiae.

    They are of the angle, the period, and the clarity, which dips at creases and scars.
    """
    bends = _correlations(overlap, ANGLES, reach, np.float32(1 / _STRONGEST_BEND))
    swellings = _correlations(overlap, PERIODS, reach, np.float32(1 / _STRONGEST_SWELLING))
    dips = _correlations(overlap, CLARITIES, reach, np.float32(1 / _STRONGEST_DIP))
    return bends[0], swellings[0], dips[0], bends[1], swellings[1], dips[1]


@kernel
def wrapped(difference: np.float32) -> np.float32:
    """The difference less the nearest whole number, as a difference of angles in half turns must be."""
    nearest: np.float32 = np.rint(difference)
    return difference - nearest


@kernel
def _correlations(overlap: Overlap, plane: int, reach: int, gain: np.float32) -> tuple[float, float]:
    weight, pinned = overlap.planes[WEIGHT], overlap.planes[PINNED]
    own, other = overlap.planes[plane], overlap.planes[plane + 1]
    one = np.float32(1)
    both = first = second = near_both = near_first = near_second = np.float32(0)
    for step in (np.uintp(reach), np.uintp(reach * overlap.line)):
        for before in range(np.uintp(max(len(weight) - 2 * np.intp(step), 0))):  # type: ignore[arg-type]
            i, after = before + step, before + step + step
            a = min(max(gain * wrapped(own[before] + own[after] - own[i] - own[i]), -one), one)
            b = min(max(gain * wrapped(other[before] + other[after] - other[i] - other[i]), -one), one)
            share = weight[before] * weight[i] * weight[after]
            both += share * a * b
            first += share * a * a
            second += share * b * b
            share *= pinned[i]
            near_both += share * a * b
            near_first += share * a * a
            near_second += share * b * b
    return 3 * both / (math.sqrt(first * second) + 2), 3 * near_both / (math.sqrt(near_first * near_second) + 2)  # type: ignore[return-value]
