"""withdrawals.db: an SQLite file with one sealed history for each subject who has any. docs/format.md describes it."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgpack

from edged.api.durable import publish
from edged.api.errors import StorageError
from edged.gallery import files
from edged.gallery.history import History
from edged.gallery.sealing import Seal

LOCK_SECONDS = 10.0
_HEADER = 0
"""The id of the row that is no subject's."""
_SCHEMA = """
CREATE TABLE histories (id INTEGER PRIMARY KEY, given_up INTEGER NOT NULL, sealed BLOB NOT NULL);
CREATE INDEX by_given_up ON histories (id) WHERE given_up;
"""


@dataclass(frozen=True)
class Header:
    since: int
    """The gallery's sequence when the file began. What earlier changes withdrew is not known."""
    identity: bytes = field(default_factory=lambda: os.urandom(8))
    lacks_journal: bool = False
    """The removals that only the journal knows of are still to be taken in."""


@dataclass(frozen=True)
class HistoryFile:
    """Each method raises StorageError, with the reason `damaged` if the file is missing or cannot be trusted."""

    folder: Path
    seal: Seal

    @property
    def path(self) -> Path:
        return self.folder / files.WITHDRAWALS

    def create(self, header: Header, histories: Iterable[tuple[int, History]] = ()) -> None:
        """Takes the place of any file that is there, whole or not at all."""
        with files.storage_errors(self.path), files.draft_of(self.path) as draft:
            draft.touch(0o600)
            with self._connected(draft) as database:
                database.executescript(f"PRAGMA journal_mode = OFF; {_SCHEMA}")
                self._write(database, histories, header)
            publish(draft, self.path)

    def header(self) -> Header:
        with self._connected() as database:
            row = database.execute("SELECT sealed FROM histories WHERE id = ?", (_HEADER,)).fetchone()
        return Header(**self._opened(_HEADER, row and row[0]))

    def get(self, subjects: Iterable[int]) -> dict[int, History]:
        query = "SELECT id, sealed FROM histories WHERE id = ?"
        with self._connected() as database:
            return dict(self._history(*row) for subject in subjects for row in database.execute(query, (subject,)))

    def histories(self, *, given_up: bool = False) -> Iterator[tuple[int, History]]:
        """All, or those of the subjects who are gone or have given something up.

        It raises only after it has given all that can be read.
        """
        fault = None
        with self._connected() as database:
            for row in database.execute(f"SELECT id, sealed FROM histories WHERE {'given_up' if given_up else 'id'}"):
                try:
                    yield self._history(*row)
                except StorageError as error:
                    fault = error
        if fault:
            raise fault

    def put(self, histories: Iterable[tuple[int, History]], header: Header | None = None) -> None:
        """All or none, and on disk when it returns."""
        with self._connected() as database:
            self._write(database, histories, header)

    def verify(self) -> None:
        self.header()
        with self._connected() as database:
            if database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                raise files.damaged(self.path, "one of its pages is malformed")
        for _ in self.histories():
            pass

    def copy_to(self, other: "HistoryFile") -> None:
        """As of one moment, and without holding up the owner for longer than it takes to copy the bytes."""
        other.path.touch(0o600)
        with self._connected() as source, other._connected() as copy:
            source.backup(copy)

    @contextmanager
    def _connected(self, path: Path | None = None) -> Iterator[sqlite3.Connection]:
        """A connection for each use, so that a file which was deleted or replaced is never written on in vain."""
        path = path or self.path
        if not path.exists():
            raise files.damaged(path, "the file is missing")
        try:
            with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", LOCK_SECONDS, uri=True)) as database:
                yield database
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            if code in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise files.damaged(path, str(error)) from error
            reason = "disk_full" if code == sqlite3.SQLITE_FULL else "io"
            raise StorageError(f"Cannot use {path}: {error}.", reason=reason) from error

    def _write(
        self, database: sqlite3.Connection, histories: Iterable[tuple[int, History]], header: Header | None
    ) -> None:
        rows = ((subject, each.gone or bool(each.given_up), self._sealed(subject, each)) for subject, each in histories)
        database.executescript("PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA")
        with database:
            database.executemany("REPLACE INTO histories VALUES (?, ?, ?)", rows)
            if header:
                database.execute("REPLACE INTO histories VALUES (?, 0, ?)", (_HEADER, self._sealed(_HEADER, header)))

    def _sealed(self, subject: int, value: History | Header) -> bytes:
        stated = {name: each for name, each in vars(value).items() if each or name == "since"}
        return self.seal.close(msgpack.packb(stated, default=list), b"history %d" % subject)

    def _opened(self, subject: int, sealed: object) -> Any:
        opened = self.seal.open(sealed if isinstance(sealed, bytes) else None, b"history %d" % subject)
        if opened is None:
            raise files.damaged(self.path, "its contents were changed")
        return msgpack.unpackb(opened)

    def _history(self, subject: int, sealed: object) -> tuple[int, History]:
        fields: dict[str, Any] = self._opened(subject, sealed)
        sets: dict[str, Any] = {name: frozenset(value) for name, value in fields.items() if isinstance(value, list)}
        return subject, History(**fields | sets)


def readable(file: HistoryFile, *, given_up: bool = False) -> dict[int, History]:
    """As many of a file's histories as damage leaves."""
    found: dict[int, History] = {}
    try:
        found.update(file.histories(given_up=given_up))
    except StorageError as error:
        if error.reason != "damaged":
            raise
    return found


def sound_header(file: HistoryFile) -> Header | None:
    """None if the file is missing or damaged anywhere."""
    try:
        file.verify()
    except StorageError as error:
        if error.reason != "damaged":
            raise
        return None
    return file.header()
