"""The one function that decides whether a subject who has been recognised may pass."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from edged.access.timetable import Timetable
from edged.api.factors import DEFAULT_FACTORS, Factors, lacking
from edged.api.wire import Denial
from edged.clock import Timeline
from edged.gallery.record import Record


@dataclass(frozen=True)
class Door:
    """What a key asks of those who come to it."""

    groups: frozenset[str] | None = None
    factors: tuple[str, ...] = DEFAULT_FACTORS


class Verdict(NamedTuple):
    denied: Denial | None
    groups: tuple[str, ...] = ()
    """The group that lets the subject in, or those that are outside their hours."""


def verdict(record: Record, door: Door, shown: Factors, timeline: Timeline, timetable: Timetable) -> Verdict | None:
    """The verdict on a subject who has proved the factors `shown`. None if they are nobody at this door.

    While the time is in doubt, dates must hold whatever it is, and a group with hours lets nobody in.
    """
    shared = tuple(group for group in record.groups if door.groups is None or group in door.groups)
    if door.groups is not None and not shared:
        return None
    if record.suspended:
        return Verdict("suspended")
    if any(end is not None and end <= timeline.now for end in (record.valid_until, record.erase_at)):
        return Verdict("expired")
    if record.valid_from is not None and timeline.earliest < record.valid_from:
        return Verdict("not_yet_valid")
    opening = _in_hours(shared, timeline, timetable)
    if shared and not opening:
        return Verdict("outside_hours", shared)
    return Verdict("more_needed" if lacking(door.factors, shown) else None, opening)


def _in_hours(groups: Iterable[str], timeline: Timeline, timetable: Timetable) -> tuple[str, ...]:
    """The first of the groups that is in hours, if any is."""
    for group in groups:
        hours = timetable.hours.get(group)
        if hours is None or (not timeline.jump and hours.include(timetable.local(timeline.now))):
            return (group,)
    return ()
