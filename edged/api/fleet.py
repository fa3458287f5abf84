"""What the rest of edged knows of a fleet: the folders that give a gallery its part, and the reply to `fleet`."""

from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

Role = Literal["none", "head", "door", "deposed"]
DoorState = Literal["new", "loading", "current", "behind", "silent", "lapsed"]
NOT_SERVED = "No daemon is serving the fleet."


def head_folder(data: Path) -> Path:
    return data / "fleet"


def door_folder(data: Path) -> Path:
    return data / "door"


def recovery_key(data: Path) -> Path:
    """Where `edged fleet init` leaves it, for the operator to take away."""
    return head_folder(data) / "recovery.key"


def deposition(data: Path) -> Path:
    """A head writes this file when it learns that another has replaced it."""
    return head_folder(data) / "deposed.json"


class Door(TypedDict):
    name: str
    groups: list[str] | None
    """None is everybody."""
    state: DoorState
    last_heard: str | None
    lag_seconds: float | None
    """The age of the oldest change that it is not known to have. None until it has loaded."""
    subjects: int | None
    version: str | None
    model: str | None
    problem: str | None


class Fleet(TypedDict):
    role: Role
    connected: bool
    """To the broker."""
    ready: bool
    """To decide."""
    problem: str | None
    doors: list[Door]
    """A head's, or a door itself."""
    subscribers: list[str]
