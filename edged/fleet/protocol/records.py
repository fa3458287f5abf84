"""A subject's record and prints as they travel to a door, and the hashes that stand for them."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any

import msgpack
import numpy as np

from edged.core import packing
from edged.gallery.record import Record
from edged.gallery.stored_print import StoredPrint

HASH_BYTES = 16


def hashed(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:HASH_BYTES]


def as_seen(record: Record | None, groups: frozenset[str] | None) -> Record | None:
    """The record that a door of these groups may hold, which names no other group. None if it may hold none."""
    if record is None or groups is None:
        return record
    shared = tuple(group for group in record.groups if group in groups)
    return replace(record, groups=shared) if shared else None


def fields_of(record: Record) -> dict[str, Any]:
    """The record's fields by name, without those at their default, so that a new field changes no version.

    `sequence` is left out too, since each gallery numbers its changes itself.
    """
    named = vars(record) | {"details": dict(sorted(record.details.items())), "sequence": 0}
    unset: dict[str, object] = {field.name: field.default for field in fields(record)} | {"details": {}}
    return {name: value for name, value in sorted(named.items()) if value != unset[name]}


def record_of(named: dict[str, Any]) -> Record:
    """The inverse of `fields_of`. Raises TypeError for a field that this version lacks."""
    restored: dict[str, Any] = {name: tuple(each) if isinstance(each, list) else each for name, each in named.items()}
    return Record(**restored)


def version_of(record: Record) -> bytes:
    """The hash of a record. `changed_at` stands for the prints, whose bytes depend on the model."""
    return hashed(msgpack.packb(fields_of(record), unicode_errors="surrogatepass"))


def print_keys(prints: Iterable[StoredPrint]) -> list[bytes]:
    """A name for each of a subject's prints, which is the same under every model. Equal prints get different ones."""
    seen: Counter[bytes] = Counter()
    found = []
    for stored in prints:
        minutiae = packing.view(np.frombuffer(stored.template, np.uint8)).minutiae
        described = msgpack.packb(stored._replace(template=minutiae.tobytes()))
        seen[described] += 1
        found.append(hashed(described + str(seen[described]).encode()))
    return found
