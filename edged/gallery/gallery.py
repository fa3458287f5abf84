"""An open gallery, which keeps the files and the snapshot in step and erases what is removed."""

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from edged.api.errors import EdgedError, StorageError
from edged.extraction.model import Model
from edged.gallery import files
from edged.gallery.root import Root, exists, finish_restore, require
from edged.gallery.segment import Stored, by_segment
from edged.gallery.snapshot import Snapshot, owner_of
from edged.gallery.store import Store
from edged.index.cascade import Cascade
from edged.index.columns import Basis, Columns
from edged.pattern import Classifier

ERASE_SECONDS = 5.0
"""A removal waits one to two of these for erasure, so that searches under way finish and removals share a rewrite."""

log = logging.getLogger("edged.gallery")


class Gallery:
    """Read `snapshot` once for a request. Hold `changing` from the last look at it until `commit` returns."""

    def __init__(self, folder: Path, model: Model, *, create: bool = True) -> None:
        self.changing = threading.RLock()
        self._closing = threading.Event()
        with ExitStack() as opened:
            with files.storage_errors(folder):
                if not create:
                    require(folder)
                folder.mkdir(0o700, parents=True, exist_ok=True)
                opened.enter_context(files.own(folder))
                finish_restore(folder)
                if not exists(folder):
                    _first_root(model).write(folder)
                    files.sync(folder.absolute().parent)
            self._store = Store(folder, Root.read(folder))
            opened.callback(self._store.close)
            self.snapshot = self._indexed_with(self._basis_for(model))
            self._opened = opened.pop_all()
        self._eraser = threading.Thread(target=self._erase_regularly, name="edged-eraser", daemon=True)
        self._eraser.start()

    @property
    def unerased(self) -> int:
        return len(self._store.unerased)

    def require_open(self) -> None:
        if self._closing.is_set():
            raise StorageError("The gallery is closed.", reason="closed")

    def close(self) -> None:
        """Erases whatever is still to be erased, and lets the folder go."""
        if self._closing.is_set():
            return
        self._closing.set()
        self._eraser.join()
        with self.changing, self._opened:
            self._erase(self._store.unerased)

    def fetch(self, ids: Iterable[int]) -> dict[int, Stored]:
        """Prints by id. One from an old snapshot is missing if it has been erased since."""
        return self._store.fetch(ids)

    def prints_of(self, subject: str) -> tuple[list[Stored], Columns]:
        """A subject's prints in order of finger, and of storage within a finger."""
        columns = self.snapshot.owned_by(np.array([owner_of(subject)], np.uint64))
        found = self.fetch(columns.ids.tolist())
        own = [print_id in found and found[print_id].subject == subject for print_id in columns.ids.tolist()]
        columns = columns[np.array(own, np.bool_)]
        columns = columns[np.lexsort((columns.ids, columns.fingers))]
        return [found[print_id] for print_id in columns.ids.tolist()], columns

    def subjects(self, after: str = "") -> Iterator[str]:
        return self._store.subjects(after)

    def commit(
        self, prints: Sequence[Stored] = (), columns: Columns | None = None, removed: Columns | None = None
    ) -> None:
        """Adds and removes prints, all or none, and returns once that is on disk and in the snapshot."""
        with self.changing:
            self.require_open()
            nothing = Columns.zeros(0, self.snapshot.basis.cascade.stages)
            removed = removed or nothing
            owners = np.array([owner_of(stored.subject) for stored in prints], np.uint64)
            added = replace(columns or nothing, owners=owners)
            added = self._store.commit(self.snapshot.basis, prints, added, removed.ids.tolist())
            self.snapshot = self.snapshot.changed(added, removed)

    def install(self, classifier: Classifier | None, cascade: Cascade | None) -> None:
        """Switches to a site's own classifier or cascade. Searches go on meanwhile, and changes wait.

        The root is written last. If that is never reached, the next start brings every segment back to what it names.
        """
        with self.changing:
            self.require_open()
            old = self.snapshot.basis
            basis = Basis(old.model, classifier or old.classifier, cascade or old.cascade)
            snapshot = self._indexed_with(basis)
            root = replace(self._store.root, classifier=basis.classifier.to_bytes(), cascade=basis.cascade.to_bytes())
            self._store.set_root(replace(root, site_classifier=root.site_classifier or classifier is not None))
            self.snapshot = snapshot

    def _basis_for(self, model: Model) -> Basis:
        root = self._store.root
        if root.model != model.name:
            log.warning("The gallery was made with model %s, and is re-indexed for %s.", root.model, model.name)
            fresh = _first_root(model)
            classifier = root.classifier if root.site_classifier else fresh.classifier
            root = replace(root, model=model.name, classifier=classifier, cascade=fresh.cascade)
            self._store.set_root(root)
        return Basis.of(model, root.classifier, root.cascade)

    def _indexed_with(self, basis: Basis) -> Snapshot:
        self._store.index_with(basis)
        return Snapshot.of(basis, map(self._store.live_columns, self._store.segments))

    def _erase_regularly(self) -> None:
        due = self._store.unerased
        while not self._closing.wait(ERASE_SECONDS):
            waiting = self._store.unerased
            try:
                self._erase(due & waiting)
            except EdgedError as error:
                log.error("Removed prints are not erased yet: %s", error.message)
            due = waiting

    def _erase(self, ids: frozenset[int]) -> None:
        """A segment that cannot be rewritten does not keep the others from it."""
        failure = None
        for in_segment in by_segment(ids).values():
            try:
                with self.changing:
                    self._store.erase(frozenset(in_segment))
            except EdgedError as error:
                failure = error
        if failure:
            raise failure


def _first_root(model: Model) -> Root:
    return Root(0, model.name, Classifier.default().to_bytes(), Cascade.default().to_bytes())
