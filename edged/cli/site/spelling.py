"""Checks a door's groups against the gallery's, for the commands that write their files beside it."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from edged.api.control import control_endpoint, is_served
from edged.api.errors import EdgedError, NotFoundError
from edged.api.fleet import head_folder
from edged.api.names import require_own_spelling
from edged.api.settings import Settings
from edged.cli.output import complain

ASKING_SECONDS = 2


def check_groups(settings: Settings, groups: Collection[str] | None, device: str | None = None) -> None:
    """Refuses a group's look-alike, and warns of an empty one. At a door both would look like a stranger's finger."""
    if not groups:
        return
    others = _devices_groups(settings.data, device)
    try:
        sizes = _sizes(settings)
    except EdgedError as error:
        sizes = dict.fromkeys(groups, 0) if isinstance(error, NotFoundError) else {}
        if not sizes:
            complain(f"The groups' spelling is not checked against the gallery's. {error.message}")
        require_own_spelling(groups, others)
    else:
        require_own_spelling(groups, {*sizes, *others})
        sizes = dict.fromkeys(groups, 0) | sizes
    for group in groups:
        if sizes.get(group) == 0:
            complain(f"Nobody is in the group {group!r} yet.")


def _devices_groups(data: Path, but: str | None) -> set[str]:
    """The groups of the keys and of a fleet's doors, apart from those of the one named `but`."""
    from edged.service.keys import Keys

    groups = Keys(data).groups(but)
    if head_folder(data).is_dir():
        from edged.fleet.head.registry import Registry

        with suppress(EdgedError):  # a fleet's damaged registry must not keep a key from being changed
            doors = Registry.of(data).setup.doors
            groups.update(*(door.terms.groups or () for name, door in doors.items() if name != but))
    return groups


def _sizes(settings: Settings) -> dict[str, int]:
    """The size of each group that has members or hours."""
    if is_served(control := control_endpoint(settings.data)):
        from edged.api.client import Client

        with Client(control, timeout=ASKING_SECONDS) as daemon:
            return {each["group"]: each["size"] for each in daemon.groups()["groups"] if each["size"] or each["hours"]}

    from edged.access.timetable import MARK, Timetable
    from edged.gallery.reader import Reader

    with Reader(settings.data, settings.gallery_key) as reader:
        return dict.fromkeys(Timetable.unpacked(reader.state.marks.get(MARK)).hours, 0) | reader.groups()
