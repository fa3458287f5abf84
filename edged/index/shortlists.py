"""The prints that a probe is worth matching with."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edged.index.columns import Basis
from edged.index.lists import Mask
from edged.index.narrowing import Sieve
from edged.index.query import Query
from edged.index.ranking import Effort, Ranking, Shard, leaders, rank

WEAK_MATCHED = 4
"""Times the usual number of subjects, for a weak query."""
POSTINGS_A_SUBJECT = 8
"""A list may be long because one image is enrolled many times. A search for that many subjects reads them all."""


class Length(NamedTuple):
    """A shortlist has the best print of that many subjects, and that many best prints whoever has them."""

    subjects: int
    prints: int = 0
    care: float = 1.0
    """Times the usual effort of finding them."""
    voted: int = 0
    """The fewest prints to vote on."""
    faint: bool = False
    """Whether the probe is a minutiae record or a small press."""


def most_matched(prints: int) -> int:
    """Subjects that a search hands to the matcher at most: 9 of 10,000 prints, 12 of a million, 17 of ten million."""
    return 8 + math.ceil(4 * math.pow(prints / 1e6, 0.35))


def shortlist(
    shards: Sequence[Shard], wanted: Sequence[Mask], packed: bytes, sieve: Sieve, basis: Basis, length: Length
) -> Ranking:
    """With their votes. Images and records each get the whole length, since their votes are not alike."""
    kinds = _kinds(shards, wanted, packed, basis)
    return Ranking.joined([_best(shards, masks, query, sieve, basis, length) for query, masks in kinds])


def _kinds(
    shards: Sequence[Shard], wanted: Sequence[Mask], packed: bytes, basis: Basis
) -> Iterator[tuple[Query, Sequence[Mask]]]:
    query = Query.of(packed, basis.centroids)
    if query.weak or all(shard.records is None for shard in shards):
        yield query, wanted
        return
    records = [
        mask & (False if shard.records is None else shard.records) for shard, mask in zip(shards, wanted, strict=True)
    ]
    yield query, list(map(np.logical_xor, wanted, records))
    yield Query.for_records(packed, basis.model, basis.centroids), records


def _best(
    shards: Sequence[Shard], wanted: Sequence[Mask], query: Query, sieve: Sieve, basis: Basis, length: Length
) -> Ranking:
    searched = int(sum(map(np.count_nonzero, wanted)))
    subjects = length.subjects * (WEAK_MATCHED if query.weak else 1)
    effort = Effort.among(searched, sum(map(len, wanted))).times(length.care)
    effort = effort.faint() if length.faint else effort.thorough() if query.weak else effort
    effort = effort.voting_on(max(length.voted, 2 * subjects, 2 * length.prints))
    effort = effort.reading(POSTINGS_A_SUBJECT * length.subjects)
    while True:
        ranking = rank(shards, wanted, query, sieve, basis.centroids, effort)
        best = ranking.best(subjects)
        if len(best.ids) == subjects or len(ranking.ids) == searched:
            break
        effort = effort.voting_on(4 * len(ranking.ids)).reading(4 * len(ranking.ids))
    if not length.prints:
        return best
    return ranking[np.union1d(leaders(ranking.scores, length.prints), np.flatnonzero(np.isin(ranking.ids, best.ids)))]
