"""The stored columns. Those that are missing are worked out from the templates, with the templates' descriptors."""

import logging
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from edged.api.errors import StorageError
from edged.core import packing
from edged.core.cores import spread
from edged.extraction.extractor import describe
from edged.gallery.meter import Meter
from edged.gallery.projections import Projections
from edged.gallery.stamps import stamp_of
from edged.gallery.store import prints
from edged.gallery.store.prints import Holdings
from edged.gallery.store.schema import Database
from edged.gallery.store.store import Store
from edged.gallery.store.templates import Templates
from edged.gallery.stored_print import StoredPrint
from edged.index.columns import Basis, Columns

INDEXED_AT_ONCE = 128
"""Prints in one transaction, for which a change may be waiting."""
CLEARED_AT_ONCE = 1024

log = logging.getLogger("edged.gallery")


def indexed(stored: StoredPrint, basis: Basis) -> tuple[StoredPrint, Columns]:
    """The print with the descriptors of the basis' model, and its row."""
    template = packing.unpack(stored.template)
    description = describe(template, basis.model)
    row = basis.columns(template, description, stored.finger)
    return stored._replace(template=packing.pack(template, description)), row


class Generation:
    """The columns under one basis, which are in one of the two tables of columns."""

    def __init__(self, store: Store, templates: Templates, basis: Basis, number: int) -> None:
        self.basis = basis
        self.number = number
        self._store = store
        self._templates = templates
        self._table = prints.columns_table(number)

    def rows(self, found: Mapping[int, StoredPrint]) -> Columns:
        """The rows of these prints. It writes nothing."""
        rows = self._stored(list(found))
        if self._store.state.stamp != stamp_of(self.basis):  # the table may have been given to another basis
            rows = {}
        rows |= {each: indexed(found[each], self.basis)[1].to_bytes() for each in found.keys() - rows.keys()}
        holdings = prints.as_holdings((each, stored.owner, stored.finger) for each, stored in found.items())
        return prints.columns_of(holdings, rows, self.basis.cascade.stages)

    def blocks(self, projections: Projections) -> Iterator[bytes]:
        """Every print's row. Only a block that the projections file lacks is read from SQLite."""
        meter = Meter("Re-indexing", self._store.state.prints)

        def gathered(block: int) -> bytes:
            holdings = self._store.read(prints.holdings, *prints.ids_in(block))
            return self.completed(holdings, meter).to_bytes()

        for block, key in self._store.read(prints.block_keys).items():
            yield projections.get(f"block {block}", key, stamp_of(self.basis), partial(gathered, block))

    def completed(self, holdings: Holdings, meter: Meter, pause: Callable[[], None] | None = None) -> Columns:
        """The prints' rows, once the table has them. With `pause`, which comes before each print, it uses one core."""
        ids = holdings["id"].tolist()
        rows = self._stored(ids)
        missing = [each for each in ids if each not in rows]
        for start in range(0, len(missing), INDEXED_AT_ONCE):
            rows |= self._index(self._templates.fetch(missing[start : start + INDEXED_AT_ONCE]), meter, pause)
        return prints.columns_of(holdings, rows, self.basis.cascade.stages)

    def clear(self, pause: Callable[[], None] = lambda: None) -> None:
        query = f"DELETE FROM {self._table} WHERE id IN (SELECT id FROM {self._table} LIMIT {CLEARED_AT_ONCE})"
        while self._store.read(lambda database: database.execute(f"SELECT 1 FROM {self._table} LIMIT 1").get):
            pause()
            self._store.write(lambda database: database.execute(query))

    def _stored(self, ids: list[int]) -> dict[int, bytes]:
        return self._store.read(prints.values, self._table, ids, self._store.note_fault)

    def _index(self, found: dict[int, StoredPrint], meter: Meter, pause: Callable[[], None] | None) -> dict[int, bytes]:
        def index(stored: StoredPrint) -> tuple[StoredPrint, Columns]:
            if pause:
                pause()
            meter.count()
            return indexed(stored, self.basis)

        made = dict(zip(found, (map if pause else spread)(index, list(found.values())), strict=True))
        rows = {each: row.to_bytes() for each, (_, row) in made.items()}
        changed = {each: prints.value_of(new.to_bytes()) for each, (new, _) in made.items() if new != found[each]}

        def write(database: Database) -> None:
            prints.put_values(database, "templates", changed.items())
            prints.put_values(database, self._table, rows.items())

        try:
            self._store.write(write, adds=sum(map(len, rows.values())))
        except StorageError:
            if changed or pause:  # otherwise the gallery can be searched even if there is no room to write
                raise
        if changed:
            self._templates.forget()
        return rows
