"""Reads a gallery or a backup from any process, without holding up its owner."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from edged.api.errors import StorageError
from edged.core import sqlite
from edged.core.cipher import KEY_BYTES
from edged.core.progress import Progress, quietly
from edged.extraction.model import Model
from edged.gallery import files
from edged.gallery.folder import require, require_settled
from edged.gallery.history import History
from edged.gallery.legacy import converting
from edged.gallery.record import Record
from edged.gallery.stamps import stamp_of
from edged.gallery.store import building, histories, prints, records, schema
from edged.gallery.store.header import Header
from edged.gallery.store.schema import Database, Fitted, State
from edged.gallery.stored_print import StoredPrint
from edged.index.columns import Basis, Columns


class Whole(NamedTuple):
    record: Record
    prints: list[StoredPrint]
    """Their descriptors may be another model's."""
    unreadable: int
    """How many more prints are damaged, or were erased while the gallery was being read."""
    stands_in: bool
    """The record is not theirs, but stands in for one that damage has cost."""


class Reader:
    """For one thread. A gallery of an earlier format is first converted into a temporary file."""

    def __init__(
        self, folder: Path, key: Path | None = None, progress: Progress = quietly, *, accept_loss: bool = False
    ) -> None:
        """With `accept_loss`, it reads also a file that has lost commits, its end or its state."""
        self.folder = folder
        self.path = folder / files.DATABASE
        self.unsound_headers: list[Path] = []
        with files.storage_errors(self.path):
            require(folder)
            require_settled(folder)
            self.earlier_format = converting.earlier_format(folder)
            if self.earlier_format:
                self._convert(key, progress)
            else:
                self._open(Header.read(folder, key), accept_loss)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close(True)

    @property
    def has_ids(self) -> bool:
        """Whether its subjects' ids are those that a gallery converted from it has. Format 1 has none."""
        return self.earlier_format != 1

    @contextmanager
    def reading(self) -> Iterator[Database]:
        with files.storage_errors(self.path):
            yield self.database

    @contextmanager
    def one_moment(self) -> Iterator[Database]:
        """What is read inside is as of one moment, until `end_moment`. The owner's erasure waits for its end."""
        with self.reading() as database:
            database.execute("BEGIN")
            try:
                yield database
            finally:
                self.end_moment()

    def end_moment(self) -> None:
        """Call it after a damaged page too, since SQLite then reads nothing more in the same transaction."""
        if self.database.in_transaction:
            self.database.execute("ROLLBACK")

    def record(self, subject: int) -> Record | None:
        with self.reading() as database:
            return records.get(database, subject)

    def groups(self) -> dict[str, int]:
        """How many members each has."""
        sizes = Counter[str]()
        with self.reading() as database:
            for alike in records.memberships(database):
                sizes.update(dict.fromkeys(alike.groups, len(alike.subjects)))
        return dict(sizes)

    def holds(self, print_id: int) -> bool:
        with self.reading() as database:
            return prints.described(database, print_id) is not None

    def fetch(self, ids: Iterable[int]) -> dict[int, StoredPrint]:
        """Without those that are erased or damaged."""
        with self.reading() as database:
            values = prints.values(database, "templates", list(ids), self.end_moment)
        return {print_id: stored for print_id, value in values.items() if (stored := prints.stored_of(value))}

    def histories(self) -> dict[int, History]:
        with self.reading() as database:
            return histories.readable(database)

    def everybody(self) -> Iterator[Whole]:
        """Those who are there at the start, each as they are when their turn comes."""
        with self.reading() as database:
            subjects = [records.record_of(body).id for body in records.bodies(database)]
        for subject in subjects:
            with self.one_moment() as database:
                record, ids = records.get(database, subject), prints.ids_of(database, subject)
                found = self.fetch(ids)
            if record:
                yield Whole(record, list(found.values()), len(ids) - len(found), subject in self.state.lost_records)

    def basis(self, model: Model) -> Basis:
        with self.one_moment() as database:
            self.state = State.read(database)
            if self.state.model == model.name:
                basis = Basis.of(model, *(schema.value_of(database, "fitted", part) for part in Fitted))
                if stamp_of(basis) == self.state.stamp:
                    return basis
        raise self._not_indexed()

    def columns(self, ids: range, basis: Basis) -> Columns:
        """Of the prints with these ids, apart from damaged ones that have none."""
        with self.one_moment() as database:
            state, holdings = State.read(database), prints.holdings(database, ids.start, ids.stop)
            held = holdings["id"].tolist()
            rows = prints.values(database, prints.columns_table(state.generation), held, self.end_moment)
            if state.stamp != stamp_of(basis) or self.fetch(set(held) - rows.keys()):
                raise self._not_indexed()
        return prints.columns_of(holdings[[each in rows for each in held]], rows, basis.cascade.stages)

    def _open(self, header: Header, accept_loss: bool) -> None:
        self.keyring, self.unsound_headers = header.keyring, header.unsound
        self.database = schema.connect(self.path, header.keyring.secret, readonly=True)
        try:
            if not accept_loss:
                self.state = State.read(self.database)
                header.require(self.state, self.path)
                return
            self.database.pragma("writable_schema", True)  # or SQLite would read nothing of a truncated file
            if not self.database.table_exists("main", "state"):
                raise files.damaged(self.path, "it has no tables")
            self.state = State(sequence=max((sequence for _, sequence in header.notes), default=0))
            with suppress(*sqlite.DAMAGE):
                self.state = State.read(self.database)
        except BaseException:
            self.database.close(True)
            raise

    def _convert(self, key: Path | None, progress: Progress) -> None:
        """The file has no name and its key is in memory alone, so that a kill leaves nothing."""
        with converting.opened(self.folder, key) as old:
            self.keyring = old.keyring
            with tempfile.TemporaryDirectory() as scratch:
                self.database = building.new_database(Path(scratch, files.DATABASE), os.urandom(KEY_BYTES))
            with files.storage_errors(Path(scratch)), self.database:
                converting.convert(old, self.database, progress)
        self.state = State.read(self.database)

    def _not_indexed(self) -> StorageError:
        message = f"The gallery in {self.folder} must be re-indexed first. `edged info` or `edged serve` does it."
        return StorageError(message, reason="other_model")
