"""One LMDB file of people and prints. It only grows, until it is replaced whole."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import lmdb
import msgpack
import numpy as np
from numpy.typing import NDArray

from edged.api.durable import sync
from edged.api.errors import StorageError
from edged.gallery import files, tables
from edged.gallery.sealing import Seal
from edged.gallery.tables import CARDS, CHANGES, COLUMNS, HOLDINGS, PRINTS, TWICE, Contents, Events, Header, Writing

SPARE_PAGES = 96
"""More than the tree pages that a transaction copies."""


class Stored(NamedTuple):
    owner: int
    finger: int
    group: int
    quality: int
    digest: str
    record: bytes
    extractor: str = ""
    """The name of what made the template from an image."""
    impression: int = 0
    """ISO's impression type."""


def segment_of(entry: int) -> int:
    return entry >> tables.SERIAL_BITS


def by_segment(entries: Iterable[int]) -> dict[int, list[int]]:
    return {number: list(in_segment) for number, in_segment in groupby(sorted(entries), segment_of)}


class Segment:
    """Any thread may read at any time. The caller lets one thread at a time write or replace.

    Readers share one transaction, which is renewed after each commit. LMDB never reuses the pages of the latest
    commit, so that is safe without its table of readers.
    """

    header: Header
    size: int
    flawed: bool
    """Whether something was found missing that a rewrite would mend."""

    def __init__(self, folder: Path, number: int, seal: Seal, *, readonly: bool = False) -> None:
        """Keep a readonly segment only while `locks.at_rest` is held."""
        self.path = files.segment_path(folder, number)
        self.number = number
        self._seal = seal
        self._readonly = readonly
        self._in_use = threading.RLock()
        self._open()

    @staticmethod
    def build(path: Path, seal: Seal, header: Header, contents: Contents) -> None:
        """Writes and syncs a new file."""
        header = replace(tables.fresh(header), stamps=list(contents.columns))
        with files.storage_errors(path), files.open_database(path, new=True) as database:
            _transact(path, database, None, seal, lambda writing: writing.add(header, contents, {}), 0)

    def append(self, header: Header, contents: Contents, stamp: str, forgotten: int) -> None:
        """One synced transaction. Columns under any other stamp go, and so do the changes up to `forgotten`."""
        begun = {}
        for series, count in ((CARDS, self.header.cards), (HOLDINGS, self.header.prints)):
            if last := tables.last_block(self.header, series, count):
                begun[series] = self._required(*last)
        if contents.columns and (last := tables.last_block(self.header, stamp.encode(), self.header.prints)):
            begun[stamp.encode()] = self._required(*last, kept_in=[COLUMNS])

        def add(writing: Writing) -> Header:
            after = writing.forget(header, forgotten)
            for other in set(after.stamps) - {stamp}:
                after = writing.drop_columns(after, other)
            return writing.add(after, contents, begun)

        self._write(add)

    def add_columns(self, stamp: str, rows: bytes) -> None:
        self._write(lambda writing: writing.add_columns(self.header, stamp, rows))

    def replace_with(self, draft: Path) -> None:
        with self._in_use, files.storage_errors(self.path):
            self._database.close()
            try:
                draft.replace(self.path)
            finally:
                self._open()
        with files.storage_errors(self.path):
            sync(self.path.parent)

    def close(self) -> None:
        with self._in_use:
            self._database.close()

    def cards(self) -> list[bytes]:
        unpacker = msgpack.Unpacker(max_buffer_size=files.MAP_BYTES)
        with self._in_use:
            unpacker.feed(self._series(CARDS, self.header.cards))
        return list(unpacker)

    def holdings(self) -> NDArray[np.void]:
        with self._in_use:
            return np.frombuffer(self._series(HOLDINGS, self.header.prints), tables.HOLDING)

    def columns(self, stamp: str) -> bytes | None:
        """None if there are none under this stamp, or they are damaged."""
        with self._in_use, suppress(StorageError):
            if stamp in self.header.stamps:
                return self._series(stamp.encode(), self.header.prints, [COLUMNS])
        return None

    def rows(self, stamp: str, ids: Sequence[int]) -> dict[int, bytes]:
        """The columns of those of the prints for which they can be read."""
        found = {}
        with self._in_use, suppress(StorageError):
            count = self.header.prints
            if len(self._serials) != count:
                self._serials = self.holdings()["id"].astype(np.uint32)
            blocks: dict[int, bytes] = {}
            for print_id in ids if stamp in self.header.stamps else ():
                serial = np.uint32(print_id % 2**tables.SERIAL_BITS)
                row = int(self._serials.searchsorted(serial))
                if row < count and self._serials[row] == serial:
                    start = row - row % tables.BLOCK_ROWS
                    end = min(start + tables.BLOCK_ROWS, count)
                    if start not in blocks:
                        blocks[start] = self._required(
                            *tables.block(self.header, stamp.encode(), start, end), [COLUMNS]
                        )
                    size = len(blocks[start]) // (end - start)
                    found[print_id] = blocks[start][(row - start) * size :][:size]
        return found

    def packed(self, ids: Iterable[int]) -> tuple[dict[int, bytes], list[int]]:
        """Those of the prints that are here, and the ids of those that should be but cannot be read."""
        keys = {print_id: tables.key_of(print_id) for print_id in ids}
        with self._in_use:
            edition = self.header.edition
            pieces = self._pieces([key + piece for key in keys.values() for piece in (tables.HEAD, tables.TAIL)])
        found = {}
        for print_id, key in keys.items():
            sealed = pieces.get(key + tables.HEAD, b"") + pieces.get(key + tables.TAIL, b"")
            if packed := self._seal.open(sealed, PRINTS + key):
                found[print_id] = packed
        if len(found) == len(keys):
            return found, []
        with self._in_use:
            if self.header.edition != edition:
                return self.packed(keys)
            return found, sorted((keys.keys() - found.keys()).intersection(self.holdings()["id"].tolist()))

    def changes(self) -> dict[int, Events]:
        found = {}
        with self._in_use, files.storage_errors(self.path):
            try:
                for key, sealed in islice(self._view.cursor(self._tables[CHANGES]), self.header.changes):
                    if events := self._seal.open(sealed, CHANGES + key):
                        found[int.from_bytes(key, "big")] = msgpack.unpackb(events)
            except lmdb.Error:
                self._renew()
            self.flawed |= len(found) != self.header.changes
        return found

    def _write(self, add: Callable[[Writing], Header]) -> None:
        with files.storage_errors(self.path):
            if self._database.info()["last_txnid"] != self._transaction:
                raise StorageError("An earlier change was cut short. Open the gallery again.", reason="io")
            header = _transact(self.path, self._database, self._tables, self._seal, add, self.size)
            with self._in_use:
                self.header = header
                self._renew()
                self._measure()

    def _open(self) -> None:
        self.flawed = False
        self._serials: NDArray[np.uint32] = np.empty(0, np.uint32)
        with files.storage_errors(self.path):
            self._database = files.open_database(self.path, readonly=self._readonly)
            try:
                self._measure()
                self._tables = {name: self._database.open_db(name, create=False) for name in tables.TABLES}
                self._view = self._database.begin()
                place = tables.HEADER + tables.key_of(self.number)
                copies = [self._seal.open(self._get(table, tables.HEADER), place) for table in TWICE]
                headers = [Header(**msgpack.unpackb(copy)) for copy in copies if copy]
                if not headers:
                    raise files.damaged(self.path, "its header cannot be read")
                self.flawed |= copies[0] != copies[1]
                self.header = max(headers, key=lambda header: header.version)
            except BaseException:
                self._database.close()
                raise

    def _measure(self) -> None:
        self.size = files.used_bytes(self._database)
        self._transaction = self._database.info()["last_txnid"]

    def _renew(self) -> None:
        """Also after a fault, which LMDB remembers for the rest of a transaction."""
        self._view.abort()
        self._view = self._database.begin()

    def _series(self, series: bytes, rows: int, kept_in: Sequence[bytes] = TWICE) -> bytes:
        return b"".join(self._required(*block, kept_in) for block in tables.blocks(self.header, series, rows))

    def _required(self, key: bytes, place: bytes, kept_in: Sequence[bytes] = TWICE) -> bytes:
        for table in kept_in:
            if (value := self._seal.open(self._get(table, key), place)) is not None:
                return value
            self.flawed = True
        raise files.damaged(self.path, "a list of its people or prints cannot be read")

    def _pieces(self, keys: list[bytes]) -> dict[bytes, bytes]:
        try:
            return dict(self._view.cursor(self._tables[PRINTS]).getmulti(keys))
        except lmdb.Error:
            return {key: self._get(PRINTS, key) or b"" for key in keys}

    def _get(self, table: bytes, key: bytes) -> bytes | None:
        with self._in_use:
            for _ in range(2):  # the first fault may be one that the transaction remembers
                try:
                    return self._view.get(key, db=self._tables[table])
                except lmdb.Error:
                    with files.storage_errors(self.path):
                        self._renew()
        return None


def _transact(
    path: Path,
    database: lmdb.Environment,
    opened: "dict[bytes, lmdb._Database] | None",
    seal: Seal,
    add: Callable[[Writing], Header],
    size: int,
) -> Header:
    page = database.stat()["psize"]
    with database.begin(write=True) as transaction:
        opened = opened or {name: database.open_db(name, txn=transaction) for name in tables.TABLES}
        writing = Writing(transaction, opened, seal, page)
        pages_before = writing.pages()
        header = writing.finish(add(writing))
        # A full disk is found here, before anything is written. And LMDB may count pages that it never writes, so
        # without this a sound file could look truncated.
        files.allocate(path, size + (max(writing.pages() - pages_before, 0) + SPARE_PAGES) * page)
    return header
