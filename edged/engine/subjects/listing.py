"""The operations that read who is enrolled."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, cast

import numpy as np

from edged.api import replies
from edged.api.fields import rfc3339, shown_id
from edged.api.requests import About, List, WasRemoved
from edged.engine.context import RequestContext
from edged.engine.enrol.advice import seen
from edged.engine.subjects.records import SETTABLE
from edged.engine.subjects.returning import fate_of, former_history
from edged.formats.sheets.dates import RECORD_DATES
from edged.gallery.history import print_hash
from edged.gallery.record import Record
from edged.gallery.stored_print import StoredPrint

_TIMES = (*RECORD_DATES, "enrolled_at", "changed_at")


def get(request: About, context: RequestContext) -> replies.Subject:
    return subject_reply(context.record(request.subject), context)


def was_removed(request: WasRemoved, context: RequestContext) -> replies.WasRemoved:
    if not context.find(request.subject):
        former = former_history(request.subject, request.digests, context)
        return {"fate": fate_of(request.subject, context), "removed": former is not None}
    given_up = context.gallery.withdrawals.of(context.record(request.subject)).given_up
    return {"fate": None, "removed": not given_up.isdisjoint(map(print_hash, request.digests))}


def templates(request: About, context: RequestContext) -> replies.Templates:
    record = context.record(request.subject)
    context.facts.subject = record.id
    prints, _ = context.gallery.prints_of(record.id)
    context.require_sound(record.id)
    return {
        "prints": [{"finger": each.finger, "template": each.template, "impression": each.impression} for each in prints]
    }


def list_(request: List, context: RequestContext) -> replies.Listed:
    groups = context.within(None if request.group is None else [request.group])
    people = list(
        islice(context.gallery.records(request.after or "", groups, request.search or None), request.limit + 1)
    )
    page = people[: request.limit]
    more = len(people) > request.limit
    reply = replies.Listed(subjects=[record.name for record in page], next=page[-1].name if more else None)
    if request.records:
        reply["records"] = [
            {**_record(record, context.groups), "fingers": _positions(record, context)} for record in page
        ]
        reply["groups"] = group_sizes(context)
    return reply


def group_sizes(context: RequestContext) -> dict[str, int]:
    sizes = context.gallery.groups()
    return {group: sizes.get(group, 0) for group in sorted(sizes if context.groups is None else context.groups)}


def subject_reply(record: Record, context: RequestContext) -> replies.Subject:
    context.facts.subject = record.id
    prints, columns = context.gallery.prints_of(record.id)
    each = zip(seen(prints, columns, [stored.cluster for stored in prints]), prints, strict=True)
    held: list[replies.Held] = [{**fields, "digest": stored.digest, "group": stored.cluster} for fields, stored in each]
    return cast(replies.Subject, {"subject": record.name, "prints": held, **_record(record, context.groups)})


def outline(record: Record, prints: Sequence[StoredPrint]) -> dict[str, Any]:
    """What an import or a restore may change of a subject, as the protocol has it."""
    reply = {name: value for name, value in _record(record, None).items() if name in ("subject", *SETTABLE)}
    return reply | {"prints": [{"digest": stored.digest} for stored in prints]}


def _positions(record: Record, context: RequestContext) -> list[int]:
    return sorted(context.gallery.snapshot.owned_by(np.array([record.id], np.uint64)).fingers.tolist())


def _record(record: Record, groups: frozenset[str] | None) -> replies.Record:
    shown = [group for group in record.groups if groups is None or group in groups]
    reply = {"subject": record.name, "id": shown_id(record.id), "subject_id": shown_id(record.id)}
    fields = {name: getattr(record, name) for name in (*SETTABLE, "enrolled_at", "changed_at")}
    fields |= {name: rfc3339(fields[name]) for name in _TIMES if fields[name] is not None}
    fields |= {"groups": shown, "details": dict(record.details)}
    if len(shown) < len(record.groups):
        fields["other_groups"] = True
    return cast(replies.Record, reply | fields)
