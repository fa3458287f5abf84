"""Which classifier and cascade a gallery's columns are worked out with, and the switch to others while it is in use."""

import logging
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from edged.core import sqlite
from edged.extraction.model import Model
from edged.gallery.commit import Commit
from edged.gallery.indexing import Generation
from edged.gallery.memory.snapshot import Snapshot
from edged.gallery.meter import Meter
from edged.gallery.projections import Projections
from edged.gallery.stamps import stamp_of
from edged.gallery.store import prints, records, schema
from edged.gallery.store.prints import BLOCK_PRINTS, Holdings
from edged.gallery.store.schema import Database, Fitted
from edged.gallery.store.store import Store
from edged.index.cascade import Cascade
from edged.index.columns import Basis
from edged.pattern import Classifier

log = logging.getLogger("edged.gallery")


def stored_basis(store: Store, model: Model, projections: Projections) -> Basis:
    """That of the stored columns, if `model` can search them."""
    state = store.state
    if state.model != model.name:
        if state.site_cascade:
            log.warning("The site's cascade was fitted to another model, so the shipped one is used. Train again.")
        return wanted_basis(store, model, site_classifier=state.site_classifier, site_cascade=False)
    read = partial(store.read, schema.value_of, "fitted")
    key = sqlite.key_for(store.keyring.secret, "classifier")
    classifier = projections.get("classifier", key, state.stamp, partial(read, Fitted.CLASSIFIER))
    return Basis.of(model, classifier, read(Fitted.CASCADE))


def wanted_basis(store: Store, model: Model, *, site_classifier: bool, site_cascade: bool) -> Basis:
    """With the stored part where it is the site's own, and otherwise with the one that edged ships."""
    read = partial(store.read, schema.value_of, "fitted")
    classifier = Classifier.from_bytes(read(Fitted.CLASSIFIER)) if site_classifier else Classifier.default()
    return Basis(model, classifier, Cascade.from_bytes(read(Fitted.CASCADE)) if site_cascade else Cascade.default())


def store_basis(store: Store, generation: Generation, **changes: Any) -> None:
    basis = generation.basis
    parts = {Fitted.CLASSIFIER: basis.classifier.to_bytes(), Fitted.CASCADE: basis.cascade.to_bytes()}
    changes |= {"model": basis.model.name, "stamp": stamp_of(basis), "generation": generation.number}
    store.write(lambda database: database.executemany("REPLACE INTO fitted VALUES (?, ?)", parts.items()), **changes)


def adopt(store: Store, generation: Generation) -> None:
    """As a gallery opens: gives up the stored columns if they are of another basis."""
    state, basis = store.state, generation.basis
    if state.stamp != stamp_of(basis):
        if state.prints:
            log.warning(
                "%d prints must be re-indexed for model %s before the gallery opens.", state.prints, basis.model.name
            )
        generation.clear()
    if (state.model, state.stamp) != (basis.model.name, stamp_of(basis)):
        store_basis(store, generation, site_cascade=state.site_cascade and state.model == basis.model.name)


class NextSnapshot:
    """A snapshot under another basis. It is built with no lock held, and then follows the commits made meanwhile."""

    def __init__(self, store: Store, generation: Generation, pause: Callable[[], None]) -> None:
        self.commits: deque[Commit] = deque()
        """Whoever commits adds to it, from before `build` on."""
        self._store = store
        self._generation = generation
        self._pause = pause
        self._meter = Meter("Re-indexing", store.state.prints, logging.INFO)

    def build(self) -> None:
        self._sequence, holdings, alike = self._store.read(_everything)
        pieces = (holdings[start : start + BLOCK_PRINTS] for start in range(0, len(holdings), BLOCK_PRINTS))
        columns = (self._generation.completed(piece, self._meter, self._pause) for piece in pieces)
        self.snapshot = Snapshot.of(self._generation.basis, columns, alike)

    def catch_up(self, *, pausing: bool = True) -> None:
        """With the commits that are waiting now."""
        for commit in (self.commits.popleft() for _ in range(len(self.commits))):
            if commit.sequence > self._sequence:
                added = commit.added
                holdings = prints.as_holdings(zip(added.ids, added.owners, added.fingers, strict=True))
                columns = self._generation.completed(holdings, self._meter, self._pause if pausing else lambda: None)
                self.snapshot = self.snapshot.changed(columns, commit.removed, commit.before, commit.after)


def _everything(database: Database) -> tuple[int, Holdings, list[records.Alike]]:
    with database:
        state = schema.State.read(database)
        holdings, alike = prints.holdings(database, 0, state.next_print), records.memberships(database)
    return state.sequence, holdings, alike
