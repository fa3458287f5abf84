"""The prints that a probe is worth matching with."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edged.index.columns import Basis
from edged.index.lists import Mask
from edged.index.narrowing import Sieve
from edged.index.policy import POLICY
from edged.index.query import Query
from edged.index.ranking import Effort, Ranking, Shard, leaders, rank


class Length(NamedTuple):
    """What a shortlist holds: the best print of each of `subjects` subjects, and the best `prints` whoever has them."""

    subjects: int
    prints: int = 0
    care: float = 1.0
    """Factor on the usual effort of finding them."""
    wide: bool = False
    """Whether to read far more lists, for the few mates that a usual search loses."""
    faint: bool = False
    """Whether the probe is a minutiae record or a small press."""


def shortlist(
    shards: Sequence[Shard], wanted: Sequence[Mask], packed: bytes, sieve: Sieve, basis: Basis, length: Length
) -> Ranking:
    """The prints to match, with their votes.

    Images and minutiae records each get the whole length: their votes differ.
    """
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
    subjects = length.subjects * (POLICY.weak_matched if query.weak else 1)
    effort = _effort(Effort.among(searched, sum(map(len, wanted))), query, length)
    effort = effort.voting_on(2 * max(subjects, length.prints)).reading(POLICY.postings_a_subject * length.subjects)
    while True:
        ranking = rank(shards, wanted, query, sieve, basis.centroids, effort)
        best = ranking.best(subjects)
        if len(best.ids) == subjects or len(ranking.ids) == searched:
            break
        effort = effort.voting_on(4 * len(ranking.ids)).reading(4 * len(ranking.ids))
    if not length.prints:
        return best
    return ranking[np.union1d(leaders(ranking.scores, length.prints), np.flatnonzero(np.isin(ranking.ids, best.ids)))]


def _effort(usual: Effort, query: Query, length: Length) -> Effort:
    effort = usual.times(length.care * (POLICY.weak_care if length.faint or query.weak else 1))
    if length.wide:
        effort = effort._replace(visited=round(POLICY.wide_visits * effort.visited)).voting_on(POLICY.wide_voted)
    if length.faint:
        return effort._replace(weighing=POLICY.faint_weighing)
    return effort._replace(weighing=POLICY.lenient_weighing) if length.wide or query.weak else effort
