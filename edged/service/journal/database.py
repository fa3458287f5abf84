"""The journal's file and its rows."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import Any

import apsw
import msgpack

from edged.api.errors import StorageError
from edged.api.events import FIELDS, Event
from edged.core import sqlite

FILE = "journal.db"
FAILURES = (OSError, apsw.Error)
UNREADABLE = (*sqlite.DAMAGE, apsw.SQLError, UnicodeDecodeError)
"""What reading a damaged file raises. It may have lost its tables."""

log = logging.getLogger("edged.journal")


class Kind(IntEnum):
    """The kinds of event. Each has its own share of the journal's size."""

    CHANGE = 0
    DECISION = 1
    REFUSAL = 2


COLUMNS = ", ".join(FIELDS)
_WRITTEN = [name for name in FIELDS if name != "sequence"]
_INSERT = f"INSERT INTO events (kind, {', '.join(_WRITTEN)}) VALUES (?{', ?' * len(_WRITTEN)})"
_TYPES = {int: "INTEGER", float: "REAL", str: "TEXT"}
_AS_JSON = [name for name, kind in FIELDS.items() if kind not in _TYPES]
_TABLES = """
CREATE TABLE IF NOT EXISTS events (sequence INTEGER PRIMARY KEY AUTOINCREMENT, kind INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS merged (leaving INTEGER PRIMARY KEY, staying INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value BLOB NOT NULL);
"""
_INDEXES = """
CREATE INDEX IF NOT EXISTS by_subject ON events (subject) WHERE subject IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_other ON events (other) WHERE other IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_duress ON events (time) WHERE duress IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_time ON events (kind, time);
CREATE INDEX IF NOT EXISTS by_staying ON merged (staying);
"""


def key_of(secret: bytes) -> bytes:
    """The journal's key, from the gallery's."""
    return sqlite.key_for(secret, "journal")


def connect(path: Path, key: bytes, journal_mode: str = "WAL") -> apsw.Connection:
    """Opens a journal to write to it. Makes the file if there is none, and the column of any field that is new."""
    sqlite.create(path)
    database = sqlite.connect(path, key)
    try:
        database.pragma("journal_mode", journal_mode)
        if missing := [name for name in FIELDS if name not in columns(database, "events")]:
            with transaction(database):
                database.execute(_TABLES)
                for name in missing:
                    if name != "sequence":
                        database.execute(f"ALTER TABLE events ADD COLUMN {name} {_TYPES.get(FIELDS[name], 'TEXT')}")
                database.execute(_INDEXES)
    except BaseException:
        database.close()
        raise
    return database


def is_at_rest(path: Path) -> bool:
    """Whether a journal is whole in its one file, with no process using it. Reading it then needs no side file."""
    return not Path(f"{path}-wal").exists()


def delete_side_files(path: Path) -> None:
    for ending in ("-wal", "-shm"):
        Path(f"{path}{ending}").unlink(missing_ok=True)


def columns(database: apsw.Connection, table: str) -> list[str]:
    return [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", (table,))]


@contextmanager
def transaction(database: apsw.Connection) -> Iterator[None]:
    """A transaction that any error rolls back, since after a bad page its every later statement may fail."""
    database.execute("BEGIN IMMEDIATE")
    try:
        yield
        database.execute("COMMIT")
    finally:
        if database.in_transaction:
            database.execute("ROLLBACK")


def event_of(row: Iterable[Any]) -> Event:
    """The event in a row of COLUMNS."""
    cells = dict(zip(FIELDS, row, strict=True))
    return Event(**cells | {name: json.loads(cells[name]) for name in _AS_JSON if cells[name] is not None})


def insert(database: apsw.Connection, events: Iterable[tuple[Kind, Event]]) -> None:
    for kind, event in events:
        cells = vars(event)
        cells = cells | {name: json.dumps(cells[name]) for name in _AS_JSON if cells[name] is not None}
        database.execute(_INSERT, (kind, *map(cells.__getitem__, _WRITTEN)))
        if kind == Kind.CHANGE and event.op in ("merge", "adopt", "amend"):
            unmerge(database, [event.subject])
            if event.op == "merge" and event.subject and event.other:
                database.execute("REPLACE INTO merged VALUES (?, ?)", (event.other, event.subject))


def unmerge(database: apsw.Connection, subjects: Iterable[int | None]) -> None:
    """Gives subjects who are in the gallery again their own events back."""
    database.executemany("DELETE FROM merged WHERE leaving = ?", zip(subjects))


def mark(database: apsw.Connection, name: str) -> Any:
    """A small value that is kept with the events, such as a cursor. None if there is none."""
    stored = database.execute("SELECT value FROM marks WHERE name = ?", (name,)).get
    with suppress(TypeError, ValueError):
        return msgpack.unpackb(stored, strict_map_key=False)
    return None


def set_mark(database: apsw.Connection, name: str, value: object) -> None:
    database.execute("REPLACE INTO marks VALUES (?, ?)", (name, msgpack.packb(value)))


def storage_error(error: Exception) -> StorageError:
    reason = (
        "damaged" if isinstance(error, sqlite.DAMAGE) else "disk_full" if isinstance(error, apsw.FullError) else "io"
    )
    return StorageError(f"The journal cannot be used: {error}.", reason=reason)
