"""The part of the job that runs on any core or machine. It sees the index only: no names and no templates."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edged.core.template import Floats
from edged.index.centroids import Centroids
from edged.index.columns import Columns, Indices
from edged.index.lists import Lists
from edged.index.narrowing import Centre, Sieved
from edged.index.query import Query
from edged.index.ranking import Effort, votes


@dataclass(frozen=True)
class Crowd:
    """The prints of some segments."""

    ids: Indices
    owners: NDArray[np.uint64]
    lists: Lists
    sieved: Sieved

    @classmethod
    def of(cls, columns: Columns) -> Self:
        return cls(columns.ids, columns.owners, Lists.of(columns.words, columns.counts), Sieved.of(columns))


@dataclass(frozen=True)
class Block:
    """Every print of one segment against the later prints of a crowd."""

    key: str
    probes: Columns
    crowd: Crowd
    effort: Effort


def suspects(block: Block, centroids: Centroids, scales: Floats) -> tuple[str, Indices]:
    """The block's key, and (pairs, 2) ids in order of their votes. Nothing is left out by class or window."""
    probes, crowd = block.probes, block.crowd
    pairs = [np.empty((0, 2), np.int64)]
    weights = [np.empty(0, np.float32)]
    quotas = block.effort.shortlisted, block.effort.voted
    for row, (print_id, owner) in enumerate(zip(probes.ids, probes.owners, strict=True)):
        query = Query.from_words(probes.words[row, : probes.counts[row]], centroids)
        wanted = crowd.owners != owner
        wanted[: crowd.ids.searchsorted(print_id)] = False
        centre, visited = Centre.of(probes, row, scales), block.effort.visits(query, centroids)
        rows, scores = votes(crowd.lists, crowd.sieved, wanted, query, centre, visited, *quotas)
        weights.append(scores)
        pairs.append(np.column_stack([print_id.repeat(len(rows)), crowd.ids[rows]]))
    return block.key, np.concatenate(pairs)[np.argsort(-np.concatenate(weights), kind="stable")]
