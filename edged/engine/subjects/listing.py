"""The operations that read who is enrolled."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, cast

import numpy as np

from edged.api import replies
from edged.api.errors import BadRequestError
from edged.api.fields import rfc3339, shown_id
from edged.api.requests import About, List, WasRemoved
from edged.engine.context import RequestContext, belongs
from edged.engine.enrol.advice import seen
from edged.engine.subjects.confinement import covers
from edged.engine.subjects.fields import SETTABLE, shown
from edged.engine.subjects.returning import fate_of, former_history
from edged.formats.standards.positions import FINGERS
from edged.gallery.history import grant_hash, print_hash
from edged.gallery.record import Record
from edged.gallery.stored_print import StoredPrint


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
    people = list(islice(_listed(request, context), request.limit + 1))
    page = people[: request.limit]
    more = len(people) > request.limit
    reply = replies.Listed(subjects=[record.name for record in page], next=page[-1].name if more else None)
    if request.records:
        reply["records"] = [
            {**_record(record, context.groups), "fingers": _positions(record, context)} for record in page
        ]
        reply["groups"] = group_sizes(context)
    return reply


def _listed(request: List, context: RequestContext) -> Iterator[Record]:
    groups, after = context.within(None if request.group is None else [request.group]), request.after or ""
    if request.card is None:
        return context.gallery.records(after, groups, request.search or None, without_prints=request.without_prints)
    if request.search or request.without_prints:
        raise BadRequestError("card goes with neither search nor without_prints.", reason="invalid_field")
    holders = (each for each in context.gallery.card_holders(request.card) if covers(context.groups, each))
    return (holder for holder in holders if belongs(holder, groups) and holder.name > after)


def group_sizes(context: RequestContext) -> dict[str, int]:
    sizes = context.gallery.groups()
    return {group: sizes.get(group, 0) for group in sorted(sizes if context.groups is None else context.groups)}


def subject_reply(record: Record, context: RequestContext) -> replies.Subject:
    context.facts.subject = record.id
    prints, columns = context.gallery.prints_of(record.id)
    each = zip(seen(prints, columns, [stored.cluster for stored in prints]), prints, strict=True)
    held: list[replies.Held] = [{**fields, "digest": stored.digest, "group": stored.cluster} for fields, stored in each]
    reply = cast(replies.Subject, {"subject": record.name, "prints": held, **_record(record, context.groups)})
    timeline = context.clock.read()
    if seconds := context.shared.pin_locks.seconds_left(record, timeline.passed):
        reply["pin_locked_until"] = rfc3339(round(timeline.now + seconds))
    if record.duress_finger and all(stored.finger != record.duress_finger for stored in prints):
        reply["notices"] = [f"No print is enrolled as the {FINGERS[record.duress_finger]}, so it raises no alert yet."]
    if not record.groups and context.shared.timetable().hours:
        notice = "They are in no group, so no hours hold for them at a key that has no groups."
        reply.setdefault("notices", []).append(notice)
    return reply


def outline(record: Record, prints: Sequence[StoredPrint]) -> dict[str, Any]:
    """What an import or a restore may change of a subject, as the protocol has it.

    `pin_mark` tells one stored PIN from another. It hides the salt, so no guess can be tested by it.
    """
    reply = {name: value for name, value in _record(record, None).items() if name in ("subject", *SETTABLE)}
    mark = grant_hash("pin_hash", record.pin_hash).hex() if record.pin_hash else None
    return reply | {"pin_mark": mark, "prints": [{"digest": stored.digest} for stored in prints]}


def _positions(record: Record, context: RequestContext) -> list[int]:
    return sorted(context.gallery.snapshot.owned_by(np.array([record.id], np.uint64)).fingers.tolist())


def _record(record: Record, groups: frozenset[str] | None) -> replies.Record:
    reply = {"subject": record.name, "id": shown_id(record.id), "subject_id": shown_id(record.id)}
    fields = {name: shown(record, name) for name in (*SETTABLE, "enrolled_at", "changed_at")}
    if groups is not None and not groups.issuperset(record.groups):
        fields |= {"groups": [group for group in record.groups if group in groups], "other_groups": True}
        del fields["cards"]
    return cast(replies.Record, reply | fields | {"has_pin": bool(record.pin_hash)})
