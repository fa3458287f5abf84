"""What a segment's LMDB tables hold, and how a transaction adds to them. docs/format.md lists them.

LMDB's trees are not trusted. The header says what there must be, each value is asked for by its key, and its seal
names its place. So a damaged tree can only make a value go missing, and that is seen.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile
from typing import Any, TypeAlias

import lmdb
import msgpack
import numpy as np
from numpy.typing import NDArray

from edged.gallery.cutting import Cutter
from edged.gallery.sealing import Seal

BLOCK_ROWS = 64
"""Rows in a stored block. A change rewrites the last block, and a start reads each with one seek."""
SERIAL_BITS = 32
"""The id of a print or card is its segment's number, then a serial that the segment never gives out twice."""
PRINTS, COLUMNS, CHANGES, LEDGER, SPARE = TABLES = (b"prints", b"columns", b"changes", b"ledger", b"spare")
TWICE = (LEDGER, SPARE)
"""What cannot be worked out again is kept in both."""
HEADER, CARDS, HOLDINGS = b"header", b"cards", b"holdings"
PIECES = (b"\0", b"\1", b"\2", b"\3")
HOLDING = np.dtype([("id", "<i8"), ("owner", "<u8"), ("finger", "u1")])

Events: TypeAlias = Sequence[dict[str, Any]]


@dataclass(frozen=True)
class Header:
    next_id: int
    model: str
    """The name of the model whose descriptors the records hold."""
    stamps: Sequence[str] = ()
    """One for each basis under which there are columns for every print."""
    version: int = 0
    """Counts this segment's transactions and rewrites, for the witness."""
    edition: bytes = b""
    """Random, and new with each file."""
    prints: int = 0
    cards: int = 0
    changes: int = 0
    removed: Sequence[int] = ()
    """Prints and cards, in any segment, that were removed by a change stored here and may not be erased yet."""
    sequence: int = 0
    marks: Mapping[str, bytes] = field(default_factory=dict)
    """The gallery's, as of the last change stored here."""

    @property
    def number(self) -> int:
        return self.next_id >> SERIAL_BITS

    def rows(self, series: bytes) -> int:
        return self.cards if series == CARDS else self.prints


@dataclass(frozen=True)
class Contents:
    """All that a segment holds, or what a change adds."""

    cards: Sequence[bytes] = ()
    holdings: NDArray[np.void] = field(default_factory=lambda: np.empty(0, HOLDING))
    """Whose each print is."""
    prints: Mapping[int, bytes] = field(default_factory=dict)
    """Packed, by id. A quarantined print is among the holdings and not here."""
    columns: Mapping[str, bytes] = field(default_factory=dict)
    """By stamp: a row for each holding."""
    changes: Mapping[int, Events] = field(default_factory=dict)

    @property
    def missing(self) -> set[int]:
        return set(self.holdings["id"].tolist()).difference(self.prints)


def key_of(number: int) -> bytes:
    return number.to_bytes(8, "big")


def block(header: Header, series: bytes, row: int, rows: int) -> tuple[bytes, bytes]:
    """The key and place of the block with this row. The place counts its rows, so an earlier state does not open."""
    number = row // BLOCK_ROWS
    return series + key_of(number), header.edition + series + key_of(min((number + 1) * BLOCK_ROWS, rows))


def blocks(header: Header, series: bytes) -> Iterator[tuple[bytes, bytes]]:
    rows = header.rows(series)
    return (block(header, series, row, rows) for row in range(0, rows, BLOCK_ROWS))


def fresh(header: Header) -> Header:
    """For a new file that is to take the place of this header's."""
    return replace(header, edition=os.urandom(8), prints=0, cards=0, changes=0)


@dataclass(frozen=True)
class Writing:
    transaction: "lmdb.Transaction[bytes]"
    tables: "dict[bytes, lmdb._Database]"
    seal: Seal
    page: int
    cutter: Cutter

    def add(self, header: Header, contents: Contents, begun: Mapping[bytes, bytes]) -> Header:
        """`begun` has the rows of each series' last block."""
        for print_id, packed in contents.prints.items():
            self._put_print(key_of(print_id), packed)
        cards = [msgpack.packb(card) for card in contents.cards]
        self._extend(TWICE, header, CARDS, header.cards, cards, begun)
        count = len(contents.holdings)
        self._extend(TWICE, header, HOLDINGS, header.prints, _split(contents.holdings.tobytes(), count), begun)
        for stamp, rows in contents.columns.items():
            self._extend([COLUMNS], header, stamp.encode(), header.prints, _split(rows, count), begun)
        for sequence, events in contents.changes.items():
            self._put([CHANGES], key_of(sequence), msgpack.packb(events), CHANGES + key_of(sequence))
        changes = header.changes + len(contents.changes)
        return replace(header, prints=header.prints + count, cards=header.cards + len(cards), changes=changes)

    def add_columns(self, header: Header, stamp: str, rows: bytes) -> Header:
        self._extend([COLUMNS], header, stamp.encode(), 0, _split(rows, header.prints), {})
        return replace(header, stamps=sorted({*header.stamps, stamp}))

    def drop_columns(self, header: Header, stamp: str) -> Header:
        for key, _ in blocks(header, stamp.encode()):
            self.transaction.delete(key, db=self.tables[COLUMNS])
        return replace(header, stamps=[other for other in header.stamps if other != stamp])

    def forget(self, header: Header, through: int) -> Header:
        held = islice(self.transaction.cursor(self.tables[CHANGES]).iternext(values=False), header.changes)
        old = list(takewhile(lambda key: key <= key_of(through), held))
        deleted = sum(self.transaction.delete(key, db=self.tables[CHANGES]) for key in old)
        return replace(header, changes=header.changes - deleted)

    def finish(self, header: Header) -> Header:
        header = replace(header, version=header.version + 1)
        self._put(TWICE, HEADER, msgpack.packb(vars(header)), HEADER + key_of(header.number))
        return header

    def pages(self) -> int:
        counts = [self.transaction.stat(table) for table in self.tables.values()]
        return sum(count["branch_pages"] + count["leaf_pages"] + count["overflow_pages"] for count in counts)

    def _put_print(self, key: bytes, packed: bytes) -> None:
        value = self.seal.close(packed, PRINTS + key)
        for end, piece in zip(PIECES, self.cutter.pieces(value, len(PIECES), self.page), strict=True):
            if not self.transaction.put(key + end, piece, append=True, db=self.tables[PRINTS]):
                raise lmdb.CorruptedError("its prints are out of order")

    def _extend(
        self,
        tables: Sequence[bytes],
        header: Header,
        series: bytes,
        held: int,
        rows: Sequence[bytes],
        begun: Mapping[bytes, bytes],
    ) -> None:
        total = held + len(rows)
        for start in range(held - held % BLOCK_ROWS, total, BLOCK_ROWS) if rows else ():
            end = min(start + BLOCK_ROWS, total)
            key, place = block(header, series, start, end)
            earlier = begun[series] if start < held else b""
            self._put(tables, key, b"".join([earlier, *rows[max(start - held, 0) : end - held]]), place)

    def _put(self, tables: Sequence[bytes], key: bytes, value: bytes, place: bytes) -> None:
        sealed = self.seal.close(value, place)
        for table in tables:
            self.transaction.put(key, sealed, db=self.tables[table])


def _split(rows: bytes, count: int) -> list[bytes]:
    size = len(rows) // max(count, 1)
    return [rows[row * size : (row + 1) * size] for row in range(count)]
