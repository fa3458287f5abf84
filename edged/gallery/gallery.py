"""An open gallery, which keeps the files, the roster and the snapshot in step."""

import logging
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from edged.api.errors import EdgedError, StorageError
from edged.api.fleet import MARK as FLEET_MARK
from edged.extraction.model import Model
from edged.gallery import files, locks, opening
from edged.gallery.change import Change
from edged.gallery.committing import Plan
from edged.gallery.eraser import Eraser
from edged.gallery.indexing import Generation, columns_of, live_columns, stamp_of
from edged.gallery.person import Person
from edged.gallery.root import Root, require
from edged.gallery.roster import Roster
from edged.gallery.segment import segment_of
from edged.gallery.snapshot import Snapshot
from edged.gallery.store import Store
from edged.gallery.stored import Stored
from edged.gallery.tables import Events
from edged.gallery.withdrawals import WITHDRAWALS_MARK, Withdrawals
from edged.index.cascade import Cascade
from edged.index.columns import Columns, row_type
from edged.pattern import Classifier

CAUGHT_UP = 16
"""So few new prints may be left for re-indexing to do while changes wait."""
MOST_ROUNDS = 8

log = logging.getLogger("edged.gallery")
_open: "weakref.WeakSet[Gallery]" = weakref.WeakSet()


class Transaction:
    def __init__(self, commit: Callable[[Change], int]) -> None:
        self.commit = commit


