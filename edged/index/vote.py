"""A cheap vote on rotation and shift, which reorders the scan's best before the matcher sees them.

Each of the probe's minutiae is paired with the print's nearest code. A pair lays one print on the other, and gathers
the weight of the pairs that then fall into place. Strangers have near codes too, but not in an arrangement that agrees.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.core.intrinsics import LANES, greatest_sums, prefetch, trailing_zeros
from edged.core.kernels import kernel
from edged.core.template import Floats
from edged.index.columns import PLACE_STEP, PLACE_TURN, Columns, Indices
from edged.index.query import COSINE_SCALE, Query


class Tolerances(NamedTuple):
    floor: int = round(0.3 * COSINE_SCALE)
    """A code that is no more alike than this makes no pair."""
    shift: float = 16 / PLACE_STEP
    """How far from its predicted place a neighbouring minutia may lie."""
    stretch: float = 0.11
    """What is added to `shift` for each unit of distance: skin stretches, and one minutia's angle is rough."""
    turn: float = 27 / 360 * PLACE_TURN
    """The most that two pairs' rotations may differ."""
    count_power: float = 0.35
    """A print with more codes has more chances to agree, so its score is divided by this power of their number."""


TOLERANCES = Tolerances()
_ROWS_AHEAD = 4
_ANCHORS = 16
"""Pairs that are tried as the anchor side by side."""
_ANGLES = np.arange(PLACE_TURN) * (2 * np.pi / PLACE_TURN)
_ROTATIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
# Where each field of the pairs begins in their one flat array. Fixed distances let the compiler vectorise.
_X, _Y, _OTHER_X, _OTHER_Y, _TURN, _COSINE, _SINE, _WEIGHT, _SUPPORT, _END = range(0, 10 * LANES, LANES)


def vote(query: Query, gallery: Columns, rows: Indices, tolerances: Tolerances = TOLERANCES) -> Floats:
    """The weight of the best-supported alignment with each row. It ranks prints and is not calibrated."""
    return _vote(query.table, query.places, gallery.codes, gallery.places, gallery.counts, rows, *tolerances)


@kernel
def _vote(
    table: NDArray[np.int8],
    probe_places: NDArray[np.int8],
    codes: NDArray[np.uint64],
    places: NDArray[np.int8],
    counts: NDArray[np.uint8],
    rows: Indices,
    floor: int,
    shift: float,
    stretch: float,
    turn: float,
    count_power: float,
) -> Floats:
    scores = np.empty(len(rows), np.float32)
    allowances = (probe_places.shape[1] * np.arange(codes.shape[1] + 1)) ** -count_power
    likeness = np.empty(LANES, np.uint8)
    nearest = np.empty(LANES, np.uint8)
    claims = np.empty(codes.shape[1], np.uint16)
    pairs = np.zeros(_END, np.float32)
    for index, row in enumerate(rows):
        coming = rows[min(index + _ROWS_AHEAD, len(rows) - 1)]
        prefetch(codes, coming)
        prefetch(places, coming)
        greatest_sums(table, codes, row, counts[row], likeness, nearest)
        count = _pair_up(likeness, nearest, claims, probe_places, places[row], floor, pairs)
        support = _best_support(pairs, count, np.float32(shift), np.float32(stretch), np.float32(turn))
        scores[index] = support * allowances[counts[row]]
    return scores


@kernel
def _pair_up(
    likeness: NDArray[np.uint8],
    nearest: NDArray[np.uint8],
    claims: NDArray[np.uint16],
    probe_places: NDArray[np.int8],
    places: NDArray[np.int8],
    floor: int,
    pairs: Floats,
) -> int:
    """Fills `pairs` and counts them. A code goes to the likest minutia that claims it."""
    claims[:] = 0
    for own in range(LANES):
        claims[nearest[own]] = max(claims[nearest[own]], likeness[own] * LANES + own)
    kept = 0
    for own in range(LANES):
        kept |= ((likeness[own] > floor) & (claims[nearest[own]] == likeness[own] * LANES + own)) << own
    count = 0
    while kept:
        own = trailing_zeros(kept)
        kept &= kept - 1
        other = nearest[own]
        turn = np.uint8(places[2, other] - probe_places[2, own])
        pairs[np.uintp(_X + count)] = probe_places[0, own]
        pairs[np.uintp(_Y + count)] = probe_places[1, own]
        pairs[np.uintp(_OTHER_X + count)] = places[0, other]
        pairs[np.uintp(_OTHER_Y + count)] = places[1, other]
        pairs[np.uintp(_TURN + count)] = turn
        pairs[np.uintp(_COSINE + count)] = _ROTATIONS[0, turn]
        pairs[np.uintp(_SINE + count)] = _ROTATIONS[1, turn]
        pairs[np.uintp(_WEIGHT + count)] = likeness[own] - floor
        count += 1
    return count


@kernel
def _best_support(pairs: Floats, count: int, shift: np.float32, stretch: np.float32, turn: np.float32) -> np.float32:
    pairs[_SUPPORT:_END] = 0
    for first in range(0, count, _ANCHORS):
        for pair in range(count):
            x, y = pairs[_X + pair], pairs[_Y + pair]
            other_x, other_y = pairs[_OTHER_X + pair], pairs[_OTHER_Y + pair]
            turned, weight = pairs[_TURN + pair], pairs[_WEIGHT + pair]
            for lane in range(_ANCHORS):
                anchor = (first & _ANCHORS) + lane  # the mask shows the compiler that no two fields overlap
                across = x - pairs[_X + anchor]
                down = y - pairs[_Y + anchor]
                cosine, sine = pairs[_COSINE + anchor], pairs[_SINE + anchor]
                miss_x = other_x - pairs[_OTHER_X + anchor] - (cosine * across - sine * down)
                miss_y = other_y - pairs[_OTHER_Y + anchor] - (sine * across + cosine * down)
                allowed = shift * shift + stretch * stretch * (across * across + down * down)
                twist = abs(turned - pairs[_TURN + anchor])
                twist = min(twist, np.float32(PLACE_TURN) - twist) / turn
                fit = np.float32(1) - (miss_x * miss_x + miss_y * miss_y) / allowed - twist * twist
                pairs[_SUPPORT + anchor] += weight * max(fit, np.float32(0))
    best = np.float32(0)
    for anchor in range(count):
        best = max(best, pairs[_SUPPORT + anchor])
    return best
