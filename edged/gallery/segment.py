"""One LMDB file of prints. It only grows, until it is replaced whole; docs/storage.md lists its tables."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import lmdb
import msgpack

from edged.api.errors import StorageError
from edged.gallery import files
from edged.gallery.read_ahead import PAGE_HEADER, read_ahead
from edged.index.columns import Columns, row_type

BLOCK_ROWS = 64
"""Rows in a stored block. An enrolment rewrites the last block, and a start reads each with one seek."""
SERIAL_BITS = 32
"""A print's id is its segment's number, then a serial that the segment never gives out twice."""
SPARE_PAGES = 64
"""More than the tree pages that a transaction copies."""
NAMES_AT_ONCE = 64
_TABLES = (b"header", b"prints", b"names", b"columns", b"removed")
_HEAD, _TAIL = b"\0", b"\1"


class Stored(NamedTuple):
    subject: str
    finger: int
    group: int
    quality: int
    digest: str
    record: bytes


@dataclass(frozen=True)
class Header:
    stamp: str
    """Of the Basis that made the descriptors and columns."""
    stages: int
    next_id: int
    prints: int = 0


def segment_of(print_id: int) -> int:
    return print_id >> SERIAL_BITS


def by_segment(ids: Iterable[int]) -> dict[int, list[int]]:
    return {number: list(in_segment) for number, in_segment in groupby(sorted(ids), segment_of)}


def _key(number: int) -> bytes:
    return number.to_bytes(8, "big")


class Segment:
    """Any thread may read at any time. The caller lets one thread at a time append or replace."""

    header: Header
    size: int
    _tables: dict[bytes, lmdb._Database]

    def __init__(self, path: Path, *, readonly: bool = False) -> None:
        """A readonly segment takes no part in LMDB's locking, so keep it only while `files.at_rest` is held."""
        self.path = path
        self._readonly = readonly
        self._in_use = threading.Lock()
        self._open()

    @staticmethod
    def build(
        path: Path,
        header: Header,
        prints: Sequence[Stored] = (),
        columns: Columns | None = None,
        removed: Iterable[int] = (),
    ) -> None:
        """Writes and syncs a new file."""
        with files.storage_errors(path), files.open_database(path, new=True) as database:
            tables = {name: database.open_db(name) for name in _TABLES}
            columns = columns or Columns.zeros(0, header.stages)
            _append(path, database, tables, replace(header, prints=0), prints, columns, removed)

    def append(self, prints: Sequence[Stored], columns: Columns, removed: Iterable[int]) -> None:
        """One synced transaction. `columns.ids` counts up from the header's `next_id`."""
        if self._stored_header() != self.header:
            raise StorageError("An earlier change was cut short. Open the gallery again.", reason="io")
        header = replace(self.header, next_id=self.header.next_id + len(prints))
        with files.storage_errors(self.path):
            self.header = _append(self.path, self._database, self._tables, header, prints, columns, removed)
            self.size = files.used_bytes(self._database)

    def replace_with(self, draft: Path) -> None:
        with self._in_use, files.storage_errors(self.path):
            self._database.close()
            try:
                draft.replace(self.path)
            finally:
                self._open()
        with files.storage_errors(self.path):
            files.sync(self.path.parent)

    def close(self) -> None:
        with self._in_use:
            self._database.close()

    def fetch(self, ids: Iterable[int]) -> dict[int, Stored]:
        """Those of the prints that are here."""
        found = {}
        with self._reading() as transaction:
            cursor = transaction.cursor(self._tables[b"prints"])
            pieces = cursor.getmulti([_key(print_id) + piece for print_id in ids for piece in (_HEAD, _TAIL)])
        for (key, head), (_, tail) in zip(pieces[::2], pieces[1::2], strict=False):
            fields = msgpack.unpackb(files.unsealed(head + tail, self.path))
            found[int.from_bytes(key[:-1], "big")] = Stored(*fields)
        return found

    def fetch_most(self, columns: Columns) -> list[Stored]:
        """For a rewrite. Reading the file through first spares the disk a seek for every page."""
        with files.storage_errors(self.path):
            self.path.read_bytes()
        return list(self.fetch(columns.ids.tolist()).values())

    def columns(self) -> Columns:
        with self._in_use, files.storage_errors(self.path), self._database.begin(buffers=True) as transaction:
            header = self.header
            cursor = transaction.cursor(self._tables[b"columns"])
            for key in cursor.iternext(values=False):
                read_ahead(key)
            blocks = [bytes(block) for _, block in cursor.iternext()] if cursor.first() else []
        columns = Columns.from_bytes(b"".join(files.unsealed(block, self.path) for block in blocks), header.stages)
        if len(columns) != header.prints:
            raise files.damaged(self.path, f"it indexes {len(columns)} of its {header.prints} prints")
        return columns

    def removed(self) -> set[int]:
        """The ids, in any segment, whose removal was written here."""
        with self._reading() as transaction:
            keys = list(transaction.cursor(self._tables[b"removed"]).iternext(values=False))
            values = list(transaction.cursor(self._tables[b"removed"]).iternext(keys=False))
        if values != [files.sealed(key) for key in keys]:
            raise files.damaged(self.path, "a removal fails its checksum")
        return {int.from_bytes(key, "big") for key in keys}

    def names(self, after: bytes = b"") -> Iterator[tuple[bytes, int]]:
        """Each print's subject and id, in order of subject. No transaction stays open between items."""
        start = after + b"\1"
        while True:
            with self._reading() as transaction:
                cursor = transaction.cursor(self._tables[b"names"])
                found = cursor.iternext(values=False) if cursor.set_range(start) else ()
                keys = [key for key, _ in zip(found, range(NAMES_AT_ONCE), strict=False)]
            if not keys:
                return
            yield from ((key[:-9], int.from_bytes(key[-8:], "big")) for key in keys)
            start = keys[-1] + b"\0"

    def _open(self) -> None:
        with files.storage_errors(self.path):
            self._database = files.open_database(self.path, readonly=self._readonly, lock=not self._readonly)
            try:
                self.size = files.used_bytes(self._database)
                self._tables = {name: self._database.open_db(name, create=False) for name in _TABLES}
                self.header = self._stored_header()
            except BaseException:
                self._database.close()
                raise

    def _stored_header(self) -> Header:
        with files.storage_errors(self.path), self._database.begin(self._tables[b"header"]) as transaction:
            return Header(**msgpack.unpackb(files.unsealed(transaction.get(b"header"), self.path)))

    @contextmanager
    def _reading(self) -> Iterator[lmdb.Transaction[bytes]]:
        with self._in_use, files.storage_errors(self.path), self._database.begin() as transaction:
            yield transaction


