"""The plaintext journal of release 0.2.1, in which each event has a checksum."""

import errno
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import apsw
import msgpack

from edged.core import sqlite
from edged.service.journal.database import UNREADABLE, Kind, is_at_rest

_HEADER = b"SQLite format 3\0"
# Text is checked as bytes, because a damaged value need not be UTF-8.
_SOUND_EVENTS = """
CREATE TEMP VIEW events AS
SELECT sequence AS rowid, sequence, kind, time, op, device, outcome, subject, other, score, threshold, reason, quality,
    note, door
FROM main.events WHERE is_sound(
    kind, checksum, time, score, threshold, CAST(op AS BLOB), CAST(device AS BLOB), CAST(outcome AS BLOB), subject,
    other, CAST(reason AS BLOB), quality, CAST(note AS BLOB), CAST(door AS BLOB)
)
"""
_KINDS = frozenset(Kind)


def is_plaintext(path: Path) -> bool:
    """Whether a file is a plaintext journal. Asking drops the locks of a process that has it open in SQLite."""
    try:
        with path.open("rb") as file:
            return file.read(len(_HEADER)) == _HEADER
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.EIO):  # SQLite goes on to report a bad sector as damage
            raise
        return False


def connect(path: Path, on_damage: Callable[[], None]) -> apsw.Connection:
    """Opens the file to read it like any journal. An event that fails its checksum is not there."""

    def is_sound(*row: Any) -> bool:
        kind, checksum, *values = row
        with suppress(TypeError, ValueError):
            reals = [None if value is None else value + 0.0 for value in values[:3]]
            rest = [value.decode() if isinstance(value, bytes) else value for value in values[3:]]
            if kind in _KINDS and zlib.crc32(msgpack.packb((reals, rest[:5], rest[5:]))) == checksum:
                return True
        on_damage()
        return False

    database = sqlite.connect(path, None, readonly=True, immutable=is_at_rest(path))
    database.pragma("writable_schema", True)  # or SQLite would read nothing of a truncated file
    database.create_scalar_function("is_sound", is_sound)
    with suppress(*UNREADABLE):  # whatever is asked next fails too
        database.execute(_SOUND_EVENTS)
    return database


def fold_in_log(path: Path) -> None:
    """Moves what the WAL holds into the file, so that deleting the WAL loses nothing."""
    with closing(sqlite.connect(path, None)) as database, suppress(*UNREADABLE):
        database.pragma("writable_schema", True)
        database.pragma("wal_checkpoint", "TRUNCATE")


def retrace_merges(copy: apsw.Connection) -> None:
    """Lists each merge singly. The old table leads straight to the last of several, and a restore may undo some."""
    copy.execute(f"""
        UPDATE merged SET staying = subject FROM (
            SELECT subject, other, max(sequence) FROM events
            WHERE kind = {Kind.CHANGE:d} AND op = 'merge' GROUP BY other
        ) WHERE leaving = other AND subject IS NOT NULL
    """)
