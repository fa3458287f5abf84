"""Overview: today's decisions, and what needs attention."""

import math
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from starlette.responses import Response

from edged.api.wire import Reply
from edged.formats.sheets.dates import moment
from edged.server.console.visit import Page, Visit
from edged.server.console.wording import ago, counted, keeping_up

LATEST = 6
MOST_DOORS = 3
DEVICES = ("/devices", "Devices")
SERIES = (("brand", "match"), ("warn", "no_match"), ("bad", "denied"), ("plain", "poor_quality"))


@dataclass(frozen=True)
class Chart:
    top: int
    """A round, even number that no hour exceeds."""
    hours: list[tuple[str, list[tuple[str, str, int]]]]
    """Each hour's name, and the tone, outcome and count of each part of its bar."""


def chart_of(summary: Reply) -> Chart:
    start = datetime.fromisoformat(summary["since"])
    counts: list[dict[str, int]] = [*summary["hours"], *[{}] * (24 - len(summary["hours"]))]
    hours = [
        (f"{(start + timedelta(hours=hour)).astimezone():%H:%M}", [(*each, own.get(each[1], 0)) for each in SERIES])
        for hour, own in enumerate(counts)
    ]
    most = max(10, *(sum(count for *_, count in parts) for _, parts in hours))
    step = 2 * 10 ** math.floor(math.log10(most / 2))
    return Chart(step * math.ceil(most / step), hours)


async def _attention(visit: Visit, summary: Reply) -> AsyncIterator[tuple[str, str, str]]:
    """A message, and the path and words of a link to where it is dealt with."""
    for concern in summary["attention"]:
        if concern["reason"] != "fleet":  # told below, with each door's lag
            yield concern["message"], *(DEVICES if concern["reason"] in ("tightened", "poor_prints") else ("", ""))
    if unsettled := (await visit.call("dedupe", limit=1))["unsettled"]:
        yield f"{counted(unsettled, 'pair')} of records may be of one person.", "/duplicates", "Review"
    fleet = await visit.call("fleet")
    if fleet["problem"]:
        yield fleet["problem"], *DEVICES
    ailing = [door for door in fleet["doors"] if door["problem"] or door["state"] != "current"]
    for door in ailing[:MOST_DOORS]:
        heard = f" Last heard: {ago(door['last_heard']).lower()}." if door["last_heard"] else ""
        yield f"{door['name']}: {(door['problem'] or keeping_up(door)[1].lower()).rstrip('.')}.{heard}", *DEVICES
    if ailing[MOST_DOORS:]:
        yield f"{counted(len(ailing) - MOST_DOORS, 'more door')} to look at.", *DEVICES
    if not summary["subjects"]:
        yield "Nobody is enrolled yet.", "/enrol", "Enrol somebody"
    if all(device["role"] != "scanner" for device in (await visit.call("keys"))["devices"]) and not fleet["doors"]:
        yield "No scanner has a key yet.", "/devices/add", "Add one"


async def overview(visit: Visit) -> Response:
    if not visit.may("summary"):
        return visit.redirect("/people")
    summary = await visit.call("summary", since=moment("today"))
    latest = await visit.call("events", latest=True, limit=LATEST)
    return visit.page(
        "overview",
        summary=summary,
        chart=chart_of(summary),
        events=latest["events"][::-1],
        attention=[concern async for concern in _attention(visit, summary)],
    )


PAGES = [Page("GET", "/", overview)]
