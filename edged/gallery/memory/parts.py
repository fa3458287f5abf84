"""A part of a snapshot: some rows and their inverted lists, with an index of their owners and their memberships."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.gallery.memory.memberships import Numbers
from edged.index.columns import Columns, Indices, Rows
from edged.index.lists import Lists
from edged.index.ranking import Shard

MOST_MASKS = 256
"""Sets of groups that are remembered, at a byte a print each. Requests choose them, so there must be a limit."""


@dataclass(frozen=True)
class Part:
    rows: Rows
    lists: Lists
    memberships: Numbers
    _masks: dict[frozenset[str], tuple[NDArray[np.bool_], int]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, columns: Columns, memberships: Numbers) -> "Part":
        return cls(Rows.joined([columns]), Lists.of(columns.words, columns.counts), memberships)

    def __len__(self) -> int:
        return len(self.rows)

    def followed_by(self, other: "Part") -> "Part":
        rows = Rows.joined([self.rows, other.rows])
        return Part(rows, self.lists.followed_by(other.lists), np.concatenate([self.memberships, other.memberships]))

    def without(self, rows: Indices) -> "Part":
        """A copy, so that nothing of a removed print stays in use."""
        kept = np.ones(len(self), np.bool_)
        kept[rows] = False
        return Part(self.rows[kept], self.lists.keeping(kept), self.memberships[kept])

    @cached_property
    def shard(self) -> Shard:
        return Shard.of(self.rows, self.lists)

    @cached_property
    def by_owner(self) -> NDArray[np.uint16]:
        return np.argsort(self.rows.owners).astype(np.uint16)

    def rows_of(self, owners: NDArray[np.uint64]) -> Indices:
        """`owners` has no repeats."""
        rows = _owned(self.rows.owners, self.by_owner, owners)
        rows.sort()
        return rows

    def mask(self, groups: frozenset[str], wanted: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], int]:
        """The rows in the `wanted` memberships, which are those of the groups, and their number."""
        found = self._masks.get(groups)
        if found is None:
            if len(self._masks) >= MOST_MASKS:
                self._masks.clear()
            mask = wanted.take(self.memberships)
            found = self._masks[groups] = (mask, int(np.count_nonzero(mask)))
        return found


@kernel
def _owned(owners: NDArray[np.uint64], by_owner: NDArray[np.uint16], wanted: NDArray[np.uint64]) -> Indices:
    """The binary searches run side by side, so that their trips to memory overlap."""
    lows = np.zeros(len(wanted), np.int64)
    span = len(by_owner)
    while span > 1:
        half = span // 2
        for index, owner in enumerate(wanted):
            lows[index] += half * (owners[by_owner[lows[index] + half - 1]] < owner)
        span -= half
    rows = np.empty(len(owners), np.int64)
    count = 0
    for index, owner in enumerate(wanted):
        at = lows[index]
        while at < len(by_owner) and owners[by_owner[at]] == owner:
            rows[count] = by_owner[at]
            count += 1
            at += 1
    return rows[:count].copy()
