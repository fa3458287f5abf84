"""An open gallery, which keeps the store and the snapshot in step."""

import logging
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgpack

from edged.api.errors import EdgedError, StorageError
from edged.api.fleet import MARK as FLEET_MARK
from edged.core import sqlite
from edged.extraction.model import Model
from edged.gallery import files, fitting, opening, projections
from edged.gallery.change import Change
from edged.gallery.commit import Commit
from edged.gallery.eraser import Eraser
from edged.gallery.folder import require
from edged.gallery.indexing import Generation
from edged.gallery.memory.snapshot import Snapshot
from edged.gallery.record import Record
from edged.gallery.stamps import stamp_of
from edged.gallery.store import cards, locks, prints, records
from edged.gallery.store.header import Header
from edged.gallery.store.store import Store
from edged.gallery.store.templates import Templates
from edged.gallery.stored_print import StoredPrint
from edged.gallery.withdrawals import Withdrawals
from edged.index.cascade import Cascade
from edged.index.columns import Basis, Columns
from edged.pattern import Classifier

FIRST_PAGE, LARGEST_PAGE = 128, 32_768
"""Records that a listing reads at a time. Each page is twice the one before."""
MOST_ROUNDS = 8
"""How often re-indexing catches up with the changes before it holds them back for the last few."""

Result = TypeVar("Result")
log = logging.getLogger("edged.gallery")
_open: "weakref.WeakSet[Gallery]" = weakref.WeakSet()


@dataclass(frozen=True)
class Transaction:
    commit: Callable[[Change], int]
    """Makes the change, all or none, and returns its sequence once it is on disk and in the snapshot."""


