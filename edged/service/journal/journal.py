"""The journal in the hands of the process that owns the gallery.

An event is written before its request is answered, which a killed process cannot undo, and is synced within a second.
A change needs no sync here, because the gallery holds its event until the journal has it on disk.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import apsw

from edged.api.durable import sync
from edged.api.errors import StorageError
from edged.api.events import Event
from edged.api.fields import DAY
from edged.core import sqlite
from edged.service.journal import damage, legacy, notes, queries
from edged.service.journal.bounds import Bounds
from edged.service.journal.database import (
    FAILURES,
    FILE,
    Kind,
    connect,
    insert,
    key_of,
    log,
    mark,
    set_mark,
    storage_error,
    transaction,
    unmerge,
)
from edged.service.principal import DAEMON

SYNC_SECONDS = 0.5
CHECKPOINT_WRITES = 1000
"""The number of writes between checkpoints. Each adds about 16 KB to the WAL, and a checkpoint stalls two syncs."""
MOST_WAITING = 100_000
"""The number of events that are kept in memory while the journal cannot be written."""
INSPECT_SECONDS = DAY
"""The time between readings of the whole file, which find a bad page that no search has met."""


class Journal:
    """The open journal, which any thread may use. Recording never raises: a door opens with nothing written."""

    def __init__(self, folder: Path, secret: bytes, bounds: Bounds) -> None:
        self._key = key_of(secret)
        self.folder = folder
        self.bounds = bounds
        self.failure: str | None = None
        """Why the latest write failed."""
        self.lost = 0
        self.duress_presses = 0
        """How many events since the start had `duress`, those of a fleet's doors too."""
        self._writer: apsw.Connection | None = None
        self._waiting: deque[tuple[Kind, Event]] = deque()
        self._written = threading.Condition()
        self._writes = self._synced = self._checkpointed = 0
        self.last = 0
        """The sequence number of the newest event."""
        self.on_written: Callable[[], None] = lambda: None
        self._files: list[tuple[int, int]] = []
        """The inode and the size of the journal and of its WAL, when they were last seen."""
        self._damaged = False
        """Whether the file must be rebuilt before it is used."""
        with suppress(OSError):  # the first write then fails, and says why
            self._damaged = legacy.is_plaintext(folder / FILE)
        self._mending = threading.Lock()
        self._inspect_at = time.monotonic()
        self._is_closed = False
        self._mend_if_damaged()
        self._flush()
        self._take_notes()

    def close(self) -> None:
        self._mend_if_damaged()
        with self._written:
            if self._waiting:
                self._flush()
            with suppress(StorageError):
                self.sync()
            if self._writer:
                self._writer.close()
                self._writer = None
            self._is_closed = True
            self._written.notify_all()

    def record(self, kind: Kind, *events: Event) -> None:
        if not events:
            return
        with self._written:
            self._count_duress(events)
            self._waiting.extend((kind, event) for event in events)
            while len(self._waiting) > MOST_WAITING:
                self._waiting.popleft()
                self.lost += 1
            if not self.failure:  # otherwise `tidy` tries again, and no door waits for that
                self._flush()

    def append(self, kind: Kind, events: Sequence[Event], marks: Mapping[str, object]) -> None:
        """Writes the events and the marks, all or none. Raises StorageError."""
        with self._writing() as database:
            insert(database, ((kind, event) for event in events))
            for name, value in marks.items():
                set_mark(database, name, value)

    def absorb(self, door: str, origin: str, events: Sequence[Event]) -> int:
        """Takes those of a door's events that are new, and returns the last sequence number that it has of them.

        They count as decisions, so that no door can push out the head's changes.
        """
        name = f"door {door} {origin}"
        with self._written:
            cursor = int(self.mark(name) or 0)
            if new := [event for event in events if event.sequence > cursor]:
                cursor = max(event.sequence for event in new)
                new = [replace(event, door=door, origin=f"{origin}:{event.sequence}") for event in new]
                self.append(Kind.DECISION, new, {name: cursor})
                self._count_duress(new)
        return cursor

    def note_promotion(self, door: str) -> None:
        """Once, gives the events from before a door's promotion that door's name, as the old head showed them."""
        with self._writing() as database:
            if not mark(database, "promoted"):
                promotion = "SELECT min(sequence) FROM events WHERE op = 'fleet_promote'"
                before = database.execute(promotion).get or queries.last(database) + 1
                database.execute("UPDATE events SET door = ? WHERE door IS NULL AND sequence < ?", (door, before))
                set_mark(database, "promoted", door)

    def unmerge(self, is_enrolled: Callable[[int], bool]) -> None:
        """Forgets the merges that a restore has undone. Raises StorageError."""
        with self._connected() as database:
            merged = queries.merges(database)
        if back := list(filter(is_enrolled, merged)):
            with self._writing() as database:
                unmerge(database, back)

    @property
    def identity(self) -> str:
        """A name that tells this journal's sequence numbers from those of one that replaces it."""
        with self._written:
            if not (identity := self.mark("identity")):
                identity = os.urandom(8).hex()
                self.append(Kind.CHANGE, [], {"identity": identity})
        return str(identity)

    def mark(self, name: str) -> Any:
        with self._written, self._guarded() as database:
            return mark(database, name)

    def last_time(self) -> float | None:
        with suppress(StorageError), self._written, self._guarded() as database:
            return queries.last_time(database)
        return None

    @contextmanager
    def reading(self) -> Iterator[apsw.Connection]:
        """A connection of the caller's own, which sees one moment and holds up no writer."""
        self._mend_if_damaged()
        self._take_notes()
        with self._connected() as database:
            database.execute("BEGIN")
            yield database

    def read(self, after: int, limit: int) -> list[Event]:
        """The events after a number, as far as they are on disk: a power cut cannot hand their numbers out again."""
        with self.reading() as database:
            events = queries.page(database, queries.Filter(), after, queries.last(database), limit, latest=False)
        self.sync()
        return events

    def wait(self, after: int, seconds: float) -> bool:
        """Whether an event follows `after`, or comes within that time."""
        with self._written:
            self._written.wait_for(lambda: self.last > after or self._is_closed, seconds)
        return self.last > after

    def sync(self) -> None:
        with self._written:
            writes, last = self._writes, self.last
        if writes > self._synced:
            try:
                sync(self.folder / f"{FILE}-wal")
            except OSError as error:
                raise storage_error(error) from error
            self._synced = writes
            damage.note_last(self.folder, last)

    def tidy(self) -> None:
        """Syncs the journal, and mends it or writes to it again after a failure. Call it every SYNC_SECONDS."""
        self._mend_if_damaged()
        if self.failure:
            self._checkpoint()  # the log's own room can then be used again
            self._flush()
        self._take_notes()
        with suppress(StorageError):
            self.sync()
        if self._writes >= self._checkpointed + CHECKPOINT_WRITES:
            self._checkpoint()

    def prune(self, now: float, stop: threading.Event) -> None:
        """Deletes the events that are beyond the bounds at the time `now`, and once a day looks for damage."""
        with suppress(StorageError), self._connected() as reader:
            reader.set_progress_handler(stop.is_set, 10_000)
            for batch in self.bounds.excess(reader, now):
                with self._writing() as database:
                    database.executemany("DELETE FROM events WHERE sequence = ?", zip(batch))
                if stop.wait(0.001):
                    return
            if time.monotonic() >= self._inspect_at:
                self._inspect_at = time.monotonic() + INSPECT_SECONDS
                if reader.execute("PRAGMA quick_check(1)").get != "ok":
                    self.condemn("one of its pages is malformed")

    def condemn(self, fault: str) -> StorageError:
        """Has the journal mended. Until then events wait in memory."""
        message = f"The journal is damaged: {fault}. Its sound events are being copied to a new one, so ask again."
        with self._written:
            if not self._damaged:
                log.error("%s Doors go on opening.", message)
            self._damaged, self.failure = True, message
        return StorageError(message, reason="damaged")

    def _count_duress(self, events: Sequence[Event]) -> None:
        for event in events:
            if event.duress:
                self.duress_presses += 1
                log.warning("A duress finger was pressed at %s.", "/".join(filter(None, (event.door, event.device))))

    def _take_notes(self) -> None:
        with suppress(StorageError, OSError):
            if not self.failure and (waiting := notes.waiting(self.folder)):
                with self._writing() as database:
                    notes.insert_new(database, waiting.values())
                self.sync()
                for path in waiting:
                    path.unlink(missing_ok=True)

    def _flush(self) -> None:
        with suppress(StorageError), self._written:
            with self._writing() as database:
                insert(database, self._waiting)
            self._waiting.clear()
            self.failure = None

    @contextmanager
    def _writing(self) -> Iterator[apsw.Connection]:
        with self._written:
            with self._guarded() as database, transaction(database):
                notes.insert_new(database, notes.waiting(self.folder).values())  # so that events stay in order
                yield database
                last = queries.last(database)
            self._writes, self.last = self._writes + 1, last
            self._written.notify_all()
        self.on_written()

    @contextmanager
    def _guarded(self) -> Iterator[apsw.Connection]:
        """The writer's connection, for a caller that holds the lock."""
        if self._is_closed:
            raise StorageError("The gallery is closed.", reason="closed")
        if self._damaged:
            raise StorageError(self.failure or "", reason="damaged")
        try:
            yield self._writer or self._open()
        except FAILURES as error:
            refusal = storage_error(error)
            if refusal.reason == "damaged":
                raise self.condemn(str(error)) from error
            if not self.failure:
                log.error("%s Doors go on opening.", refusal.message)
            self.failure = refusal.message
            raise refusal from error

    def _open(self) -> apsw.Connection:
        writer = connect(self.folder / FILE, self._key)
        try:
            writer.pragma("synchronous", "NORMAL")
            writer.pragma("wal_autocheckpoint", 0)
            is_whole = queries.last(writer) >= damage.noted_last(self.folder)
        except BaseException:
            writer.close()
            raise
        self._writer, self._files = writer, []
        if not is_whole:
            raise self.condemn("its latest events are missing")
        self._look_at_files()
        return writer

    @contextmanager
    def _connected(self) -> Iterator[apsw.Connection]:
        with self._written:
            self._look_at_files()
            with self._guarded():  # which makes the file, if there is none
                pass
        try:
            with closing(sqlite.connect(self.folder / FILE, self._key)) as database:
                yield database
        except FAILURES as error:
            refusal = storage_error(error)
            raise (self.condemn(str(error)) if refusal.reason == "damaged" else refusal) from error

    def _look_at_files(self) -> None:
        """Notices a deleted or truncated file, to which SQLite would go on writing. It never shortens one itself."""
        with self._written:
            if self._writer and not self._damaged:
                seen, self._files = self._files, [_inode_and_size(self.folder / f"{FILE}{end}") for end in ("", "-wal")]
                if any(now[0] != then[0] or now[1] < then[1] for now, then in zip(self._files, seen, strict=False)):
                    self.condemn("its file was deleted or truncated")

    def _mend_if_damaged(self) -> None:
        with self._mending:
            self._look_at_files()
            if not self._damaged or self._is_closed:
                return
            with self._written:
                opened, self._writer = self._writer, None
            try:
                kept = damage.rebuild(self.folder, self._key, opened)
            except FAILURES as error:
                if (failure := storage_error(error).message) != self.failure:
                    log.error("%s Doors go on opening.", failure)
                self.failure = failure
                return
            with self._written:
                self._damaged = False
                if kept:
                    log.error("The journal was damaged, and is set aside as %s.", kept)
                    self.record(Kind.CHANGE, Event("repair", DAEMON, reason="journal"))
                self._flush()

    def _checkpoint(self) -> None:
        """Folds the WAL in, mostly beside the writer. The WAL starts afresh only if the last of it is done alone."""
        self._checkpointed = self._writes
        with suppress(StorageError), self._connected() as database:
            database.pragma("wal_checkpoint", "PASSIVE")
            with self._written:
                database.pragma("wal_checkpoint", "PASSIVE")


def _inode_and_size(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return 0, 0
    return status.st_ino, status.st_size
