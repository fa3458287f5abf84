"""The subjects' histories in the hands of the process that owns the gallery. Every commit adds to them."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

from edged.api.errors import StorageError
from edged.gallery import files, history
from edged.gallery.committing import Plan
from edged.gallery.history import History, name_hash
from edged.gallery.history_file import Header, HistoryFile, readable, sound_header
from edged.gallery.person import Person
from edged.gallery.sealing import Seal
from edged.gallery.store import Store

WITHDRAWALS_MARK = "withdrawals"
"""A gallery with this mark has had the file, so that its absence is a loss."""

Result = TypeVar("Result")
log = logging.getLogger("edged.gallery")


class Withdrawals:
    """Any thread may use it. No fault of its file ever holds back a removal or a suspension."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._file = HistoryFile(store.folder, Seal(store.root.keyring.secret))
        self._lock = threading.RLock()
        self._unsaved: dict[int, History] = {}
        self._unread: set[int] = set()
        """Those of the unsaved whose stored history could not be read, and is still to be joined to them."""
        self._given_up: dict[bytes, tuple[int, ...]] | None = None
        """Who has given up each name and print. It is read when it is first needed."""
        self.failure: str | None = None
        """Why the latest write failed. What it held waits in memory."""
        if WITHDRAWALS_MARK not in store.marks and not self._file.path.exists():
            self._begin({})
        self._header = self._mending(self._file.header)

    def of(self, person: Person) -> History:
        with self._lock:
            return self._kept([person.id]).get(person.id) or self._first(person)

    def of_id(self, subject: int) -> History:
        return self._kept([subject]).get(subject) or History()

    def who_gave_up(self, hashes: Iterable[bytes]) -> set[int]:
        """The subjects, here or gone, who once had one of these names or prints."""
        with self._lock:
            if self._given_up is None:
                kept = self._mending(lambda: dict(self._file.histories(given_up=True)))
                self._given_up = {}
                self._index(kept | self._unsaved)
            return {subject for one in hashes for subject in self._given_up.get(one, ())}

    def note_read(
        self, source: str, readings: Iterable[tuple[Person, Mapping[str, Any]]], *, vouched: bool = False
    ) -> None:
        """Remembers what a source said of each person. Call it in a transaction.

        It is written with the next `save`, since a reading that a crash loses is only made again.
        If the operator has `vouched` for it, it means these people, and nobody who had their names before.
        """
        with self._lock:
            changed = {}
            for person, reading in readings:
                old = self.of(person)
                read = {**old.read, source: {**old.read.get(source, {}), **reading}}
                if (new := replace(old, read=read, namesake=old.namesake and not vouched)) != old:
                    changed[person.id] = new
            self._unsaved |= changed

    def note_return(self, person: Person, former: History, *, vouched: bool) -> None:
        """A removed person is back, and what was withdrawn from them stays so. Call it in a transaction."""
        with self._lock:
            own = self.of(person)
            joined = replace(own.joined(former), absorbed=own.absorbed, namesake=own.namesake and not vouched)
            joined = joined if vouched else replace(joined, given_up=own.given_up)
            self.save({person.id: history.after_edit(joined, person, person, from_file=True)})

    def take_in(self, departures: Callable[[], Mapping[int, int | None]]) -> None:
        """Once, adds the removals and merges from before the file began, by id alone."""
        if self._header.lacks_journal:
            with self._lock, suppress(StorageError):
                gone = departures()
                new = [(each, History(gone=True, into=gone[each])) for each in gone.keys() - self._kept(gone).keys()]
                header = replace(self._header, lacks_journal=False)
                self._file.put(new, header)
                self._header = header

    def mend(self, backup: HistoryFile | None) -> None:
        """Reads the whole file, so that any damage is met. One that has begun again takes in the backup's histories."""
        with self._lock:
            self._mending(self._file.verify)
            if backup and (header := sound_header(backup)) and header.identity != self._header.identity:
                saved = readable(backup)
                kept = self._kept(saved)
                for subject, own in kept.items():
                    read = {} if own.gone else {**saved[subject].read, **own.read}
                    saved[subject] = replace(own.joined(saved[subject]), read=read)
                self.save(saved)

    @contextmanager
    def recording(self, plan: Plan) -> Iterator[None]:
        """Around a commit. What it withdraws is on disk before it, and what it gives back only after."""
        with self._lock:
            before, after = self._histories(plan)
            cautious = {subject: new.joined(before[subject]) for subject, new in after.items()}
            if taken := {subject: new for subject, new in cautious.items() if new != before[subject]}:
                self.save(taken)
        yield
        if given := {subject: new for subject, new in after.items() if new != cautious[subject]}:
            self.save(given)

    def save(self, histories: Mapping[int, History]) -> None:
        """Also writes what is waiting, and what could not be written before."""
        with self._lock:
            self._unsaved.update(histories)
            self._index(histories)
            if not self._unsaved:
                return
            try:
                whole = self._unsaved | self._kept(self._unread)
                self._store.reserve.even_if_full(lambda: self._mending(lambda: self._file.put(whole.items())))
            except StorageError as error:
                if not self.failure:
                    log.error("What is withdrawn cannot be written down: %s", error.message)
                self.failure = error.message
            else:
                self._unsaved, self._unread, self.failure = {}, set(), None

    def _index(self, histories: Mapping[int, History]) -> None:
        if (index := self._given_up) is not None:
            for subject, own in histories.items():
                index |= {one: tuple({*index.get(one, ()), subject}) for one in own.given_up}

    def _histories(self, plan: Plan) -> tuple[dict[int, History], dict[int, History]]:
        """Of everybody whom the commit touches, as they are and as they will be."""
        change, people = plan.change, plan.after | plan.before
        try:
            kept = self._kept(people)
        except StorageError as error:
            log.error("What was withdrawn before cannot be read: %s", error.message)
            kept = {subject: self._unsaved[subject] for subject in people.keys() & self._unsaved.keys()}
            self._unread |= people.keys() - kept.keys()
        before = {subject: kept.get(subject) or self._first(person) for subject, person in people.items()}
        lost: dict[int, list[str]] = {}
        for stored in self._store.fetch(plan.removed.ids.tolist()).values():
            lost.setdefault(stored.owner, []).append(stored.digest)
        added = {stored.digest for stored in change.prints}
        after = {}
        for subject, person in people.items():
            own = before[subject]
            if new := plan.after.get(subject):
                own = replace(history.after_edit(own, person, new, from_file=change.from_file), gone=False, into=None)
                is_new = subject not in plan.before
                if is_new and change.copied and new.changed_at > new.enrolled_at:
                    own = replace(own, unknown=True)
                if is_new or name_hash(new.name) != name_hash(person.name):
                    own = replace(own, namesake=own.namesake or self._was_anothers(new))
            else:
                own = history.after_leaving(own, person, change.merged_into)
            after[subject] = history.after_prints(own, lost.get(subject, ()), added) if own.given_up or lost else own
        if (staying := change.merged_into) is not None:
            for leaving in change.gone:
                after[staying] = history.after_absorbing(after[staying], plan.after[staying], leaving, before[leaving])
        # A history that was only inferred must be stored now, since the commit changes what it was inferred from.
        return {subject: kept.get(subject, History()) for subject in people}, after

    def _was_anothers(self, person: Person) -> bool:
        """Whether somebody else has given up their name. If that cannot be read, it is assumed."""
        try:
            return bool(self.who_gave_up([name_hash(person.name)]) - {person.id})
        except StorageError:
            return True

    def _first(self, person: Person) -> History:
        """Of a person for whom none is stored."""
        return History(unknown=0 < person.sequence <= self._header.since and person.changed_at > person.enrolled_at)

    def _kept(self, subjects: Iterable[int]) -> dict[int, History]:
        with self._lock:
            wanted = list(subjects)
            stored = self._mending(lambda: self._file.get(wanted)) if wanted else {}
            for subject in filter(self._unsaved.__contains__, wanted):
                old, new = stored.get(subject), self._unsaved[subject]
                stored[subject] = new.joined(old) if old and subject in self._unread else new
            return stored

    def _mending(self, use: Callable[[], Result]) -> Result:
        try:
            return use()
        except StorageError as error:
            if error.reason != "damaged":
                raise
            salvaged = readable(self._file)
            with files.storage_errors(self._file.path):
                kept = files.set_aside(self._file.path)
            log.error("%s was damaged or missing. It is kept as %s, and begins again.", self._file.path, kept.name)
            self._begin(salvaged)
            return use()

    def _begin(self, histories: Mapping[int, History]) -> None:
        self._header = header = Header(self._store.sequence, lacks_journal=self._store.sequence > 0)
        self._store.reserve.even_if_full(lambda: self._file.create(header, histories.items()))
