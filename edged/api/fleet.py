"""What the rest of edged knows of a fleet: the folders that give a gallery its part, and the reply to `fleet`."""

import json
from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

Role = Literal["none", "head", "door", "deposed"]
DoorState = Literal["new", "loading", "current", "behind", "silent", "lapsed"]
NOT_SERVED = "No daemon is serving the fleet."
WAY_BACK = "Put a backup in its place with `edged restore`, or run `edged fleet promote` on the standby."
"""Advice for a head that has lost its gallery, or part of it."""
MARK = "fleet"
"""The gallery's mark that says that it is a head's, or holds a replica's state."""


def head_folder(data: Path) -> Path:
    return data / "fleet"


def door_folder(data: Path) -> Path:
    return data / "door"


def recovery_key(data: Path) -> Path:
    """The file in which `edged fleet init` leaves the recovery key, for the operator to take away."""
    return head_folder(data) / "recovery.key"


def deposition(data: Path) -> Path:
    """A head writes this file when it learns that another has replaced it."""
    return head_folder(data) / "deposed.json"


def binding_file(data: Path) -> Path:
    return head_folder(data) / "gallery.json"


def bound_galleries(data: Path) -> dict[str, int] | None:
    """The epoch of each gallery that a head may give its doors, with a sequence that it is known to have reached.

    It is empty if the head is to take the next gallery that it serves, and None if the file is missing or damaged.
    """
    try:
        return {epoch: int(sequence) for epoch, sequence in json.loads(binding_file(data).read_bytes()).items()}
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return None


def is_bound(data: Path) -> bool:
    """Whether the folder is that of a head whose doors may hold its gallery."""
    return head_folder(data).exists() and bound_galleries(data) != {}


class Door(TypedDict):
    name: str
    groups: list[str] | None
    """The groups that the door holds. None is everybody."""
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
    """Whether the broker is reached."""
    ready: bool
    """Whether this daemon may decide."""
    problem: str | None
    doors: list[Door]
    """A head's doors, or a door itself."""
    subscribers: list[str]
