"""What the head has last heard from each door."""

import time
from pathlib import Path
from typing import Self

from edged.api.errors import EdgedError
from edged.api.fields import DAY, rfc3339
from edged.api.fleet import NOT_SERVED, Door, DoorState, Fleet, deposition, head_folder
from edged.fleet.head.registry import Registry, Setup
from edged.fleet.protocol.documents import Document
from edged.fleet.protocol.messages import Terms

SILENT_SECONDS = 30
"""Time without a request after which a door is silent. It makes six in that time."""
BEHIND_SECONDS = 3
"""The lag from which a door is behind. It confirms a change within about two seconds."""


class DoorStatus(Document):
    heard: float | None = None
    proved: float | None = None
    """The latest time at which the head's state is known to have been the one that the door held."""
    current: bool = False
    """Whether the door still holds the head's state."""
    digest: bytes = b""
    subjects: int | None = None
    version: str | None = None
    model: str | None = None
    problem: str | None = None

    def lag(self, now: float) -> float | None:
        return None if self.proved is None else 0.0 if self.current else abs(now - self.proved)

    def state(self, now: float, offline_days: float) -> DoorState:
        lag = self.lag(now)
        if self.heard is None:
            return "new"
        if max(now - self.heard, lag or 0) > offline_days * DAY:
            return "lapsed"
        if abs(now - self.heard) > SILENT_SECONDS:  # it may have been heard while the clock was ahead
            return "silent"
        return "loading" if lag is None else "behind" if lag > BEHIND_SECONDS else "current"

    def shown(self, name: str, terms: Terms) -> Door:
        now = time.time()
        lag = self.lag(now)
        return Door(
            name=name,
            groups=terms.groups,
            state=self.state(now, terms.offline_days),
            last_heard=None if self.heard is None else rfc3339(round(self.heard, 3)),
            lag_seconds=None if lag is None else round(lag, 3),
            subjects=self.subjects,
            version=self.version,
            model=self.model,
            problem=self.problem,
        )


class DoorStatuses(Document):
    by_user: dict[str, DoorStatus]

    @staticmethod
    def path(data: Path) -> Path:
        return head_folder(data) / "heard.json"

    @classmethod
    def saved(cls, data: Path) -> Self:
        try:
            return cls.read(cls.path(data), "a list of doors")
        except EdgedError:
            return cls(by_user={})

    def doors(self, setup: Setup) -> list[Door]:
        return [
            self.by_user.get(door.login.user, DoorStatus()).shown(name, door.terms)
            for name, door in sorted(setup.doors.items())
        ]


def at_rest(data: Path) -> Fleet:
    """Describes a head whose daemon is not running."""
    setup = Registry.of(data).setup
    deposed = deposition(data).exists()
    doors = DoorStatuses.saved(data).doors(setup)
    for door in doors:  # whatever it was when last heard, it may lack a change that has been made since
        if door["state"] not in ("new", "lapsed"):
            door["state"] = "silent"
    return Fleet(
        role="deposed" if deposed else "head",
        connected=False,
        ready=False,
        problem="Another head has replaced this one." if deposed else NOT_SERVED,
        doors=doors,
        subscribers=sorted(setup.subscribers),
    )
