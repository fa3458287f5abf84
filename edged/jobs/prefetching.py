"""Reads the records of a sheet's people a page at a time, since each `get` is a request and an event of the journal."""

from collections.abc import Set
from typing import Any

from edged.api.operations import Operations
from edged.api.wire import Reply

MOST_OTHERS = 10
"""How many of the gallery's records may be listed for each that is wanted. Beyond that, `get` is quicker."""


class Prefetched(Operations):
    """The gallery, with `get` of these names answered as of now, and without `prints`, until they are changed here.

    A record may be minutes old when it is used, so nothing of it may be written back.
    """

    def __init__(self, gallery: Operations, names: Set[str]) -> None:
        self._gallery = gallery
        self._records: dict[str, Reply] = {}
        after, is_worthwhile = None, gallery.info()["subjects"] <= MOST_OTHERS * len(names)
        while names and is_worthwhile:
            page = gallery.list(after=after, records=True)
            self._records |= {record["subject"]: record for record in page["records"] if record["subject"] in names}
            if not (after := page["next"]):
                break

    def exchange(self, message: dict[str, Any], repeatable: bool = False) -> Reply:
        if message["op"] == "get" and message["subject"] in self._records:
            return self._records[message["subject"]]
        self._records.pop(message.get("subject", ""), None)
        return self._gallery.exchange(message, repeatable)

    def close(self) -> None:
        self._gallery.close()
