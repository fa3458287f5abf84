"""A person as a feed carries them."""

from dataclasses import replace
from typing import Any, NamedTuple

import msgpack

from edged.fleet.holdings import hashed
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.indexing import indexed, stamp_of
from edged.gallery.person import Person
from edged.gallery.stored import Stored
from edged.index.columns import Basis, Columns


def as_seen(person: Person | None, groups: frozenset[str] | None) -> Person | None:
    """What doors that follow these groups may know of a person, which is not their other groups."""
    if person is None or groups is None:
        return person
    shared = tuple(group for group in person.groups if group in groups)
    return replace(person, groups=shared, distinct=()) if shared else None


def _fields(person: Person) -> dict[str, Any]:
    """Each gallery numbers its changes itself."""
    return vars(person) | {"details": dict(sorted(person.details.items())), "sequence": 0}


def version_of(person: Person | None) -> bytes | None:
    """Worked out from what a gallery holds, so a restore or a promotion changes it only for people who differ.

    `changed_at` stands for the prints, whose bytes depend on the model.
    """
    return hashed(msgpack.packb(list(_fields(person).values()))) if person else None


def touched(change: Change, gallery: Gallery) -> dict[int, Person | None]:
    """For a listener. They are read back, since a version is of what the gallery holds and not of what it was given."""
    return {person.id: gallery.person(person.id) for person in change.people} | dict.fromkeys(change.gone)


class Record(NamedTuple):
    person: Person
    prints: list[Stored]
    columns: Columns


def packed(person: Person, gallery: Gallery) -> bytes:
    """The caller holds `gallery.changing`."""
    prints, columns = gallery.prints_of(person.id)
    return bytes(msgpack.packb((_fields(person), prints, stamp_of(gallery.snapshot.basis), columns.to_bytes())))


def unpacked(data: bytes, basis: Basis) -> Record:
    """A print that another model, classifier or cascade indexed is indexed again from its template."""
    fields, listed, stamp, rows = msgpack.unpackb(data, use_list=False)
    prints = [Stored(*stored) for stored in listed]
    if stamp == stamp_of(basis):
        return Record(Person(**fields), prints, Columns.from_bytes(rows, basis.cascade.stages))
    again = [indexed(stored, basis) for stored in prints]
    columns = Columns.joined([Columns.zeros(0, basis.cascade.stages), *(row for _, row in again)])
    return Record(Person(**fields), [stored for stored, _ in again], columns)
