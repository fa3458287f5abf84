"""The searched columns in memory. A snapshot never changes, so a search needs no lock."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.gallery.memory.memberships import SUSPENDED, Memberships, membership_of
from edged.gallery.memory.parts import Part
from edged.gallery.record import Record
from edged.gallery.store.records import Alike
from edged.index.columns import Basis, Columns, Indices, Rows
from edged.index.narrowing import Sample
from edged.index.postings import NUMBERS
from edged.index.ranking import Shard

PART_ROWS = NUMBERS
"""A part is what one core searches at a time, and what a removal copies."""
TAIL_ROWS = 1024
"""An enrolment copies the last part. That stays small by joining the one before it whenever it passes this."""


class Members(NamedTuple):
    subjects: int
    prints: int
    masks: list[NDArray[np.bool_]]
    """One for each of the snapshot's parts. They are shared, so do not write to them."""


@dataclass(frozen=True)
class Snapshot:
    """Only the newest snapshot may be changed into another."""

    basis: Basis
    _parts: tuple[Part, ...] = ()
    _memberships: Memberships = field(default_factory=Memberships)
    _sizes: NDArray[np.int64] = field(default_factory=lambda: np.zeros(1, np.int64))
    """The people in each membership."""

    @classmethod
    def of(cls, basis: Basis, pieces: Iterable[Columns], alike: Sequence[Alike] | None = None) -> "Snapshot":
        """`alike` has every subject. Without it, the subjects are the prints' owners, and are in no group."""
        parts = tuple(Part.of(columns, np.zeros(len(columns), np.int32)) for columns in _gathered(pieces))
        for part in parts:
            part.rows_of(part.rows.owners[:0])  # so that no request waits for the sorting
        if alike is None:
            owners = np.concatenate([np.empty(0, np.uint64), *(part.rows.owners for part in parts)])
            return cls(basis, parts, _sizes=np.array([len(np.unique(owners))]))
        memberships = Memberships()
        each = np.array([memberships.number(membership_of(own.groups, own.suspended)) for own in alike], np.int32)
        numbers = each.repeat([len(own.subjects) for own in alike])
        if numbers.any():
            ids = np.concatenate([own.subjects for own in alike])
            order = np.argsort(ids)
            ids, numbers = ids[order], numbers[order]
            for part in parts:
                owners = part.rows.owners.view(np.int64)[part.by_owner]
                part.memberships[part.by_owner] = numbers[ids.searchsorted(owners)]
        return cls(basis, parts, memberships, np.bincount(numbers, minlength=len(memberships)))

    @cached_property
    def parts(self) -> list[Rows]:
        return [part.rows for part in self._parts]

    @cached_property
    def shards(self) -> list[Shard]:
        """The parts with their inverted lists."""
        return [part.shard for part in self._parts]

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.parts, self.basis.cascade.stages)

    @cached_property
    def prints(self) -> int:
        return sum(map(len, self.parts))

    @cached_property
    def subjects(self) -> int:
        return int(self._sizes.sum())

    def owned_by(self, owners: NDArray[np.uint64]) -> Rows:
        """Every print of these subjects."""
        found = [held[rows] for held, rows in self._rows_of(owners.tolist())]
        if len(found) == 1:
            return found[0]
        return Rows.joined(found) if found else Rows.zeros(0, self.basis.cascade.stages)

    def holdings(self, owners: Iterable[int]) -> dict[int, list[int]]:
        """The ids of each one's prints."""
        found: dict[int, list[int]] = {owner: [] for owner in owners}
        for held, rows in self._rows_of(found):
            for owner, print_id in zip(held.owners[rows].tolist(), held.ids[rows].tolist(), strict=True):
                found[owner].append(print_id)
        return found

    def _rows_of(self, owners: Iterable[int]) -> list[tuple[Rows, Indices]]:
        wanted = np.array(list(set(owners)), np.uint64)
        return [(part.rows, rows) for part in self._parts if len(rows := part.rows_of(wanted))]

    def members(self, groups: frozenset[str]) -> Members:
        """The people who are in any of the groups."""
        wanted = self._memberships.touching(groups, len(self._sizes))
        found = [part.mask(groups, wanted) for part in self._parts]
        return Members(int(self._sizes[wanted].sum()), sum(count for _, count in found), [mask for mask, _ in found])

    @cached_property
    def suspended(self) -> Members:
        return self.members(frozenset([SUSPENDED]))

    def owners(self, members: Members) -> list[int]:
        """Those of the members who have a print."""
        found = (rows.owners[mask].tolist() for rows, mask in zip(self.parts, members.masks, strict=True))
        return sorted({owner for some in found for owner in some})

    def has_group(self, group: str) -> bool:
        return bool(self._sizes[self._memberships.touching([group], len(self._sizes))].any())

    def groups(self) -> dict[str, int]:
        """How many members each has."""
        count = len(self._sizes)
        sizes = {
            group: self._sizes[self._memberships.touching([group], count)].sum() for group in self._memberships.groups()
        }
        return {group: int(size) for group, size in sizes.items() if size}

    def changed(
        self, added: Columns, removed: Rows, before: Mapping[int, Record], after: Mapping[int, Record]
    ) -> "Snapshot":
        """`before` and `after` have everybody whom the change touches, as they were and as they will be."""
        was = {owner: self._membership(record) for owner, record in before.items()}
        now = {owner: self._membership(record) for owner, record in after.items()}
        sizes = np.zeros(len(self._memberships), np.int64)
        sizes[: len(self._sizes)] = self._sizes
        np.subtract.at(sizes, np.fromiter(was.values(), np.intp), 1)
        np.add.at(sizes, np.fromiter(now.values(), np.intp), 1)
        parts = [_without(part, removed) for part in self._parts] if len(removed) else list(self._parts)
        if moved := {
            owner: membership for owner, membership in now.items() if was.get(owner, membership) != membership
        }:
            parts = [_regrouped(part, moved) for part in parts]
        for columns in _gathered([added]):
            parts.append(Part.of(columns, np.array([now[owner] for owner in columns.owners.tolist()], np.int32)))
        return replace(self, _parts=_merged(parts), _sizes=sizes)

    def _membership(self, record: Record) -> int:
        return self._memberships.number(membership_of(record.groups, record.suspended))


