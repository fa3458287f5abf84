"""The fields of an event.

The journal's columns, the reply of `events` and the columns of a CSV file all follow from these two classes. A new
field needs a default of None, and an existing journal gets its column when it is next opened.
"""

import time
from dataclasses import dataclass, field, fields
from typing import Any, NotRequired, get_args

PEOPLE = ("subject", "other")
"""The fields that hold a subject's id. A reply has the present name there, and the id in `subject_id` or `other_id`."""


@dataclass
class Facts:
    """What the journal and the log keep of a request. People appear by id alone, so that erasure leaves no name."""

    op: str
    device: str
    outcome: str = "ok"
    subject: int | None = None
    other: int | None = None
    """Who has the finger of a duplicate, whose suspension denied the subject, or who was merged into the subject."""
    score: float | None = None
    threshold: float | None = None
    reason: str | None = None
    quality: int | None = None
    note: str | None = None
    """Which fields changed, which key, and the like. Never a person's name or details."""
    finger: int | None = None
    """The position of the finger that was recognised."""
    factors: list[str] | None = None
    """What was shown at the door."""
    duress: bool | None = None
    changes: dict[str, Any] | None = None
    """Each changed field with its old and new value. A name, details, cards and a PIN have None in their place."""

    def event(self, time: float) -> dict[str, Any]:
        """The arguments of an `Event`."""
        return {"time": time} | {name: value for name, value in vars(self).items() if value is not None}


@dataclass(kw_only=True)
class Event(Facts):
    sequence: int = 0
    """The event's number in the journal that it was read from."""
    time: float = field(default_factory=time.time)
    door: str | None = None
    """The door of a fleet that reported the event."""
    origin: str | None = None
    """The identity of that door's journal and the event's sequence there, with a colon between."""


FIELDS: dict[str, Any] = {each.name: (*get_args(each.type), each.type)[0] for each in fields(Event)}
"""The type of each field, where it is not None."""


def reply_fields() -> dict[str, Any]:
    """The annotations of an event in a reply."""
    always = {each.name for each in fields(Event) if each.default is not None}
    shown: dict[str, Any] = FIELDS | {"time": str} | {name: str for role in PEOPLE for name in (role, f"{role}_id")}
    return {name: kind if name in always else NotRequired[kind] for name, kind in shown.items()}