class Gallery:
    """Read `snapshot` once for a request. Hold `changing` from the last look at it until `commit` returns."""

    def __init__(self, folder: Path, model: Model, *, create: bool = True, key: Path | None = None) -> None:
        self.folder = folder
        self._changing = threading.RLock()
        self.listeners: list[Callable[[int, Change], None]] = []
        """Called after each commit, with `changing` held, and with all that the change came to touch."""
        self.give_way: Callable[[], None] = lambda: None
        """Re-indexing in the background calls this before each print. It may wait while searches run."""
        self._refitting = threading.Lock()
        self._closing = threading.Event()
        self._forked = False
        with ExitStack() as opened:
            with files.storage_errors(folder):
                if not create:
                    require(folder)
                folder.mkdir(0o700, parents=True, exist_ok=True)
                crashed = opened.enter_context(locks.own(folder))
                self._store = Store(folder, opening.root_of(folder, key), crashed=crashed)
            opened.callback(self._store.close)
            opening.require_heads_own(folder, self.epoch, self.sequence, self.mark(FLEET_MARK))
            basis = opening.basis_of(self._store, model)
            self._roster = Roster(self._store.segments, self._store.unerased)
            self.snapshot = Snapshot.of(basis, live_columns(self._store, basis), self._roster)
            self._store.rest()
            self.withdrawals = Withdrawals(self._store)
            self._opened = opened.pop_all()
        self._eraser = Eraser(self._store, self._changing)
        _open.add(self)
        self._threads = [threading.Thread(target=self._eraser.run, args=[self._closing], name="edged-eraser")]
        if stamp_of(opening.wanted_basis(self._store.root, model)) != stamp_of(basis):
            self._threads.append(threading.Thread(target=self._follow_shipped, name="edged-indexer"))
        for thread in self._threads:
            thread.daemon = True
            thread.start()

    @property
    def sequence(self) -> int:
        """Of the last change."""
        return self._store.sequence

    @property
    def unused(self) -> bool:
        """Whether it has never held anybody."""
        return not (self.sequence or self.snapshot.subjects)

    @property
    def epoch(self) -> str:
        """New after a restore."""
        return self._store.root.epoch

    @property
    def encrypted(self) -> bool:
        return self._store.root.keyring.encrypted

    @property
    def unerased(self) -> int:
        """How many removed prints and outdated records are still on disk."""
        return len(self._store.unerased)

    @property
    def damaged(self) -> frozenset[int]:
        """The quarantined prints. They stay in the snapshot, and `fetch` leaves them out."""
        return self._store.quarantine.ids

    @property
    def quarantined(self) -> int:
        return len(self.damaged)

    @property
    def mended(self) -> int:
        """How many damaged files were mended, with no loss, since the gallery was opened."""
        return self._eraser.mended

    @property
    def reindexing(self) -> bool:
        return self._refitting.locked() or any(thread.is_alive() for thread in self._threads[1:])

    def require_open(self) -> None:
        if self._forked:
            message = "The gallery belongs to the process that opened it, and this is a fork of that process."
            raise StorageError(f"{message} Run `edged serve`, and use a Client in each process.", reason="forked")
        if self._closing.is_set():
            raise StorageError("The gallery is closed.", reason="closed")

    def close(self) -> None:
        """Erases whatever is still to be erased, and lets the folder go."""
        if self._forked or self._closing.is_set():
            return
        self._closing.set()
        for thread in self._threads:
            thread.join()
        with self._refitting, self._changing, self._opened:
            self.withdrawals.save({})
            self._eraser.erase(self._store.unerased)

    def person(self, person_id: int) -> Person | None:
        self.require_open()
        return self._roster.person(int(person_id))

    def named(self, name: str) -> Person | None:
        self.require_open()
        return self._roster.named(name)

    def people(
        self, after: str = "", groups: frozenset[str] | None = None, search: str | None = None
    ) -> Iterator[Person]:
        """In order of name. `search` is part of a name or of a detail's value, whatever its case and accents."""
        self.require_open()
        return self._roster.people(after, groups, search)

    def groups(self) -> dict[str, int]:
        return self.snapshot.groups()

    def due(self, now: float) -> list[int]:
        self.require_open()
        return self._roster.due(now)

    def fetch(self, ids: Iterable[int]) -> dict[int, Stored]:
        """Prints by id. One is missing if it has been erased since an old snapshot, or is quarantined."""
        self.require_open()
        return self._store.fetch(ids)

    def prints_of(self, person_id: int) -> tuple[list[Stored], Columns]:
        """A person's sound prints in order of finger, and of storage within a finger."""
        snapshot = self.snapshot
        found = self.fetch(snapshot.holdings([person_id])[person_id])
        found = dict(sorted(found.items(), key=lambda item: (item[1].finger, item[0])))
        return list(found.values()), columns_of(self._store, found, snapshot.basis)

    def damaged_rows(self, person_id: int) -> Columns:
        """The stored rows of a person's quarantined prints, as far as those can be read."""
        basis = self.snapshot.basis
        size = row_type(basis.cascade.stages).itemsize
        ids = self.damaged.intersection(self.snapshot.holdings([person_id])[person_id])
        rows = [self._store.segments[segment_of(each)].row(stamp_of(basis), each, size) for each in ids]
        return Columns.from_bytes(b"".join(filter(None, rows)), basis.cascade.stages)

    def mark(self, name: str) -> bytes | None:
        return self._store.marks.get(name)

    def changes(self, after: int) -> Iterator[tuple[int, Events]]:
        """Those that had events, in order, as far as they are not forgotten."""
        self.require_open()
        with self._changing:
            return iter(self._store.changes(max(after, self._store.forgotten)))

    def forget_changes(self, through: int) -> None:
        """Costs no write of its own, so they may be back after a restart."""
        self._store.forgotten = max(self._store.forgotten, min(through, self.sequence))

    @property
    def secret(self) -> bytes:
        """The gallery's key, from which the journal's is derived."""
        return self._store.root.keyring.secret

    def changed_since(self, after: tuple[int, int], limit: int) -> list[tuple[int, int]]:
        """The sequence of each subject's last change or removal, with their id: the first `limit` above `after`."""
        with self._changing:
            last = self.__dict__.setdefault("_gone", {}) | {each.id: each.sequence for each in self.people()}
        return sorted(pair for subject, sequence in last.items() if (pair := (sequence, subject)) > after)[:limit]

    def damaged_prints(self, subject: int) -> list[tuple[int, str]]:
        """The finger and the digest of each of a subject's quarantined prints."""
        return [(int(finger), "") for finger in self.damaged_rows(subject).fingers]

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Keeps other writers out, so that what is read inside still holds at `commit`. It may be nested."""
        with self._changing:
            yield Transaction(self._commit)

    def _commit(self, change: Change) -> int:
        """Makes the change, all or none, and returns its sequence once it is on disk and in the snapshot."""
        self.require_open()
        with self._changing:
            self.require_open()
            marked = replace(change, marks={**change.marks, WITHDRAWALS_MARK: b""})
            plan = Plan.of(marked, self._store, self._roster, self.snapshot)
            with self.withdrawals.recording(plan):
                added, cards = plan.write(self._store, self.snapshot)
            snapshot = self.snapshot.changed(added, plan.removed, plan.before, plan.after)
            gone = [owner for owner in plan.before if owner not in plan.after]
            self._roster.change(cards, gone)
            self.snapshot = snapshot
            sequence = self.sequence
            self.__dict__.setdefault("_gone", {}).update(dict.fromkeys(gone, sequence))
            removed = plan.removed.ids.tolist()
            done = replace(change, people=list(plan.after.values()), gone=gone, columns=added, removed=removed)
            for listener in list(self.listeners):
                try:
                    listener(sequence, done)
                except Exception:  # the change is made, so its caller must not hear that it failed
                    log.exception("A listener failed on change %d.", sequence)
            return sequence

    def install(
        self, classifier: Classifier | None, cascade: Cascade | None, pause: Callable[[], None] | None = None
    ) -> None:
        """Switches to a site's own classifier or cascade. `pause` comes before each print, and may wait or raise."""

        def choose(root: Root) -> Root:
            if classifier is not None:
                root = replace(root, classifier=classifier.to_bytes(), site_classifier=True)
            return root if cascade is None else replace(root, cascade=cascade.to_bytes(), site_cascade=True)

        self._refit(choose, pause)

    def reset_fitted(self, pause: Callable[[], None] | None = None) -> None:
        """Goes back to the shipped classifier and cascade, and to following those of later versions."""
        self._refit(lambda root: replace(root, site_classifier=False, site_cascade=False), pause)

    def _refit(self, choose: Callable[[Root], Root], pause: Callable[[], None] | None) -> None:
        """Searches and changes go on meanwhile. The root is written last, and until then the old columns count."""

        def between_prints() -> None:
            self.require_open()
            (pause or self.give_way)()

        self.require_open()
        with self._refitting:
            self.require_open()
            basis = opening.wanted_basis(choose(self._store.root), self.snapshot.basis.model)
            same = stamp_of(basis) == stamp_of(self.snapshot.basis)
            generation = Generation(self._store, basis)
            for _ in range(0 if same else MOST_ROUNDS):
                if generation.catch_up(between_prints) <= CAUGHT_UP:
                    break
            with self._changing:
                snapshot = self.snapshot if same else Snapshot.of(basis, generation.stored(), self._roster)
                self._store.set_root(opening.with_basis(choose(self._store.root), basis))
                self.snapshot = snapshot

    def _follow_shipped(self) -> None:
        log.info("This edged ships another classifier or cascade. The gallery is re-indexed while it is in use.")
        try:
            self._refit(lambda root: root, None)
        except EdgedError as error:
            if error.reason != "closed":
                log.error("Re-indexing stopped, and begins again at the next start: %s", error.message)


def _refuse_in_child() -> None:
    for gallery in _open:
        gallery._forked = True
        gallery._changing = threading.RLock()  # its holder did not come along


os.register_at_fork(after_in_child=_refuse_in_child)
