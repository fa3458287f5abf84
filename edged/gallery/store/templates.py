"""The owner's way to the stored templates: it fetches them, quarantines the damaged, and erases the removed."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial

from edged.api.errors import StorageError
from edged.gallery.store import prints
from edged.gallery.store.quarantine import Quarantine
from edged.gallery.store.store import Store
from edged.gallery.stored_print import StoredPrint

REMEMBERED_PRINTS = 2048
"""A gallery with no more prints than this keeps in memory those that it has read."""
ERASED_AT_ONCE = 32
"""Prints in one transaction, for which a change may be waiting."""

log = logging.getLogger("edged.gallery")


class Templates:
    """Any thread may fetch. One thread at a time may erase."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._remembered: dict[int, StoredPrint] = {}
        """Replaced, not emptied, so that a fetch under way adds nothing to the new one."""
        self.quarantine = Quarantine(store.folder)
        self._read(self.quarantine.hinted())
        self.quarantine.discard(())  # hints that proved false

    def fetch(self, ids: Iterable[int]) -> dict[int, StoredPrint]:
        """Those of the prints that have not been erased. One that is damaged is quarantined instead."""
        remembered, wanted = self._remembered, list(ids)
        if self._store.state.prints > REMEMBERED_PRINTS:
            self.forget()
            return self._read(wanted)
        if missing := [print_id for print_id in wanted if print_id not in remembered]:
            remembered |= self._read(missing)
        return {print_id: remembered[print_id] for print_id in wanted if print_id in remembered}

    def forget(self) -> None:
        self._remembered = {}

    def erase(self, ids: Sequence[int], at_once: int = ERASED_AT_ONCE) -> list[int]:
        """Returns those that were deleted. One on a damaged page stays until the file is mended."""
        erased: list[int] = []
        for start in range(0, len(ids), at_once):
            some = ids[start : start + at_once]
            try:
                self._store.write(partial(prints.erase, ids=some), urgent=True)
                erased += some
            except StorageError as error:
                if error.reason != "damaged":
                    raise
                erased += self.erase(some, 1) if len(some) > 1 else []
            finally:
                self.forget()
        return erased

    def _read(self, ids: Sequence[int]) -> dict[int, StoredPrint]:
        values = self._store.read(prints.values, "templates", ids)
        found = {print_id: stored for print_id, value in values.items() if (stored := prints.stored_of(value))}
        if len(found) < len(ids):
            lost = [each for each in ids if each not in found and self._store.read(prints.described, each)]
            if new := self.quarantine.add(lost):
                log.error("Damaged prints in %s are quarantined: %d. Run `edged check`.", self._store.path, new)
        return found
