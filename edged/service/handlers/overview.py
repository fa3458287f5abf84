"""The operations that say how the site is doing."""

import shutil
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from edged import __version__
from edged.api import replies
from edged.api.fields import DAY, rfc3339
from edged.api.fleet import Fleet
from edged.api.requests import Request, Summary
from edged.engine.subjects.listing import group_sizes
from edged.gallery import files
from edged.service.call import Call
from edged.service.handlers import devices
from edged.service.journal import queries
from edged.service.reporting.clock import clock_problem

LOW_DISK_BYTES = 500e6
POOR_QUALITY = 35
MOST_HOURS = 25
MOST_DURESS = 10


def ping(request: Request, call: Call) -> replies.Nothing:
    return {}


def info(request: Request, call: Call) -> replies.Info:
    snapshot = call.gallery.snapshot
    counted = snapshot if call.groups is None else snapshot.members(call.groups)
    reply = replies.Info(
        version=__version__,
        subjects=counted.subjects,
        prints=counted.prints,
        model=snapshot.basis.model.name,
        role=call.principal.role,
        groups=None if call.groups is None else sorted(call.groups),
    )
    if call.site.public_key:
        reply["public_key"] = call.site.public_key
    return reply


def summary(request: Summary, call: Call) -> replies.Summary:
    since = (request.since or datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)).timestamp()
    deciding = [name for name, operation in call.site.operations.items() if operation.decides]
    with call.site.journal.reading() as database:
        hours = queries.outcomes(database, deciding, since)
    passed = min(int((time.time() - since) / queries.HOUR) + 1, MOST_HOURS)
    seconds = sorted(call.site.decision_seconds)
    snapshot = call.gallery.snapshot
    return {
        "since": rfc3339(since),
        "subjects": snapshot.subjects,
        "prints": snapshot.prints,
        "groups": group_sizes(call),
        "outcomes": dict(sum(hours.values(), Counter[str]())),
        "hours": [dict(hours.get(hour, {})) for hour in range(passed)],
        "median_ms": 1000 * statistics.median(seconds) if seconds else None,
        "p95_ms": 1000 * seconds[int(0.95 * len(seconds))] if seconds else None,
        "attention": [{"reason": reason, "message": message} for reason, message in _concerns(call)],
    }


def fleet(request: Request, call: Call) -> Fleet:
    return call.site.standing.describe()


def _duress(call: Call) -> Iterator[tuple[str, str]]:
    with call.site.journal.reading() as database:
        found = queries.duress(database, call.clock.now() - DAY)[-MOST_DURESS:]
        pressed = [(event, queries.present_id(database, event.subject or 0)) for event in reversed(found)]
    for event, present_id in pressed:
        record = call.gallery.record(event.subject or 0) or call.gallery.record(present_id)
        place = "/".join(filter(None, (event.door, event.device)))
        when = call.shared.timetable().local(event.time).isoformat(" ", "minutes")
        yield "duress", f"{record.name if record else 'Somebody'} pressed their duress finger at {place}, {when}."


def _concerns(call: Call) -> Iterator[tuple[str, str]]:
    site = call.site
    yield from _duress(call)
    for name in sorted({job.name for job in site.supervisor.dead()}):
        yield "thread", f"The daemon's thread {name} has died, which is a bug. The log says where."
    if jumped := clock_problem(call.clock.read()):
        yield "clock", jumped
    if site.journal.failure:
        yield "journal", f"{site.journal.failure} Doors still open, but their events may be lost."
    for path, message in files.losses(site.settings.data).items():
        yield path.stem, message
    if damaged := len(call.gallery.damaged):
        yield "quarantined", f"Damaged prints are set aside: {damaged:,}. Run `edged check`."
    if call.gallery.faulty:
        yield "quarantined", "The gallery's file is damaged, and some changes may fail. Run `edged check`."
    if shutil.disk_usage(site.settings.data).free < LOW_DISK_BYTES:
        yield "disk_low", "The disk is nearly full. Enrolment stops when it is."
    fleet = site.standing.describe()
    if fleet["problem"]:
        yield "fleet", fleet["problem"]
    for door in fleet["doors"]:
        if door["state"] != "current" or door["problem"]:
            yield "fleet", f"The door {door['name']} is {door['state']}. {door['problem'] or ''}".strip()
    for device in devices.keys(call.request, call)["devices"]:
        if device["tightened"]:
            yield (
                "tightened",
                f"{device['name']} has missed many times, so its threshold is raised. Is it in good hands?",
            )
        if device["quality"] is not None and device["quality"] < POOR_QUALITY:
            yield "poor_prints", f"{device['name']} sends poor prints. Its sensor may need cleaning."
