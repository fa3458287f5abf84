"""What a sheet or another gallery may change in a record. These are pure rules; docs/old-files.md explains them.

A source's `cells` are fields as a Record holds them. Its `reading` is the hashes by which they are known next time.
"""

from collections.abc import Mapping
from typing import Any

from edged.gallery.history import GRANTS, LIMITS, History, grant_hash, hashed, limit_hash, postponed_hash, widens
from edged.gallery.record import Record

SHEETS = "sheets"
"""The name of the source that all sheets and folders share, since today's has another file name than yesterday's."""
_SINGLE = ("pin_hash", "duress_finger")
"""The fields that a source sets when it has changed them, but clears only if it had set them."""


def reading_of(cells: Mapping[str, Any]) -> dict[str, Any]:
    reading: dict[str, Any] = {name: hashed(cells[name]) for name in (*LIMITS, *_SINGLE) if name in cells}
    reading |= {name: sorted(grant_hash(name, value) for value in cells[name]) for name in GRANTS if name in cells}
    return reading | {detail_key(name): hashed(value) for name, value in cells.get("details", {}).items()}


def detail_key(name: str) -> str:
    return hashed("detail", name.casefold()).hex()


def reconciled(
    held: Record, cells: Mapping[str, Any], history: History, last: Mapping[str, Any], *, reinstate: bool
) -> dict[str, Any]:
    """The fields to set, given the source's `last` reading. With `reinstate`, what it gives back is given back."""
    reading = reading_of(cells)
    if history.namesake and not reinstate:  # its first row may be the leaver's, so only a suspension is taken from it
        last = {**{key: value for key, value in reading.items() if key != "suspended"}, **last}
    changed = {key for key, value in reading.items() if last.get(key) != value}

    def may_give(name: str, *withdrawals: bytes) -> bool:
        is_doubted = history.namesake or (history.unknown and name not in last)
        return not is_doubted and history.withdrawn.isdisjoint(withdrawals)

    fields = {}
    for name in filter(cells.__contains__, LIMITS):
        if not widens(name, getattr(held, name), cells[name]):
            is_postponed = name == "erase_at" and postponed_hash(cells[name]) in history.withdrawn
            applies = name in changed and not is_postponed
        else:
            is_free = may_give(name, limit_hash(name), *[limit_hash(name, "set")] * (cells[name] is None))
            applies = reinstate or (name in changed and name != "suspended" and is_free)
        if applies:
            fields[name] = cells[name]
    for name in filter(cells.__contains__, GRANTS):
        # A group or a card that was given here, and that the source never named, is none of the source's business.
        named, own = last.get(name), getattr(held, name)
        staying = {value for value in own if named is not None and grant_hash(name, value) not in named}
        for value in cells[name]:
            is_new = grant_hash(name, value) not in (named or ())
            if value in own or reinstate or (is_new and may_give(name, grant_hash(name, value))):
                staying.add(value)
        fields[name] = tuple(sorted(staying))
    for name in changed.intersection(_SINGLE):
        if (reinstate or may_give(name, grant_hash(name, cells[name]))) if cells[name] else name in last:
            fields[name] = cells[name]
    if "details" in cells:
        fields["details"] = _details(
            held, {name: value for name, value in cells["details"].items() if detail_key(name) in changed}
        )
    return fields


def _details(held: Record, changed: Mapping[str, str]) -> dict[str, str]:
    """The held details with the changed ones laid over them. An empty one goes, and a name's case is ignored."""
    details = dict(held.details)
    spellings = {name.casefold(): name for name in details}
    for name, value in changed.items():
        spelling = name if name in details else spellings.get(name.casefold(), name)
        details[spelling] = value
        if not value:
            del details[spelling]
    return details
