"""Refuses a minutiae record that no finger could have given."""

import math

import numpy as np

from edged.api.errors import PoorQualityError
from edged.core.kernels import kernel
from edged.core.template import ANGLE, Minutiae, X, Y

_MOST_PARALLEL = ((16, 0, 0.97), (10, 55, 0.96), (20, 55, 0.9))
"""Limits on parallel minutiae: (least count, least spread in pixels, greatest agreement). A small patch is parallel."""
_CHANCE_REPEATS, _REPEATED_SHARE = 4, 0.25
"""A shift may lay this many minutiae on others, and this share more. Whole prints reach 0.16 in all."""
_BIN = 3
_FARTHEST = 80
"""Longest shift that is tried, in bins."""
_SAME_WAY = math.cos(math.radians(20))


def require_plausible(minutiae: Minutiae) -> None:
    """Raises for minutiae that no finger could give.

    Such records agree with each other cheaply, whoever they are of.
    """
    count = len(minutiae)
    spread = abs(np.linalg.det(np.cov(minutiae[:, [X, Y]].T))) ** 0.25
    agreement = abs(np.exp(2j * minutiae[:, ANGLE]).mean())
    if any(count >= least and spread >= wide and agreement > most for least, wide, most in _MOST_PARALLEL):
        fault = "are nearly all parallel"
    elif repetition(minutiae) > _CHANCE_REPEATS + _REPEATED_SHARE * count:
        fault = "repeat at even steps"
    else:
        return
    raise PoorQualityError(
        f"The record's minutiae {fault}, unlike a finger's: check the image it was made from, and its unit of angle.",
        reason="not_a_finger",
    )


@kernel
def repetition(minutiae: Minutiae) -> int:
    """The most minutiae that one shift lays on others which point the same way, within a few pixels."""
    counts = np.zeros((2 * _FARTHEST + 2, 2 * _FARTHEST + 2), np.uint8)
    cosines, sines = np.cos(minutiae[:, ANGLE]), np.sin(minutiae[:, ANGLE])
    most = 0
    for one in range(len(minutiae)):
        for other in range(len(minutiae)):
            if one == other or cosines[one] * cosines[other] + sines[one] * sines[other] < _SAME_WAY:
                continue
            x, y = (minutiae[other, X] - minutiae[one, X]) / _BIN, (minutiae[other, Y] - minutiae[one, Y]) / _BIN
            if max(abs(x), abs(y)) < _FARTHEST:
                row, column = int(y + _FARTHEST), int(x + _FARTHEST)
                for near in ((row, column), (row, column + 1), (row + 1, column), (row + 1, column + 1)):
                    counts[near] += 1
                    most = max(most, counts[near])
    return most