def _append(
    path: Path,
    database: lmdb.Environment,
    tables: dict[bytes, lmdb._Database],
    header: Header,
    prints: Sequence[Stored],
    columns: Columns,
    removed: Iterable[int],
) -> Header:
    page = database.stat()["psize"]
    ids = columns.ids.tolist()
    values = [files.sealed(msgpack.packb(stored)) for stored in prints]
    header_after = replace(header, prints=header.prints + len(prints))
    with database.begin(write=True) as transaction:
        pages_before = _pages(transaction, tables)
        for print_id, stored, value in zip(ids, prints, values, strict=True):
            # A large value takes whole pages, so the last few bytes are kept apart and share a page with others.
            cut = max((len(value) + PAGE_HEADER) // page * page - PAGE_HEADER, 0)
            transaction.put(_key(print_id) + _HEAD, value[:cut], append=True, db=tables[b"prints"])
            transaction.put(_key(print_id) + _TAIL, value[cut:], append=True, db=tables[b"prints"])
            transaction.put(stored.subject.encode() + b"\0" + _key(print_id), b"", db=tables[b"names"])
        if prints:
            _append_rows(path, transaction, tables[b"columns"], header, columns)
        for print_id in removed:
            transaction.put(_key(print_id), files.sealed(_key(print_id)), db=tables[b"removed"])
        transaction.put(b"header", files.sealed(msgpack.packb(vars(header_after))), db=tables[b"header"])
        # A full disk is found here, before anything is written. And LMDB may count pages that it never writes, so
        # without this a sound file could look truncated.
        added = _pages(transaction, tables) - pages_before
        files.allocate(path, files.used_bytes(database) + (added + SPARE_PAGES) * page)
    return header_after


def _pages(transaction: lmdb.Transaction[bytes], tables: dict[bytes, lmdb._Database]) -> int:
    counts = [transaction.stat(table) for table in tables.values()]
    return sum(count["branch_pages"] + count["leaf_pages"] + count["overflow_pages"] for count in counts)


def _append_rows(
    path: Path, transaction: lmdb.Transaction[bytes], table: lmdb._Database, header: Header, columns: Columns
) -> None:
    first, begun = divmod(header.prints, BLOCK_ROWS)
    rows = columns.to_bytes()
    if begun:
        rows = bytes(files.unsealed(transaction.get(_key(first), db=table), path)) + rows
    size = BLOCK_ROWS * row_type(header.stages).itemsize
    for block, start in enumerate(range(0, len(rows), size), first):
        transaction.put(_key(block), files.sealed(rows[start : start + size]), db=table)
