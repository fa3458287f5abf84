"""Candidate lists from the index alone: the inverted lists, then the vote among their best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.core.cores import spread
from edged.core.template import Floats
from edged.index.centroids import Centroids
from edged.index.columns import Indices, Rows
from edged.index.lists import Lists, Mask
from edged.index.narrowing import IN_WINDOWS, Sieve
from edged.index.query import Query
from edged.index.sift import sift
from edged.index.visits import visits
from edged.index.vote import vote

FEWEST_VOTED = 16
"""In any part, however small its share: prints that were enrolled together often come from one sensor."""
SIFTED_FROM = 2
"""Fewer than this many rows for each that is to be voted on are all voted on."""
SURVIVOR_WEIGHT = 1.15
"""Of the vote for a print that passes the bins and windows."""


class Effort(NamedTuple):
    """How far a search looks at each stage."""

    visited: int
    """Lists."""
    shortlisted: int
    voted: int
    """Both in prints."""

    @classmethod
    def among(cls, prints: int) -> "Effort":
        """A larger gallery has a higher threshold. Mates that reach it stand out more, so a smaller share will do."""
        millions = max(prints, 1) / 1e6
        visited = min(round(1500 * millions**-0.15), 3200)
        return cls(visited, 1000 + round(7000 * millions**0.8), 250 + round(500 * millions**0.8))

    def times(self, factor: float) -> "Effort":
        return Effort(*(math.ceil(factor * amount) for amount in self))

    def shared(self, share: float) -> "Effort":
        """For a part that holds this share of the prints."""
        part = Effort(self.visited, math.ceil(share * self.shortlisted), math.ceil(share * self.voted))
        return part.voting_on(FEWEST_VOTED)

    def voting_on(self, prints: int) -> "Effort":
        return Effort(self.visited, max(self.shortlisted, 3 * prints), max(self.voted, prints))


@dataclass(frozen=True)
class Ranking:
    ids: Indices
    owners: NDArray[np.uint64]
    scores: Floats

    @classmethod
    def joined(cls, pieces: Sequence["Ranking"]) -> "Ranking":
        return cls(
            np.concatenate([np.empty(0, np.int64), *(piece.ids for piece in pieces)]),
            np.concatenate([np.empty(0, np.uint64), *(piece.owners for piece in pieces)]),
            np.concatenate([np.empty(0, np.float32), *(piece.scores for piece in pieces)]),
        )

    def __getitem__(self, places: Indices) -> "Ranking":
        return Ranking(self.ids[places], self.owners[places], self.scores[places])

    def best(self, subjects: int) -> "Ranking":
        """The best print of each of the best subjects, best first."""
        looked_at = 2 * subjects
        while True:
            order = leaders(self.scores, looked_at)
            order = order[np.argsort(-self.scores[order], kind="stable")]
            _, firsts = np.unique(self.owners[order], return_index=True)
            if len(firsts) >= subjects or looked_at >= len(self.scores):
                return self[order[np.sort(firsts)[:subjects]]]
            looked_at *= 4


def leaders(scores: Floats, count: int) -> Indices:
    """Where the `count` highest scores are, in order of place."""
    if count >= len(scores):
        return np.arange(len(scores))
    return np.sort(np.argpartition(scores, -count)[-count:])


def rank(
    parts: Sequence[Rows],
    lists: Sequence[Lists],
    wanted: Sequence[Mask],
    query: Query,
    sieve: Sieve,
    centroids: Centroids,
    effort: Effort,
) -> Ranking:
    """The votes of at least `effort.voted` of the wanted rows, or of all. Each part supplies its share."""
    counts = [int(np.count_nonzero(mask)) for mask in wanted]
    total = sum(counts)
    sifted = total > SIFTED_FROM * effort.voted
    visited = visits(query.products, centroids, effort.visited) if sifted else None

    def rank_part(number: int) -> Ranking:
        part, mask = parts[number], wanted[number]
        if visited is None:
            rows = np.flatnonzero(mask)
        else:
            rows = worth_a_vote(lists[number], mask, query, visited, effort.shared(counts[number] / total))
        scores = vote(query, *lists[number].words(rows))
        scores[sieve.passed(part, rows) == IN_WINDOWS] *= SURVIVOR_WEIGHT
        return Ranking(part.ids[rows], part.owners[rows], scores)

    return Ranking.joined(spread(rank_part, [number for number, count in enumerate(counts) if count]))


def worth_a_vote(lists: Lists, wanted: Mask, query: Query, visited: NDArray[np.int32], effort: Effort) -> Indices:
    """At least `effort.voted` of one part's wanted rows, or all."""
    rows = sift(lists, visited, query.places, wanted, effort.shortlisted, effort.voted)
    return rows if len(rows) >= effort.voted else np.union1d(rows, np.flatnonzero(wanted)[: effort.voted])
