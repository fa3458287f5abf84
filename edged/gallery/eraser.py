"""Takes what was removed off the disk, and mends the files that were found flawed, by rewriting their segments."""

import logging
import threading
from contextlib import suppress

from edged.api.errors import EdgedError, StorageError
from edged.gallery.segment import by_segment
from edged.gallery.store import Store

ERASE_SECONDS = 5.0
"""A removal waits one to two of these for erasure, so that searches under way finish and removals share a rewrite."""

log = logging.getLogger("edged.gallery")


class Eraser:
    def __init__(self, store: Store, changing: threading.RLock) -> None:
        self._store = store
        self._changing = changing
        self.mended = 0

    def run(self, closing: threading.Event) -> None:
        due = self._store.unerased
        while not closing.wait(ERASE_SECONDS):
            waiting = self._store.unerased
            try:
                self.erase(due & waiting, closing)
            except EdgedError as error:
                log.error("A file of the gallery could not be rewritten to erase or mend it: %s", error.message)
            due = waiting

    def erase(self, entries: frozenset[int], stop: threading.Event | None = None) -> None:
        """A segment that cannot be rewritten does not keep the others from it."""
        failure = None
        flawed = {segment.number for segment in self._store.segments if segment.flawed}
        for number in sorted(flawed.union(by_segment(entries))):
            if stop and stop.is_set():
                return
            segment = self._store.segments[number]
            try:
                with self._changing:
                    self._store.rewrite(segment)
                    with suppress(StorageError):
                        self._store.reserve.keep()
            except EdgedError as error:
                failure = error
                continue
            if number in flawed:
                self.mended += 1
                log.warning("%s was damaged, and has been mended. Check the disk.", segment.path)
        if failure:
            raise failure
