"""A part of a snapshot: some rows of the columns, with an index of their owners and the circle of each."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.gallery.circles import Numbers
from edged.index.columns import Columns, Indices

UNSORTED_ROWS = 512
"""New rows that a look-up passes over one by one, before an enrolment stops to sort them in."""
MOST_MASKS = 256
"""Sets of groups that are remembered, at a byte a print each. Requests choose them, so there must be a limit."""


@dataclass(frozen=True)
class Part:
    room: Columns
    """Later snapshots fill the rows past `columns`, which earlier ones never look at."""
    columns: Columns
    circles: Numbers
    by_owner: NDArray[np.int32]
    """The first rows, in order of owner."""
    _masks: dict[frozenset[str], tuple[NDArray[np.bool_], int]] = field(default_factory=dict, init=False)

    @classmethod
    def empty(cls, rows: int, stages: int) -> "Part":
        room = Columns.zeros(rows, stages)
        return cls(room, room[:0], np.empty(0, np.int32), np.empty(0, np.int32))

    def __len__(self) -> int:
        return len(self.columns)

    def filled(self, added: Columns, circles: Numbers) -> "Part":
        end = len(self) + len(added)
        self.room[len(self) : end] = added
        return replace(self, columns=self.room[:end], circles=np.concatenate([self.circles, circles]))

    def indexed(self) -> "Part":
        if len(self) - len(self.by_owner) <= UNSORTED_ROWS:
            return self
        return replace(self, by_owner=np.argsort(self.columns.owners).astype(np.int32))

    def rows_of(self, owners: NDArray[np.uint64]) -> Indices:
        """`owners` is sorted and has no repeats."""
        return _owned(self.columns.owners, self.by_owner, owners)

    def mask(self, groups: frozenset[str], wanted: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], int]:
        """The rows in the `wanted` circles, which are those of the groups, and their number."""
        found = self._masks.get(groups)
        if found is None:
            if len(self._masks) >= MOST_MASKS:
                self._masks.clear()
            mask = wanted.take(self.circles)
            found = self._masks[groups] = (mask, int(np.count_nonzero(mask)))
        return found


@kernel
def _owned(owners: NDArray[np.uint64], by_owner: NDArray[np.int32], wanted: NDArray[np.uint64]) -> Indices:
    rows = np.empty(len(owners), np.int64)
    count = 0
    for owner in wanted:
        low, high = 0, len(by_owner)
        while low < high:
            middle = (low + high) // 2
            if owners[by_owner[middle]] < owner:
                low = middle + 1
            else:
                high = middle
        while low < len(by_owner) and owners[by_owner[low]] == owner:
            rows[count] = by_owner[low]
            count += 1
            low += 1
    for row in range(len(by_owner), len(owners) if len(wanted) else 0):
        if wanted[min(np.searchsorted(wanted, owners[row]), len(wanted) - 1)] == owners[row]:
            rows[count] = row
            count += 1
    return np.sort(rows[:count])
