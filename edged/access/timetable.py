"""The hours of all a site's groups, and the zone in which they are read."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from importlib import resources
from zoneinfo import ZoneInfo

import msgpack
import tzlocal

from edged.access.hours import Hours

MARK = "timetable"
"""The gallery's mark that holds the timetable, so that it is committed, backed up and encrypted with the records."""
MOST_BYTES = 64 * 1024
"""Most bytes in a stored timetable, which every commit writes again."""


@dataclass(frozen=True)
class Timetable:
    hours: Mapping[str, Hours] = field(default_factory=dict)
    """A group that is not here has no hours, and is always open."""
    zone: str | None = None
    """The name of the zone. It is stored only on a fleet's doors, which have it from their head."""

    def packed(self, groups: frozenset[str] | None = None) -> bytes:
        """With `groups`, it has the hours of no other."""
        wanted = sorted(self.hours if groups is None else groups.intersection(self.hours))
        return bytes(
            msgpack.packb([self.zone, {each: (self.hours[each].text, self.hours[each].country) for each in wanted}])
        )

    @classmethod
    @functools.lru_cache(maxsize=4)
    def unpacked(cls, data: bytes | None) -> "Timetable":
        zone, hours = msgpack.unpackb(data) if data else (None, {})
        return cls({group: Hours(*own) for group, own in hours.items()}, zone)

    def local(self, time: float) -> datetime:
        """What the site's wall clock shows at a time."""
        return datetime.fromtimestamp(time, ZoneInfo(self.zone) if self.zone else None).replace(tzinfo=None)


@functools.cache
def machine_zone() -> str | None:
    """The name of this machine's zone. None if it has no name, and is only known to the C library."""
    try:
        return tzlocal.get_localzone_name()
    except LookupError:
        return None


def country_of(zone: str | None) -> str | None:
    rows = (line.split("\t") for line in (resources.files("tzdata") / "zoneinfo/zone.tab").read_text().splitlines())
    return next((row[0] for row in rows if row[2:3] == [zone] and not row[0].startswith("#")), None)
