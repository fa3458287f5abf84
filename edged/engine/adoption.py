"""`adopt` and `adopt_removal`: a subject of another gallery, and what has happened to them there since."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from edged.api import replies
from edged.api.errors import BadRequestError, DuplicateError, ExistsError, MismatchError, TooLargeError
from edged.api.requests import About, Adopt, AdoptRemoval, Kept, validated
from edged.core import record
from edged.engine.duplicates import refuse_duplicates, turn_to_add
from edged.engine.editing import merging
from edged.engine.enrolment import Plan, require_room
from edged.engine.fingers import finger_groups
from edged.engine.probes import Probe
from edged.engine.reconciling import detail_key, reading_of, reconciled
from edged.engine.records import SETTABLE, differences, free_name, joined_groups, stated
from edged.engine.roster import outline
from edged.engine.work import Work
from edged.gallery.change import Change
from edged.gallery.history import History, hashed, print_hash
from edged.gallery.person import Person
from edged.gallery.stored import Stored


def adopt(request: Adopt, work: Work) -> replies.Adopted:
    subject = _id(request.subject_id)
    with work.gallery.changing:
        if held := _held(subject, work):
            return _follow(held, request, work)
    if not request.prints:
        return {"fate": "absent"}
    withdrawals = work.gallery.withdrawals
    removed = withdrawals.of_id(subject).gone or withdrawals.were_given_up(
        print_hash(each.digest) for each in request.prints
    )
    if removed and not request.removed_too:
        raise ExistsError("They were here, and have been removed.", reason="removed")
    cells = _cells(request)
    cells["groups"] = joined_groups(cells["groups"], tuple(request.also_groups))
    person = Person(
        id=subject,
        name=free_name(validated(About, {"subject": request.subject + request.suffix}).subject, work),
        enrolled_at=request.enrolled_at.timestamp(),
        changed_at=work.clock.now(),
        distinct=tuple(map(_id, request.distinct)),
        **cells,
    )
    probes = [_probe(kept, source, work) for source, kept in enumerate(request.prints)]
    with turn_to_add(person, probes, work, request.allow_duplicate) as recheck:
        if held := _held(subject, work):
            return _follow(held, request, work)
        free_name(person.name, work)
        recheck()
        if not request.dry_run:
            work.facts.subject = subject
            work.commit(Plan(person, probes, [kept.group for kept in request.prints], []).change(work))
            withdrawals.note_read(_source(subject), [(person, _reading(request, work) | {"adopted": True})])
    return {"fate": "imported"}


def adopt_removal(request: AdoptRemoval, work: Work) -> replies.Adopted:
    """Erases only a subject who came from there, and is nobody else here too. Any other is suspended instead."""
    gallery, subject = work.gallery, _id(request.subject_id)
    with gallery.changing:
        held = _held(subject, work)
        staying = None if request.into_id is None else _held(_id(request.into_id), work)
        if held is None or (staying and staying.id == held.id):
            return {"fate": "absent"}
        history = gallery.withdrawals.of(held)
        last = history.read.get(_source(subject), {})
        if last.get("removed"):
            return {"fate": "absent"}
        work.facts.subject, work.facts.reason = held.id, "import"
        change, fate = _removal(held, staying, history, request, work)
        reply = replies.Adopted(fate=fate, before=outline(held, gallery.prints_of(held.id)[0]))
        if not request.dry_run:
            work.commit(change)
            if fate == "suspended":
                gallery.withdrawals.note_read(_source(subject), [(held, {"removed": True})])
    return reply


def _removal(
    held: Person, staying: Person | None, history: History, request: AdoptRemoval, work: Work
) -> tuple[Change, replies.Fate]:
    came_from_there = history.read.get(_source(_id(request.subject_id)), {}).get("adopted")
    if staying:
        try:
            change = merging(held, staying, work)
        except (MismatchError, TooLargeError):
            pass
        else:
            work.facts.op, work.facts.subject, work.facts.other = "merge", staying.id, held.id
            return change, "merged"
    elif came_from_there and not request.into_id and {held.id, *history.absorbed} <= set(map(_id, request.same_ids)):
        work.facts.op = "remove"
        return Change(gone=[held.id]), "removed"
    work.facts.op, work.facts.note = "update", "suspended"
    return Change(people=[replace(held, suspended=True, changed_at=work.clock.now())]), "suspended"


def _follow(held: Person, request: Adopt, work: Work) -> replies.Adopted:
    """Takes what has changed at the source. A print that cannot be added does not hold back the rest."""
    gallery, source = work.gallery, _source(_id(request.subject_id))
    history, reading = gallery.withdrawals.of(held), _reading(request, work)
    last = history.read.get(source, {})
    is_older = reading["changed_at"] < last.get("changed_at", 0)
    if is_older or (not last and request.changed_at == request.enrolled_at):
        last = reading  # it has nothing new to say
    person = _with_record(held, request, history, last, work)

    prints, columns = gallery.prints_of(held.id)
    dropped = set(last.get("prints", ())) - set(reading["prints"]) if request.prints else set()
    staying = [stored for stored in prints if _print_key(stored) not in dropped]
    removed = [each for each, stored in zip(columns.ids.tolist(), prints, strict=True) if _print_key(stored) in dropped]
    reply = replies.Adopted(fate="here", before=outline(held, prints))
    plan = Plan(person, [], [], removed)
    try:
        is_known = bool(history.read.get(source)) or not history.unknown
        plan = _with_prints(plan, staying, request, work, only_new=is_known and not is_older)
    except (DuplicateError, MismatchError, TooLargeError) as error:
        reply["problem"] = error.message
    change = replace(plan, person=replace(person, changed_at=work.clock.now())).change(work)
    reply["after"] = outline(person, [*staying, *change.prints])
    if not request.dry_run:
        if changed := [*differences(held, person), *["prints"] * bool(plan.probes or removed)]:
            work.facts.op, work.facts.subject, work.facts.note = "update", held.id, ", ".join(changed)
            work.facts.reason, work.facts.other = "import", None
            work.commit(replace(change, from_file=True))
        if not is_older:
            gallery.withdrawals.note_read(source, [(person, reading | {"removed": False})])
    return reply


def _with_record(held: Person, request: Adopt, history: History, last: Mapping[str, Any], work: Work) -> Person:
    cells = _cells(request)
    emptied = {name: "" for name in held.details if detail_key(name) in last}
    spelt = {name.casefold() for name in cells["details"]}
    cells["details"] = {name: "" for name in emptied if name.casefold() not in spelt} | cells["details"]
    if not last:
        cells["groups"] = (*cells["groups"], *set(request.also_groups).intersection(held.groups))
    fields = reconciled(held, cells, history, last, reinstate=request.reinstate)
    person = replace(replace(held, **fields), groups=joined_groups(fields["groups"], ()))
    if held.name != request.subject and last.get("name") == hashed(held.name) and not work.find(request.subject):
        return replace(person, name=request.subject)
    return person


def _with_prints(plan: Plan, staying: list[Stored], request: Adopt, work: Work, *, only_new: bool) -> Plan:
    """Adds the source's prints that are not here: with `only_new` those that never were, and otherwise none."""
    held = set(map(_print_key, staying))

    def is_wanted(kept: Kept) -> bool:
        return request.removed_too or (
            only_new and not work.gallery.withdrawals.were_given_up([print_hash(kept.digest)])
        )

    offered = enumerate(request.prints)
    probes = [
        _probe(kept, source, work) for source, kept in offered if _print_key(kept) not in held and is_wanted(kept)
    ]
    if not probes:
        return plan
    require_room(len(staying) + len(probes))
    if not request.allow_duplicate:
        refuse_duplicates(plan.person, probes, work)
    with work.watch("match"):
        return replace(plan, probes=probes, groups=finger_groups(staying, probes, strict=False))


