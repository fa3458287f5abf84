"""Candidate lists from the columns alone: the code scan, then the vote among its best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edged.core.cores import spread
from edged.core.template import Floats
from edged.index.columns import Columns, Indices
from edged.index.query import Query
from edged.index.scan import scan
from edged.index.vote import vote

FEWEST_VOTED = 256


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


def rank(parts: Sequence[Columns], rows: Sequence[Indices], query: Query, prints: int) -> Ranking:
    """Votes on at least `prints` of the given rows of each part, or on all. Each part supplies its share."""
    scanned = sum(map(len, rows))
    share = max(prints, FEWEST_VOTED) / max(scanned, 1)

    def rank_part(index: int) -> Ranking:
        part = parts[index]
        chosen = rows[index]
        quota = max(math.ceil(share * len(chosen)), FEWEST_VOTED // len(parts), 1)
        if quota < len(chosen):
            chosen = chosen[leaders(scan(query, part, chosen), quota)]
        return Ranking(part.ids[chosen], part.owners[chosen], vote(query, part, chosen))

    return Ranking.joined(spread(rank_part, range(len(parts))))
