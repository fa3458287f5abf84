"""A gallery's part in a fleet, as far as requests meet it. It holds even where edged.fleet is not running."""

from pathlib import Path
from typing import Protocol

from edged.api.errors import EdgedError, ForbiddenError
from edged.api.fleet import NOT_SERVED, Fleet, Role, deposition, door_folder, head_folder
from edged.service.operation import Operation


class HeadOrReplica(Protocol):
    def refusal(self) -> EdgedError | None:
        """Why no decision may be made now."""

    def describe(self) -> Fleet: ...


class Standing:
    """The daemon's role in its fleet, and the requests that the role forbids."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self.part: HeadOrReplica | None = None
        """The running head or replica, which edged.fleet sets."""
        self.failure: str | None = None
        """Why edged.fleet could not start, or has stopped. It is trying again."""
        self.look()

    def look(self) -> None:
        """Takes the role that the gallery's folder gives it."""
        self.role: Role
        if head_folder(self._data).exists():
            self.role = "deposed" if deposition(self._data).exists() else "head"
        else:
            self.role = "door" if door_folder(self._data).exists() else "none"

    def admit(self, operation: Operation) -> None:
        if operation.changes and self.role == "door":
            raise ForbiddenError("This is a door of a fleet. Make changes on its head.", reason="follower")
        if (operation.changes or operation.decides) and (refusal := self.refusal()):
            raise refusal

    def refusal(self) -> EdgedError | None:
        if self.role == "deposed":
            message = "Another head has replaced this one, which may be missing removals. Use the new head."
            return ForbiddenError(message, reason="deposed")
        if part := self.part:
            return part.refusal()
        if self.role == "door":
            message = "This door is not following its head, so it may be missing removals. Serve it with --follow."
            return ForbiddenError(message, reason="stale")
        return None

    def describe(self) -> Fleet:
        if part := self.part:
            fleet = part.describe()
            fleet["problem"] = self.failure or fleet["problem"]
            return fleet
        refusal = self.refusal()
        problem = self.failure or (refusal.message if refusal else NOT_SERVED if self.role == "head" else None)
        return Fleet(role=self.role, connected=False, ready=not refusal, problem=problem, doors=[], subscribers=[])