def _cells(request: Adopt) -> dict[str, Any]:
    """Every field, since one that the source does not set is cleared there."""
    blank = Person(0, "")
    return {name: getattr(blank, name) for name in SETTABLE} | stated(request)


def _reading(request: Adopt, work: Work) -> dict[str, Any]:
    """A time from a clock that was ahead would make every later file seem older, so it is cut short."""
    reading = reading_of(_cells(request)) | {"name": hashed(request.subject)}
    reading["changed_at"] = min(request.changed_at.timestamp(), work.clock.now())
    return reading | ({"prints": sorted(map(_print_key, request.prints))} if request.prints else {})


def _held(subject: int, work: Work) -> Person | None:
    """The subject with this id, or whoever they were merged into here."""
    seen: set[int | None] = {None}
    following: int | None = subject
    while following is not None and following not in seen:
        if person := work.gallery.person(following):
            return person
        seen.add(following)
        following = work.gallery.withdrawals.of_id(following).into
    return None


def _source(subject: int) -> str:
    return f"import {subject:x}"


def _print_key(print_: Stored | Kept) -> bytes:
    return hashed(print_.digest, print_.finger)


def _id(shown: str) -> int:
    if not (subject := int(shown, 16)):
        raise BadRequestError("subject_id cannot be zero.", reason="invalid_field")
    return subject


def _probe(kept: Kept, source: int, work: Work) -> Probe:
    try:
        template = record.unpack(kept.record)
    except ValueError:
        raise BadRequestError("The record is not one of edged's.", reason="invalid_field", print=source) from None
    probe = Probe.of(template, kept.finger, work.basis, work.watch)
    return replace(probe, digest=kept.digest, source=source, extractor=kept.extractor, impression=kept.impression)
