"""How well some pairs of minutiae agree on one rotation and shift.

Strangers have like minutiae too, but not in an arrangement that agrees. Each pair in turn is the anchor, and gathers
the weight of the pairs that fall into place with it.
"""

import numpy as np

from edged.core.kernels import kernel
from edged.core.template import Floats
from edged.index.postings import ANGLE_AT, LEVELS, PLACE_STEP, X_AT, Y_AT

MOST_PAIRS = 48
SHIFT = 19 / PLACE_STEP
"""How far from its predicted place a neighbouring minutia may lie."""
STRETCH = 0.12
"""What is added to SHIFT for each unit of distance from the anchor."""
TURN = 0.5
"""The most that two pairs' rotations may differ, in radians."""

AT_ONCE = 16
"""Pairs or minutiae that are worked on side by side."""
_ANGLES = np.arange(LEVELS) * (2 * np.pi / LEVELS)
DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
_HALF_ROTATIONS = DIRECTIONS / 2
# Where each field of the pairs begins in their one flat array. Fixed distances let the compiler vectorise.
X, Y, OTHER_X, OTHER_Y, COSINE, SINE, WEIGHT, SUPPORT, _END = range(0, 9 * 64, 64)


@kernel
def no_pairs() -> Floats:
    return np.zeros(_END, np.float32)


@kernel
def put(pairs: Floats, index: int, own: int, other: int, weight: float) -> None:
    """`own` and `other` are words."""
    turn = (other >> ANGLE_AT) - (own >> ANGLE_AT) & LEVELS - 1
    pairs[np.uintp(X + index)] = own >> X_AT & LEVELS - 1
    pairs[np.uintp(Y + index)] = own >> Y_AT & LEVELS - 1
    pairs[np.uintp(OTHER_X + index)] = other >> X_AT & LEVELS - 1
    pairs[np.uintp(OTHER_Y + index)] = other >> Y_AT & LEVELS - 1
    pairs[np.uintp(COSINE + index)] = _HALF_ROTATIONS[0, turn]
    pairs[np.uintp(SINE + index)] = _HALF_ROTATIONS[1, turn]
    pairs[np.uintp(WEIGHT + index)] = weight


@kernel
def best_support(pairs: Floats, count: int) -> np.float32:
    _gather(pairs, count)
    best = np.float32(0)
    for anchor in range(count):
        best = max(best, pairs[SUPPORT + anchor])
    return best


@kernel
def mutual_support(pairs: Floats, count: int) -> np.float32:
    """Every anchor's support counts, by its own weight. That forgives a print which is bent."""
    _gather(pairs, count)
    total = np.float32(0)
    for anchor in range(count):
        total += pairs[WEIGHT + anchor] * pairs[SUPPORT + anchor]
    return np.float32(np.sqrt(total))


@kernel
def _gather(pairs: Floats, count: int) -> None:
    """Fills in each pair's SUPPORT."""
    for first in range(0, count, AT_ONCE):
        first &= 3 * AT_ONCE  # this shows the compiler that no two fields overlap
        for lane in range(AT_ONCE):
            pairs[SUPPORT + first + lane] = 0
        for pair in range(count):
            x, y = pairs[X + pair], pairs[Y + pair]
            other_x, other_y = pairs[OTHER_X + pair], pairs[OTHER_Y + pair]
            own_cosine, own_sine, weight = pairs[COSINE + pair], pairs[SINE + pair], pairs[WEIGHT + pair]
            for lane in range(AT_ONCE):
                anchor = first + lane
                across, down = x - pairs[X + anchor], y - pairs[Y + anchor]
                # The mean of the two rotations, which is shorter than 1 by how much they differ.
                cosine, sine = own_cosine + pairs[COSINE + anchor], own_sine + pairs[SINE + anchor]
                miss_x = other_x - pairs[OTHER_X + anchor] - (cosine * across - sine * down)
                miss_y = other_y - pairs[OTHER_Y + anchor] - (sine * across + cosine * down)
                allowed = np.float32(SHIFT**2) + np.float32(STRETCH**2) * (across * across + down * down)
                twist = (np.float32(1) - cosine * cosine - sine * sine) * np.float32(4 / TURN**2)
                fit = np.float32(1) - (miss_x * miss_x + miss_y * miss_y) / allowed - twist
                pairs[SUPPORT + anchor] += weight * max(fit, np.float32(0))
