"""Takes what was removed or overwritten off the disk."""

import logging
import time
from collections.abc import Sequence

from edged.api.errors import StorageError
from edged.gallery.store import prints
from edged.gallery.store.store import Store
from edged.gallery.store.templates import Templates

ERASE_SECONDS = 3.0
"""A removal waits one to two of these for erasure, so that searches under way finish and removals share the writes."""

log = logging.getLogger("edged.gallery")


class Eraser:
    def __init__(self, store: Store, templates: Templates) -> None:
        self._store = store
        self._templates = templates
        self._prints = frozenset(store.read(prints.removed, store.note_fault))
        """Removed, and not yet deleted."""
        self._due = self._prints
        self._in_log = 0
        """How many deleted prints and outdated records SQLite's log and file may still hold."""
        self._inherited = True
        """An earlier owner may have left some there too."""
        self._next = time.monotonic() + ERASE_SECONDS

    @property
    def waiting(self) -> int:
        return len(self._prints) + self._in_log

    def note(self, removed: Sequence[int], outdated: int) -> None:
        """After each commit, in its transaction."""
        if removed:
            self._prints = self._prints.union(removed)
            self._templates.quarantine.discard(removed)
        self._in_log += outdated

    def erase_when_due(self) -> None:
        if time.monotonic() >= self._next:
            waiting = self._prints
            self.erase(self._due & waiting)
            self._due, self._next = waiting, time.monotonic() + ERASE_SECONDS

    def erase(self, ids: frozenset[int] | None = None) -> None:
        """Of the removed prints, these or all."""
        store = self._store
        try:
            erased = self._templates.erase(sorted(self._prints if ids is None else ids))
            with store.writing:
                self._in_log = in_log = self._in_log + len(erased)
                self._prints = self._prints.difference(erased)
            if (in_log or self._inherited or ids is None) and store.empty_log():
                with store.writing:
                    self._in_log, self._inherited = self._in_log - in_log, False
        except StorageError as error:
            log.error("What was removed could not be erased yet: %s", error.message)
