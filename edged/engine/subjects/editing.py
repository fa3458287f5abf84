"""The operations that change who is enrolled, with no new prints."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from edged.api import replies
from edged.api.errors import BadRequestError, NotFoundError, StorageError, TooLargeError
from edged.api.fields import MOST_DETAILS
from edged.api.requests import About, Merge, Remove, Update
from edged.engine.context import RequestContext
from edged.engine.enrol.enrolment import require_room
from edged.engine.enrol.fingers import finger_clusters
from edged.engine.subjects.confinement import covers, not_covered
from edged.engine.subjects.fields import differences, shown
from edged.engine.subjects.listing import subject_reply
from edged.engine.subjects.records import free_name, joined_groups, note_read, require_few_cards, with_fields
from edged.formats.sheets.dates import RECORD_DATES
from edged.formats.standards.positions import FINGERS
from edged.gallery.change import Change
from edged.gallery.record import Record


def update(request: Update, context: RequestContext) -> replies.Subject:
    context.take_pin(request.pin)
    with context.gallery.transaction():
        before = context.record(request.subject)
        context.facts.subject = before.id
        record = with_fields(before, request, context)
        if request.rename is not None:
            record = replace(record, name=free_name(request.rename, context, record.id))
        if request.groups and not (
            request.from_file or record.groups != before.groups or covers(context.groups, before)
        ):
            raise not_covered(before)  # it can only have meant to end the other groups
        if changed := differences(before, record):
            record = replace(record, changed_at=context.clock.now())
            context.facts.note = ", ".join(changed)
            context.commit(Change(records=[record], from_file=request.from_file))
        note_read([(record, request)], context)
        return subject_reply(record, context)


def merge(request: Merge, context: RequestContext) -> replies.Subject:
    with context.gallery.transaction():
        leaving, staying = context.record(request.subject), context.record(request.into)
        if leaving.id == staying.id:
            raise BadRequestError("A subject cannot be merged into itself.", reason="invalid_field")
        context.facts.subject, context.facts.other = staying.id, leaving.id
        change = merging(leaving, staying, context)
        context.commit(change)
        reply = subject_reply(change.records[0], context)
    if dropped := _dropped(leaving, change.records[0]):
        reply["dropped"] = dropped
    return reply


def _dropped(leaving: Record, merged: Record) -> dict[str, Any]:
    """What the subject who left had, and the merged record has otherwise."""
    names = (
        name for name in (*RECORD_DATES, "duress_finger") if getattr(leaving, name) not in (None, getattr(merged, name))
    )
    dropped = {name: shown(leaving, name) for name in names}
    if details := dict(leaving.details.items() - merged.details.items()):
        dropped["details"] = dict(sorted(details.items()))
    return dropped | ({"has_pin": True} if leaving.pin_hash not in (b"", merged.pin_hash) else {})


def merging(leaving: Record, staying: Record, context: RequestContext) -> Change:
    """The change that merges two subjects. One finger may come at two positions, a slip that often made the two."""
    held, _ = context.gallery.prints_of(staying.id)
    offered, columns = context.gallery.prints_of(leaving.id)
    context.require_sound(leaving.id)
    known = {(stored.digest, stored.template) for stored in held}
    rows = [row for row, stored in enumerate(offered) if (stored.digest, stored.template) not in known]
    moving = [offered[row] for row in rows]
    require_room(len(held) + len(moving))
    with context.watch("match"):
        clusters = finger_clusters(held, moving, strict=False)
    return Change(
        records=[replace(_merged(leaving, staying), changed_at=context.clock.now())],
        gone=[leaving.id],
        prints=[
            stored._replace(owner=staying.id, cluster=cluster) for stored, cluster in zip(moving, clusters, strict=True)
        ],
        columns=columns[rows] if rows else None,
        merged_into=staying.id,
    )


def _merged(leaving: Record, staying: Record) -> Record:
    """The merged record. The staying one's dates, details and PIN stand, and a suspension of either is kept."""
    details = {**leaving.details, **staying.details}
    if len(details) > MOST_DETAILS:
        raise TooLargeError(f"Together they have over {MOST_DETAILS} details.", reason="too_many_details")
    require_few_cards(cards := tuple(sorted({*leaving.cards, *staying.cards})))
    with_pin = staying if staying.pin_hash else leaving
    return replace(
        staying,
        cards=cards,
        pin_hash=with_pin.pin_hash,
        pin_unlocks=with_pin.pin_unlocks,
        duress_finger=staying.duress_finger or leaving.duress_finger,
        groups=joined_groups(leaving.groups, staying.groups),
        details=details,
        suspended=leaving.suspended or staying.suspended,
        distinct=tuple(sorted({*leaving.distinct, *staying.distinct} - {leaving.id, staying.id})),
    )


def remove(request: Remove, context: RequestContext) -> replies.Removed:
    """Removes a subject, or keeps their record and removes one finger or all their prints."""
    with context.gallery.transaction():
        record = context.record(request.subject)
        context.facts.subject = record.id
        columns = context.gallery.snapshot.owned_by(np.array([record.id], np.uint64))
        going = columns if request.finger is None else columns[columns.fingers == request.finger]
        if request.finger is not None and not len(going):
            raise NotFoundError(f"{record.name!r} has no print of the {FINGERS[request.finger]}.", reason="no_finger")
        if request.finger is None and not request.prints_only:
            context.commit(Change(gone=[record.id]))
        elif len(going):
            context.facts.note = "prints" if request.finger is None else FINGERS[request.finger]
            kept = replace(record, changed_at=context.clock.now())
            context.commit(Change(records=[kept], removed=going.ids.tolist()))
    return {"removed": len(going)}


def unlock_pin(request: About, context: RequestContext) -> replies.Subject:
    """Changes the record even if no lock is known here, since one of a fleet's doors may have one."""
    with context.gallery.transaction():
        record = context.record(request.subject)
        context.facts.subject = record.id
        if not record.pin_hash:
            raise NotFoundError(f"{record.name!r} has no PIN.", reason="no_pin")
        record = replace(record, pin_unlocks=record.pin_unlocks + 1, changed_at=context.clock.now())
        context.commit(Change(records=[record]))
        return subject_reply(record, context)


def erase_due(context: RequestContext) -> None:
    """Removes the subjects whose `erase_at` has certainly come. One that fails holds back no other."""
    context.facts.reason = "erase_at"
    now = context.clock.read().certain
    for subject in context.gallery.due(now):
        with suppress(StorageError), context.gallery.transaction():
            record = context.gallery.record(subject)
            if record and record.erase_at is not None and record.erase_at <= now:
                context.facts.subject = subject
                context.commit(Change(gone=[subject]))
