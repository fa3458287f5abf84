"""SQLite files in which every page is encrypted and authenticated: the gallery's and the journal's."""

import hmac
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import apsw

CIPHER = "aegis"
DAMAGE = (apsw.CorruptError, apsw.NotADBError)
"""What SQLite raises for a page that was changed, and for a file with another key."""
LAST_ID = 2**63 - 1


def key_for(secret: bytes, purpose: str) -> bytes:
    """A file's own key, so that no page of one file can stand in for a page of another."""
    return hmac.digest(secret, purpose.encode(), "sha256")


def connect(
    path: Path, key: bytes | None, *, readonly: bool = False, immutable: bool = False, lock_seconds: float = 10.0
) -> apsw.Connection:
    """Opens a file that exists. A wrong key shows as one of DAMAGE at the first statement.

    With no key the file is a plaintext one. An `immutable` one is read with no lock and no side file.
    """
    flags = apsw.SQLITE_OPEN_URI | (apsw.SQLITE_OPEN_READONLY if readonly else apsw.SQLITE_OPEN_READWRITE)
    try:
        database = apsw.Connection(f"{path.absolute().as_uri()}?immutable={immutable:d}", flags=flags)
    except apsw.IOError as error:
        if getattr(error, "extendedresult", None) != apsw.SQLITE_IOERR_CORRUPTFS:
            raise
        # SQLite itself reports any later sector that cannot be read as a damaged page.
        raise apsw.CorruptError("the disk cannot read its first page") from error
    try:
        database.set_busy_timeout(round(lock_seconds * 1000))
        if key is not None:
            database.pragma("cipher", CIPHER)
            database.pragma("key", f"raw:{key.hex()}")
    except BaseException:
        database.close()
        raise
    return database


def create(path: Path) -> None:
    """Makes an empty, private file if there is none. What root makes goes to the folder's owner, the daemon's user."""
    # Closing a descriptor of a file that SQLite has open would drop its locks, hence O_EXCL.
    with suppress(FileExistsError), os.fdopen(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)) as file:
        if os.geteuid() == 0:
            owner = path.parent.stat()
            os.fchown(file.fileno(), owner.st_uid, owner.st_gid)


def readable_rows(
    database: apsw.Connection, table: str, columns: str = "*", on_damage: Callable[[], None] = lambda: None
) -> Iterator[tuple[Any, ...]]:
    """A table's rows in order of rowid, stepping over damaged pages. Each row begins with its rowid.

    Not inside a transaction, where every statement after a bad page may fail.
    """
    start = 0
    while start <= LAST_ID:
        try:
            for row in database.execute(f"SELECT rowid, {columns} FROM {table} WHERE rowid >= ?", (start,)):
                start = max(start, row[0] + 1)
                yield row
            return
        except DAMAGE:
            on_damage()
            start = _next_readable(database, table, start)


def _next_readable(database: apsw.Connection, table: str, start: int) -> int:
    """Where to go on after a reading from `start` has failed."""

    def first_from(rowid: int) -> int | None:
        query = f"SELECT rowid FROM {table} WHERE rowid >= ? LIMIT 1"
        with suppress(*DAMAGE):
            found: int | None = database.execute(query, (rowid,)).get
            return LAST_ID if found is None else found
        return None

    if (first := first_from(start)) is not None:  # the row is found, and its overflow pages are what is damaged
        return max(start, first) + 1
    bad, step = start, 1
    while first_from(good := min(bad + step, LAST_ID)) is None:
        if good == LAST_ID:
            return LAST_ID + 1
        bad, step = good, step + step // 2 + 1
    while good - bad > 1:
        middle = (bad + good) // 2
        bad, good = (middle, good) if first_from(middle) is None else (bad, middle)
    return good
