"""A cheap vote on rotation and shift, which reorders the scan's best before the matcher sees them.

Each probe code is paired with the print's nearest code. A pair lays one print on the other, and gathers the weight of
the pairs that then fall into place. Strangers have near codes too, but not in an arrangement that agrees.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.kernels import kernel
from edged.search.columns import PLACE_STEP, PLACE_TURN, Columns, Indices
from edged.search.intrinsics import bit_count
from edged.template import Floats


class Tolerances(NamedTuple):
    reach: int = 24
    """Codes this many bits apart make no pair."""
    shift: float = 16 / PLACE_STEP
    """How far from its predicted place a neighbouring minutia may lie."""
    stretch: float = 0.15
    """What is added to `shift` for each unit of distance: skin stretches, and one minutia's angle is rough."""
    turn: float = 27 / 360 * PLACE_TURN
    """The most that two pairs' rotations may differ."""
    count_power: float = 0.35
    """A print with more codes has more chances to agree, so its score is divided by this power of their number."""


_ANGLES = np.arange(PLACE_TURN) * (2 * np.pi / PLACE_TURN)
_ROTATIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
TOLERANCES = Tolerances()


def vote(probe: Columns, gallery: Columns, rows: Indices, tolerances: Tolerances = TOLERANCES) -> Floats:
    """The weight of the best-supported alignment with each row. It ranks prints and is not calibrated."""
    codes = probe.codes[0, : probe.counts[0]]
    return _vote(codes, probe.places[0], gallery.codes, gallery.places, gallery.counts, rows, _ROTATIONS, *tolerances)


@kernel
def _vote(
    probe_codes: NDArray[np.uint64],
    probe_places: NDArray[np.int8],
    codes: NDArray[np.uint64],
    places: NDArray[np.int8],
    counts: NDArray[np.uint8],
    rows: Indices,
    rotations: Floats,
    reach: int,
    shift: float,
    stretch: float,
    turn: float,
    count_power: float,
) -> Floats:
    scores = np.empty(len(rows), np.float32)
    nearest = np.empty(len(probe_codes), np.int64)
    claims = np.empty(codes.shape[1], np.int64)
    pairs = np.empty((6, len(probe_codes)), np.float32)
    for index, row in enumerate(rows):
        _nearest(probe_codes, codes[row, : counts[row]], nearest)
        count = _pair_up(nearest, claims, probe_places, places[row], reach, pairs)
        support = _best_support(pairs, count, rotations, np.float32(shift), np.float32(stretch), np.float32(turn))
        scores[index] = support / (len(probe_codes) * np.float64(counts[row])) ** count_power
    return scores


@kernel
def _nearest(probe_codes: NDArray[np.uint64], codes: NDArray[np.uint64], nearest: Indices) -> None:
    """For each probe code, 256 * its least distance + the index of the code at that distance."""
    for own in range(len(probe_codes)):
        least = 65 << 8
        for other in range(len(codes)):
            least = min(least, bit_count(probe_codes[own] ^ codes[other]) << 8 | other)
        nearest[own] = least


@kernel
def _pair_up(
    nearest: Indices,
    claims: Indices,
    probe_places: NDArray[np.int8],
    places: NDArray[np.int8],
    reach: int,
    pairs: Floats,
) -> int:
    """Fills `pairs` with x, y, partner's x, partner's y, rotation and weight. No code is in two pairs."""
    claims[:] = 65 << 8
    for own in range(len(nearest)):
        other = nearest[own] & 255
        claims[other] = min(claims[other], nearest[own] - other + own)
    count = 0
    for own in range(len(nearest)):
        other = nearest[own] & 255
        gain = reach - (nearest[own] >> 8)
        if gain > 0 and claims[other] & 255 == own:
            pairs[0, count] = probe_places[0, own]
            pairs[1, count] = probe_places[1, own]
            pairs[2, count] = places[0, other]
            pairs[3, count] = places[1, other]
            pairs[4, count] = (np.int64(places[2, other]) - probe_places[2, own]) & 255
            pairs[5, count] = gain
            count += 1
    return count


@kernel
def _best_support(
    pairs: Floats, count: int, rotations: Floats, shift: np.float32, stretch: np.float32, turn: np.float32
) -> np.float32:
    full_turn = np.float32(rotations.shape[1])
    best = np.float32(0)
    for anchor in range(count):
        cosine = rotations[0, int(pairs[4, anchor])]
        sine = rotations[1, int(pairs[4, anchor])]
        support = np.float32(0)
        for pair in range(count):
            across = pairs[0, pair] - pairs[0, anchor]
            down = pairs[1, pair] - pairs[1, anchor]
            miss_x = pairs[2, pair] - pairs[2, anchor] - (cosine * across - sine * down)
            miss_y = pairs[3, pair] - pairs[3, anchor] - (sine * across + cosine * down)
            allowed = shift * shift + stretch * stretch * (across * across + down * down)
            twist = abs(pairs[4, pair] - pairs[4, anchor])
            twist = min(twist, full_turn - twist) / turn
            fit = np.float32(1) - (miss_x * miss_x + miss_y * miss_y) / allowed - twist * twist
            support += pairs[5, pair] * max(fit, np.float32(0))
        best = max(best, support)
    return best
