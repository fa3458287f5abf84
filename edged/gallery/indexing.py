"""Works out descriptors and columns again from the stored templates, when what they depend on has changed."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from edged.api.errors import StorageError
from edged.core import record
from edged.core.arrays import digest
from edged.core.cores import spread
from edged.extraction.extractor import describe
from edged.gallery.meter import Meter
from edged.gallery.segment import Segment, segment_of
from edged.gallery.store import Store
from edged.gallery.stored import Stored
from edged.index.columns import Basis, Columns, row_type

log = logging.getLogger("edged.gallery")


def stamp_of(basis: Basis) -> str:
    """Names all that a stored row depends on, its layout included."""
    return _stamp(basis.stamp, basis.cascade.stages)


@cache
def _stamp(basis: str, stages: int) -> str:
    return digest({"basis": basis, "row": str(row_type(stages))})


def indexed(stored: Stored, basis: Basis) -> tuple[Stored, Columns]:
    """The print with the descriptors of the basis' model, and its row."""
    template = record.unpack(stored.record)
    description = describe(template, basis.model)
    row = basis.columns(template, description, stored.finger)
    return stored._replace(record=record.pack(template, description)), row


def columns_of(store: Store, prints: dict[int, Stored], basis: Basis) -> Columns:
    """The stored rows of these prints, or new ones where those cannot be read."""
    size = row_type(basis.cascade.stages).itemsize
    rows = []
    for print_id, stored in prints.items():
        row = store.segments[segment_of(print_id)].row(stamp_of(basis), print_id, size)
        if row is None:
            _, columns = indexed(stored, basis)
            columns.ids[0], columns.owners[0] = print_id, stored.owner
            row = columns.to_bytes()
        rows.append(row)
    return Columns.from_bytes(b"".join(rows), basis.cascade.stages)


def live_columns(store: Store, basis: Basis) -> Iterator[Columns]:
    """Each segment's. One that has none under `basis` is rewritten first, so an interrupted run continues."""
    stamp = stamp_of(basis)
    stale = sum(segment.header.prints for segment in store.segments if stamp not in segment.header.stamps)
    if stale:
        log.warning("%d prints must be re-indexed for model %s before the gallery opens.", stale, basis.model.name)
    meter = Meter("Re-indexing", stale)
    for segment in store.segments:
        rows = segment.columns(stamp)
        if rows is None:
            if segment.flawed:
                log.warning("%s was damaged, and is being mended from its prints.", segment.path)
            yield _rewritten(store, segment, basis, meter)
        else:
            columns = Columns.from_bytes(rows, basis.cascade.stages)
            yield without(columns, store.unerased)


def without(columns: Columns, ids: frozenset[int]) -> Columns:
    gone = np.isin(columns.ids, np.fromiter(ids, np.int64)) if ids else None
    return columns[~gone] if gone is not None and gone.any() else columns


def _rewritten(store: Store, segment: Segment, basis: Basis, meter: Meter) -> Columns:
    contents = store.contents(segment)
    columns = _blank(contents.holdings, basis)
    ids = columns.ids.tolist()
    prints = dict(contents.prints)

    def index(row: int) -> None:
        if ids[row] in prints:
            stored, found = indexed(Stored.from_bytes(prints[ids[row]]), basis)
            prints[ids[row]] = stored.to_bytes()
            _place(columns, row, found)
        meter.count()

    spread(index, range(len(ids)))
    contents = replace(contents, prints=prints, columns={stamp_of(basis): columns.to_bytes()})
    if segment.header.model == basis.model.name:
        # The stored descriptors are right, so the gallery can be searched even if there is no room to write.
        with suppress(StorageError):
            store.rewrite(segment, contents)
    else:
        store.rewrite(segment, contents, basis.model.name)
    return columns


class Generation:
    """Columns under another classifier or cascade, worked out in memory while the gallery is searched and changed."""

    def __init__(self, store: Store, basis: Basis) -> None:
        self._store = store
        self._basis = basis
        self._columns: dict[int, Columns] = {}
        self._meter = Meter("Re-indexing", sum(segment.header.prints for segment in store.segments), logging.INFO)

    def catch_up(self, pause: Callable[[], None]) -> int:
        """Returns how many prints it had not seen before. `pause` comes before each."""
        return sum(self._catch_up(segment, pause) for segment in list(self._store.segments))

    def stored(self) -> Iterator[Columns]:
        """Writes each segment's columns beside its present ones, and yields the live rows. Nothing may change."""
        for segment in self._store.segments:
            self._catch_up(segment, lambda: None)
            columns = self._columns.pop(segment.number)
            self._store.add_columns(segment, stamp_of(self._basis), columns.to_bytes())
            yield without(columns, self._store.unerased)

    def _catch_up(self, segment: Segment, pause: Callable[[], None]) -> int:
        holdings = segment.holdings()
        known = self._columns.get(segment.number) or _blank(holdings[:0], self._basis)
        if np.array_equal(known.ids, holdings["id"]):
            self._columns[segment.number] = known
            return 0
        new = _blank(holdings[~np.isin(holdings["id"], known.ids)], self._basis)
        for row, print_id in enumerate(new.ids.tolist()):
            pause()
            for stored in self._store.fetch([print_id]).values():
                _place(new, row, indexed(stored, self._basis)[1])
            self._meter.count()
        self._columns[segment.number] = Columns.joined([known[np.isin(known.ids, holdings["id"])], new])
        return len(new)


def _blank(holdings: NDArray[np.void], basis: Basis) -> Columns:
    """A quarantined print's row stays like this: it has no codes, so no search asks for it."""
    columns = Columns.zeros(len(holdings), basis.cascade.stages)
    columns.ids[:], columns.owners[:], columns.fingers[:] = holdings["id"], holdings["owner"], holdings["finger"]
    return columns


def _place(columns: Columns, row: int, found: Columns) -> None:
    here = slice(row, row + 1)
    columns[here] = replace(found, ids=columns.ids[here], owners=columns.owners[here])
