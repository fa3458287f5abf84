"""Copies the events of the gallery's changes into the journal, each exactly once, across crashes and restores."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from edged.api.errors import EdgedError, StorageError
from edged.api.events import Event
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.service.journal import queries
from edged.service.journal.database import Kind
from edged.service.journal.journal import Journal

CURSOR = "changes"


class ChangeCopier:
    def __init__(self, gallery: Gallery, journal: Journal) -> None:
        self._gallery = gallery
        self._journal = journal
        self._copied: int | None = None
        """The last change that the journal has, where that is known."""
        self._forgotten = 0
        gallery.listeners.append(self._follow)
        self.catch_up()

    def _follow(self, sequence: int, change: Change) -> None:
        if self._copied != sequence - 1:
            self.catch_up()
        elif not self._journal.failure:
            with suppress(StorageError):
                self._copy(sequence, change.events)
                self._copied = sequence

    def catch_up(self) -> None:
        if self._copied == self._gallery.sequence or self._journal.failure:
            return
        with self._gallery.transaction(), suppress(StorageError):
            epoch, cursor = self._journal.mark(CURSOR) or (None, 0)
            restored = epoch != self._gallery.epoch
            events = [event for _, own in self._gallery.changes(0 if restored else cursor) for event in own]
            self._copy(self._gallery.sequence, self._unknown(events) if restored else events)
            self._journal.unmerge(lambda subject: self._gallery.record(subject) is not None)
            self._copied = self._gallery.sequence

    def _unknown(self, events: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
        """The events that the journal lacks. A backup may hold changes that it has from before the restore."""
        with self._journal.reading() as database:
            return [event for event in events if not queries.holds(database, Event(**event))]

    def _copy(self, sequence: int, events: Sequence[Mapping[str, Any]]) -> None:
        self._journal.append(
            Kind.CHANGE, [Event(**event) for event in events], {CURSOR: (self._gallery.epoch, sequence)}
        )

    def settle(self) -> None:
        """Lets the gallery forget the events that the journal has on disk."""
        self.catch_up()
        if (copied := self._copied or 0) > self._forgotten:
            with suppress(EdgedError):
                self._journal.sync()
                self._gallery.forget_changes(copied)
                self._forgotten = copied
