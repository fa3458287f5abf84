"""The rules of a subject's record: its name, and the fields that a request sets."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from edged.api.errors import BadRequestError, ExistsError, ForbiddenError, TooLargeError
from edged.api.fields import MOST_CARDS, MOST_DETAILS, MOST_GROUPS
from edged.api.names import tidied
from edged.api.requests import Edit, Enrolment, RecordFields
from edged.engine.context import RequestContext
from edged.engine.subjects.confinement import covers, not_covered
from edged.engine.subjects.fields import BLANK, SETTABLE
from edged.engine.subjects.reconciling import SHEETS, reading_of, reconciled
from edged.engine.subjects.returning import refuse_removed_name
from edged.gallery.record import Record, new_id


def free_name(asked: str, context: RequestContext, owner: int | None = None) -> str:
    """The spelling in which a new name is stored. Nobody but `owner` may have it, nor one a stray space away."""
    name = tidied(asked)
    if not name:
        raise BadRequestError("A subject's name cannot be blank.", reason="invalid_field")
    for spelling in (name, f"{name} ", f" {name}"):
        if (holder := context.gallery.named(spelling)) and holder.id != owner:
            raise ExistsError(f"{holder.name!r} is already enrolled.", reason="name_in_use")
    return name


def newcomer(request: Enrolment, context: RequestContext) -> Record:
    """The record of a new subject. A key that is confined to one group enrols into it unasked."""
    now = context.clock.now()
    groups = (
        tuple(context.groups) if context.groups is not None and len(context.groups) == 1 and not request.groups else ()
    )
    blank = Record(id=new_id(), name=free_name(request.subject, context), enrolled_at=now, changed_at=now)
    if request.from_file and not request.removed_too:
        refuse_removed_name(blank.name, context)
    record = with_fields(blank, request.model_copy(update={"reinstate": True}), context)
    if context.groups is not None and not record.groups and not groups:
        message = f"Say which of this key's groups the subject is in: {', '.join(sorted(context.groups))}."
        raise BadRequestError(message, reason="no_group")
    return replace(record, groups=record.groups or groups)


def blank_fields() -> dict[str, Any]:
    """The value that each settable field has when it is cleared."""
    return {name: getattr(BLANK, name) for name in SETTABLE}


def stated(request: RecordFields) -> dict[str, Any]:
    """The fields that a request sets, as a Record holds them."""
    cleared = blank_fields()
    fields = {name: getattr(request, name) for name in SETTABLE if name in request.model_fields_set}
    return {name: cleared[name] if value is None else _stored(value) for name, value in fields.items()}


def _stored(value: object) -> object:
    if isinstance(value, datetime):
        return value.timestamp()
    return tuple(value) if isinstance(value, list) else value


def with_fields(record: Record, request: Edit, context: RequestContext) -> Record:
    """The record with the request's fields. A confined key sets only its own groups, and the others stay."""
    fields = stated(request)
    context.within(fields.get("groups"))
    if "cards" in fields and record.groups and not covers(context.groups, record):
        raise not_covered(record)  # whatever the cards, or the answer would tell whether they are the subject's
    if request.from_file and fields:
        history = context.gallery.withdrawals.of(record)
        fields = reconciled(record, fields, history, history.read.get(SHEETS, {}), reinstate=request.reinstate)
        if len(fields.get("details", ())) > MOST_DETAILS:
            raise TooLargeError(f"A subject has at most {MOST_DETAILS} details.", reason="too_many_details")
        require_few_cards(fields.get("cards", ()))
    if "groups" in fields:
        others = () if context.groups is None else tuple(set(record.groups) - context.groups)
        fields["groups"] = joined_groups(fields["groups"], others)
    changed = replace(record, **fields)
    kept = kept_to_hours(record, changed, context.shared.timetable().hours)
    if request.from_file and request.groups:
        changed = kept
    elif kept != changed and context.groups is not None:
        message = f"In no group, {record.name!r} would have no hours at other doors. Suspend or remove them instead."
        raise ForbiddenError(message, reason="group")
    if "pin" in request.model_fields_set:
        changed = replace(changed, pin_hash=context.pin_hash)
    require_sound_dates(record, changed, context.clock.now)
    return changed


def require_sound_dates(before: Record, after: Record, now: Callable[[], float]) -> None:
    """Only the dates that change are judged."""
    start, end, erase_at = after.valid_from, after.valid_until, after.erase_at
    if erase_at != before.erase_at and erase_at is not None and erase_at <= now():
        message = "erase_at has already passed. To erase the subject now, use `remove`."
        raise BadRequestError(message, reason="invalid_field")
    has_moved = (start, end) != (before.valid_from, before.valid_until)
    if has_moved and start is not None and end is not None and end <= start:
        raise BadRequestError("valid_until must come after valid_from.", reason="invalid_field")


def kept_to_hours(before: Record, after: Record, with_hours: Collection[str]) -> Record:
    """Suspends somebody whose groups all had hours, and who gets none of a file's. In no group they would have none."""
    if before.groups and not after.groups and all(group in with_hours for group in before.groups):
        return replace(after, suspended=True)
    return after


def require_few_cards(cards: tuple[str, ...]) -> None:
    if len(cards) > MOST_CARDS:
        raise TooLargeError(f"A subject has at most {MOST_CARDS} cards.", reason="too_many_cards")


def note_read(edits: Iterable[tuple[Record, Edit]], context: RequestContext) -> None:
    """Remembers a sheet's cells once they are dealt with. Call it in a transaction.

    A key that does not cover the person leaves no reading, or it could make a later sheet's withdrawal seem old.
    """
    read = [
        (record, edit) for record, edit in edits if edit.from_file and covers(context.groups, record) and stated(edit)
    ]
    readings = ((record, reading_of(stated(edit))) for record, edit in read)
    vouched = context.groups is None and all(edit.reinstate for _, edit in read)
    context.gallery.withdrawals.note_read(SHEETS, readings, vouched=vouched)


def joined_groups(one: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
    groups = tuple(sorted({*one, *other}))
    if len(groups) > MOST_GROUPS:
        raise TooLargeError(f"A subject is in at most {MOST_GROUPS} groups.", reason="too_many_groups")
    return groups
