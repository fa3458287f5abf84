"""Checks a door's groups against the gallery's, for the commands that write their files beside it."""

from collections.abc import Collection

from edged.api.control import control_endpoint, is_served
from edged.api.errors import EdgedError, NotFoundError
from edged.api.names import require_own_spelling
from edged.api.settings import Settings
from edged.cli.output import complain

ASKING_SECONDS = 2


def check_groups(settings: Settings, groups: Collection[str] | None, device: str | None = None) -> None:
    """Refuses a group's look-alike, and warns of an empty one. At a door both would look like a stranger's finger."""
    from edged.service.keys import Keys

    if not groups:
        return
    try:
        sizes = _sizes(settings)
    except EdgedError as error:
        sizes = dict.fromkeys(groups, 0) if isinstance(error, NotFoundError) else {}
        if not sizes:
            complain(f"The groups' spelling is not checked against the gallery's. {error.message}")
        require_own_spelling(groups, Keys(settings.data).groups(but=device))
    else:
        require_own_spelling(groups, {*sizes, *Keys(settings.data).groups(but=device)})
        sizes = dict.fromkeys(groups, 0) | sizes
    for group in groups:
        if sizes.get(group) == 0:
            complain(f"Nobody is in the group {group!r} yet.")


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
