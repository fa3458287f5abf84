"""From the lists that a probe visits to the few rows that are worth a vote.

A posting that is like the probe's minutia is a hit. The rows whose hits weigh most are shortlisted, and of those the
ones whose hits agree best on rotation and shift, and whose projections lie closest, are kept.
"""

import numpy as np
from numpy.typing import NDArray

from edged.core.intrinsics import WORDS_AT_ONCE, append_near, prefetch
from edged.core.kernels import kernel
from edged.index.lists import Indices, Lists, Mask, Starts
from edged.index.narrowing import Centre, Sieved, closeness
from edged.index.postings import MOST_POSTED, Words, number_of
from edged.index.support import MOST_PAIRS, best_support, no_pairs, put
from edged.index.visits import CREDIT, LONGEST, NUMBER, ONCE, OWN, SIGNS, TWICE

HIT_BONUS = 3
"""Bonus on the weight of every hit, since the number of hits tells too."""
COMMON_COST = 8
"""Penalty on a hit in a list too long to read, whose first rows would otherwise gather chance hits that others lack."""
LEAST_TOTAL = 12
"""Least weight of a row's hits for it to be looked at. Less is one hit or two poor ones, and supports no alignment."""
STRONG = 255
"""A weight that hardly any stranger reaches. Rows with it fill no quota, so one finger's prints hide nobody else's."""
SUPPORT_SCALE = 4
"""Factor from support to weight. Hardly any stranger's best anchor gathers a quarter of STRONG."""
_RUNS_AHEAD = 64
"""Number of runs that are prefetched from memory."""
_RUNS_AT_ONCE = 8
_VISIT_BITS = 20
_ALLOWANCES = SUPPORT_SCALE * (32 / np.arange(MOST_POSTED + 1, dtype=np.float32).clip(20)) ** np.float32(0.8)
"""Factor on a row's support, by its number of postings: a row with more has more chances to agree."""


@kernel
def sift(
    lists: Lists,
    sieved: Sieved,
    wanted: Mask,
    visits: NDArray[np.int32],
    places: Words,
    centre: Centre,
    shortlisted: int,
    kept: int,
) -> Indices:
    """The strong ones of the wanted rows, and up to `kept` more."""
    starts, postings, firsts, _ = lists
    hits = hits_in(starts, postings, visits)
    rows = _heaviest(hits, wanted, shortlisted)
    for row in rows:
        prefetch(firsts, row)
    near = closeness(centre, sieved, rows)
    hits, lasts, earlier = _chained(hits, rows, len(wanted))
    levels = np.empty(len(rows), np.uint8)
    pairs = no_pairs()
    for index, row in enumerate(rows):
        link = lasts[index]
        size = 0
        while link and size < MOST_PAIRS:
            hit = hits[np.uintp(link - 1)]
            put(pairs, size, places[hit >> 8 & 255], hit, hit & 255)
            link = earlier[np.uintp(link - 1)]
            size += 1
        support = best_support(pairs, size) * _ALLOWANCES[firsts[row + 1] - firsts[row]]
        levels[index] = STRONG if support >= STRONG else int(support * near[index])
    return rows[: _leaders(rows, levels, kept)].copy()


@kernel
def hits_in(starts: Starts, postings: Words, visits: NDArray[np.int32]) -> Words:
    """Postings whose code has given way to a byte of weight and, above it, one for the probe's minutia.

    The lists are short, so they are cut into runs that one loop reads. A loop for each would be mispredicted each time.
    """
    begins, ends = np.empty(len(visits), np.int64), np.empty(len(visits), np.int64)
    credits = np.empty(len(visits), np.int32)
    total = 0
    for index in range(len(visits)):
        number = np.uintp(visits[index, NUMBER])
        begins[index] = starts[number]
        ends[index] = min(starts[number + np.uintp(1)], begins[index] + visits[index, LONGEST])
        credits[index] = visits[index, CREDIT] - COMMON_COST * (ends[index] < starts[number + np.uintp(1)])
        total += ends[index] - begins[index]
    runs = np.zeros(total // WORDS_AT_ONCE + len(visits) + _RUNS_AHEAD + _RUNS_AT_ONCE, np.int64)
    count = 0
    for index in range(len(visits)):
        own = (ends[index] - begins[index] + WORDS_AT_ONCE - 1) // WORDS_AT_ONCE
        for first in range(0, own, _RUNS_AT_ONCE):
            for run in range(_RUNS_AT_ONCE):
                begin = begins[index] + (first + run) * WORDS_AT_ONCE
                runs[np.uintp(count + first + run)] = begin << _VISIT_BITS | index
        count += own
    hits = np.empty(total + WORDS_AT_ONCE, np.int64)
    found = 0
    for run in range(count):
        coming = runs[np.uintp(run + _RUNS_AHEAD)] >> _VISIT_BITS
        prefetch(postings, coming)
        prefetch(postings, coming + WORDS_AT_ONCE - 1)
        visit = np.uintp(runs[run] & 2**_VISIT_BITS - 1)
        test = (visits[visit, SIGNS], visits[visit, ONCE], visits[visit, TWICE], credits[visit])
        label = (visits[visit, OWN] << 8) + HIT_BONUS
        found = append_near(hits, found, postings, runs[run] >> _VISIT_BITS, ends[visit], test, label)
    return hits[:found]


@kernel
def _heaviest(hits: Words, wanted: Mask, quota: int) -> Indices:
    """The wanted rows whose hits weigh most."""
    tallies = np.zeros(len(wanted), np.uint8)
    rows = np.empty(len(hits) + 1, np.int64)
    count = 0
    for index in range(len(hits)):
        row = np.uintp(number_of(hits[index]))
        before = tallies[row]
        after = min(before + (hits[index] & 255), 255)
        tallies[row], rows[np.uintp(count)] = after, row
        count += (before < LEAST_TOTAL) & (after >= LEAST_TOTAL)
    levels = np.empty(count, np.uint8)
    for index in range(count):
        row = np.uintp(rows[index])
        levels[index] = tallies[row] * wanted[row]
    return rows[: _leaders(rows, levels, quota)]


@kernel
def _chained(hits: Words, rows: Indices, size: int) -> tuple[Words, Indices, Indices]:
    """The hits of `rows`, each row's last hit, and the hit before each in its row.

    Links count from 1, and 0 is none.
    """
    chosen, places = np.zeros(size, np.bool_), np.empty(size, np.uint16)
    for place, row in enumerate(rows):
        chosen[row], places[row] = True, place
    count = 0
    for index in range(len(hits)):
        hit = hits[np.uintp(count)] = hits[index]
        count += chosen[np.uintp(number_of(hit))]
    lasts, earlier = np.zeros(len(rows), np.int64), np.empty(count, np.int64)
    for index in range(count):
        place = places[np.uintp(number_of(hits[index]))]
        earlier[index], lasts[place] = lasts[place], index + 1
    return hits[:count], lasts, earlier


@kernel
def _leaders(rows: Indices, levels: NDArray[np.uint8], quota: int) -> int:
    """Moves to the front the strong rows and the `quota` next highest, and counts them. Level 0 is left out."""
    sizes = np.zeros(STRONG + 1, np.int64)
    for level in levels:
        sizes[level] += 1
    least = STRONG - 1
    while least > 1 and sizes[least] < quota:
        quota -= sizes[least]
        least -= 1
    count = 0
    for index, level in enumerate(levels):
        tied = (level == least) & (quota > 0)
        quota -= tied
        rows[np.uintp(count)] = rows[index]
        count += (level > least) | tied
    return count
