"""Subjects' records. Each lies in a slot of `records`, and `subjects` holds what they are looked up by."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import MISSING, fields
from typing import NamedTuple

import apsw
import msgpack
import numpy as np
from numpy.typing import NDArray

from edged.gallery.record import Record, folded
from edged.gallery.store.schema import FIRST_ID, Database, rows_of

PREFIX_BYTES = 40
"""How much of a name its key begins with, so that keys sort as names do. A hash of the whole name follows."""
HASH_BYTES = 8
SLOT_STEP = 32
"""A slot's size is a multiple of this, so that a freed slot is likely to fit a later record."""
SPARE_BYTES = 16
"""Room in a new slot for a suspension, which then needs no other page and no more of the disk."""

_DEFAULTS = {each.name: each.default for each in fields(Record) if each.default is not MISSING}
_BODY = "SELECT body FROM records WHERE"


class Alike(NamedTuple):
    """The subjects who are in the same groups, and are all suspended or all not."""

    groups: tuple[str, ...]
    suspended: bool
    subjects: NDArray[np.int64]


class Wanted(NamedTuple):
    """The subjects that a listing asks for."""

    groups: frozenset[str] | None
    search: str | None
    without_prints: bool


def body_of(record: Record) -> bytes:
    """The name and details folded for searching, a zero byte, and the fields by name. Defaults are left out."""
    stated = {name: value for name, value in vars(record).items() if value != _DEFAULTS.get(name, {})}
    text = folded("\n".join([record.name, *record.details.values()]))
    return text + b"\0" + bytes(msgpack.packb(stated, unicode_errors="surrogatepass", default=dict))


def record_of(body: bytes) -> Record:
    return Record(**msgpack.unpackb(body.partition(b"\0")[2], use_list=False, unicode_errors="surrogatepass"))


def get(database: Database, subject: int) -> Record | None:
    query = "SELECT body, sequence FROM subjects LEFT JOIN records USING (slot) WHERE id = ?"
    if not (row := database.execute(query, (subject,)).get):
        return None
    if not (record := as_noted(row[0], subject, row[1])):
        raise apsw.CorruptError("A record is not the one that was last stored.")
    return record


def as_noted(body: bytes | None, subject: int, sequence: int) -> Record | None:
    """The record, unless `subjects` knows a later one. A disk that drops a write leaves an old page that is sound."""
    record = record_of(body) if body and body[0] else None
    return record if record and record.id == subject and record.sequence >= sequence else None


def named(database: Database, name: str) -> Record | None:
    bodies = rows_of(database, f"{_BODY} name_key = ?", _name_key(name))
    found = (get(database, record_of(body).id) for (body,) in bodies if body[0])
    return next((record for record in found if record and record.name == name), None)


def bodies(database: Database) -> Iterator[bytes]:
    return (body for (body,) in database.execute(f"{_BODY} +name_key >= x'01'"))


def first_key(after: str) -> bytes:
    """A key below that of every name which follows `after`."""
    return max(_name_key(after)[:PREFIX_BYTES], b"\1")


def page(
    database: Database, start: bytes, size: int, wanted: Wanted, is_common: bool
) -> tuple[list[Record], bytes | None]:
    """About `size` records in order of name, from the key `start` on, and the next page's start if there may be one.

    Where what is wanted `is_common`, the names are followed until the page is full. Otherwise the table is read in its
    own order, which is quicker for each row, and what fits is sorted.
    """
    groups, search, without_prints = wanted
    printless = (
        "slot IN (SELECT slot FROM subjects WHERE NOT EXISTS (SELECT 1 FROM prints WHERE subject = subjects.id))"
    )
    conditions = [printless] if without_prints else []
    values: list[bytes | str] = []
    if search:
        conditions.append("instr(body, ?) BETWEEN 1 AND instr(body, x'00')")
        values.append(folded(search))
    if groups is not None and not is_common:
        stated = (text for (text,) in rows_of(database, "SELECT DISTINCT groups FROM subjects"))
        conditions.append("slot IN (SELECT slot FROM subjects WHERE groups IN (SELECT value FROM json_each(?)))")
        values.append(json.dumps([text for text in stated if not groups.isdisjoint(json.loads(text))]))
    key = "name_key" if is_common else "+name_key"
    query = f"SELECT name_key, body FROM records WHERE {' AND '.join([*conditions, key])} > ? AND {key} <= ?"
    rows = rows_of(database, f"{query} ORDER BY {key} LIMIT {size}", *values, start, b"\xff")
    following = None
    if len(rows) == size:  # names that begin alike are sorted here, so they must all be on one page
        following = rows[-1][0][:PREFIX_BYTES] + b"\xff" * HASH_BYTES
        rows += rows_of(database, query.replace("+name_key", "name_key"), *values, rows[-1][0], following)
    found = (record_of(body) for _, body in rows)
    members = (record for record in found if groups is None or not groups.isdisjoint(record.groups))
    return sorted(members, key=lambda record: record.name), following


