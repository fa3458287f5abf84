"""Reads the records of a sheet's people a page at a time, since each `get` is a request and an event of the journal."""

from collections.abc import Set
from typing import Any

from edged.api.errors import NotFoundError
from edged.api.operations import Operations
from edged.api.wire import Reply

MOST_OTHERS = 10
"""How many of the gallery's records may be listed for each that is wanted. Beyond that, `get` is quicker."""


class Prefetched(Operations):
    """The gallery, with `get` of these names answered as of now, and without `prints`, until they are changed here.

    A record may be minutes old when it is used, so nothing of it may be written back.
    With `newcomers`, the names that the gallery lacks are answered here too, with less help in the error's message.
    """

    def __init__(self, gallery: Operations, names: Set[str], *, newcomers: bool) -> None:
        self._gallery = gallery
        self._records: dict[str, Reply] = {}
        self._absent: set[str] = set()
        self.cards: set[str] | None = None
        """All the cards that the key could see, if the gallery was read."""
        if not names or gallery.info()["subjects"] > MOST_OTHERS * len(names):
            return
        after, self.cards = None, set()
        while True:
            page = gallery.list(after=after, records=True)
            self._records |= {record["subject"]: record for record in page["records"] if record["subject"] in names}
            self.cards.update(card for record in page["records"] for card in record.get("cards", ()))
            if not (after := page["next"]):
                break
        if newcomers:
            self._absent = set(names) - self._records.keys()

    def exchange(self, message: dict[str, Any], repeatable: bool = False) -> Reply:
        subject = message.get("subject", "")
        if message["op"] == "get" and subject in self._records:
            return self._records[subject]
        if message["op"] == "get" and subject in self._absent:
            self._absent.remove(subject)  # since `store_many` may be about to add them
            raise NotFoundError(f"Nobody is enrolled as {subject!r}.", reason="no_subject")
        self._records.pop(subject, None)
        return self._gallery.exchange(message, repeatable)

    def close(self) -> None:
        self._gallery.close()
