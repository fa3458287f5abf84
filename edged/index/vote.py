"""The vote: each of the probe's minutiae is paired with a print's likest, and the pairs vote on rotation and shift."""

import numpy as np
from numpy.typing import NDArray

from edged.core.intrinsics import LANES, greatest_sums
from edged.core.kernels import kernel
from edged.core.template import Floats
from edged.index.postings import MOST_POSTED, Words
from edged.index.query import LIKENESS_SCALE, Query
from edged.index.support import best_support, no_pairs, put

FLOOR = round(0.25 * LIKENESS_SCALE)
"""A word that is no more alike than this makes no pair. A higher floor is quicker, and loses minutiae records."""
COUNT_POWER = 0.35
"""More minutiae have more chances to agree, so a score is divided by this power of either print's number."""


@kernel
def vote(query: Query, words: Words, counts: NDArray[np.uint8]) -> Floats:
    """The weight of the best-supported alignment with each row of words. It ranks prints and is not calibrated."""
    table, places = query.table, query.places
    scores = np.empty(len(words), np.float32)
    likeness = np.empty(LANES, np.uint8)
    nearest = np.empty(LANES, np.uint8)
    claims = np.empty(MOST_POSTED, np.int16)
    pairs = no_pairs()
    for row in range(len(words)):
        greatest_sums(table, words[row], counts[row], likeness, nearest)
        # A word goes to the likest minutia that claims it.
        for other in range(len(claims)):
            claims[other] = 0
        for own in range(len(places)):
            claims[nearest[own]] = max(claims[nearest[own]], likeness[own] * LANES + own)
        count = 0
        for other in range(counts[row]):
            weight = claims[other] // LANES - FLOOR
            put(pairs, count, places[claims[other] % LANES] if len(places) else 0, words[row, other], weight)
            count += weight > 0
        scores[row] = best_support(pairs, count) * np.float32(max(len(places) * counts[row], 1)) ** -COUNT_POWER
    return scores
