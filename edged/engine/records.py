"""The rules of a subject's record: its name, its fields, and when it lets them in."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from edged.api.errors import BadRequestError, ExistsError, TooLargeError
from edged.api.fields import MOST_DETAILS, MOST_GROUPS
from edged.api.names import tidied
from edged.api.requests import About, Edit, Enrolment, Record
from edged.api.wire import Denial
from edged.clock import Timeline
from edged.engine.confinement import covers
from edged.engine.reconciling import SHEETS, reading_of, reconciled
from edged.engine.returning import refuse_removed_name
from edged.engine.work import Work
from edged.gallery.person import Person, new_id

SETTABLE = tuple(name for name in Record.model_fields if name not in About.model_fields)
"""The names of the fields that a request may set. `Person` and the replies use the same names."""


def denial(person: Person, timeline: Timeline) -> Denial | None:
    """Why the subject may not come in, or None. While the time is in doubt, their dates must hold whatever it is."""
    if person.suspended:
        return "suspended"
    if any(end is not None and end <= timeline.now for end in (person.valid_until, person.erase_at)):
        return "expired"
    return "not_yet_valid" if person.valid_from is not None and timeline.earliest < person.valid_from else None


def free_name(asked: str, work: Work, owner: int | None = None) -> str:
    """The spelling in which a new name is stored. Nobody but `owner` may have it, nor one a stray space away."""
    name = tidied(asked)
    if not name:
        raise BadRequestError("A subject's name cannot be blank.", reason="invalid_field")
    for spelling in (name, f"{name} ", f" {name}"):
        if (holder := work.gallery.named(spelling)) and holder.id != owner:
            raise ExistsError(f"{holder.name!r} is already enrolled.", reason="name_in_use")
    return name


def newcomer(request: Enrolment, work: Work) -> Person:
    """The record of a new subject. A key that is confined to one group enrols into it unasked."""
    now = work.clock.now()
    groups = tuple(work.groups) if work.groups is not None and len(work.groups) == 1 and not request.groups else ()
    blank = Person(id=new_id(), name=free_name(request.subject, work), enrolled_at=now, changed_at=now)
    if request.from_file and not request.removed_too:
        refuse_removed_name(blank.name, work)
    person = with_fields(blank, request.model_copy(update={"reinstate": True}), work)
    if work.groups is not None and not person.groups and not groups:
        message = f"Say which of this key's groups the subject is in: {', '.join(sorted(work.groups))}."
        raise BadRequestError(message, reason="no_group")
    return replace(person, groups=person.groups or groups)


def blank_fields() -> dict[str, Any]:
    """The value that each settable field has when it is cleared."""
    blank = Person(0, "")
    return {name: getattr(blank, name) for name in SETTABLE}


def stated(request: Record) -> dict[str, Any]:
    """The fields that a request sets, as a Person holds them."""
    cleared = blank_fields()
    fields = {name: getattr(request, name) for name in SETTABLE if name in request.model_fields_set}
    return {name: cleared[name] if value is None else _stored(value) for name, value in fields.items()}


def _stored(value: object) -> object:
    if isinstance(value, datetime):
        return value.timestamp()
    return tuple(value) if isinstance(value, list) else value


def with_fields(person: Person, request: Edit, work: Work) -> Person:
    """The record with the request's fields. A confined key sets only its own groups, and the others stay."""
    fields = stated(request)
    work.within(fields.get("groups"))
    if request.from_file and fields:
        history = work.gallery.withdrawals.of(person)
        fields = reconciled(person, fields, history, history.read.get(SHEETS, {}), reinstate=request.reinstate)
        if len(fields.get("details", ())) > MOST_DETAILS:
            raise TooLargeError(f"A subject has at most {MOST_DETAILS} details.", reason="too_many_details")
    if "groups" in fields:
        others = () if work.groups is None else tuple(set(person.groups) - work.groups)
        fields["groups"] = joined_groups(fields["groups"], others)
    changed = replace(person, **fields)
    start, end, erase_at = changed.valid_from, changed.valid_until, changed.erase_at
    if erase_at != person.erase_at and erase_at is not None and erase_at <= work.clock.now():
        message = "erase_at has already passed. To erase the subject now, use `remove`."
        raise BadRequestError(message, reason="invalid_field")
    if (
        (start, end) != (person.valid_from, person.valid_until)
        and start is not None
        and end is not None
        and end <= start
    ):
        raise BadRequestError("valid_until must come after valid_from.", reason="invalid_field")
    return changed


def note_read(edits: Iterable[tuple[Person, Edit]], work: Work) -> None:
    """Remembers a sheet's cells once they are dealt with. Call it in a transaction.

    A key that does not cover the person leaves no reading, or it could make a later sheet's withdrawal seem old.
    """
    read = [(person, edit) for person, edit in edits if edit.from_file and covers(work.groups, person) and stated(edit)]
    readings = ((person, reading_of(stated(edit))) for person, edit in read)
    vouched = work.groups is None and all(edit.reinstate for _, edit in read)
    work.gallery.withdrawals.note_read(SHEETS, readings, vouched=vouched)


def joined_groups(one: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
    groups = tuple(sorted({*one, *other}))
    if len(groups) > MOST_GROUPS:
        raise TooLargeError(f"A subject is in at most {MOST_GROUPS} groups.", reason="too_many_groups")
    return groups


def differences(before: Person, after: Person) -> list[str]:
    return [name for name in ("name", *SETTABLE) if getattr(before, name) != getattr(after, name)]
