"""One file of people and prints. It only grows, until it is replaced whole."""

import math
import threading
import time
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import msgpack
import numpy as np
from numpy.typing import NDArray

from edged.api.durable import sync
from edged.api.errors import StorageError
from edged.gallery import cards, files, tables
from edged.gallery.database import Database
from edged.gallery.isolation import IsolatedDatabase
from edged.gallery.sealing import Seal
from edged.gallery.tables import CARDS, CHANGES, COLUMNS, HOLDINGS, PRINTS, TWICE, Contents, Events, Header, Writing

PRINTS_AT_ONCE = 128
"""What is read in one hold of the file, for which a search may be waiting."""
READ_AHEAD_SECONDS = 5.0
"""Whoever asks for that many is reading the whole file, and will have done so within this time."""


def segment_of(entry: int) -> int:
    return entry >> tables.SERIAL_BITS


def by_segment(entries: Iterable[int]) -> dict[int, list[int]]:
    return {number: list(in_segment) for number, in_segment in groupby(sorted(entries), segment_of)}


class Segment:
    """Any thread may read at any time. The caller lets one thread at a time write or replace."""

    header: Header
    flawed: bool
    """Whether something was found missing that a rewrite would mend."""
    isolated: bool
    _database: Database | IsolatedDatabase

    def __init__(self, folder: Path, number: int, seal: Seal, *, readonly: bool = False, wary: bool = False) -> None:
        """Keep a readonly segment only while `locks.at_rest` is held. A `wary` one has its pages walked first."""
        self.path = files.segment_path(folder, number)
        self.number = number
        self._seal = seal
        self._readonly = readonly
        self._in_use = threading.RLock()
        self._walked = wary
        self._sparing = self._writable = False
        self._read_ahead_at = -math.inf
        self._open(isolated=wary and bool(files.page_faults(self.path)))

    @property
    def size(self) -> int:
        return self._database.size

    @staticmethod
    def build(path: Path, seal: Seal, header: Header, contents: Contents) -> None:
        """Writes and syncs a new file."""
        header = replace(tables.fresh(header), stamps=list(contents.columns))
        with closing(Database(path, new=True)) as database:
            database.write(seal, lambda writing: writing.add(header, contents, {}))

    def append(self, header: Header, contents: Contents, stamp: str | None, forgotten: int) -> None:
        """One synced transaction. Columns under any other stamp go, and so do the changes up to `forgotten`."""
        self._walk()
        held = {CARDS: self.header.cards, HOLDINGS: self.header.prints}
        held |= {series.encode(): self.header.prints for series in contents.columns}
        begun = {series: self._block(series, count - 1) for series, count in held.items() if count % tables.BLOCK_ROWS}

        def add(writing: Writing) -> Header:
            after = writing.forget(header, forgotten)
            for other in set(after.stamps) - {stamp} if stamp else ():
                after = writing.drop_columns(after, other)
            return writing.add(after, contents, begun)

        self._write(add)
        with self._in_use:
            if len(self._serials[HOLDINGS]) == held[HOLDINGS]:
                self._serials[HOLDINGS] += _serials(contents.holdings["id"])

    def add_columns(self, stamp: str, rows: bytes) -> None:
        self._walk()
        self._write(lambda writing: writing.add_columns(self.header, stamp, rows))

    def replace_with(self, draft: Path) -> None:
        with self._in_use, files.storage_errors(self.path):
            self._database.close()
            try:
                draft.replace(self.path)
            except BaseException:
                self._open(isolated=self.isolated)
                raise
            self._walked = True
            self._open(isolated=False)
        with files.storage_errors(self.path):
            sync(self.path.parent)

    def rest(self) -> None:
        """Opens the file for reading until the next write, since LMDB holds megabytes for each that it may write.

        From now on it is not read ahead. That speeds a start, but would cost a search many times each print's pages.
        """
        self._sparing = True
        self._reopen(writable=False)

    def close(self) -> None:
        with self._in_use:
            self._database.close()

    def cards(self) -> tuple[list[bytes], NDArray[np.void]]:
        """With their trailers."""
        with self._in_use:
            found = cards.split(self._series(CARDS))
            trailers = cards.trailers(found)
            self._serials[CARDS] = _serials(trailers["entry"])
        return found, trailers

    def card(self, entry: int) -> bytes | None:
        with self._in_use:
            row = self._row(CARDS, entry, self.cards)
            return None if row is None else cards.split(self._block(CARDS, row))[row % tables.BLOCK_ROWS]

    def holdings(self) -> NDArray[np.void]:
        with self._in_use:
            holdings = np.frombuffer(self._series(HOLDINGS), tables.HOLDING)
            self._serials[HOLDINGS] = _serials(holdings["id"])
        return holdings

    def columns(self, stamp: str) -> bytes | None:
        """None if there are none under this stamp, or they are damaged."""
        with self._in_use, suppress(StorageError):
            if stamp in self.header.stamps:
                return self._series(stamp.encode())
        return None

    def row(self, stamp: str, print_id: int, size: int) -> bytes | None:
        """One print's columns, if they can be read."""
        with self._in_use, suppress(StorageError):
            row = self._row(HOLDINGS, print_id, self.holdings)
            if row is not None and stamp in self.header.stamps:
                start = row % tables.BLOCK_ROWS * size
                return self._block(stamp.encode(), row)[start : start + size]
        return None

    def touch(self, ids: Sequence[int]) -> None:
        """Brings these prints into the page cache."""
        with self._in_use:
            for print_id in ids:
                for end in (tables.PIECES[0], tables.PIECES[-1]):
                    self._database.get(PRINTS, tables.key_of(print_id) + end)

    def packed(self, ids: Sequence[int]) -> tuple[dict[int, bytes], list[int]]:
        """Those of the prints that are here, and the ids of those that should be but cannot be read."""
        found, lost = {}, []
        if len(ids) >= PRINTS_AT_ONCE:
            self._read_ahead()
        for start in range(0, len(ids), PRINTS_AT_ONCE):
            keys = {print_id: tables.key_of(print_id) for print_id in ids[start : start + PRINTS_AT_ONCE]}
            with self._in_use:
                pieces = self._database.get_many(PRINTS, [key + end for key in keys.values() for end in tables.PIECES])
                for print_id, key in keys.items():
                    sealed = b"".join([pieces.get(key + end, b"") for end in tables.PIECES])
                    if packed := self._seal.open(sealed, PRINTS + key):
                        found[print_id] = packed
                    elif self._row(HOLDINGS, print_id, self.holdings) is not None:
                        lost.append(print_id)
        return found, lost

    def changes(self) -> dict[int, Events]:
        with self._in_use:
            items = self._database.items(CHANGES, self.header.changes)
            opened = {key: self._seal.open(sealed, CHANGES + key) for key, sealed in items}
            found = {int.from_bytes(key, "big"): msgpack.unpackb(events) for key, events in opened.items() if events}
            self.flawed |= len(found) != self.header.changes
        return found

    def contents(self, removed: frozenset[int]) -> Contents:
        """All that can be read of what is not removed."""
        if not self._readonly:
            self._walk()
        holdings = self.holdings()
        live = ~np.isin(holdings["id"], np.fromiter(removed, np.int64))
        columns = {
            stamp: np.frombuffer(rows, np.uint8).reshape(len(live), -1)[live].tobytes() if rows else b""
            for stamp in self.header.stamps
            if (rows := self.columns(stamp)) is not None
        }
        prints, _ = self.packed(holdings["id"][live].tolist())
        return Contents(cards.current(*self.cards(), removed)[0], holdings[live], prints, columns, self.changes())

    def read_spares(self) -> None:
        """They are otherwise read only when they are needed."""
        with self._in_use:
            for series in (CARDS, HOLDINGS):
                for key, place in tables.blocks(self.header, series):
                    self.flawed |= self._seal.open(self._database.get(tables.SPARE, key), place) is None

    def _walk(self) -> None:
        """Before the first write, which would spread a fault in the pages."""
        if not self._walked and files.page_faults(self.path):
            with self._in_use:
                self._database.close()
                self._database, self.isolated, self.flawed = IsolatedDatabase(self.path), True, True
        self._walked = True

    def _write(self, add: Callable[[Writing], Header]) -> None:
        if not (self.isolated or self._writable):
            self._reopen(writable=True)
        try:
            header = self._database.write(self._seal, add)
        except StorageError as error:
            self.flawed |= error.reason == "damaged"
            raise
        with self._in_use:
            self.header = header
            self._database.renew()

    def _open(self, *, isolated: bool) -> None:
        self.isolated = isolated
        self._database = IsolatedDatabase(self.path) if isolated else self._opened(writable=not self._sparing)
        self._serials = {CARDS: array("I"), HOLDINGS: array("I")}
        place = tables.HEADER + tables.key_of(self.number)
        copies = [self._seal.open(self._database.get(table, tables.HEADER), place) for table in TWICE]
        if not any(copies):
            self._database.close()
            raise files.damaged(self.path, "its header cannot be read")
        headers = [Header(**msgpack.unpackb(copy)) for copy in copies if copy]
        self.header = max(headers, key=lambda header: header.version)
        self.flawed = isolated or copies[0] != copies[1]

    def _reopen(self, *, writable: bool) -> None:
        """A file that can no longer be written is still read."""
        with self._in_use:
            if self.isolated:
                return
            self._database.close()
            try:
                self._database = self._opened(writable=writable)
            except BaseException:
                self._database = self._opened(writable=False)
                raise

    def _opened(self, *, writable: bool) -> Database:
        self._writable = writable and not self._readonly
        return Database(self.path, readonly=not self._writable, sparing=self._sparing)

    def _read_ahead(self) -> None:
        if self._sparing and time.monotonic() > self._read_ahead_at + READ_AHEAD_SECONDS:
            self._read_ahead_at = time.monotonic()
            files.read_ahead(self.path)

    def _row(self, series: bytes, entry: int, read_serials: Callable[[], object]) -> int | None:
        serial = entry % 2**tables.SERIAL_BITS
        known = self._serials[series]
        if len(known) < self.header.rows(series) and not (known and serial <= known[-1]):
            read_serials()
            known = self._serials[series]
        row = bisect_left(known, serial)
        return row if row < len(known) and known[row] == serial else None

    def _series(self, series: bytes) -> bytes:
        return b"".join([self._block(series, row) for row in range(0, self.header.rows(series), tables.BLOCK_ROWS)])

    def _block(self, series: bytes, row: int) -> bytes:
        """The one that holds this row."""
        with self._in_use:
            key, place = tables.block(self.header, series, row, self.header.rows(series))
            for table in TWICE if series in (CARDS, HOLDINGS) else [COLUMNS]:
                if (value := self._seal.open(self._database.get(table, key), place)) is not None:
                    return value
                self.flawed = True
        raise files.damaged(self.path, "a list of its people or prints cannot be read")


def _serials(entries: NDArray[np.int64]) -> "array[int]":
    return array("I", entries.astype(np.uint32).tobytes())