class Gallery:
    """Any thread may use it. Read `snapshot` once for a request, and change nothing except in a `transaction`."""

    def __init__(self, folder: Path, model: Model, *, create: bool = True, key: Path | None = None) -> None:
        self.folder = folder
        self.listeners: list[Callable[[int, Change], None]] = []
        """Called after each commit, inside its transaction, and with all that the change came to touch."""
        self.give_way: Callable[[], None] = lambda: None
        """Re-indexing in the background calls this before each print. It may wait while searches run."""
        self.mended = 0
        """How many damaged files were mended as the gallery opened."""
        self._forgotten = 0
        self._next: fitting.NextSnapshot | None = None
        self._refitting, self._publishing = threading.Lock(), threading.Lock()
        self._forked = self._closed = self._stopping = False
        with ExitStack() as opened, files.storage_errors(folder):
            if not create:
                require(folder)
            folder.mkdir(0o700, parents=True, exist_ok=True)
            opened.enter_context(locks.own(folder))
            opening.prepare(folder, key)
            self._load_or_mend(model, key)
            opened.callback(self._store.close)
            self.withdrawals = Withdrawals(self._store)
            self._eraser = Eraser(self._store, self._templates)
            self._is_outdated = stamp_of(self._wanted_basis({})) != self._store.state.stamp
            self._opened = opened.pop_all()
        _open.add(self)

    @property
    def sequence(self) -> int:
        """Of the last change."""
        return self._store.state.sequence

    @property
    def unused(self) -> bool:
        """Whether it has never held anybody."""
        return not (self.sequence or self.snapshot.subjects)

    @property
    def epoch(self) -> str:
        """New after a restore."""
        return self._store.state.epoch

    @property
    def secret(self) -> bytes:
        """The gallery's key, from which the journal's is derived."""
        return self._store.keyring.secret

    @property
    def encrypted(self) -> bool:
        return self._store.keyring.encrypted

    @property
    def unerased(self) -> int:
        """How many removed prints and outdated records are still on disk."""
        return self._eraser.waiting

    @property
    def damaged(self) -> frozenset[int]:
        """The quarantined prints. They stay in the snapshot, and `fetch` leaves them out."""
        return self._templates.quarantine.ids

    @property
    def faulty(self) -> bool:
        """Whether the store has a damaged page other than a print's, or a record that one has cost."""
        return self._store.faulty or bool(self._store.state.lost_records)

    @property
    def lost_records(self) -> tuple[int, ...]:
        """The subjects whose records were damaged, and are stood in for by suspended ones."""
        return self._store.state.lost_records

    @property
    def reindexing(self) -> bool:
        """Whether re-indexing is under way, or waits for `follow_shipped`."""
        return self._refitting.locked() or self._is_outdated

    def require_open(self) -> None:
        if self._forked:
            message = "The gallery belongs to the process that opened it, and this is a fork of that process."
            raise StorageError(f"{message} Run `edged serve`, and use a Client in each process.", reason="forked")
        if self._closed:
            raise StorageError("The gallery is closed.", reason="closed")

    def tidy(self) -> None:
        """Call it about once a second, from one thread. It erases what was removed, and writes what is waiting."""
        self.require_open()
        with suppress(StorageError):
            self.withdrawals.save()
        self._eraser.erase_when_due()

    def close(self) -> None:
        """Erases whatever is still to be erased, brings the projections file up to date, and lets the folder go."""
        if self._forked or self._closed:
            return
        self._closed = True
        with self._refitting, self._store.writing, self._opened:
            with suppress(StorageError):
                self.withdrawals.save()
            self._eraser.erase()
            if self._loaded != (self.sequence, self._generation):
                with suppress(StorageError), projections.opened(self.folder) as stored:
                    for _ in self._generation.blocks(stored):
                        pass

    def record(self, subject: int) -> Record | None:
        return self._published(self._read(records.get, int(subject)))

    def named(self, name: str) -> Record | None:
        return self._published(self._read(records.named, name))

    def card_holders(self, card: str) -> list[Record]:
        """One at most, except on a fleet's door for the moment in which a card changes hands."""
        return list(filter(None, map(self._published, self._read(cards.holders, card))))

    def records(
        self,
        after: str = "",
        groups: frozenset[str] | None = None,
        search: str | None = None,
        *,
        without_prints: bool = False,
    ) -> Iterator[Record]:
        """In order of name. `search` is part of a name or of a detail's value, whatever its case and accents."""
        start: bytes | None = records.first_key(after)
        size, snapshot = FIRST_PAGE, self.snapshot
        members = snapshot.subjects if groups is None else snapshot.members(groups).subjects
        is_common = not (search or without_prints) and (groups is None or members**2 > FIRST_PAGE * snapshot.subjects)
        while start is not None:
            found, start = self._read(
                records.page, start, size, records.Wanted(groups, search, without_prints), is_common
            )
            yield from (record for record in found if record.name > after)
            size = min(2 * size, LARGEST_PAGE)

    def groups(self) -> dict[str, int]:
        return self.snapshot.groups()

    def due(self, now: float) -> list[int]:
        return self._read(records.due, now)

    def changed_since(self, after: tuple[int, int], limit: int) -> list[tuple[int, int]]:
        """The sequence of each subject's last change or removal, with their id: the first `limit` above `after`."""
        return self._read(records.changed_since, after, limit)

    def fetch(self, ids: Iterable[int]) -> dict[int, StoredPrint]:
        """Prints by id. One is missing if it has been erased since an old snapshot, or is quarantined."""
        self.require_open()
        return self._templates.fetch(ids)

    def prints_of(self, subject: int) -> tuple[list[StoredPrint], Columns]:
        """A person's sound prints in order of finger, and of storage within a finger."""
        snapshot, generation = self.snapshot, self._generation
        if generation.basis is not snapshot.basis:  # re-indexing is ending just now
            with self._store.writing:
                snapshot, generation = self.snapshot, self._generation
        found = self.fetch(snapshot.holdings([subject])[subject])
        found = dict(sorted(found.items(), key=lambda item: (item[1].finger, item[0])))
        return list(found.values()), generation.rows(found)

    def damaged_prints(self, subject: int) -> list[tuple[int, str]]:
        """The finger and the digest of each of a subject's quarantined prints."""
        ids = sorted(self.damaged.intersection(self.snapshot.holdings([subject])[subject])) if self.damaged else []
        return [self.described(print_id)[1:] for print_id in ids]

    def described(self, print_id: int) -> tuple[int, int, str]:
        """A print's subject, finger and digest, known even if it is damaged, and empty once it is removed."""
        return self._read(prints.described, print_id) or (0, 0, "")

    def mark(self, name: str) -> bytes | None:
        return self._store.state.marks.get(name)

    def changes(self, after: int) -> Iterator[tuple[int, list[dict[str, Any]]]]:
        """Those that had events, in order, as far as they are not forgotten."""
        rows = self._read(
            lambda database: list(sqlite.readable_rows(database, "events", "value", self._store.note_fault))
        )
        return (
            (sequence, msgpack.unpackb(events)) for sequence, events in rows if sequence > max(after, self._forgotten)
        )

    def forget_changes(self, through: int) -> None:
        """Costs no write of its own, so they may be back after a restart."""
        self._forgotten = max(self._forgotten, min(through, self.sequence))

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Keeps other writers out, so that what is read inside still holds at `commit`. It may be nested."""
        self.require_open()
        with self._store.writing:
            yield Transaction(self._commit)

    def install(
        self, classifier: Classifier | None, cascade: Cascade | None, pause: Callable[[], None] | None = None
    ) -> None:
        """Switches to a site's own classifier or cascade. `pause` comes before each print, and may wait or raise."""
        own = {"site_classifier": classifier, "site_cascade": cascade}
        self._refit(pause, {name: True for name, part in own.items() if part is not None}, classifier, cascade)

    def reset_fitted(self, pause: Callable[[], None] | None = None) -> None:
        """Goes back to the shipped classifier and cascade, and to following those of later versions."""
        self._refit(pause, {"site_classifier": False, "site_cascade": False})

    def follow_shipped(self) -> None:
        """Re-indexes the gallery while it is in use, if this edged ships another classifier or cascade than it has."""
        try:
            self._refit(None, {})
        except EdgedError as error:
            if error.reason != "closed":
                log.error("Re-indexing stopped, and begins again at the next start: %s", error.message)
        finally:
            self._is_outdated = False

    def stop_indexing(self) -> None:
        """Ends any re-indexing, for a gallery that is about to be closed."""
        self._stopping = True

    def _read(self, action: Callable[..., Result], *arguments: Any) -> Result:
        self.require_open()
        return self._store.read(action, *arguments)

    def _published(self, record: Record | None) -> Record | None:
        """Waits for a commit under way, so that a new record is never joined to the prints of the snapshot before."""
        if record and record.sequence > self._published_sequence:
            with self._publishing:
                pass
        return record

    def _load_or_mend(self, model: Model, key: Path | None) -> None:
        """Damage that an earlier run met is mended first, and damage that loading meets is mended after it."""
        if not (self.folder / files.FAULT).exists():
            try:
                self._load(model, key)
                if not self._store.faulty:
                    return
                self._store.close()
            except StorageError:
                if not (self.folder / files.FAULT).exists():
                    raise
        self.mended = opening.mend(self.folder, key)
        self._load(model, key)

    def _load(self, model: Model, key: Path | None) -> None:
        self._store = store = Store(self.folder, Header.read(self.folder, key))
        try:
            opening.require_heads_own(self.folder, self.epoch, self.sequence, self.mark(FLEET_MARK))
            self._templates = Templates(store)
            with projections.opened(self.folder) as stored:
                basis = fitting.stored_basis(store, model, stored)
                self._generation = Generation(store, self._templates, basis, store.state.generation)
                fitting.adopt(store, self._generation)
                pieces = (Columns.from_bytes(rows, basis.cascade.stages) for rows in self._generation.blocks(stored))
                self.snapshot = Snapshot.of(basis, pieces, store.read(records.memberships))
            if (self.snapshot.subjects, self.snapshot.prints) != (store.state.subjects, store.state.prints):
                store.note_fault()
                raise files.damaged(store.path, "it does not hold as many subjects and prints as it has counted")
            self._loaded, self._published_sequence = (self.sequence, self._generation), self.sequence
        except BaseException:
            store.close()
            raise

    def _commit(self, change: Change) -> int:
        with self.transaction():
            self.require_open()
            commit = self._store.read(Commit.of, change, self._store.state, self.snapshot, self.damaged)
            snapshot = self.snapshot.changed(commit.added, commit.removed, commit.before, commit.after)
            with self._publishing:
                self.withdrawals.write_with(commit, partial(commit.write, forgotten=self._forgotten))
                self.snapshot, self._published_sequence = snapshot, commit.sequence
            removed = commit.removed.ids.tolist()
            self._eraser.note(removed, commit.outdates)
            if self._next:
                self._next.commits.append(commit)
            gone = [subject for subject in commit.before if subject not in commit.after]
            done = replace(
                change, records=list(commit.after.values()), gone=gone, columns=commit.added, removed=removed
            )
            for listener in list(self.listeners):
                try:
                    listener(commit.sequence, done)
                except Exception:  # the change is made, so its caller must not hear that it failed
                    log.exception("A listener failed on change %d.", commit.sequence)
            return commit.sequence

    def _wanted_basis(self, changes: dict[str, bool]) -> Basis:
        state = self._store.state
        own = {"site_classifier": state.site_classifier, "site_cascade": state.site_cascade} | changes
        return fitting.wanted_basis(self._store, self.snapshot.basis.model, **own)

    def _refit(
        self,
        pause: Callable[[], None] | None,
        changes: dict[str, bool],
        classifier: Classifier | None = None,
        cascade: Cascade | None = None,
    ) -> None:
        """Searches and changes go on meanwhile. The state is written last, and until then the old columns count."""

        def between_prints() -> None:
            self.require_open()
            if self._stopping:
                raise StorageError("The gallery is being closed.", reason="closed")
            (pause or self.give_way)()

        self.require_open()
        with self._refitting:
            self.require_open()
            store, present = self._store, self._generation
            basis = self._wanted_basis(changes)
            basis = Basis(basis.model, classifier or basis.classifier, cascade or basis.cascade)
            generation = Generation(store, self._templates, basis, 1 - present.number)
            if stamp_of(basis) == stamp_of(present.basis):
                if changes:
                    store.write(lambda _: None, **changes)
                return
            log.info("The gallery is re-indexed, for another classifier or cascade, while it is in use.")
            generation.clear(between_prints)
            self._next = following = fitting.NextSnapshot(store, generation, between_prints)
            try:
                following.build()
                for _ in range(MOST_ROUNDS):
                    following.catch_up()
                with store.writing:
                    following.catch_up(pausing=False)
                    fitting.store_basis(store, generation, **changes)
                    self.snapshot, self._generation = following.snapshot, generation
            finally:
                self._next = None
            with suppress(StorageError):  # the switch is made, and the next re-indexing clears what is left
                present.clear(between_prints)


def _refuse_in_child() -> None:
    for gallery in _open:
        gallery._forked = True


os.register_at_fork(after_in_child=_refuse_in_child)
