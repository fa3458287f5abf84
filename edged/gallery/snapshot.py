"""The searched columns in memory. A snapshot never changes, so a search needs no lock."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.gallery.circles import Circles, Numbers
from edged.gallery.parts import Part
from edged.gallery.person import Person
from edged.gallery.roster import Roster
from edged.index.columns import Basis, Columns

PART_ROWS = 2**15
"""A part is what one core scans at a time, in about 4 ms, and what a removal copies."""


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
    _circles: Circles = field(default_factory=Circles)
    _sizes: NDArray[np.int64] = field(default_factory=lambda: np.zeros(1, np.int64))
    """The people in each circle."""

    @classmethod
    def of(cls, basis: Basis, pieces: Iterable[Columns], roster: Roster | None = None) -> "Snapshot":
        """Without a roster, the people are the prints' owners, and are in no group."""
        snapshot = cls(basis)
        for piece in pieces:
            snapshot = snapshot._extended(piece, np.zeros(len(piece), np.int32))
        parts = [part.indexed() for part in snapshot._parts]
        if roster is None:
            owners = np.concatenate([np.empty(0, np.uint64), *(part.owners for part in snapshot.parts)])
            return replace(snapshot, _parts=tuple(parts), _sizes=np.array([len(np.unique(owners))]))
        ids, numbers = roster.circles(snapshot._circles)
        if numbers.any():
            places = (ids.searchsorted(part.columns.owners.view(np.int64)) for part in parts)
            parts = [replace(part, circles=numbers[rows]) for part, rows in zip(parts, places, strict=True)]
        return replace(snapshot, _parts=tuple(parts), _sizes=np.bincount(numbers, minlength=len(snapshot._circles)))

    @cached_property
    def parts(self) -> list[Columns]:
        return [part.columns for part in self._parts if len(part)]

    @cached_property
    def prints(self) -> int:
        return sum(map(len, self.parts))

    @cached_property
    def subjects(self) -> int:
        return int(self._sizes.sum())

    def owned_by(self, owners: NDArray[np.uint64]) -> Columns:
        """Every print of these subjects."""
        wanted = np.array(sorted(set(owners.tolist())), np.uint64)
        found = [part.columns[rows] for part in self._parts if len(rows := part.rows_of(wanted))]
        if len(found) == 1:
            return found[0]
        return Columns.joined(found) if found else Columns.zeros(0, self.basis.cascade.stages)

    def members(self, groups: frozenset[str]) -> Members:
        """The people who are in any of the groups."""
        wanted = self._circles.touching(groups, len(self._sizes))
        found = [part.mask(groups, wanted) for part in self._parts if len(part)]
        return Members(int(self._sizes[wanted].sum()), sum(count for _, count in found), [mask for mask, _ in found])

    def groups(self) -> dict[str, int]:
        """How many members each has."""
        count = len(self._sizes)
        sizes = {group: self._sizes[self._circles.touching([group], count)].sum() for group in self._circles.groups()}
        return {group: int(size) for group, size in sizes.items() if size}

    def changed(
        self, added: Columns, removed: Columns, before: Mapping[int, Person], after: Mapping[int, Person]
    ) -> "Snapshot":
        """`before` and `after` have everybody whom the change touches, as they were and as they will be."""
        was = {owner: self._circles.number(person.groups) for owner, person in before.items()}
        now = {owner: self._circles.number(person.groups) for owner, person in after.items()}
        sizes = np.zeros(len(self._circles), np.int64)
        sizes[: len(self._sizes)] = self._sizes
        np.subtract.at(sizes, np.fromiter(was.values(), np.intp), 1)
        np.add.at(sizes, np.fromiter(now.values(), np.intp), 1)
        parts = [self._without(part, removed) for part in self._parts] if len(removed) else list(self._parts)
        if moved := {owner: circle for owner, circle in now.items() if was.get(owner, circle) != circle}:
            parts = [_regrouped(part, moved) for part in parts]
        circles = np.array([now[owner] for owner in added.owners.tolist()], np.int32)
        snapshot = replace(self, _parts=tuple(parts), _sizes=sizes)._extended(added, circles)
        return replace(snapshot, _parts=tuple(part.indexed() for part in snapshot._parts))

    def _without(self, part: Part, removed: Columns) -> Part:
        rows = part.rows_of(np.unique(removed.owners))
        gone = rows[np.isin(part.columns.ids[rows], removed.ids)].tolist() if len(rows) else []
        if not gone:
            return part
        rest = self._empty_part(len(part) - len(gone))
        for start, stop in zip([-1, *gone], [*gone, len(part)], strict=True):
            if start + 1 < stop:
                rest = rest.filled(part.columns[start + 1 : stop], part.circles[start + 1 : stop])
        return rest

    def _extended(self, added: Columns, circles: Numbers) -> "Snapshot":
        parts = list(self._parts)
        index = 0
        while len(added):
            if index == len(parts):
                parts.append(self._empty_part(PART_ROWS if parts else len(added)))
            held = parts[index]
            taken = min(PART_ROWS - len(held), len(added))
            if len(held) + taken > len(held.room):
                parts[index] = self._empty_part(len(held) + taken).filled(held.columns, held.circles)
            if taken:
                parts[index] = parts[index].filled(added[:taken], circles[:taken])
                added, circles = added[taken:], circles[taken:]
            index += 1
        return replace(self, _parts=tuple(parts))

    def _empty_part(self, rows: int) -> Part:
        """With room for that many and as many again. A whole part's room would weigh on a small gallery's memory."""
        return Part.empty(min(2 * rows, PART_ROWS), self.basis.cascade.stages)


def _regrouped(part: Part, moved: dict[int, int]) -> Part:
    rows = part.rows_of(np.array(sorted(moved), np.uint64))
    if not len(rows):
        return part
    circles = part.circles.copy()
    circles[rows] = [moved[owner] for owner in part.columns.owners[rows].tolist()]
    return replace(part, circles=circles)
