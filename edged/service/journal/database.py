"""The journal's file and its rows."""

import logging
import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import msgpack

from edged.api.errors import StorageError

FILE = "journal.db"
LOCK_SECONDS = 10.0
_BROKEN = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

log = logging.getLogger("edged.journal")


class Kind(IntEnum):
    """Each has its own share of the journal's size."""

    CHANGE = 0
    DECISION = 1
    REFUSAL = 2


class Event(NamedTuple):
    sequence: int
    time: float
    op: str
    device: str
    outcome: str
    subject: int | None = None
    other: int | None = None
    score: float | None = None
    threshold: float | None = None
    reason: str | None = None
    quality: int | None = None
    note: str | None = None
    door: str | None = None


COLUMNS = ", ".join(Event._fields)
_INSERT = f"INSERT INTO events (kind, checksum, {COLUMNS}) VALUES (?, ?, NULL{', ?' * (len(Event._fields) - 1)})"
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS events (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT, kind INTEGER NOT NULL, checksum INTEGER NOT NULL,
    time REAL NOT NULL, op TEXT NOT NULL, device TEXT NOT NULL, outcome TEXT NOT NULL, subject INTEGER, other INTEGER,
    score REAL, threshold REAL, reason TEXT, quality INTEGER, note TEXT, door TEXT
);
CREATE INDEX IF NOT EXISTS by_subject ON events (subject) WHERE subject IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_time ON events (kind, time);
CREATE TABLE IF NOT EXISTS merged (leaving INTEGER PRIMARY KEY, staying INTEGER NOT NULL);
CREATE INDEX IF NOT EXISTS by_staying ON merged (staying);
CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value BLOB NOT NULL);
PRAGMA user_version = 1;
COMMIT;
"""


def connect(folder: Path, lock_seconds: float = LOCK_SECONDS, name: str = FILE) -> sqlite3.Connection:
    """Makes the journal if there is none. What root makes goes to the gallery's owner, the daemon's user."""
    path = folder / name
    # Closing a descriptor of a file that SQLite has open would drop its locks, hence O_EXCL.
    with suppress(FileExistsError), os.fdopen(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)) as file:
        if os.geteuid() == 0:
            owner = folder.stat()
            os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
    database = sqlite3.connect(path, timeout=lock_seconds, isolation_level=None, check_same_thread=False)
    database.text_factory = _text
    try:
        if database.execute("PRAGMA user_version").fetchone() == (0,):
            database.execute("PRAGMA journal_mode = WAL")
            database.executescript(_SCHEMA)
    except BaseException:
        database.close()
        raise
    return database


def connect_to_read(folder: Path) -> sqlite3.Connection:
    """Makes no file, so it suits a backup on a read-only disk. A journal with no WAL beside it is not in use."""
    mode = "mode=ro" if (folder / f"{FILE}-wal").exists() else "immutable=1"
    database = sqlite3.connect(f"{(folder / FILE).absolute().as_uri()}?{mode}", LOCK_SECONDS, uri=True)
    database.text_factory = _text
    return database


def _text(stored: bytes) -> str:
    return stored.decode(errors="replace")


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    with database:
        database.execute("BEGIN IMMEDIATE")
        yield


def new_event(fields: Mapping[str, Any]) -> Event:
    return Event(0, **{"time": time.time(), **fields})


def insert(database: sqlite3.Connection, events: Iterable[tuple[Kind, Event]]) -> None:
    for kind, event in events:
        database.execute(_INSERT, (int(kind), _checksum(event), *event[1:]))
        if kind == Kind.CHANGE and event.subject and event.other and event.op == "merge":
            database.execute("UPDATE merged SET staying = ? WHERE staying = ?", (event.subject, event.other))
            database.execute("REPLACE INTO merged VALUES (?, ?)", (event.other, event.subject))


def checked(row: tuple[Any, ...]) -> Event:
    """From `checksum` and COLUMNS. SQLite would not notice a changed value, which could tell of a false visit."""
    event = Event(*row[1:])
    with suppress(TypeError, ValueError):
        if _checksum(event) == row[0]:
            return event
    return Event(event.sequence, 0.0, "unknown", "unknown", "damaged")


def _checksum(event: Event) -> int:
    """SQLite gives a whole number in a REAL column back as a float, and a negative zero as zero."""
    reals = [None if value is None else value + 0.0 for value in (event.time, event.score, event.threshold)]
    return zlib.crc32(msgpack.packb((reals, event[2:7], event[9:])))


def mark(database: sqlite3.Connection, name: str) -> Any:
    row = database.execute("SELECT value FROM marks WHERE name = ?", (name,)).fetchone()
    with suppress(TypeError, ValueError):
        return msgpack.unpackb(row[0], strict_map_key=False)
    return None


def set_mark(database: sqlite3.Connection, name: str, value: object) -> None:
    database.execute("REPLACE INTO marks VALUES (?, ?)", (name, msgpack.packb(value)))


def note(folder: Path, op: str, device: str = "local", **fields: Any) -> None:
    """Journals a change that was made beside the gallery, from any process. The change stands even if this fails."""
    try:
        with closing(connect(folder)) as database, transaction(database):
            insert(database, [(Kind.CHANGE, new_event({"op": op, "device": device, "outcome": "ok", **fields}))])
    except (OSError, sqlite3.Error) as error:
        log.error("The journal could not record %s: %s.", op, error)


def storage_error(error: OSError | sqlite3.Error) -> StorageError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    reason = "damaged" if code in _BROKEN else "disk_full" if code == sqlite3.SQLITE_FULL else "io"
    return StorageError(f"The journal cannot be used: {error}.", reason=reason)
