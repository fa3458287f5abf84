"""`events`: the journal, with the names that its people have now."""

import functools
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import apsw

from edged.api import replies
from edged.api.errors import StorageError
from edged.api.events import PEOPLE
from edged.api.fields import rfc3339, shown_id
from edged.api.requests import Events
from edged.engine.context import belongs
from edged.gallery.record import Record
from edged.service.call import Call, Pending
from edged.service.handlers.reach import Reach
from edged.service.journal import Event, Filter, queries

SIFTED_AT_A_TIME = 1000
"""The number of events that are read at a time for a key that is confined to groups."""


def events(request: Events, call: Call) -> replies.Events | Pending:
    wanted = Filter(
        subject=None if request.subject is None else call.record(request.subject).id,
        device=request.device,
        door=request.door,
        op=request.operation,
        outcome=request.outcome,
        since=request.since.timestamp() if request.since else None,
        until=request.until.timestamp() if request.until else None,
    )
    until = time.monotonic() + request.wait_ms / 1000

    def look(after: int) -> replies.Events | Pending:
        with call.site.journal.reading() as database:
            page = _page(database, wanted, after, request, call)
        if request.wait_ms and not _has_same_terms(call):
            return {"events": [], "next": after, "last": page["last"]}
        if page["events"] or time.monotonic() >= until:
            with suppress(StorageError):
                call.site.journal.sync()  # or a power cut could give these numbers to events that the reader then skips
            return page
        return Pending(page["last"], until, lambda: look(page["next"]))

    call.site.refusals.flush()
    return look(request.after)


def _has_same_terms(call: Call) -> bool:
    """Whether the caller's key is as it was. If not, its wait ends empty, and its next request is judged afresh."""
    if not (identity := call.principal.identity):
        return True
    device = call.site.keys.device(identity)
    return device is not None and device.principal(identity) == call.principal


def _page(database: apsw.Connection, wanted: Filter, after: int, request: Events, call: Call) -> replies.Events:
    @functools.cache
    def record(subject: int | None) -> Record | None:
        """The subject, unless they are erased, damaged, or beyond the caller's groups."""
        if subject is None:
            return None
        try:
            found = call.gallery.record(subject) or call.gallery.record(queries.present_id(database, subject))
        except StorageError as error:
            if error.reason != "damaged":
                raise
            return None
        return found if found and belongs(found, call.groups) else None

    reach = None if call.groups is None else Reach(call, call.groups)

    def is_shown(event: Event) -> bool:
        return reach is None or reach.includes(event, record(event.subject))

    last = queries.last(database)
    end = through = last if request.before is None else min(last, request.before - 1)
    count = request.limit if call.groups is None else max(request.limit, SIFTED_AT_A_TIME)
    found: list[Event] = []
    while len(found) < request.limit:
        batch = queries.page(database, wanted, after, through, count, request.latest)
        found += filter(is_shown, batch)
        if len(batch) < count:
            break
        after, through = (after, batch[-1].sequence - 1) if request.latest else (batch[-1].sequence, through)
    found = sorted(found[: request.limit], key=lambda event: event.sequence)
    cut_short = len(found) == request.limit and not request.latest
    shown = [_fields(event, record, call) for event in found]
    return {"events": shown, "next": found[-1].sequence if cut_short else max(end, 0), "last": last}


def _fields(event: Event, record: Callable[[int | None], Record | None], call: Call) -> replies.Event:
    fields: dict[str, Any] = dict.fromkeys(("sequence", "time")) | vars(event) | {"time": rfc3339(round(event.time, 3))}
    for role in PEOPLE:
        known = record(subject := fields[role])
        fields[role] = known and known.name
        if subject is not None and (known or call.groups is None):
            fields[f"{role}_id"] = shown_id(subject)
    if event.op == "merge" and record(event.other) == record(event.subject):
        fields["other"] = None  # the one who left goes by the survivor's name now, and their own is not kept
    if call.groups is not None and event.changes and (sides := event.changes.get("groups")):
        fields["changes"] = event.changes | {"groups": [sorted(call.groups.intersection(side)) for side in sides]}
    return {name: value for name, value in fields.items() if value is not None}
