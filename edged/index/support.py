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
"""What is added to that for each unit of distance."""
TURN = 0.5
"""The most that two pairs' rotations may differ, in radians."""
NEIGHBOURHOOD = 70 / PLACE_STEP
"""Minutiae within this of each other share much of what their descriptors see."""

_ANCHORS = 16
"""Pairs that are tried as the anchor side by side."""
_ANGLES = np.arange(LEVELS) * (2 * np.pi / LEVELS)
_HALF_ROTATIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32) / 2
# Where each field of the pairs begins in their one flat array. Fixed distances let the compiler vectorise.
_X, _Y, _OTHER_X, _OTHER_Y, _COSINE, _SINE, _WEIGHT, _SUM, _END = range(0, 9 * 64, 64)


@kernel
def no_pairs() -> Floats:
    return np.zeros(_END, np.float32)


@kernel
def put(pairs: Floats, index: int, own: int, other: int, weight: float) -> None:
    """`own` and `other` are words."""
    turn = (other >> ANGLE_AT) - (own >> ANGLE_AT) & LEVELS - 1
    pairs[np.uintp(_X + index)] = own >> X_AT & LEVELS - 1
    pairs[np.uintp(_Y + index)] = own >> Y_AT & LEVELS - 1
    pairs[np.uintp(_OTHER_X + index)] = other >> X_AT & LEVELS - 1
    pairs[np.uintp(_OTHER_Y + index)] = other >> Y_AT & LEVELS - 1
    pairs[np.uintp(_COSINE + index)] = _HALF_ROTATIONS[0, turn]
    pairs[np.uintp(_SINE + index)] = _HALF_ROTATIONS[1, turn]
    pairs[np.uintp(_WEIGHT + index)] = weight


@kernel
def discount_neighbours(pairs: Floats, count: int, share: np.float32) -> None:
    """Pairs that lie together are partly one piece of evidence, which two strangers' cores can give by chance."""
    for first in range(0, count, _ANCHORS):
        first &= 3 * _ANCHORS  # this shows the compiler that no two fields overlap
        for lane in range(_ANCHORS):
            pairs[_SUM + first + lane] = np.float32(1) - share
        for pair in range(count):
            x, y = pairs[_X + pair], pairs[_Y + pair]
            for lane in range(_ANCHORS):
                across, down = x - pairs[_X + first + lane], y - pairs[_Y + first + lane]
                nearness = np.float32(1) - (across * across + down * down) * np.float32(NEIGHBOURHOOD**-2)
                pairs[_SUM + first + lane] += share * max(nearness, np.float32(0))
        for lane in range(_ANCHORS):
            pairs[_WEIGHT + first + lane] /= pairs[_SUM + first + lane]


@kernel
def best_support(pairs: Floats, count: int) -> np.float32:
    for first in range(0, count, _ANCHORS):
        first &= 3 * _ANCHORS
        for lane in range(_ANCHORS):
            pairs[_SUM + first + lane] = 0
        for pair in range(count):
            x, y = pairs[_X + pair], pairs[_Y + pair]
            other_x, other_y = pairs[_OTHER_X + pair], pairs[_OTHER_Y + pair]
            own_cosine, own_sine, weight = pairs[_COSINE + pair], pairs[_SINE + pair], pairs[_WEIGHT + pair]
            for lane in range(_ANCHORS):
                anchor = first + lane
                across, down = x - pairs[_X + anchor], y - pairs[_Y + anchor]
                # The mean of the two rotations, which is shorter than 1 by how much they differ.
                cosine, sine = own_cosine + pairs[_COSINE + anchor], own_sine + pairs[_SINE + anchor]
                miss_x = other_x - pairs[_OTHER_X + anchor] - (cosine * across - sine * down)
                miss_y = other_y - pairs[_OTHER_Y + anchor] - (sine * across + cosine * down)
                allowed = np.float32(SHIFT**2) + np.float32(STRETCH**2) * (across * across + down * down)
                twist = (np.float32(1) - cosine * cosine - sine * sine) * np.float32(4 / TURN**2)
                fit = np.float32(1) - (miss_x * miss_x + miss_y * miss_y) / allowed - twist
                pairs[_SUM + anchor] += weight * max(fit, np.float32(0))
    best = np.float32(0)
    for anchor in range(count):
        best = max(best, pairs[_SUM + anchor])
    return best
