"""The journal in the hands of the process that owns the gallery.

An event is written before its request is answered, which a killed process cannot undo, and is synced within a second.
A change needs no sync here, because the gallery holds its event until the journal has it on disk.
"""

import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from edged.api.durable import sync
from edged.api.errors import StorageError
from edged.service.journal import queries
from edged.service.journal.bounds import Bounds
from edged.service.journal.database import (
    FILE,
    Event,
    Kind,
    connect,
    insert,
    log,
    mark,
    set_mark,
    storage_error,
    transaction,
)

SYNC_SECONDS = 0.5
PRUNE_SECONDS = 10.0
CHECKPOINT_WRITES = 1000
"""Each adds about 16 KB to SQLite's log. Folding it in stops the writer for two syncs."""
WRITE_SECONDS = 0.25
"""How long a door waits while a command writes to the journal. After that its event waits in memory."""
MOST_WAITING = 100_000
"""Events kept in memory while the journal cannot be written."""
POLL_SECONDS = 0.25
"""How soon a follower sees what another process wrote."""
DAMAGED = "journal.damaged"


class Journal:
    """Any thread may use it. Recording never raises: a door must open even if nothing can be written."""

    def __init__(self, folder: Path, bounds: Bounds) -> None:
        self.folder = folder
        self.bounds = bounds
        self.failure: str | None = None
        """Why the latest write failed."""
        self.lost = 0
        self._writer: sqlite3.Connection | None = None
        self._waiting: deque[tuple[Kind, Event]] = deque()
        self._written = threading.Condition()
        self._writes = self._synced = self._checkpointed = 0
        self._closing = threading.Event()
        self._flush()
        self._keepers = [
            threading.Thread(target=keep, name="edged-journal", daemon=True) for keep in (self._syncing, self._pruning)
        ]
        for keeper in self._keepers:
            keeper.start()

    def close(self) -> None:
        self._closing.set()
        for keeper in self._keepers:
            keeper.join()
        with self._written:
            if self._waiting:
                self._flush()
            with suppress(StorageError):
                self.sync()
            if self._writer:
                self._writer.close()
                self._writer = None

    def record(self, kind: Kind, event: Event) -> None:
        with self._written:
            if len(self._waiting) == MOST_WAITING:
                self._waiting.popleft()
                self.lost += 1
            self._waiting.append((kind, event))
            if not self.failure:  # otherwise the syncing thread tries again, and no door waits for that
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
            if new := [event._replace(door=door) for event in events if event.sequence > cursor]:
                cursor = max(event.sequence for event in new)
                self.append(Kind.DECISION, new, {name: cursor})
        return cursor

    @property
    def identity(self) -> str:
        """Tells this journal's sequence numbers from those of one that replaces it."""
        with self._written:
            if not (identity := self.mark("identity")):
                identity = os.urandom(8).hex()
                self.append(Kind.CHANGE, [], {"identity": identity})
        return str(identity)

    def mark(self, name: str) -> Any:
        with self._written, self._guarded() as database:
            return mark(database, name)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A connection of the caller's own, which sees one moment and holds up no writer."""
        try:
            with closing(connect(self.folder)) as database:
                database.execute("BEGIN")
                yield database
        except (OSError, sqlite3.Error) as error:
            raise storage_error(error) from error

    def read(self, after: int, limit: int) -> list[Event]:
        """Only events that are on disk, whose numbers a power cut cannot hand out again."""
        with self.reading() as database:
            events = queries.page(database, queries.Filter(), after, queries.last(database), limit, latest=False)
        self.sync()
        return events

    def wait(self, after: int, seconds: float) -> bool:
        """Whether an event follows `after`, or comes within that time."""
        deadline = time.monotonic() + seconds
        with self._written:
            while not self._closing.is_set():
                with self._guarded() as database:
                    if queries.last(database) > after:
                        return True
                if (left := deadline - time.monotonic()) <= 0:
                    break
                self._written.wait(min(left, POLL_SECONDS))
        return False

    def sync(self) -> None:
        writes = self._writes
        if writes > self._synced:
            try:
                sync(self.folder / f"{FILE}-wal")
            except OSError as error:
                raise storage_error(error) from error
            self._synced = writes

    def _flush(self) -> None:
        with suppress(StorageError), self._written:
            with self._writing() as database:
                insert(database, self._waiting)
            self._waiting.clear()
            self.failure = None

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._written:
            with self._guarded() as database, transaction(database):
                yield database
            self._writes += 1
            self._written.notify_all()

    @contextmanager
    def _guarded(self) -> Iterator[sqlite3.Connection]:
        """The writer's connection, for a caller that holds the lock."""
        try:
            if self._writer is None:
                writer = connect(self.folder, WRITE_SECONDS)
                writer.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0")
                self._writer = writer
            yield self._writer
        except (OSError, sqlite3.Error) as error:
            refusal = storage_error(error)
            if not self.failure:
                log.error("%s Doors go on opening.", refusal.message)
            self.failure = refusal.message
            if refusal.reason == "damaged":
                self._set_aside()
            raise refusal from error

    def _set_aside(self) -> None:
        """A journal that SQLite cannot write would take no event ever again."""
        if self._writer:
            self._writer.close()
            self._writer = None
        name = f"{DAMAGED}-{time.time():.0f}"
        for ending in ("-wal", "-shm", ""):
            with suppress(OSError):
                (self.folder / f"{FILE}{ending}").replace(self.folder / f"{name}{ending}")
        log.error("The damaged journal is kept as %s, and a new one begins.", name)

    def _syncing(self) -> None:
        while not self._closing.wait(SYNC_SECONDS):
            if self.failure:
                self._checkpoint()  # the log's own room can then be used again
                self._flush()
            with suppress(StorageError):
                self.sync()
            if self._writes >= self._checkpointed + CHECKPOINT_WRITES:
                self._checkpoint()

    def _checkpoint(self) -> None:
        """Most of it happens beside the writer. The log starts afresh only if the last of it does not."""
        self._checkpointed = self._writes
        with suppress(OSError, sqlite3.Error), closing(connect(self.folder)) as database:
            database.execute("PRAGMA wal_checkpoint(PASSIVE)")
            with self._written:
                database.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def _pruning(self) -> None:
        while not self._closing.wait(PRUNE_SECONDS):
            self.prune()

    def prune(self) -> None:
        with suppress(OSError, sqlite3.Error, StorageError), closing(connect(self.folder)) as reader:
            for batch in self.bounds.excess(reader):
                with self._writing() as database:
                    database.executemany("DELETE FROM events WHERE sequence = ?", zip(batch))
                if self._closing.wait(0.001):
                    return