def _gathered(pieces: Iterable[Columns]) -> Iterator[Columns]:
    """The same rows, PART_ROWS at a time."""
    held: list[Columns] = []
    room = PART_ROWS
    for piece in pieces:
        while len(piece) >= room:
            yield Columns.joined([*held, piece[:room]])
            held, piece, room = [], piece[room:], PART_ROWS
        held.append(piece)
        room -= len(piece)
    if room < PART_ROWS:
        yield Columns.joined(held)


def _merged(parts: list[Part]) -> tuple[Part, ...]:
    """Neighbours that fit in one part become one, unless that would copy a large part for the sake of a tail."""
    merged: list[Part] = []
    for part in filter(len, parts):
        while merged and len(merged[-1]) + len(part) <= PART_ROWS and not len(merged[-1]) > TAIL_ROWS >= len(part):
            part = merged.pop().followed_by(part)
        merged.append(part)
    return tuple(merged)


def _without(part: Part, removed: Rows) -> Part:
    rows = part.rows_of(np.unique(removed.owners))
    gone = rows[np.isin(part.rows.ids[rows], removed.ids)] if len(rows) else rows
    return part.without(gone) if len(gone) else part


def _regrouped(part: Part, moved: dict[int, int]) -> Part:
    rows = part.rows_of(np.array(sorted(moved), np.uint64))
    if not len(rows):
        return part
    memberships = part.memberships.copy()
    memberships[rows] = [moved[owner] for owner in part.rows.owners[rows].tolist()]
    return replace(part, memberships=memberships)
