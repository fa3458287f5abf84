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
from edged.index.visits import FAINT, LENIENT

WEAK_MATCHED = 4
"""Times the usual number of subjects, for a weak query."""
WEAK_CARE = 2
"""Times the effort, for a weak query or a faint probe."""
WIDE_VISITS = 3.5
"""Times the lists. A mate that is lost has too few hits, so more lists find it where more votes do not."""
WIDE_VOTED = 600
"""Prints, at least. A smaller gallery has a lower threshold, which fainter mates reach."""
POSTINGS_A_SUBJECT = 8
"""A list may be long because one image is enrolled many times. A search for that many subjects reads them all."""


class Length(NamedTuple):
    """A shortlist has the best print of that many subjects, and that many best prints whoever has them."""

    subjects: int
    prints: int = 0
    care: float = 1.0
    """Times the usual effort of finding them."""
    wide: bool = False
    """Whether to read far more lists, for the few mates that a usual search loses."""
    faint: bool = False
    """Whether the probe is a minutiae record or a small press."""


def most_matched(prints: int) -> int:
    """Subjects for the matcher, unless more are asked for: 7 of 10,000 prints, 10 of a million, 15 of ten."""
    return 6 + math.ceil(4 * math.pow(prints / 1e6, 0.35))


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
    effort = _effort(Effort.among(searched, sum(map(len, wanted))), query, length)
    effort = effort.voting_on(2 * max(subjects, length.prints)).reading(POSTINGS_A_SUBJECT * length.subjects)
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
    effort = usual.times(length.care * (WEAK_CARE if length.faint or query.weak else 1))
    if length.wide:
        effort = effort._replace(visited=round(WIDE_VISITS * effort.visited)).voting_on(WIDE_VOTED)
    return effort._replace(weighing=FAINT if length.faint else LENIENT if length.wide or query.weak else usual.weighing)
