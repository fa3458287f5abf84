"""A minutia as the index holds it, in one 64-bit word.

From the lowest bit: 30 of code, then 6 each of angle, x and y, then 16 of number. In a print's row the number is that
of the minutia's list, and in a list it is that of the print's row.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from edged.core.intrinsics import CODE_BITS
from edged.core.kernels import kernel
from edged.core.template import ANGLE, MOST_MINUTIAE, Minutiae, X, Y

Words: TypeAlias = NDArray[np.int64]

ANGLE_AT, X_AT, Y_AT, NUMBER_AT = CODE_BITS, 36, 42, 48
LEVELS = 64
"""Number of levels to which an angle, x and y are rounded."""
PLACE_STEP = 10
"""Pixels in a level of x or y: finer than skin stretches, and the levels then span a rolled print."""
NUMBERS = 2**16


def posted(minutiae: int) -> int:
    """How many of a print's best minutiae are indexed. More find mates of smaller overlap, and each costs 10 bytes."""
    return min(minutiae, 26 + minutiae // 6)


MOST_POSTED = posted(MOST_MINUTIAE)


@kernel
def number_of(word: int) -> int:
    return word >> NUMBER_AT & NUMBERS - 1


@kernel
def renumbered(word: int, number: int) -> int:
    return word & (1 << NUMBER_AT) - 1 | number << NUMBER_AT


@kernel
def places(minutiae: Minutiae, pitch: float) -> Words:
    """The bits of angle, x and y, about the middle of them all, and as in a finger of the usual size."""
    step = PLACE_STEP * pitch
    left = top = math.inf
    right = bottom = -math.inf
    for minutia in minutiae:
        left, right = min(left, minutia[X]), max(right, minutia[X])
        top, bottom = min(top, minutia[Y]), max(bottom, minutia[Y])
    words = np.empty(len(minutiae), np.int64)
    for index, minutia in enumerate(minutiae):
        angle = round(minutia[ANGLE] * LEVELS / math.tau) & LEVELS - 1
        x = min(max(int((minutia[X] - (left + right) / 2) / step + LEVELS / 2), 0), LEVELS - 1)
        y = min(max(int((minutia[Y] - (top + bottom) / 2) / step + LEVELS / 2), 0), LEVELS - 1)
        words[index] = angle << ANGLE_AT | x << X_AT | y << Y_AT
    return words
