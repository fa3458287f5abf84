"""The operations on groups and their hours."""

from dataclasses import replace
from datetime import datetime

from edged.access import hours as opening
from edged.access.timetable import MARK, MOST_BYTES, Timetable, country_of
from edged.api import replies
from edged.api.errors import BadRequestError, TooLargeError
from edged.api.requests import Request, SetGroup
from edged.engine.context import RequestContext
from edged.engine.subjects.clashes import require_spelt_alike
from edged.gallery.change import Change

SHOWN_DAYS = 7


def set_group(request: SetGroup, context: RequestContext) -> replies.GroupWeek:
    group, gallery = request.group, context.gallery
    context.within([group])
    if request.country and request.hours is None:
        raise BadRequestError("country goes with hours.", reason="invalid_field")
    with gallery.transaction():
        require_spelt_alike([group], context.shared)
        stored = Timetable.unpacked(gallery.mark(MARK))
        old = stored.hours.get(group)
        country = request.country or (old and old.country) or country_of(context.shared.timetable().zone)
        new = None if request.hours is None else opening.checked(request.hours, country)
        if new != old:
            hours = {each: own for each, own in {**stored.hours, group: new}.items() if own}
            if len(packed := replace(stored, hours=hours).packed()) > MOST_BYTES:
                raise TooLargeError(f"All groups' hours hold at most {MOST_BYTES >> 10} KiB.", reason="too_many_hours")
            values = {
                "hours": [old and old.text, new and new.text],
                "country": [old and old.country, new and new.country],
            }
            context.facts.note = group
            context.facts.changes = {name: pair for name, pair in values.items() if any(pair)}
            context.commit(Change(marks={MARK: packed}))
    timetable = context.shared.timetable()
    today = timetable.local(context.clock.now()).replace(hour=0, minute=0, second=0, microsecond=0)
    week = [[_minute(opens), _minute(closes)] for opens, closes in new.periods(today, SHOWN_DAYS)] if new else None
    size = gallery.groups().get(group, 0)
    return {**_described(group, size, timetable), "zone": timetable.zone, "week": week}


def groups(request: Request, context: RequestContext) -> replies.Groups:
    timetable, sizes = context.shared.timetable(), context.gallery.groups()
    names = context.shared.groups_in_use() if context.groups is None else context.groups
    return {
        "groups": [_described(each, sizes.get(each, 0), timetable) for each in sorted(names)],
        "zone": timetable.zone,
    }


def _described(group: str, size: int, timetable: Timetable) -> replies.Group:
    hours = timetable.hours.get(group)
    return {
        "group": group,
        "hours": hours.text if hours else None,
        "country": hours.country if hours else None,
        "size": size,
    }


def _minute(local: datetime) -> str:
    return local.isoformat(timespec="minutes")
