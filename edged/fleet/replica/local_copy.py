"""The replica's gallery, as the head's changes are written to it. One thread at a time uses it."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from edged.access.timetable import MARK
from edged.api.errors import EdgedError, StorageError
from edged.fleet.protocol import records
from edged.fleet.protocol.messages import SubjectCopy
from edged.fleet.protocol.rosters import Groups
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.indexing import indexed
from edged.gallery.record import Record
from edged.gallery.stamps import stamp_of
from edged.gallery.stored_print import StoredPrint
from edged.index.columns import Basis, Columns

INCOMPLETE_SECONDS = 0.001
"""A record whose prints have not all come is stored as this much older than the head's, so its version differs."""
NARROWED_AT_ONCE = 500

NewPrints = dict[bytes, tuple[StoredPrint, Columns]]

log = logging.getLogger("edged.fleet")


class LocalCopy:
    """A write that fails never leaves an outdated record in use: the subject is dropped, or is in `stuck`."""

    def __init__(self, gallery: Gallery) -> None:
        self.failure: EdgedError | None = None
        """The error of the latest write that failed, until its reader clears it."""
        self.stuck: set[int] = set()
        """Subjects who could be neither updated nor dropped. The door must not decide while there is one."""
        self.displaced: set[int] = set()
        """Subjects who were dropped because another took their name, until their reader clears them."""
        self.lacks_timetable = False
        """Whether the head's latest hours could not be stored. The door must not decide until they are."""
        self._gallery = gallery

    @property
    def timetable_hash(self) -> bytes:
        return records.hashed(self._gallery.mark(MARK) or b"")

    def store_timetable(self, packed: bytes | None) -> None:
        """None says that the door has the head's."""
        self.lacks_timetable = packed is not None and not self._commit(Change(marks={MARK: packed}))

    def print_keys(self, subject: int) -> list[bytes]:
        with suppress(StorageError):
            return records.print_keys(self._gallery.prints_of(subject)[0])
        return []

    def with_damaged_prints(self) -> set[int]:
        damaged = list(self._gallery.damaged)
        parts = self._gallery.snapshot.parts if damaged else []
        return {owner for part in parts for owner in part.owners[np.isin(part.ids, damaged)].tolist()}

    def withdraw(self, removed: Sequence[int], suspended: Sequence[int]) -> None:
        self._edit(suspended, lambda record: replace(record, suspended=True), removed)

    def narrow(self, subjects: Sequence[int], groups: Groups) -> None:
        """Takes from these subjects every group but those given.

        Whoever is left with none is suspended and keeps their prints, since they may be in one of the new groups.
        """

        def narrowed(record: Record) -> Record:
            return records.as_seen(record, groups) or replace(record, groups=(), suspended=True)

        for start in range(0, len(subjects), NARROWED_AT_ONCE):
            self._edit(subjects[start : start + NARROWED_AT_ONCE], narrowed)

    def _edit(self, subjects: Sequence[int], edited: Callable[[Record], Record], removed: Sequence[int] = ()) -> None:
        with self._gallery.transaction():
            changed = []
            for subject in subjects:
                try:
                    if (old := self._gallery.record(subject)) and (new := edited(old)) != old:
                        changed.append(new)
                except StorageError:
                    self._drop([subject])
            if self._commit(Change(records=changed, gone=removed)):
                self.stuck.difference_update(removed)
            else:
                self._drop([*removed, *(record.id for record in changed)])

    def store(self, copies: Sequence[SubjectCopy], stamp: str) -> None:
        """Stores records, and the prints that came with them, whose rows were made under the basis `stamp`."""
        while copies:
            basis = self._gallery.snapshot.basis
            prints = {key: _indexed(data, row, stamp, basis) for copy in copies for key, data, row in copy.prints}
            with self._gallery.transaction():
                if self._gallery.snapshot.basis is basis:  # or else re-indexing in the background has just ended
                    if not self._store(copies, prints):
                        # Neither a full disk nor one bad page may keep out a change that shuts somebody out.
                        for copy in copies:
                            if not (self._store([copy], prints) or self._store([copy], {})):
                                self._drop([copy.id])
                    return

    def _store(self, copies: Sequence[SubjectCopy], prints: NewPrints) -> bool:
        try:
            # The head read the records one by one, so two may have the same name. The later reading counts.
            latest = {copy.record["name"]: copy for copy in copies if copy.record}
            change = Change.joined([self._change(copy, prints) for copy in latest.values()])
            holders = {holder.id for name in latest if (holder := self._gallery.named(name))}
        except StorageError as error:
            self._note(error)
            return False
        displaced = (holders | {copy.id for copy in copies}) - {copy.id for copy in latest.values()}
        self.displaced |= displaced
        if is_stored := self._commit(replace(change, gone=list(displaced))):
            self.stuck -= {copy.id for copy in copies}
        return is_stored

    def _change(self, copy: SubjectCopy, arrived: NewPrints) -> Change:
        """The change that stores the record, keeps the prints that the head still has, and adds those that came."""
        record = records.record_of(copy.record or {})
        own, own_rows = self._gallery.prints_of(record.id)
        kept = {
            key: print_id
            for key, print_id, stored in zip(records.print_keys(own), own_rows.ids.tolist(), own, strict=True)
            if key in copy.print_keys or (stored.finger, stored.digest) in copy.damaged
        }
        missing = [key for key in copy.print_keys if key not in kept]
        added = [arrived[key] for key in missing if key in arrived]
        if len(added) < len(missing):
            record = replace(record, changed_at=record.changed_at - INCOMPLETE_SECONDS)
        held = self._gallery.snapshot.holdings([record.id])[record.id]
        return Change(
            records=[record],
            prints=[stored for stored, _ in added],
            columns=Columns.joined([row for _, row in added]) if added else None,
            removed=[print_id for print_id in held if print_id not in kept.values()],
        )

    def _drop(self, subjects: Iterable[int]) -> None:
        for subject in subjects:
            if self._commit(Change(gone=[subject])) or self._admits_nobody(subject):
                self.stuck.discard(subject)
            else:
                self.stuck.add(subject)

    def _admits_nobody(self, subject: int) -> bool:
        """Whether the subject's record is absent or damaged. After any other error it may be read the next time."""
        try:
            return not self._gallery.record(subject)
        except StorageError as error:
            return error.reason == "damaged"

    def _commit(self, change: Change) -> bool:
        try:
            if change.records or change.gone or change.marks:
                with self._gallery.transaction() as transaction:
                    transaction.commit(replace(change, copied=True))
        except EdgedError as error:
            self._note(error)
            return False
        return True

    def _note(self, error: EdgedError) -> None:
        if not self.failure:
            log.error("The door cannot store the head's changes: %s", error.message)
        self.failure = error


def _indexed(data: bytes, row: bytes, stamp: str, basis: Basis) -> tuple[StoredPrint, Columns]:
    """A print and its row. One that another model, classifier or cascade indexed is indexed again."""
    stored = StoredPrint.from_bytes(data)
    if stamp == stamp_of(basis):
        return stored, Columns.from_bytes(row, basis.cascade.stages)
    return indexed(stored, basis)
