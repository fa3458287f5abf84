"""Candidate lists from the index alone: the inverted lists, then the vote among their best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.core.cores import spread
from edged.core.template import Floats
from edged.index.cascade import ANYWHERE
from edged.index.centroids import Centroids
from edged.index.columns import Indices, Rows
from edged.index.lists import Lists, Mask
from edged.index.narrowing import IN_WINDOWS, Sieve
from edged.index.query import Query
from edged.index.sift import sift
from edged.index.visits import LENIENT, WEIGHING, Weighing, visits
from edged.index.vote import vote

FEWEST_VOTED = 16
"""In any part, however small its share: prints that were enrolled together often come from one sensor."""
SIFTED_FROM = 2
"""Fewer than this many rows for each that is to be voted on are all voted on."""
SURVIVOR_WEIGHT = 1.15
"""Of the vote for a print that passes the bins and windows."""
THOROUGH = 3
"""Times the usual effort, for a weak query."""


class Shard(NamedTuple):
    """What a search reads of one part of a gallery."""

    rows: Rows
    lists: Lists
    records: Mask | None
    """The rows that are minutiae records, if any are."""

    @classmethod
    def of(cls, rows: Rows, lists: Lists) -> "Shard":
        records = rows.grades == ANYWHERE
        return cls(rows, lists, records if records.any() else None)


class Effort(NamedTuple):
    """How far a search looks at each stage."""

    visited: int
    """Lists."""
    shortlisted: int
    voted: int
    """Both in prints."""
    weighing: Weighing = WEIGHING

    @classmethod
    def among(cls, prints: int) -> "Effort":
        """A larger gallery has a higher threshold. Mates that reach it stand out more, so a smaller share will do."""
        millions = max(prints, 1) / 1e6
        visited = min(round(1400 * millions**-0.15), 3000)
        return cls(visited, 1000 + round(3500 * millions**0.8), 250 + round(400 * millions**0.8))

    def thorough(self) -> "Effort":
        return Effort(THOROUGH * self.visited, THOROUGH * self.shortlisted, THOROUGH * self.voted, LENIENT)

    def shared(self, share: float) -> "Effort":
        """For a part that holds this share of the prints."""
        part = self._replace(shortlisted=math.ceil(share * self.shortlisted), voted=math.ceil(share * self.voted))
        return part.voting_on(FEWEST_VOTED)

    def voting_on(self, prints: int) -> "Effort":
        return self._replace(shortlisted=max(self.shortlisted, 3 * prints), voted=max(self.voted, prints))

    def visits(self, query: Query, centroids: Centroids) -> NDArray[np.int32]:
        return visits(query.products, centroids, self.visited, self.weighing)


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
    shards: Sequence[Shard], wanted: Sequence[Mask], query: Query, sieve: Sieve, centroids: Centroids, effort: Effort
) -> Ranking:
    """The votes of at least `effort.voted` of the wanted rows, or of all. Each part has the fullest one's quota."""
    counts = [int(np.count_nonzero(mask)) for mask in wanted]
    total = sum(counts)
    visited = effort.visits(query, centroids) if total > SIFTED_FROM * effort.voted else None

    def rank_part(number: int) -> Ranking:
        (part, lists, _), mask = shards[number], wanted[number]
        if visited is None:
            rows = np.flatnonzero(mask)
        else:
            rows = worth_a_vote(lists, mask, query, visited, effort.shared(max(counts) / total))
        scores = vote(query, *lists.words(rows))
        scores[sieve.passed(part, rows) == IN_WINDOWS] *= SURVIVOR_WEIGHT
        return Ranking(part.ids[rows], part.owners[rows], scores)

    return Ranking.joined(spread(rank_part, [number for number, count in enumerate(counts) if count]))


def worth_a_vote(lists: Lists, wanted: Mask, query: Query, visited: NDArray[np.int32], effort: Effort) -> Indices:
    """At least `effort.voted` of one part's wanted rows, or all."""
    rows = sift(lists, visited, query.places, wanted, effort.shortlisted, effort.voted)
    return rows if len(rows) >= effort.voted else np.union1d(rows, np.flatnonzero(wanted)[: effort.voted])
