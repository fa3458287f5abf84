"""Candidate lists from the index alone: the inverted lists, then the vote among their best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.core.cores import spread
from edged.core.kernels import kernel
from edged.core.template import Floats
from edged.index.cascade import ANYWHERE
from edged.index.centroids import Centroids
from edged.index.columns import Indices, Rows
from edged.index.lists import Lists, Mask, words_of
from edged.index.narrowing import IN_WINDOWS, Centre, Sieve, Sieved, passed
from edged.index.policy import POLICY, Weighing
from edged.index.query import Query
from edged.index.sift import sift
from edged.index.visits import visits
from edged.index.vote import vote

_NO_VISITS = np.empty((0, 0), np.int32)


class Shard(NamedTuple):
    """What a search reads of one part of a gallery."""

    rows: Rows
    lists: Lists
    sieved: Sieved
    records: Mask | None
    """The rows that are minutiae records, if any are."""

    @classmethod
    def of(cls, rows: Rows, lists: Lists) -> "Shard":
        records = rows.grades == ANYWHERE
        return cls(rows, lists, Sieved.of(rows), records if records.any() else None)


class Effort(NamedTuple):
    """How far a search looks at each stage."""

    visited: int
    """Number of lists that are read."""
    shortlisted: int
    voted: int
    """Numbers of prints that are shortlisted, and that get a vote."""
    weighing: Weighing = POLICY.usual_weighing

    @classmethod
    def among(cls, prints: int, gallery: int = 0) -> "Effort":
        """The usual effort among `prints`, which may be only some of a gallery's.

        Its lists are read whole even so. A larger gallery has a higher threshold. Mates that reach it stand out more,
        so fewer lists will do.
        """
        visited = round(POLICY.visited_of_a_million * (max(prints, gallery, 1) / 1e6) ** POLICY.visited_power)
        shortlisted, voted = (fixed + round(share * prints) for fixed, share in (POLICY.shortlisted, POLICY.voted))
        return cls(min(visited, POLICY.most_visited), shortlisted, voted)

    def times(self, care: float) -> "Effort":
        return Effort(
            round(care * self.visited), round(care * self.shortlisted), round(care * self.voted), self.weighing
        )

    def shared(self, share: float) -> "Effort":
        """The effort for a part that holds this share of the prints."""
        part = self._replace(shortlisted=math.ceil(share * self.shortlisted), voted=math.ceil(share * self.voted))
        return part.voting_on(POLICY.fewest_voted)

    def voting_on(self, prints: int) -> "Effort":
        return self._replace(shortlisted=max(self.shortlisted, 3 * prints), voted=max(self.voted, prints))

    def reading(self, postings: int) -> "Effort":
        """This effort, reading at least `postings` of each list."""
        return self._replace(weighing=self.weighing._replace(longest=max(self.weighing.longest, postings)))

    def covers(self, prints: int) -> bool:
        """Whether they are so few that all get a vote."""
        return prints <= POLICY.sifted_from * self.voted

    def visits(self, query: Query, centroids: Centroids) -> NDArray[np.int32]:
        return visits(query.products, centroids, self.visited, self.weighing)


@dataclass(frozen=True)
class Ranking:
    ids: Indices
    owners: NDArray[np.uint64]
    scores: Floats

    @classmethod
    def joined(cls, pieces: Sequence["Ranking"]) -> "Ranking":
        if len(pieces) == 1:
            return pieces[0]
        return cls(
            np.concatenate([np.empty(0, np.int64), *(piece.ids for piece in pieces)]),
            np.concatenate([np.empty(0, np.uint64), *(piece.owners for piece in pieces)]),
            np.concatenate([np.empty(0, np.float32), *(piece.scores for piece in pieces)]),
        )

    def __getitem__(self, places: Indices) -> "Ranking":
        return Ranking(self.ids[places], self.owners[places], self.scores[places])

    def best(self, subjects: int) -> "Ranking":
        """The best print of each of the best subjects, best first."""
        order = (-self.scores).argsort(kind="stable")
        firsts: dict[int, int] = {}
        for owner, place in zip(self.owners[order].data, order.data, strict=True):
            if len(firsts) == subjects:
                break
            firsts.setdefault(owner, place)
        return self[np.array(list(firsts.values()), np.int64)]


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
    sifted = not effort.covers(total)
    visited = effort.visits(query, centroids) if sifted else _NO_VISITS
    share = effort.shared(max(counts, default=0) / max(total, 1))

    def rank_part(number: int) -> tuple[Indices, NDArray[np.uint64], Floats]:
        part, lists, sieved, _ = shards[number]
        limits = share.shortlisted, share.voted if sifted else counts[number], POLICY.survivor_weight
        return _rank_part(lists, sieved, part.ids, part.owners, wanted[number], query, sieve, visited, *limits)

    pieces = spread(rank_part, [number for number, count in enumerate(counts) if count])
    return Ranking.joined([Ranking(*piece) for piece in pieces])


@kernel
def _rank_part(
    lists: Lists,
    sieved: Sieved,
    ids: Indices,
    owners: NDArray[np.uint64],
    wanted: Mask,
    query: Query,
    sieve: Sieve,
    visited: NDArray[np.int32],
    shortlisted: int,
    voted: int,
    survivor_weight: float,
) -> tuple[Indices, NDArray[np.uint64], Floats]:
    """All of a part's work is one kernel, so that the threads which share the parts seldom meet at the GIL."""
    rows, scores = votes(lists, sieved, wanted, query, sieve.centre, visited, shortlisted, voted)
    reached = passed(sieve, sieved, rows)
    own_ids, own_owners = np.empty(len(rows), np.int64), np.empty(len(rows), np.uint64)
    for index, row in enumerate(rows):
        own_ids[index], own_owners[index] = ids[row], owners[row]
        scores[index] *= survivor_weight if reached[index] == IN_WINDOWS else 1
    return own_ids, own_owners, scores


@kernel
def votes(
    lists: Lists,
    sieved: Sieved,
    wanted: Mask,
    query: Query,
    centre: Centre,
    visited: NDArray[np.int32],
    shortlisted: int,
    voted: int,
) -> tuple[Indices, Floats]:
    """At least `voted` of one part's wanted rows, or all, and their votes. The first rows make up what a sift lacks."""
    sifted = sift(lists, sieved, wanted, visited, query.places, centre, shortlisted, voted)
    rows, left = np.empty(max(len(sifted), voted), np.int64), wanted.copy() if len(sifted) < voted else wanted[:0]
    count = 0
    for row in sifted:
        rows[count] = row
        count += 1
        if len(left):
            left[row] = False
    for row in range(len(left)):
        if count == voted:
            break
        if left[row]:
            rows[count] = row
            count += 1
    words, counts = words_of(lists, rows[:count])
    return rows[:count], vote(query, words, counts)
