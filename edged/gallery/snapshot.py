"""The searched columns in memory. A snapshot never changes, so a search needs no lock."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.index.columns import Basis, Columns, Indices

PART_ROWS = 2**15
"""A part is what one core scans at a time, in about 4 ms, and what a removal copies."""
_SIEVE_SIZE = 2**15


def owner_of(subject: str) -> int:
    return int.from_bytes(hashlib.blake2b(subject.encode(), digest_size=8).digest(), "little")


def count_distinct(owners: NDArray[np.uint64]) -> int:
    return int(np.count_nonzero(np.diff(np.sort(owners)))) + bool(len(owners))


@dataclass(frozen=True)
class _Part:
    room: Columns
    """At most PART_ROWS long. Later snapshots fill the rows past `columns`, which earlier ones never look at."""
    columns: Columns


@dataclass(frozen=True)
class Snapshot:
    """Only the newest snapshot may be changed into another."""

    basis: Basis
    subjects: int = 0
    _parts: tuple[_Part, ...] = ()

    @classmethod
    def of(cls, basis: Basis, pieces: Iterable[Columns]) -> "Snapshot":
        snapshot = cls(basis)
        for piece in pieces:
            snapshot = snapshot._extended(piece)
        owners = np.concatenate([np.empty(0, np.uint64), *(part.owners for part in snapshot.parts)])
        return replace(snapshot, subjects=count_distinct(owners))

    @cached_property
    def parts(self) -> list[Columns]:
        return [part.columns for part in self._parts if len(part.columns)]

    @cached_property
    def prints(self) -> int:
        return sum(map(len, self.parts))

    def owned_by(self, owners: NDArray[np.uint64]) -> Columns:
        """Every print of these subjects."""
        sieve = np.zeros(_SIEVE_SIZE, np.bool_)
        sieve[owners % _SIEVE_SIZE] = True
        wanted = np.sort(owners)
        found = [part[rows] for part in self.parts if len(rows := _owned(part.owners, sieve, wanted))]
        return Columns.joined(found) if found else Columns.zeros(0, self.basis.cascade.stages)

    def changed(self, added: Columns, removed: Columns) -> "Snapshot":
        owners = np.concatenate([added.owners, removed.owners])
        before = self.owned_by(owners)
        after = set(before.owners[~np.isin(before.ids, removed.ids)].tolist()) | set(added.owners.tolist())
        subjects = self.subjects + len(after) - len(set(before.owners.tolist()))
        parts = tuple(self._without(part, removed.ids) for part in self._parts) if len(removed) else self._parts
        return Snapshot(self.basis, subjects, parts)._extended(added)

    def _without(self, part: _Part, ids: Indices) -> _Part:
        gone = np.flatnonzero(np.isin(part.columns.ids, ids)).tolist()
        if not gone:
            return part
        rest = self._empty_part(len(part.columns) - len(gone))
        for start, stop in zip([-1, *gone], [*gone, len(part.columns)], strict=True):
            rest = _filled(rest, part.columns[start + 1 : stop])
        return rest

    def _extended(self, added: Columns) -> "Snapshot":
        parts = list(self._parts)
        index = 0
        while len(added):
            if index == len(parts):
                parts.append(self._empty_part(PART_ROWS if parts else len(added)))
            held = parts[index].columns
            taken = min(PART_ROWS - len(held), len(added))
            if len(held) + taken > len(parts[index].room):
                parts[index] = _filled(self._empty_part(len(held) + taken), held)
            if taken:
                parts[index] = _filled(parts[index], added[:taken])
                added = added[taken:]
            index += 1
        return replace(self, _parts=tuple(parts))

    def _empty_part(self, rows: int) -> _Part:
        """With room for that many and as many again. A whole part's room would weigh on a small gallery's memory."""
        room = Columns.zeros(min(2 * rows, PART_ROWS), self.basis.cascade.stages)
        return _Part(room, room[:0])


def _filled(part: _Part, added: Columns) -> _Part:
    start = len(part.columns)
    part.room[start : start + len(added)] = added
    return _Part(part.room, part.room[: start + len(added)])


@kernel
def _owned(owners: NDArray[np.uint64], sieve: NDArray[np.bool_], wanted: NDArray[np.uint64]) -> Indices:
    rows = np.empty(len(owners), np.int64)
    count = 0
    for row, owner in enumerate(owners):
        if sieve[owner % np.uint64(_SIEVE_SIZE)]:
            place = min(np.searchsorted(wanted, owner), len(wanted) - 1)
            rows[count] = row
            count += wanted[place] == owner
    return rows[:count]