def memberships(database: Database) -> list[Alike]:
    query = "SELECT groups, suspended, group_concat(id) FROM subjects GROUP BY groups, suspended"
    return [
        Alike(tuple(json.loads(groups)), bool(suspended), np.fromstring(ids, np.int64, sep=","))
        for groups, suspended, ids in rows_of(database, query)
    ]


def due(database: Database, now: float) -> list[int]:
    return [subject for (subject,) in database.execute("SELECT id FROM subjects WHERE erase_at <= ?", (now,))]


def changed_since(database: Database, after: tuple[int, int], limit: int) -> list[tuple[int, int]]:
    found = []
    for table, column in (("subjects", "sequence"), ("histories", "left_at")):
        query = f"SELECT {column}, id FROM {table} WHERE {column} NOT NULL AND ({column}, id) > (?, ?) ORDER BY 1, 2"
        found += rows_of(database, f"{query} LIMIT ?", *after, limit)
    return sorted(found)[:limit]


def put(database: Database, record: Record) -> None:
    """Stores a record, over the subject's earlier one if it fits there."""
    if not record.name or "\0" in record.name:
        raise ValueError("A name is not empty, and holds no zero byte.")
    body = body_of(record)
    query = "SELECT slot, length(body) FROM subjects JOIN records USING (slot) WHERE id = ?"
    slot, size = database.execute(query, (record.id,)).get or (None, 0)
    if size <= len(body):  # a slot that begins with a zero byte is free, and a body may begin with one
        erase(database, [record.id] if slot else [])
        size = -(-(len(body) + SPARE_BYTES) // SLOT_STEP) * SLOT_STEP
        slot = database.execute("SELECT slot FROM records WHERE name_key = ? LIMIT 1", (_free_key(size),)).get
    values = (_name_key(record.name), body.rjust(size, b"\xff"))  # no text has that byte, so no search finds it
    if slot is None:
        slot = database.execute("SELECT max(slot) + 1 FROM records").get or FIRST_ID
        database.execute("INSERT INTO records VALUES (?, ?, ?)", (slot, *values))
    else:
        database.execute("UPDATE records SET name_key = ?, body = ? WHERE slot = ?", (*values, slot))
    row = (record.id, slot, record.sequence, json.dumps(record.groups), record.suspended, record.erase_at)
    database.execute("REPLACE INTO subjects VALUES (?, ?, ?, ?, ?, ?)", row)


def erase(database: Database, subjects: Iterable[int]) -> None:
    """Overwrites their records, which frees the slots."""
    for subject in subjects:
        slot = database.execute("DELETE FROM subjects WHERE id = ? RETURNING slot", (subject,)).get
        size = database.execute("SELECT length(body) FROM records WHERE slot = ?", (slot,)).get
        values = (_free_key(size), bytes(size), slot)
        database.execute("UPDATE records SET name_key = ?, body = ? WHERE slot = ?", values)


def name_in(name_key: bytes) -> str:
    """The name, or as much of a long one as its key has."""
    return name_key[:PREFIX_BYTES].rstrip(b"\0").decode(errors="ignore")


def _name_key(name: str) -> bytes:
    encoded = name.encode(errors="surrogatepass")
    return encoded[:PREFIX_BYTES].ljust(PREFIX_BYTES, b"\0") + hashlib.blake2b(encoded, digest_size=HASH_BYTES).digest()


def _free_key(size: int) -> bytes:
    return size.to_bytes(PREFIX_BYTES + HASH_BYTES)
