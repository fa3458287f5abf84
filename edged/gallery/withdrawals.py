"""The subjects' histories in the hands of the process that owns the gallery. Every commit adds to them."""

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from edged.api.errors import StorageError
from edged.gallery import files, history
from edged.gallery.commit import Commit
from edged.gallery.history import History, name_hash
from edged.gallery.record import Record
from edged.gallery.store import histories, prints
from edged.gallery.store.schema import Database
from edged.gallery.store.store import Store

log = logging.getLogger("edged.gallery")


class Withdrawals:
    """Any thread may read. What changes a history is called in a transaction."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._unsaved: dict[int, History] = {}
        """Histories that differ from the stored ones only in what was read. It is replaced, not emptied."""

    @property
    def name(self) -> str:
        """A backup with the same name has no history that these lack."""
        return self._store.state.histories_name

    def of(self, record: Record) -> History:
        return self._kept([record.id]).get(record.id) or self._first(record)

    def of_id(self, subject: int) -> History:
        return self._kept([subject]).get(subject) or History()

    def who_gave_up(self, hashes: Iterable[bytes]) -> set[int]:
        """The subjects, here or gone, who once had one of these names or prints."""
        if self._store.faulty:  # a commit may have left this index behind
            raise files.damaged(self._store.path, "it cannot tell who was removed until it is mended")
        return self._store.read(histories.who_gave_up, hashes)

    def note_read(
        self, source: str, readings: Iterable[tuple[Record, Mapping[str, Any]]], *, vouched: bool = False
    ) -> None:
        """Remembers what a source said of each person.

        It is written with the next commit or `save`, since a reading that a crash loses is only made again.
        If the operator has `vouched` for it, it means these people, and nobody who had their names before.
        """
        for record, reading in readings:
            old = self.of(record)
            read = {**old.read, source: {**old.read.get(source, {}), **reading}}
            if (new := replace(old, read=read, namesake=old.namesake and not vouched)) != old:
                self._unsaved[record.id] = new

    def note_return(self, record: Record, former: History, *, vouched: bool) -> None:
        """A removed person is back, and what was withdrawn from them stays so."""
        own = self.of(record)
        joined = replace(own.joined(former), absorbed=own.absorbed, namesake=own.namesake and not vouched)
        joined = joined if vouched else replace(joined, given_up=own.given_up)
        self._unsaved[record.id] = history.after_edit(joined, record, record, from_file=True)
        with suppress(StorageError):  # the enrolment stands, and `save` is tried again
            self.save()

    def take_in(self, departures: Callable[[], Mapping[int, int | None]]) -> None:
        """Once, adds the removals and merges from before the histories began, by id alone."""
        if self._store.state.lacks_journal:
            with self._store.writing, suppress(StorageError):
                gone = departures()
                new = {each: History(gone=True, into=gone[each]) for each in gone.keys() - self._kept(gone).keys()}
                self.save(new, lacks_journal=False)

    def take_from(self, saved: Mapping[int, History]) -> None:
        """Adds what a backup knows, after histories were lost."""
        kept = self._kept(saved)
        joined = dict(saved)
        for subject, own in kept.items():
            read = {} if own.gone else {**saved[subject].read, **own.read}
            joined[subject] = replace(own.joined(saved[subject]), read=read)
        self.save(joined)

    def save(self, changed: Mapping[int, History] | None = None, **changes: Any) -> None:
        """Also writes what is waiting."""
        with self._store.writing:
            if changes or changed or self._unsaved:
                waiting = {**self._unsaved, **(changed or {})}
                self._store.write(
                    lambda database: histories.put(database, waiting, self._store.state.sequence), **changes
                )
                self._unsaved = {}

    def write_with(self, commit: Commit, write: Callable[[Database], None]) -> None:
        """Makes the commit together with its histories. A damaged page of theirs never holds it back."""
        changes = commit.changes_to_state()
        store = partial(self._store.write, adds=sum(map(len, commit.templates)), urgent=commit.shuts_out)

        def with_histories(database: Database, *, indexed: bool) -> None:
            changed = self._unsaved | self._after(commit)
            write(database)
            histories.put(database, changed, commit.sequence, indexed=indexed)

        for indexed in (True, False):
            try:
                store(partial(with_histories, indexed=indexed), **changes)
            except StorageError as error:
                if error.reason != "damaged":
                    raise
            else:
                self._unsaved = {}
                return
        lost = replace(commit.state, **changes).with_histories_lost()
        store(write, **vars(lost))
        self._unsaved = {}
        log.error("What a change withdrew could not be written down.")
        if not files.lost_withdrawals(self._store.folder):
            with suppress(OSError):
                files.set_aside(self._store.folder / files.WITHDRAWALS)

    def _after(self, commit: Commit) -> dict[int, History]:
        """The histories that the commit changes, as they will be."""
        change, people = commit.change, commit.after | commit.before
        kept = self._kept(people)
        before = {subject: kept.get(subject) or self._first(record) for subject, record in people.items()}
        lost: dict[int, list[str]] = {}
        for print_id in commit.removed.ids.tolist():
            if (found := self._store.read(prints.described, print_id)) and found[2] and not change.mends:
                lost.setdefault(found[0], []).append(found[2])
        added = {stored.digest for stored in change.prints}
        after = {}
        for subject, record in people.items():
            own = before[subject]
            if new := commit.after.get(subject):
                own = replace(history.after_edit(own, record, new, from_file=change.from_file), gone=False, into=None)
                is_new = subject not in commit.before
                if is_new and change.copied and new.changed_at > new.enrolled_at:
                    own = replace(own, unknown=True)
                if is_new or name_hash(new.name) != name_hash(record.name):
                    own = replace(own, namesake=own.namesake or self._was_anothers(new))
            else:
                own = history.after_leaving(own, record, change.merged_into)
            after[subject] = history.after_prints(own, lost.get(subject, ()), added) if own.given_up or lost else own
        if (staying := change.merged_into) is not None:
            for leaving in change.gone:
                after[staying] = history.after_absorbing(
                    after[staying], commit.after[staying], leaving, before[leaving]
                )
        # A history that was only inferred must be stored now, since the commit changes what it was inferred from.
        return {subject: own for subject, own in after.items() if own != kept.get(subject, History())}

    def _was_anothers(self, record: Record) -> bool:
        """Whether somebody else has given up their name. If that cannot be read, it is assumed."""
        try:
            return bool(self.who_gave_up([name_hash(record.name)]) - {record.id})
        except StorageError:
            return True

    def _first(self, record: Record) -> History:
        """Of a person for whom none is stored."""
        since = self._store.state.histories_since
        return History(unknown=0 < record.sequence <= since and record.changed_at > record.enrolled_at)

    def _kept(self, subjects: Iterable[int]) -> dict[int, History]:
        wanted, unsaved = list(subjects), self._unsaved
        return self._store.read(histories.get, wanted) | {each: unsaved[each] for each in wanted if each in unsaved}
