"""Whether two aligned prints wiggle alike.

Any two fingers can agree in their smooth flow. The small bends and swellings of the ridges are one finger's own, and
they show even where the warp is a few pixels out.
"""

import math

import numpy as np

from edged.core.kernels import kernel
from edged.core.template import Floats

WEIGHT, PINNED, OWN_ANGLE, OTHER_ANGLE, OWN_PERIOD, OTHER_PERIOD, OWN_CLARITY, OTHER_CLARITY = range(8)
PLANES = 8
"""Planes on the first print's cells. Angles are in half turns, and periods are shares of each print's typical one."""
_STRONGEST = (0.06, 0.25, 0.1)
"""Bends and swellings are cut off here, so that a minutia or a crease does not outweigh the rest."""


@kernel
def shared_detail(planes: Floats, reach: int) -> Floats:
    """The correlations of second differences over `reach` cells, all over and near paired minutiae: (2, 3).

    They are of the angle, the period, and the clarity, which falls at creases and scars.
    """
    flat = planes.reshape(len(planes), -1)
    sums = np.zeros((3, 6), np.float32)
    correlations = np.empty((2, 3), np.float32)
    for index, plane in enumerate((OWN_ANGLE, OWN_PERIOD, OWN_CLARITY)):
        for step in (reach, reach * planes.shape[2]):
            _add_products(flat, plane, step, np.float32(_STRONGEST[index]), sums[index])
        correlations[0, index], correlations[1, index] = _correlation(sums[index, :3]), _correlation(sums[index, 3:])
    return correlations


@kernel
def _add_products(flat: Floats, plane: int, step: int, strongest: np.float32, sums: Floats) -> None:
    """Rows run on into each other, which is harmless: a print seldom fills both the first and the last column."""
    weight, weight_on, weight_far = flat[WEIGHT], flat[WEIGHT, step:], flat[WEIGHT, 2 * step :]
    own, own_on, own_far = flat[plane], flat[plane, step:], flat[plane, 2 * step :]
    other, other_on, other_far = flat[plane + 1], flat[plane + 1, step:], flat[plane + 1, 2 * step :]
    pinned = flat[PINNED, step:]
    both = first = second = near_both = near_first = near_second = np.float32(0)
    for i in range(len(weight_far)):
        share = weight[i] * weight_on[i] * weight_far[i]
        a = _bend(own[i] + own_far[i] - own_on[i] - own_on[i], strongest)
        b = _bend(other[i] + other_far[i] - other_on[i] - other_on[i], strongest)
        both += share * a * b
        first += share * a * a
        second += share * b * b
        share *= pinned[i] * pinned[i]
        near_both += share * a * b
        near_first += share * a * a
        near_second += share * b * b
    for index, total in enumerate((both, first, second, near_both, near_first, near_second)):
        sums[index] += total


@kernel
def _bend(difference: np.float32, strongest: np.float32) -> np.float32:
    """From -1 to 1. Whole numbers are taken off, since angles wrap."""
    wrapped: np.float32 = difference - np.rint(difference)
    return min(max(wrapped * (np.float32(1) / strongest), np.float32(-1)), np.float32(1))


@kernel
def _correlation(sums: Floats) -> float:
    return 3 * float(sums[0]) / (math.sqrt(sums[1] * sums[2]) + 2)
