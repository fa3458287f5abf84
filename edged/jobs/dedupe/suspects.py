"""The part of the job that runs on any core or machine. It sees columns only: no names and no templates."""

from dataclasses import dataclass

import numpy as np

from edged.index.columns import Columns, Indices
from edged.index.query import Query
from edged.index.ranking import leaders
from edged.index.scan import scan
from edged.index.vote import vote

VOTED = 32
"""For each print, among each segment's. Its subject's own prints do not count."""


@dataclass(frozen=True)
class Block:
    """Every print of one segment against every print of another, or against the later prints of the same."""

    key: str
    first: Columns
    second: Columns | None


def suspects(block: Block) -> tuple[str, Indices]:
    """The block's key, and (pairs, 2) ids in order of their votes. Nothing is left out by class or window."""
    second = block.first if block.second is None else block.second
    pairs = [np.empty((0, 2), np.int64)]
    votes = [np.empty(0, np.float32)]
    for row in range(len(block.first)):
        query = Query.from_codes(block.first, row)
        start = row + 1 if block.second is None else 0
        rows = start + np.flatnonzero(second.owners[start:] != block.first.owners[row])
        rows = rows[leaders(scan(query, second, rows), VOTED)]
        votes.append(vote(query, second, rows))
        pairs.append(np.column_stack([block.first.ids[row].repeat(len(rows)), second.ids[rows]]))
    return block.key, np.concatenate(pairs)[np.argsort(-np.concatenate(votes), kind="stable")]
