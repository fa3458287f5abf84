"""gallery.db in the hands of the process that owns it: one connection that writes, and as many as read at once."""

import ctypes
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import apsw

from edged.api.errors import StorageError
from edged.core import sqlite
from edged.core.pausing import pause
from edged.gallery import files
from edged.gallery.store import header, schema
from edged.gallery.store.header import Header
from edged.gallery.store.reserve import URGENT_BYTES, Reserve
from edged.gallery.store.schema import PAGE_BYTES, Database, State

READER_CACHE_KB = 512
LOG_PAGES = 512
"""SQLite folds its log in at this length and then uses it again, so that it needs no more room than the reserve has."""
LOCK_MS = 10_000
CHECKPOINT_TRIES = 5
CHECKPOINT_MS = 20
"""How long emptying the log may wait, with changes held back, for the searches that are reading it."""

_SETTINGS = {
    "journal_mode": "wal",
    "synchronous": "full",
    "secure_delete": True,
    "wal_autocheckpoint": LOG_PAGES,
    "journal_size_limit": 4 * LOG_PAGES * PAGE_BYTES,
}
_YES = ctypes.c_int(1)

Result = TypeVar("Result")
log = logging.getLogger("edged.gallery")


class Store:
    """Any thread may use it."""

    state: State

    def __init__(self, folder: Path, found: Header) -> None:
        self.folder = folder
        self.path = folder / files.DATABASE
        self.keyring = found.keyring
        self.reserve = Reserve(folder)
        self.writing = threading.RLock()
        """Held for each write, and from the reading on which a change rests until its commit."""
        self._idle: list[Database] = []
        self._closed = False
        self.reserve.even_if_full(lambda: self._open(found))
        if found.unsound:
            log.warning("%s was damaged or missing, and is mended from its other copy.", found.unsound[0])
            with suppress(OSError):
                header.write(folder, self.keyring, self.state)
        header.note_commit(folder, self.keyring, self.state)

    def close(self) -> None:
        with self.writing:
            self._closed = True
            while self._idle:
                self._idle.pop().close(True)
            self._writer.close(True)

    @property
    def faulty(self) -> bool:
        """Whether a damaged page has been met that only writing the file again can mend."""
        return (self.folder / files.FAULT).exists()

    def read(self, action: Callable[..., Result], *arguments: Any) -> Result:
        """Calls `action` with a connection, and the arguments."""
        try:
            database = self._idle.pop()
        except IndexError:
            database = self._reader()
        try:
            return action(database, *arguments)
        except apsw.Error as error:
            raise self._refusal(error) from error
        finally:
            self._idle.append(database)

    def write(
        self, action: Callable[[Database], object], *, adds: int = 0, urgent: bool = False, **changes: Any
    ) -> None:
        """Runs `action`, and makes the `changes` to the state, in one synced transaction.

        One that `adds` so many bytes needs a whole reserve. Any other may draw on it, and an `urgent` one use it up.
        """

        def attempt() -> None:
            with self._errors(), self._writer:
                action(self._writer)
                if changes:
                    state.write(self._writer)

        with self.writing:
            state = replace(self.state, **changes)
            self._require_files()
            if adds:
                self.reserve.keep(adds + self._unfiled_bytes())
                attempt()
            else:
                self.reserve.even_if_full(attempt, 0 if urgent else URGENT_BYTES)
            self.state = state
            if "sequence" in changes:
                header.note_commit(self.folder, self.keyring, state)

    def empty_log(self) -> bool:
        """Folds SQLite's log into the file and truncates it, so that nothing overwritten is left.

        That cannot be done while a backup or a check is reading, and nothing waits for them: the answer is then False.
        """

        def attempt() -> bool:
            with self.writing, self._errors():
                frames, folded = self._writer.wal_checkpoint("main", apsw.SQLITE_CHECKPOINT_PASSIVE)
                if folded < frames:
                    return False
                self._writer.set_busy_timeout(CHECKPOINT_MS)
                try:
                    with suppress(apsw.BusyError):
                        self._writer.wal_checkpoint("main", apsw.SQLITE_CHECKPOINT_TRUNCATE)
                        return True
                finally:
                    self._writer.set_busy_timeout(LOCK_MS)
                return False

        for _ in range(CHECKPOINT_TRIES):
            if self.reserve.even_if_full(attempt):
                return True
            pause(CHECKPOINT_MS / 1000)
        return False

    def note_fault(self) -> None:
        if not self.faulty:
            log.error("%s has a damaged page. Restart the daemon to mend it, or run `edged check`.", self.path)
            with suppress(OSError):
                (self.folder / files.FAULT).touch(0o600)

    def _open(self, found: Header) -> None:
        with self._errors():
            self._writer = writer = schema.connect(self.path, self.keyring.secret)
            try:
                self.state = State.read(writer)
                found.require(self.state, self.path)
                for name, value in _SETTINGS.items():
                    writer.pragma(name, value)
                # The log and its index outlast the connection, so that a full or read-only disk can still be read.
                writer.file_control("main", apsw.SQLITE_FCNTL_PERSIST_WAL, ctypes.addressof(_YES))
                State.read(writer)  # which makes both, while the reserve can still give room for them
                self._inodes = self._present_inodes()
            except BaseException:
                writer.close(True)
                raise

    def _reader(self) -> Database:
        if self._closed:
            raise StorageError("The gallery is closed.", reason="closed")
        self._require_files()
        with self._errors():
            database = schema.connect(self.path, self.keyring.secret, readonly=True)
            database.pragma("cache_size", -READER_CACHE_KB)
        return database

    def _present_inodes(self) -> list[int]:
        return [Path(f"{self.path}{ending}").stat().st_ino for ending in ("", "-wal", "-shm")]

    def _require_files(self) -> None:
        """SQLite would go on writing to a file that was deleted or replaced, and say nothing."""
        with suppress(OSError):
            if self._present_inodes() == self._inodes:
                return
        message = f"{self.path} or a side file of it was deleted or replaced while it was in use."
        raise StorageError(f"{message} Restart the daemon.", reason="lost")

    def _unfiled_bytes(self) -> int:
        """By how much the file must grow to take what is in the log."""
        with self._errors():
            return max(int(self._writer.pragma("page_count")) * PAGE_BYTES - self.path.stat().st_size, 0)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, apsw.Error) as error:
            raise self._refusal(error) from error

    def _refusal(self, error: Exception) -> StorageError:
        if isinstance(error, sqlite.DAMAGE):
            self.note_fault()
        return files.storage_error(self.path, error)
