"""Which fields a record has, and how the protocol and the journal show them."""

from typing import Any

from edged.api.fields import rfc3339
from edged.api.requests import About, RecordFields
from edged.formats.sheets.dates import RECORD_DATES
from edged.gallery.record import Record

SETTABLE = tuple(name for name in RecordFields.model_fields if name not in About.model_fields)
"""The names of the fields that a request may set and read. `Record` and the replies use the same names."""
PERSONAL = ("name", "details", "cards", "pin")
"""The fields whose values no event holds, so that erasure leaves none."""
BLANK = Record(0, "")

_TIMES = (*RECORD_DATES, "enrolled_at", "changed_at")


def shown(record: Record, name: str) -> Any:
    """A field as the protocol has it."""
    value = getattr(record, name)
    if name in _TIMES and value is not None:
        return rfc3339(value)
    return list(value) if isinstance(value, tuple) else dict(value) if name == "details" else value


def differences(before: Record, after: Record) -> list[str]:
    changed = [name for name in ("name", *SETTABLE) if getattr(before, name) != getattr(after, name)]
    return changed + ["pin"] * (before.pin_hash != after.pin_hash)


def changes(before: Record | None, after: Record) -> dict[str, list[Any] | None] | None:
    """An event's `changes`: each changed field with its old and new value, unless it is personal."""
    old = before or Record(0, after.name)
    return {
        name: None if name in PERSONAL else [shown(old, name), shown(after, name)] for name in differences(old, after)
    } or None
