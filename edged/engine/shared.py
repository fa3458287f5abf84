"""An open gallery, and what every request to it shares."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from edged.access.pin_locks import PinLocks
from edged.access.timetable import MARK, Timetable, machine_zone
from edged.clock import Clock
from edged.engine.enrol.newcomers import Newcomers
from edged.engine.prints.residue import RecentPresses
from edged.engine.search.suspensions import Suspensions
from edged.gallery.gallery import Gallery


class Shared:
    def __init__(
        self,
        gallery: Gallery,
        clock: Clock,
        pin_locks: PinLocks,
        zone: str | None,
        devices_groups: Callable[[], Iterable[str]],
    ) -> None:
        """`zone` is the site's setting, and `devices_groups` gives the groups that keys and doors are confined to."""
        self.gallery = gallery
        self.clock = clock
        self.pin_locks = pin_locks
        self.newcomers = Newcomers(gallery)
        self.recent_presses = RecentPresses(gallery)
        self.suspensions = Suspensions(gallery)
        self._zone = zone
        self._devices_groups = devices_groups

    def timetable(self) -> Timetable:
        """The groups' hours. Their zone is the site's setting, or else a fleet's head's, or else the machine's."""
        stored = Timetable.unpacked(self.gallery.mark(MARK))
        return replace(stored, zone=self._zone or stored.zone or machine_zone())

    def groups_in_use(self) -> set[str]:
        return {*self.gallery.groups(), *self.timetable().hours, *self._devices_groups()}
