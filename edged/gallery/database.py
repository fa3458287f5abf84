"""A segment's LMDB file: one writer, and readers to whom a damaged tree looks like a missing value."""

import os
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

import lmdb

from edged.api.errors import StorageError
from edged.gallery import files
from edged.gallery.cutting import Cutter
from edged.gallery.sealing import Seal
from edged.gallery.tables import TABLES, Header, Writing

SPARE_PAGES = 96
"""More than the tree pages that a transaction copies."""


class Database:
    """The caller lets one thread at a time read or `renew`, and one at a time write, which may be at the same time.

    Readers share one transaction, which is renewed after each commit. LMDB never reuses the pages of the latest
    commit, so that is safe without its table of readers.
    """

    def __init__(self, path: Path, *, readonly: bool = False, new: bool = False, sparing: bool = False) -> None:
        self._path = path
        self._cutter = Cutter()
        with files.storage_errors(path):
            self._environment = files.open_database(path, readonly=readonly, new=new, sparing=sparing)
            try:
                self._measure()
                self._tables = {} if new else {name: self._environment.open_db(name, create=False) for name in TABLES}
                self._view = self._environment.begin()
            except BaseException:
                self._environment.close()
                raise

    def close(self) -> None:
        self._environment.close()

    def renew(self) -> None:
        """Also after a fault, which LMDB remembers for the rest of a transaction."""
        with files.storage_errors(self._path):
            self._view.abort()
            self._view = self._environment.begin()

    def get(self, table: bytes, key: bytes) -> bytes | None:
        try:
            return self._view.get(key, db=self._tables[table])
        except lmdb.Error:
            self.renew()
            return None

    def get_many(self, table: bytes, keys: list[bytes]) -> dict[bytes, bytes]:
        try:
            found = dict(self._view.cursor(self._tables[table]).getmulti(keys))
        except lmdb.Error:
            self.renew()
            found = {}
        if len(found) < len(keys):  # a cursor stays on a damaged page, and misses what is sound
            return {key: self.get(table, key) or b"" for key in keys}
        return found

    def items(self, table: bytes, most: int) -> list[tuple[bytes, bytes]]:
        try:
            return list(islice(self._view.cursor(self._tables[table]), most))
        except lmdb.Error:
            self.renew()
            return []

    def write(self, seal: Seal, add: Callable[[Writing], Header]) -> Header:
        """One synced transaction."""
        environment = self._environment
        with files.storage_errors(self._path):
            if environment.info()["last_txnid"] != self._transaction:
                raise StorageError("An earlier change was cut short. Open the gallery again.", reason="io")
            page = environment.stat()["psize"]
            with environment.begin(write=True) as transaction:
                tables = self._tables or {name: environment.open_db(name, txn=transaction) for name in TABLES}
                writing = Writing(transaction, tables, seal, page, self._cutter)
                before = writing.pages()
                header = writing.finish(add(writing))
                # A full disk is found here, before anything is written. And LMDB may count pages that it never
                # writes, so without this a sound file could look truncated.
                added = max(writing.pages() - before, 0)
                files.allocate(self._path, self.size + (added + SPARE_PAGES) * page)
            self._measure()
            if added > SPARE_PAGES:  # after a small change the spare pages stay, for the next
                with suppress(OSError):
                    os.truncate(self._path, self.size)
        return header

    def _measure(self) -> None:
        self.size = files.used_bytes(self._environment)
        self._transaction = self._environment.info()["last_txnid"]
