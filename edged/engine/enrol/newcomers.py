"""Who gained prints while an enrolment was searching for duplicates."""

from collections.abc import Iterator
from contextlib import contextmanager

from edged.gallery.change import Change
from edged.gallery.gallery import Gallery


class Newcomers:
    def __init__(self, gallery: Gallery) -> None:
        self._watchers: dict[int, list[int]] = {}
        gallery.listeners.append(self._note)

    @contextmanager
    def watched(self) -> Iterator[list[int]]:
        """Collects the owners of the prints that are stored from now on."""
        owners: list[int] = []
        self._watchers[id(owners)] = owners
        try:
            yield owners
        finally:
            del self._watchers[id(owners)]

    def _note(self, sequence: int, change: Change) -> None:
        for owners in list(self._watchers.values()):
            owners.extend(stored.owner for stored in change.prints)
