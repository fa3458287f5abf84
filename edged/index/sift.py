"""From the lists that a probe visits to the few rows that are worth a vote.

A posting that is like the probe's minutia is a hit. The rows whose hits weigh most are shortlisted, and of those the
ones whose hits agree best on rotation and shift are kept.
"""

import numpy as np
from numpy.typing import NDArray

from edged.core.intrinsics import WORDS_AT_ONCE, ones, prefetch, trailing_zeros, within
from edged.core.kernels import kernel
from edged.index.lists import Indices, Lists, Mask, Starts
from edged.index.postings import CODE_BITS, MOST_POSTED, Words, number_of
from edged.index.support import MOST_PAIRS, best_support, discount_neighbours, no_pairs, put
from edged.index.visits import CREDIT, NUMBER, ONCE, OWN, SIGNS, TWICE

HIT_BONUS = 3
"""Added to the weight of every hit, since the number of them tells too."""
LEAST_TOTAL = 12
"""A row whose hits weigh less is never looked at. It has one hit or two poor ones, which no alignment rests on."""
NEIGHBOUR_SHARE = 0.25
STRONG = 63
"""A weight that hardly any stranger reaches. Rows with it fill no quota, so one finger's prints hide nobody else's."""
_VISITS_AHEAD = 12
_WORDS_A_LINE = 8
_RUN = 3 * WORDS_AT_ONCE
"""Postings whose bits fit in one word."""
_ALLOWANCES = (32 / np.arange(MOST_POSTED + 1, dtype=np.float32).clip(1)) ** np.float32(0.3)
"""By a row's number of postings: one with more has more chances to agree."""


@kernel
def sift(lists: Lists, visits: NDArray[np.int32], places: Words, wanted: Mask, shortlisted: int, kept: int) -> Indices:
    """The strong ones of the wanted rows, and up to `kept` more."""
    starts, postings, firsts, _ = lists
    hits = hits_in(starts, postings, visits)
    # Each row's tally is its last hit, counting from 1, and below that a byte for the weight of them all.
    tallies = np.zeros(len(wanted), np.uint32)
    earlier = np.empty(len(hits) + 1, np.uint32)
    rows = np.empty(len(hits) + 1, np.int64)
    count = 0
    for index in range(len(hits)):
        row = np.uintp(number_of(hits[index]))
        before = tallies[row] & 255
        after = min(before + (hits[index] & 255), 255)
        earlier[index + 1] = tallies[row] >> 8
        tallies[row] = index + 1 << 8 | after
        rows[np.uintp(count)] = row
        count += (before < LEAST_TOTAL) & (after >= LEAST_TOTAL)
    levels = np.empty(count, np.uint8)
    for index in range(count):
        levels[index] = (tallies[rows[index]] & 255) * wanted[rows[index]] // 4
    count = _leaders(rows, levels, shortlisted)
    for row in rows[:count]:
        prefetch(firsts, row)
    pairs = no_pairs()
    for index in range(count):
        row = rows[index]
        link = tallies[row] >> 8
        size = 0
        while link and size < MOST_PAIRS:
            hit = hits[np.uintp(link - 1)]
            put(pairs, size, places[hit >> 8 & 255], hit, hit & 255)
            link = earlier[np.uintp(link)]
            size += 1
        discount_neighbours(pairs, size, np.float32(NEIGHBOUR_SHARE))
        allowance = _ALLOWANCES[firsts[row + 1] - firsts[row]]
        levels[index] = min(int(best_support(pairs, size) * allowance), STRONG)
    return rows[: _leaders(rows, levels[:count], kept)].copy()


@kernel
def hits_in(starts: Starts, postings: Words, visits: NDArray[np.int32]) -> Words:
    """Postings whose code has given way to a byte of weight and, above it, one for the probe's minutia."""
    bounds = np.zeros((len(visits) + _VISITS_AHEAD, 2), np.int64)
    total = 0
    for index in range(len(visits)):
        number = np.uintp(visits[index, NUMBER])
        bounds[index, 0], bounds[index, 1] = starts[number], starts[number + np.uintp(1)]
        total += bounds[index, 1] - bounds[index, 0]
    hits = np.empty(total, np.int64)
    count = 0
    for index in range(len(visits)):
        for at in range(bounds[index + _VISITS_AHEAD, 0], bounds[index + _VISITS_AHEAD, 1] + 7, _WORDS_A_LINE):
            prefetch(postings, at)
        credit, signs = np.int64(visits[index, CREDIT]), np.int64(visits[index, SIGNS])
        once, twice = np.int64(visits[index, ONCE]), np.int64(visits[index, TWICE])
        label = np.int64(visits[index, OWN] << 8) + HIT_BONUS
        for first in range(bounds[index, 0], bounds[index, 1], _RUN):
            size = min(bounds[index, 1] - first, _RUN)
            near = 0
            for offset in range(0, size, WORDS_AT_ONCE):
                near |= within(postings, first + offset, signs, once, twice, credit) << offset
            near &= (1 << size) - 1
            while near:
                posting = postings[np.uintp(first + trailing_zeros(near))]
                near &= near - 1
                weight = credit - ones((posting ^ signs) & once) - 2 * ones((posting ^ signs) & twice)
                hits[np.uintp(count)] = (posting & -(2**CODE_BITS)) + label + weight
                count += 1
    return hits[:count]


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
