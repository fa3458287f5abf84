"""A subject's record and prints as they travel to a door, and the hashes that stand for them."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any

import msgpack
import numpy as np

from edged.core import record
from edged.gallery.person import Person
from edged.gallery.stored import Stored

HASH_BYTES = 16


def hashed(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:HASH_BYTES]


def as_seen(person: Person | None, groups: frozenset[str] | None) -> Person | None:
    """The record that a door of these groups may hold, which names no other group. None if it may hold none."""
    if person is None or groups is None:
        return person
    shared = tuple(group for group in person.groups if group in groups)
    return replace(person, groups=shared, distinct=()) if shared else None


def fields_of(person: Person) -> dict[str, Any]:
    """The record's fields by name, without those at their default, so that a new field changes no version.

    `sequence` is left out too, since each gallery numbers its changes itself.
    """
    named = vars(person) | {"details": dict(sorted(person.details.items())), "sequence": 0}
    unset: dict[str, object] = {field.name: field.default for field in fields(person)} | {"details": {}}
    return {name: value for name, value in sorted(named.items()) if value != unset[name]}


def person_of(named: dict[str, Any]) -> Person:
    """The inverse of `fields_of`. Raises TypeError for a field that this version lacks."""
    restored: dict[str, Any] = {name: tuple(each) if isinstance(each, list) else each for name, each in named.items()}
    return Person(**restored)


def version_of(person: Person) -> bytes:
    """The hash of a record. `changed_at` stands for the prints, whose bytes depend on the model."""
    return hashed(msgpack.packb(fields_of(person), unicode_errors="surrogatepass"))


def print_keys(prints: Iterable[Stored]) -> list[bytes]:
    """A name for each of a subject's prints, which is the same under every model. Equal prints get different ones."""
    seen: Counter[bytes] = Counter()
    found = []
    for stored in prints:
        minutiae = record.view(np.frombuffer(stored.record, np.uint8)).minutiae
        described = msgpack.packb(stored._replace(record=minutiae.tobytes()))
        seen[described] += 1
        found.append(hashed(described + str(seen[described]).encode()))
    return found
