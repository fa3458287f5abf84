"""Brings a subject who is here already up to date with their source."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from edged.api import replies
from edged.api.errors import DuplicateError, MismatchError, TooLargeError
from edged.api.requests import Adopt, AdoptedPrint
from edged.engine.duplicates import require_unique
from edged.engine.enrolment import EnrolmentPlan, require_room
from edged.engine.fingers import finger_clusters
from edged.engine.importing.source import cells_of, parsed_id, print_key, probe_of, reading_from, source_name
from edged.engine.reconciling import detail_key, reconciled
from edged.engine.records import differences, joined_groups
from edged.engine.roster import outline
from edged.engine.work import Work
from edged.gallery.history import LIMITS, History, group_hash, hashed, limit_hash, print_hash, widens
from edged.gallery.person import Person
from edged.gallery.stored import Stored

_ROUNDING = 1e-5
"""Seconds by which a time may move on its way through a request."""


def follow(held: Person, request: Adopt, work: Work) -> replies.Adopted:
    """Takes what has changed at the source. A print that cannot be added does not hold back the rest."""
    gallery, source = work.gallery, source_name(parsed_id(request.subject_id))
    history = replace(gallery.withdrawals.of(held), namesake=False)  # an import goes by id
    reading, earlier = reading_from(request, work), history.read.get(source, {})
    is_older = reading["changed_at"] < earlier.get("changed_at", held.changed_at - _ROUNDING)
    last = reading if is_older else earlier
    person = _with_record(held, request, history, last, work)
    if is_older and not earlier and request.suspended and limit_hash("suspended", "cleared") not in history.withdrawn:
        person = replace(person, suspended=True)  # nothing shows that the later edit here knew of it

    prints, columns = gallery.prints_of(held.id)
    dropped = set(last.get("prints", ())) - set(reading["prints"]) if request.prints else set()
    staying = [stored for stored in prints if print_key(stored) not in dropped]
    removed = [each for each, stored in zip(columns.ids.tolist(), prints, strict=True) if print_key(stored) in dropped]
    reply = replies.Adopted(fate="here", before=outline(held, prints))
    reply["added_groups"] = [group for group in person.groups if group_hash(group) in earlier.get("added", ())]
    plan = EnrolmentPlan(person, [], [], removed)
    try:
        plan = plan if is_older else _with_prints(plan, staying, request, history, last, work)
    except (DuplicateError, MismatchError, TooLargeError) as error:
        reply["problem"] = error.message
        reading["prints"] = sorted(set(reading["prints"]).intersection(last.get("prints", ())))  # to be tried again
    change = replace(plan, person=replace(person, changed_at=work.clock.now())).change(work)
    reply["after"] = outline(person, [*staying, *change.prints])
    if request.dry_run:
        return reply
    if changed := [*differences(held, person), *["prints"] * bool(plan.probes or removed)]:
        work.facts.op, work.facts.subject, work.facts.note = "update", held.id, ", ".join(changed)
        work.facts.reason, work.facts.other = "import", None
        work.commit(replace(change, from_file=True))
    if not (is_older and earlier):
        reading |= {"changed_at": held.changed_at} if is_older else {"removed": False}
        for name in _untaken(person, request) if is_older else ():
            del reading[name]
        gallery.withdrawals.note_read(source, [(person, reading)])
    return reply


def _untaken(person: Person, request: Adopt) -> list[str]:
    """The fields in which the source allows less. They stay unread, to be taken once its record is the newer."""
    cells = cells_of(request)
    dates = [name for name in LIMITS[1:] if widens(name, cells[name], getattr(person, name))]
    return dates + ["groups"] * bool(set(person.groups) - {*cells["groups"], *request.also_groups})


def _with_record(held: Person, request: Adopt, history: History, last: Mapping[str, Any], work: Work) -> Person:
    cells = cells_of(request)
    emptied = {name: "" for name in held.details if detail_key(name) in last}
    spelt = {name.casefold() for name in cells["details"]}
    cells["details"] = {name: "" for name in emptied if name.casefold() not in spelt} | cells["details"]
    if "groups" not in last:
        cells["groups"] = (*cells["groups"], *set(request.also_groups).intersection(held.groups))
    fields = reconciled(held, cells, history, last, reinstate=request.reinstate)
    person = replace(replace(held, **fields), groups=joined_groups(fields["groups"], ()))
    if held.name != request.subject and last.get("name") == hashed(held.name) and not work.find(request.subject):
        return replace(person, name=request.subject)
    return person


def _with_prints(
    plan: EnrolmentPlan, staying: list[Stored], request: Adopt, history: History, last: Mapping[str, Any], work: Work
) -> EnrolmentPlan:
    """Adds the prints that are new at the source, and with `removed_too` all that are not here."""
    held = set(map(print_key, staying))

    def is_new(kept: AdoptedPrint) -> bool:
        was_here = print_key(kept) in last["prints"] if "prints" in last else history.unknown
        return not (was_here or work.gallery.withdrawals.who_gave_up([print_hash(kept.digest)]))

    probes = [
        probe_of(kept, source, work)
        for source, kept in enumerate(request.prints)
        if print_key(kept) not in held and (request.removed_too or is_new(kept))
    ]
    if not probes:
        return plan
    require_room(len(staying) + len(probes))
    if not request.allow_duplicate:
        require_unique(plan.person, probes, work)
    with work.watch("match"):
        return replace(plan, probes=probes, clusters=finger_clusters(staying, probes, strict=False))
