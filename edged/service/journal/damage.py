"""Finds out that a journal has lost events, and makes a sound one of what can still be read."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import apsw

from edged.api.durable import publish, read_note, sync, write_note
from edged.core import sqlite
from edged.gallery import files
from edged.service.journal import legacy, queries
from edged.service.journal.database import (
    FILE,
    UNREADABLE,
    columns,
    connect,
    delete_side_files,
    is_at_rest,
    transaction,
)

LAST_EVENT = "last-event"
"""A file beside the journal, with the last sequence number that the journal is known to have had on disk."""
COPY_CACHE_KB = 64_000


def noted_last(folder: Path) -> int:
    return int(read_note(folder / LAST_EVENT) or 0)


def note_last(folder: Path, sequence: int) -> None:
    """Notes the last sequence number, with no sync: a note that is behind raises no false alarm."""
    with suppress(OSError):
        write_note(folder / LAST_EVENT, sequence, synced=False)


def connect_to_read(
    folder: Path, keys: Sequence[bytes], on_damage: Callable[[], None] = lambda: None
) -> apsw.Connection:
    """Opens a journal of any release, with whichever key fits. It makes no file in a backup."""
    path = folder / FILE
    if legacy.is_plaintext(path):
        return legacy.connect(path, on_damage)
    for key in keys:
        database = sqlite.connect(path, key, readonly=True, immutable=is_at_rest(path))
        with suppress(*sqlite.DAMAGE):
            database.pragma("writable_schema", True)  # or SQLite would read nothing of a truncated file
            database.pragma("user_version")
            return database
        database.close()
    raise apsw.NotADBError("it has another gallery's key, or its first page is malformed")


def fault(folder: Path, keys: Sequence[bytes]) -> str | None:
    """What is wrong with a journal, from a reading of all of it. It changes nothing, and the journal may be in use."""
    noted = noted_last(folder)
    if not (folder / FILE).exists():
        return "it is missing" if noted else None
    changed: list[bool] = []
    try:
        with closing(connect_to_read(folder, keys, lambda: changed.append(True))) as database:
            if queries.last(database) < noted:
                return "its latest events are missing"
            if not _is_well_formed(database):
                return "one of its pages is malformed"
            database.execute("SELECT count(*) FROM events").fetchall()
    except (apsw.Error, *UNREADABLE) as error:
        return str(error)
    return f"{len(changed):,} of its events fail their checksum" if changed else None


def _is_well_formed(database: apsw.Connection) -> bool:
    with suppress(*UNREADABLE):
        return bool(database.execute("PRAGMA main.integrity_check(1)").get == "ok")
    return False


def rebuild(folder: Path, key: bytes, opened: apsw.Connection | None = None) -> Path | None:
    """Replaces a damaged or plaintext journal by its sound events. Returns the file that tells of a loss, if any.

    It closes `opened`, a connection that can still read a journal that was deleted.
    """
    path = folder / FILE
    with files.draft_of(path) as draft:
        if not opened and legacy.is_plaintext(path):
            return _convert(folder, draft, key)
        try:
            with closing(opened or connect_to_read(folder, [key])) as damaged:
                salvage(damaged, draft, key, noted_last(folder))
        except apsw.Error:  # there is nothing to read, or no room for a copy
            draft.unlink(missing_ok=True)
            salvage(None, draft, key, noted_last(folder))
        sync(draft)
        kept = files.set_aside(path)
        publish(draft, path)
    return kept


def _convert(folder: Path, draft: Path, key: bytes) -> Path | None:
    """Encrypts a plaintext journal. The old file is kept only if it is damaged and no event could be read."""
    path = folder / FILE
    legacy.fold_in_log(path)
    if shutil.disk_usage(folder).free < path.stat().st_size:  # trying would take the room that changes need
        raise OSError(errno.ENOSPC, f"{os.strerror(errno.ENOSPC)} to encrypt it")
    is_whole = copy(folder, [], draft, key)
    with closing(sqlite.connect(draft, key)) as sound:
        is_ruined = not sound.execute("SELECT count(*) FROM (SELECT 1 FROM events LIMIT 1)").get
    sync(draft)
    kept = None if is_whole else files.set_aside(path) if is_ruined else tell_of_loss(folder)
    delete_side_files(path)
    sync(folder)
    publish(draft, path)
    return kept


def tell_of_loss(folder: Path) -> Path:
    """Raises the alert of a journal that was set aside, with an empty file."""
    return files.set_aside(folder / "journal.none")


def copy(folder: Path, keys: Sequence[bytes], path: Path, key: bytes) -> bool:
    """Writes a folder's journal to a new file under `key`, and returns whether none of it was lost."""
    noted = noted_last(folder)
    changed: list[bool] = []
    is_plaintext = legacy.is_plaintext(folder / FILE)
    with closing(connect_to_read(folder, keys, lambda: changed.append(True))) as source:
        if not is_plaintext and _copy_pages(source, path, key, noted):
            return True
        path.unlink(missing_ok=True)
        is_whole = salvage(source, path, key, noted) and (not is_plaintext or _is_well_formed(source))
    if is_plaintext:
        with closing(connect(path, key, "MEMORY")) as sound:
            legacy.retrace_merges(sound)
    return is_whole and not changed


def _copy_pages(source: apsw.Connection, path: Path, key: bytes, noted: int) -> bool:
    """Copies a journal as of one moment, unless it is damaged."""
    sqlite.create(path)
    # Unlike a query, a copy of pages reports a bad sector as an IOError.
    with suppress(apsw.IOError, *UNREADABLE), closing(sqlite.connect(path, key)) as target:
        with target.backup("main", source, "main") as backup:
            backup.step()
        return queries.last(target) >= noted and target.execute("PRAGMA quick_check(1)").get == "ok"
    return False


def salvage(source: apsw.Connection | None, path: Path, key: bytes, noted: int) -> bool:
    """Writes the readable rows to a new journal, and returns whether that was all. No sequence number is used again."""
    lost: list[bool] = []

    def rows(damaged: apsw.Connection, table: str, names: list[str]) -> Iterator[tuple[Any, ...]]:
        try:
            for row in sqlite.readable_rows(damaged, table, ", ".join(names), lambda: lost.append(True)):
                yield row[1:]
        except UNREADABLE:
            lost.append(True)

    last = -1
    with closing(connect(path, key, "MEMORY")) as sound, transaction(sound):
        sound.pragma("cache_size", -COPY_CACHE_KB)
        if source:
            with suppress(*UNREADABLE, ValueError):
                source.pragma("writable_schema", True)
                last = queries.last(source)
            for table in ("events", "merged", "marks"):
                names = []
                with suppress(*UNREADABLE):
                    names = [name for name in columns(source, table) if name in columns(sound, table)]
                statement = f"INSERT OR IGNORE INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
                sound.executemany(statement, rows(source, table, names)) if names else lost.append(True)
        highest = max(last, noted, queries.last(sound))
        sound.execute("DELETE FROM sqlite_sequence; INSERT INTO sqlite_sequence VALUES ('events', ?)", (highest,))
    return last >= noted and not lost
