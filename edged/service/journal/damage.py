"""Finds out that a journal has lost events, and makes a sound one of what can still be read."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from edged.api.durable import publish, read_note, sync, write_note
from edged.gallery import files
from edged.service.journal import queries
from edged.service.journal.database import COLUMNS, FILE, Event, checked, connect, connect_to_read, transaction

LAST_EVENT = "last-event"
"""Beside the journal: the last sequence number that it is known to have had on disk."""
SALVAGED_AT_A_TIME = 1000
SKIP_GROWTH = 64
"""After so many unreadable events in a row, each step over them is one longer."""

_ROWS = f"SELECT kind, checksum, {COLUMNS} FROM events"


def noted_last(folder: Path) -> int:
    return int(read_note(folder / LAST_EVENT) or 0)


def note_last(folder: Path, sequence: int) -> None:
    """It needs no sync: a note that is behind raises no false alarm."""
    with suppress(OSError):
        write_note(folder / LAST_EVENT, sequence, synced=False)


def fault(folder: Path) -> str | None:
    """What is wrong with a journal, from a reading of all of it. It changes nothing, and the journal may be in use."""
    noted = noted_last(folder)
    if not (folder / FILE).exists():
        return "it is missing" if noted else None
    try:
        with closing(connect_to_read(folder)) as database:
            if queries.last(database) < noted:
                return "its latest events are missing"
            if database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                return "one of its pages is malformed"
            changed = sum(not _is_sound(row) for row in database.execute(_ROWS))
    except sqlite3.Error as error:
        return str(error)
    return f"{changed:,} of its events fail their checksum" if changed else None


def mend(folder: Path, opened: sqlite3.Connection | None) -> Path:
    """Replaces the journal by its sound events, and returns where the old file is kept. Closes `opened`.

    That connection can still read a journal that was deleted. No sequence number is given out again.
    """
    last = noted_last(folder)
    with files.draft_of(folder / FILE) as draft:
        try:
            with closing(opened or connect_to_read(folder)) as damaged:
                _write(draft, damaged, last)
        except sqlite3.Error:  # there is nothing to read, or no room for a copy
            draft.unlink(missing_ok=True)
            _write(draft, None, last)
        sync(draft)
        kept = files.set_aside(folder / FILE)
        publish(draft, folder / FILE)
    return kept


def _write(path: Path, damaged: sqlite3.Connection | None, last: int) -> None:
    with closing(connect(path.parent, name=path.name)) as sound, transaction(sound):
        if damaged:
            damaged.execute("PRAGMA writable_schema = ON")  # or SQLite would read nothing of a truncated file
            with suppress(sqlite3.Error):
                last = max(last, queries.last(damaged))
            places = ", ".join("?" * (len(Event._fields) + 2))
            rows = filter(_is_sound, _readable(damaged, last))
            sound.executemany(f"INSERT OR IGNORE INTO events (kind, checksum, {COLUMNS}) VALUES ({places})", rows)
            for table in ("merged", "marks"):
                with suppress(sqlite3.Error):
                    sound.executemany(f"REPLACE INTO {table} VALUES (?, ?)", damaged.execute(f"SELECT * FROM {table}"))
        last = max(last, queries.last(sound))
        sound.execute("DELETE FROM sqlite_sequence")
        sound.execute("INSERT INTO sqlite_sequence VALUES ('events', ?)", (last,))


def _readable(damaged: sqlite3.Connection, last: int) -> Iterator[tuple[Any, ...]]:
    """In batches while they can be read, and one at a time around the damage."""
    after = failures = singly = 0
    while True:
        try:
            if singly:
                rows = damaged.execute(f"{_ROWS} WHERE sequence = ?", (after + 1,)).fetchall()
                after, singly, failures = after + 1, singly - 1, 0
            else:
                query = f"{_ROWS} WHERE sequence > ? ORDER BY sequence LIMIT {SALVAGED_AT_A_TIME}"
                if not (rows := damaged.execute(query, (after,)).fetchall()):
                    return
                after = max(after + 1, rows[-1][2])
            yield from rows
        except sqlite3.Error:
            if after >= last:
                return
            if singly:
                failures += 1
                after += 1 + failures // SKIP_GROWTH
            singly = singly or SALVAGED_AT_A_TIME


def _is_sound(row: tuple[Any, ...]) -> bool:
    return checked(row[1:]).outcome != "damaged"
