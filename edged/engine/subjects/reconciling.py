"""What a sheet or another gallery may change in a record. These are pure rules; docs/old-files.md explains them.

A source's `cells` are fields as a Record holds them. Its `reading` is the hashes by which they are known next time.
"""

from collections.abc import Mapping
from typing import Any

from edged.gallery.history import LIMITS, History, group_hash, hashed, limit_hash, postponed_hash, widens
from edged.gallery.record import Record

SHEETS = "sheets"
"""The name of the source that all sheets and folders share, since today's has another file name than yesterday's."""


def reading_of(cells: Mapping[str, Any]) -> dict[str, Any]:
    reading: dict[str, Any] = {name: hashed(cells[name]) for name in LIMITS if name in cells}
    if "groups" in cells:
        reading["groups"] = sorted(map(group_hash, cells["groups"]))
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
    if "groups" in cells:
        # A group that was joined here, and that the source never named, is none of the source's business.
        named = last.get("groups")
        staying = {group for group in held.groups if named is not None and group_hash(group) not in named}
        for group in cells["groups"]:
            is_new = group_hash(group) not in (named or ())
            if group in held.groups or reinstate or (is_new and may_give("groups", group_hash(group))):
                staying.add(group)
        fields["groups"] = tuple(sorted(staying))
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
