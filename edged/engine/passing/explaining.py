"""Whether a subject would pass at a door, and by which rule, in words."""

from edged.access.timetable import Timetable
from edged.access.verdict import Door, Verdict, verdict
from edged.api import replies
from edged.api.factors import Factors, lacking
from edged.api.wire import Denial
from edged.clock import Timeline
from edged.engine.context import RequestContext
from edged.gallery.record import Record

_LACKS = {"finger": "no print", "card": "no card", "pin": "no PIN"}


def explained(record: Record, door: Door, timeline: Timeline, context: RequestContext) -> replies.Explained:
    """The subject is taken to show all that they have: a finger, a card, and their PIN unless it is locked."""
    timetable = context.shared.timetable()
    has_prints = context.gallery.snapshot.holdings([record.id])[record.id]
    held = {"finger": has_prints, "card": record.cards, "pin": record.pin_hash}
    shown = frozenset(factor for factor, value in held.items() if value)
    locked_until = (now := context.clock.read()).now + context.shared.pin_locks.seconds_left(record, now.passed)
    usable = shown - {"pin"} if now.now < locked_until > timeline.now else shown
    found = verdict(record, door, usable, timeline, timetable)
    denied: Denial | None = found.denied if found else None
    if not found:
        rule = f"They are in none of the key's groups: {', '.join(sorted(door.groups or ()))}."
    elif denied == "more_needed" and not lacking(door.factors, shown):
        denied, rule = "locked", f"Wrong guesses have locked their PIN until {_when(locked_until, timetable)}."
    elif not denied and (suspended := context.shared.suspensions.behind(record, [], context.watch)):
        denied, rule = "suspended", f"A finger of theirs is also enrolled as {suspended.name!r}, who is suspended."
    else:
        rule = _rule(found, record, door, shown, timeline, timetable)
    return {
        "passes": bool(found) and not denied,
        "denied": denied,
        "rule": rule,
        "factors": [combination for combination in door.factors if not lacking([combination], usable)],
        "local_time": timetable.local(timeline.now).isoformat(timespec="seconds"),
        "zone": timetable.zone,
    }


def _rule(found: Verdict, record: Record, door: Door, shown: Factors, timeline: Timeline, timetable: Timetable) -> str:
    hours = {group: own.text for group in found.groups if (own := timetable.hours.get(group))}
    match found.denied:
        case "suspended":
            return "They are suspended."
        case "expired":
            end = min(each for each in (record.valid_until, record.erase_at) if each is not None)
            return f"Their record ends at {_when(end, timetable)}."
        case "not_yet_valid":
            return f"Their record starts at {_when(record.valid_from or 0, timetable)}."
        case "outside_hours" if timeline.jump:
            return "The clock is in doubt, so no group with hours lets anybody in. See `edged clock`."
        case "outside_hours":
            return " ".join(f"{group!r} is outside its hours, {text}." for group, text in hours.items())
        case "more_needed":
            lacks = (
                words for factor, words in _LACKS.items() if factor not in shown and factor in "+".join(door.factors)
            )
            return f"The key accepts {' or '.join(door.factors)}, and they have {' and '.join(lacks)}."
    if not found.groups:
        return "The key has no groups, and somebody in no group has no hours."
    (group,) = found.groups
    return f"{group!r} is within its hours, {hours[group]}." if hours else f"They are in {group!r}, which has no hours."


def _when(time: float, timetable: Timetable) -> str:
    return timetable.local(time).isoformat(" ", "minutes")
