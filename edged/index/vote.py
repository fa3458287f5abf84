"""The vote: each of the probe's minutiae is paired with a print's likest, and the pairs vote on rotation and shift.

The minutiae that are left over, once one print is laid on the other, vote against.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edged.core.intrinsics import LANES, greatest_sums
from edged.core.kernels import kernel
from edged.core.template import Floats
from edged.index.overlay import lay, no_sheet, spread_out, unmet
from edged.index.postings import MOST_POSTED, Words
from edged.index.query import LIKENESS_SCALE, Query
from edged.index.support import mutual_support, no_pairs, put

FLOOR = round(0.25 * LIKENESS_SCALE)
"""Likeness that a word must exceed to make a pair. A higher floor is quicker, and loses minutiae records."""
PAIRED_POWER = 0.12
"""Power of the weight of all the pairs by which a vote is divided. A stranger of the same pattern has many pairs."""
PRINT_POWER, PROBE_POWER = 0.38, 0.3
"""Powers by which a vote is divided: of one more than what the print leaves over, and than what the probe does."""


@kernel
def vote(query: Query, words: Words, counts: NDArray[np.uint8]) -> Floats:
    """The vote for each row of words. It ranks prints and is not calibrated."""
    scores = np.zeros(len(words), np.float32)
    likeness, nearest = np.empty(LANES, np.uint8), np.empty(LANES, np.uint8)
    claims, alike = np.empty(MOST_POSTED, np.int16), np.ones(MOST_POSTED, np.float32)
    pairs, probe, laid, enrolled = no_pairs(), no_sheet(), no_sheet(), no_sheet()
    size = len(query.places)
    spread_out(probe, query.places, size)
    for row in range(len(words) if size else 0):
        own = words[row, : counts[row]]
        greatest_sums(query.table, own, len(own), likeness, nearest)
        count, weight = _paired(query.places, own, likeness, nearest, claims, pairs)
        if count:
            support = mutual_support(pairs, count)
            lay(probe, size, pairs, count, laid)
            spread_out(enrolled, own, len(own))
            against = PAIRED_POWER * math.log(weight)
            against += PRINT_POWER * math.log(1 + unmet(enrolled, alike[: len(own)], laid, size))
            against += PROBE_POWER * math.log(1 + unmet(laid, query.qualities, enrolled, len(own)))
            scores[row] = support * math.exp(-against)
    return scores


@kernel
def _paired(
    places: Words,
    words: Words,
    likeness: NDArray[np.uint8],
    nearest: NDArray[np.uint8],
    claims: NDArray[np.int16],
    pairs: Floats,
) -> tuple[int, int]:
    """Gives each word to the likest minutia that claims it. Returns how many pairs that makes, and their weight."""
    for other in range(len(claims)):
        claims[other] = 0
    for own in range(len(places)):
        claims[nearest[own]] = max(claims[nearest[own]], likeness[own] * LANES + own)
    count = total = 0
    for other in range(len(words)):
        weight = max(claims[other] // LANES - FLOOR, 0)
        put(pairs, count, places[claims[other] % LANES], words[other], weight)
        count += weight > 0
        total += weight
    return count, total
