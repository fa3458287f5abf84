"""A person as a feed carries them."""

from dataclasses import replace
from typing import Any, NamedTuple

import msgpack
import numpy as np

from edged.fleet.holdings import hashed
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.indexing import indexed, stamp_of
from edged.gallery.person import Person
from edged.gallery.stored import Stored
from edged.index.columns import Basis, Columns
from edged.index.postings import ANGLE_AT, NUMBER_AT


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
    damaged: tuple[bytes, ...]
    """The `layouts` of the person's further prints, which the head cannot read. A door keeps its own copies."""


def layouts(columns: Columns) -> list[bytes]:
    """Names each print by its finger and the places of its indexed minutiae, which no model or cascade changes."""
    places = np.sort(columns.words & (1 << NUMBER_AT) - (1 << ANGLE_AT))
    return [hashed(bytes([finger]) + row.tobytes()) for finger, row in zip(columns.fingers, places, strict=True)]


def packed(person: Person, gallery: Gallery) -> bytes:
    """The caller holds `gallery.transaction()`."""
    prints, columns = gallery.prints_of(person.id)
    stamp = stamp_of(gallery.snapshot.basis)
    damaged = layouts(gallery.damaged_rows(person.id)) if gallery.damaged else []
    # A door that knows nothing of `damaged` takes the list for another stamp, so the protocol is the same.
    return bytes(msgpack.packb((_fields(person), prints, [stamp, *damaged] if damaged else stamp, columns.to_bytes())))


def unpacked(data: bytes, basis: Basis) -> Record:
    """A print that another model, classifier or cascade indexed is indexed again from its template."""
    fields, listed, stamped, rows = msgpack.unpackb(data, use_list=False)
    stamp, damaged = (stamped, ()) if isinstance(stamped, str) else (stamped[0], stamped[1:])
    prints = [Stored(*stored) for stored in listed]
    if stamp == stamp_of(basis):
        return Record(Person(**fields), prints, Columns.from_bytes(rows, basis.cascade.stages), damaged)
    again = [indexed(stored, basis) for stored in prints]
    columns = Columns.joined([Columns.zeros(0, basis.cascade.stages), *(row for _, row in again)])
    return Record(Person(**fields), [stored for stored, _ in again], columns, damaged)
