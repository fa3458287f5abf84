"""Prints: whose each is, its template, its row of columns, and the key of its block in the projections file."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import apsw
import numpy as np
from numpy.typing import NDArray

from edged.core import sqlite
from edged.core.cipher import KEY_BYTES, decrypt, encrypt
from edged.gallery.store.schema import PAGE_BYTES, Database, rows_of
from edged.gallery.stored_print import StoredPrint
from edged.index.columns import Columns, row_type

BLOCK_PRINTS = 1024
"""The ids in a block, which is what a start reads at a time, and reads again from SQLite after a change to it."""
HOLDING = np.dtype([("id", "<i8"), ("owner", "<u8"), ("finger", "u1")])
Holdings: TypeAlias = NDArray[np.void]

_PURPOSE = b"template"


def value_of(packed: bytes) -> bytes:
    """What `templates` holds of a packed print. It is longer than a page, so its key is on an overflow page."""
    key = os.urandom(KEY_BYTES)
    return encrypt(key, len(packed).to_bytes(4) + packed.ljust(PAGE_BYTES, b"\0"), _PURPOSE) + key


def stored_of(value: bytes) -> StoredPrint | None:
    padded = decrypt(value[-KEY_BYTES:], memoryview(value)[:-KEY_BYTES], _PURPOSE)
    return StoredPrint.from_bytes(padded[4 : 4 + int.from_bytes(padded[:4])]) if padded else None


def values(
    database: Database, table: str, ids: Sequence[int], on_damage: Callable[[], None] = lambda: None
) -> dict[int, bytes]:
    """Those of the prints' templates or columns that the table has, and that can be read."""
    if not ids:
        return {}
    try:
        wanted = apsw.carray(np.array(ids, np.int64), flags=apsw.SQLITE_CARRAY_INT64)
        query = f"SELECT {table}.id, {table}.value FROM carray(?) AS ids CROSS JOIN {table} ON {table}.id = ids.value"
        return dict(database.execute(query, (wanted,)))
    except sqlite.DAMAGE:
        on_damage()
    halves = (ids[: len(ids) // 2], ids[len(ids) // 2 :]) if len(ids) > 1 else ()
    return {print_id: value for half in halves for print_id, value in values(database, table, half).items()}


def columns_table(generation: int) -> str:
    return f"columns_{generation}"


def holdings(database: Database, first: int, stop: int) -> Holdings:
    """Of the prints with ids from `first` up to `stop`."""
    query = "SELECT id, subject, finger FROM prints WHERE id >= ? AND id < ?"
    return as_holdings(database.execute(query, (first, stop)))


def as_holdings(each: Iterable[tuple[Any, ...]]) -> Holdings:
    return np.fromiter(each, HOLDING)


def columns_of(holdings: Holdings, rows: Mapping[int, bytes], stages: int) -> Columns:
    """A print that has no row gets one with no words, so that no search asks for it."""
    blank = bytes(row_type(stages).itemsize)
    columns = Columns.from_bytes(b"".join([rows.get(each, blank) for each in holdings["id"].tolist()]), stages)
    columns.ids[:], columns.owners[:], columns.fingers[:] = holdings["id"], holdings["owner"], holdings["finger"]
    return columns


def described(database: Database, print_id: int) -> tuple[int, int, str] | None:
    """A print's subject, finger and digest, unless it has been removed."""
    return next(iter(rows_of(database, "SELECT subject, finger, digest FROM prints WHERE id = ?", print_id)), None)


def ids_of(database: Database, subject: int) -> list[int]:
    query = "SELECT id FROM prints WHERE subject = ? ORDER BY finger, id"
    return [print_id for (print_id,) in database.execute(query, (subject,))]


def add(database: Database, print_id: int, subject: int, finger: int, digest: str) -> None:
    database.execute("INSERT INTO prints VALUES (?, ?, ?, ?)", (print_id, subject, finger, digest))


def put_values(database: Database, table: str, found: Iterable[tuple[int, bytes]]) -> None:
    """Stores templates or columns, except for prints that have been removed."""
    database.executemany(f"REPLACE INTO {table} SELECT id, ?2 FROM prints WHERE id = ?1", found)


def remove(database: Database, ids: Sequence[int]) -> None:
    """Their templates and columns are left to `erase`, so that a damaged one cannot hold back a removal."""
    database.executemany("DELETE FROM prints WHERE id = ?", zip(ids))
    database.executemany("INSERT INTO removed VALUES (?)", zip(ids))


def removed(database: Database, on_damage: Callable[[], None] = lambda: None) -> list[int]:
    return [print_id for print_id, _ in sqlite.readable_rows(database, "removed", "id", on_damage)]


def erase(database: Database, ids: Sequence[int]) -> None:
    for table in ("templates", columns_table(0), columns_table(1), "removed"):
        database.executemany(f"DELETE FROM {table} WHERE id = ?", zip(ids))


def ids_in(block: int) -> tuple[int, int]:
    """The first, and the one after the last."""
    return block * BLOCK_PRINTS, (block + 1) * BLOCK_PRINTS


def block_keys(database: Database) -> dict[int, bytes]:
    return dict(database.execute("SELECT id, key FROM blocks"))


def renew_block_keys(database: Database, ids: Iterable[int]) -> None:
    """For the blocks of prints that come or go. What the projections file has of those then opens for nobody."""
    query = "INSERT INTO blocks VALUES (?, ?) ON CONFLICT DO UPDATE SET key = excluded.key"
    blocks = sorted({print_id // BLOCK_PRINTS for print_id in ids})
    database.executemany(query, [(block, os.urandom(KEY_BYTES)) for block in blocks])
