"""Lays a probe's minutiae on a print's, and counts those that meet nobody where the two overlap.

A stranger whose ridges run alike pairs up as well as a mate who overlaps little. But the mate leaves few minutiae over.
"""

import numpy as np

from edged.core.intrinsics import LANES
from edged.core.kernels import kernel
from edged.core.maths import ONE, ZERO
from edged.core.template import Floats
from edged.index.postings import ANGLE_AT, LEVELS, PLACE_STEP, X_AT, Y_AT, Words
from edged.index.support import (
    AT_ONCE,
    COSINE,
    DIRECTIONS,
    OTHER_X,
    OTHER_Y,
    SINE,
    SUPPORT,
    WEIGHT,
    X,
    Y,
)

INERTIA = (25 / PLACE_STEP) ** 2
"""Squared distance between pairs below which the turn is fitted to their angles more than to their places."""
BENDING = 120 / PLACE_STEP
"""How far a pair's own miss moves its neighbours, as skin would."""
STIFFNESS = 0.024
"""The share of all the trust that neighbours need to move a minutia half of the way."""
COVER = 67 / PLACE_STEP
"""Radius that each minutia covers, fading. A print is taken to reach as far as its minutiae do."""
FULL_COVER = 2.0
MEETING = 20 / PLACE_STEP
MEETING_TURN = 0.62
"""The distance, and the angle in radians, within which two minutiae meet."""
MEETING_GAIN = 1.33
"""Factor by which a meeting may fall short of a perfect one, and still count in full."""

# A sheet holds a print's minutiae in one flat array, as the pairs are held.
_X, _Y, _COSINE, _SINE, _FIRST, _SECOND, _THIRD, _END = range(0, 8 * LANES, LANES)


@kernel
def no_sheet() -> Floats:
    return np.zeros(_END, np.float32)


@kernel
def spread_out(sheet: Floats, words: Words, count: int) -> None:
    for index in range(count):
        word, at = words[index], np.uintp(index)
        angle = word >> ANGLE_AT & LEVELS - 1
        sheet[_X + at], sheet[_Y + at] = word >> X_AT & LEVELS - 1, word >> Y_AT & LEVELS - 1
        sheet[_COSINE + at], sheet[_SINE + at] = DIRECTIONS[0, angle], DIRECTIONS[1, angle]


@kernel
def lay(probe: Floats, size: int, pairs: Floats, count: int, laid: Floats) -> None:
    """Fills `laid` with the probe's sheet, moved as the best-supported pairs say. Their weights become their trust."""
    turn, shift = _fitted(pairs, count)
    heading = turn / (np.float32(abs(turn)) + np.float32(1e-6))
    for first in range(0, size, AT_ONCE):
        first &= LANES - AT_ONCE
        for lane in range(AT_ONCE):
            at = first + lane
            x, y, cosine, sine = probe[_X + at], probe[_Y + at], probe[_COSINE + at], probe[_SINE + at]
            laid[_X + at] = turn.real * x - turn.imag * y + shift.real
            laid[_Y + at] = turn.imag * x + turn.real * y + shift.imag
            laid[_COSINE + at] = heading.real * cosine - heading.imag * sine
            laid[_SINE + at] = heading.imag * cosine + heading.real * sine
            laid[_FIRST + at], laid[_SECOND + at], laid[_THIRD + at] = 0, 0, STIFFNESS
        for pair in range(count):
            place = turn * np.complex64(complex(pairs[X + pair], pairs[Y + pair])) + shift
            miss_x, miss_y = pairs[OTHER_X + pair] - place.real, pairs[OTHER_Y + pair] - place.imag
            trust = pairs[WEIGHT + pair]
            for lane in range(AT_ONCE):
                at = first + lane
                across, down = laid[_X + at] - place.real, laid[_Y + at] - place.imag
                pull = trust * _fading(across * across + down * down, np.float32(BENDING**-2))
                laid[_FIRST + at] += pull * miss_x
                laid[_SECOND + at] += pull * miss_y
                laid[_THIRD + at] += pull
        for lane in range(AT_ONCE):
            at = first + lane
            laid[_X + at] += laid[_FIRST + at] / laid[_THIRD + at]
            laid[_Y + at] += laid[_SECOND + at] / laid[_THIRD + at]


@kernel
def unmet(sheet: Floats, weights: Floats, other: Floats, count: int) -> np.float32:
    """The weight of the sheet's minutiae that lie on the other print, and on none of its `count` minutiae."""
    for first in range(0, len(weights), AT_ONCE):
        first &= LANES - AT_ONCE
        for lane in range(AT_ONCE):
            sheet[_FIRST + first + lane] = sheet[_SECOND + first + lane] = 0
        for index in range(count):
            x, y, cosine, sine = other[_X + index], other[_Y + index], other[_COSINE + index], other[_SINE + index]
            for lane in range(AT_ONCE):
                at = first + lane
                across, down = sheet[_X + at] - x, sheet[_Y + at] - y
                square = across * across + down * down
                alignment = sheet[_COSINE + at] * cosine + sheet[_SINE + at] * sine
                twist = (ONE - alignment) * np.float32(2 / MEETING_TURN**2)
                sheet[_FIRST + at] += _fading(square, np.float32(COVER**-2))
                sheet[_SECOND + at] = max(sheet[_SECOND + at], ONE - square * np.float32(MEETING**-2) - twist)
    total = ZERO
    for at in range(len(weights)):
        covered = min(sheet[_FIRST + at] * np.float32(1 / FULL_COVER), ONE)
        total += weights[at] * covered * max(ONE - np.float32(MEETING_GAIN) * sheet[_SECOND + at], ZERO)
    return total


@kernel
def _fading(square: np.float32, scale: np.float32) -> np.float32:
    nearness = max(ONE - square * scale, ZERO)
    return nearness * nearness


@kernel
def _fitted(pairs: Floats, count: int) -> tuple[np.complex64, np.complex64]:
    """The turn, with its zoom, and the shift that fit the pairs by least squares."""
    total = ZERO
    for pair in range(count):
        support = pairs[SUPPORT + pair]
        pairs[WEIGHT + pair] *= support * support * support
        total += pairs[WEIGHT + pair]
    x = y = other_x = other_y = ZERO
    for pair in range(count):
        trust = pairs[WEIGHT + pair] = pairs[WEIGHT + pair] / total
        x, y = x + trust * pairs[X + pair], y + trust * pairs[Y + pair]
        other_x, other_y = other_x + trust * pairs[OTHER_X + pair], other_y + trust * pairs[OTHER_Y + pair]
    real = imaginary = spread = ZERO
    for pair in range(count):
        across, down = pairs[X + pair] - x, pairs[Y + pair] - y
        other_across, other_down = pairs[OTHER_X + pair] - other_x, pairs[OTHER_Y + pair] - other_y
        trust, whole = pairs[WEIGHT + pair], np.float32(2 * INERTIA)  # the pairs hold halves of their rotations
        real += trust * (other_across * across + other_down * down + whole * pairs[COSINE + pair])
        imaginary += trust * (other_down * across - other_across * down + whole * pairs[SINE + pair])
        spread += trust * (across * across + down * down + np.float32(INERTIA))
    turn = np.complex64(complex(real / spread, imaginary / spread))
    return turn, np.complex64(complex(other_x, other_y)) - turn * np.complex64(complex(x, y))
