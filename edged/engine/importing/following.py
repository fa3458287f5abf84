"""Brings a subject who is here already up to date with their source."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from edged.api import replies
from edged.api.errors import DuplicateError, MismatchError, TooLargeError
from edged.api.requests import Adopt, AdoptedPrint
from edged.engine.context import RequestContext
from edged.engine.enrol.duplicates import require_unique
from edged.engine.enrol.enrolment import EnrolmentPlan, require_room
from edged.engine.enrol.fingers import finger_clusters
from edged.engine.importing.clashes import without_clashes, without_untaken
from edged.engine.importing.source import cells_of, parsed_id, print_key, probe_of, reading_from, source_name
from edged.engine.subjects.fields import differences
from edged.engine.subjects.listing import outline
from edged.engine.subjects.reconciling import detail_key, reconciled
from edged.engine.subjects.records import joined_groups, kept_to_hours, require_few_cards
from edged.gallery.history import LIMITS, History, group_hash, hashed, limit_hash, print_hash, widens
from edged.gallery.record import Record
from edged.gallery.stored_print import StoredPrint

_ROUNDING = 1e-5
"""Seconds by which a time may move on its way through a request."""


def follow(held: Record, request: Adopt, context: RequestContext) -> replies.Adopted:
    """Takes what has changed at the source. A print that cannot be added does not hold back the rest."""
    gallery, source = context.gallery, source_name(parsed_id(request.subject_id))
    history = replace(gallery.withdrawals.of(held), namesake=False)  # an import goes by id
    reading, earlier = reading_from(request, context), history.read.get(source, {})
    is_older = reading["changed_at"] < earlier.get("changed_at", held.changed_at - _ROUNDING)
    last = reading if is_older else earlier
    record, problems = without_clashes(_with_record(held, request, history, last, context), held, context)
    reading = without_untaken(reading, record, problems)
    if is_older and not earlier and request.suspended and limit_hash("suspended", "cleared") not in history.withdrawn:
        record = replace(record, suspended=True)  # nothing shows that the later edit here knew of it

    prints, columns = gallery.prints_of(held.id)
    dropped = set(last.get("prints", ())) - set(reading["prints"]) if "prints" in reading else set()
    staying = [stored for stored in prints if print_key(stored) not in dropped]
    removed = [each for each, stored in zip(columns.ids.tolist(), prints, strict=True) if print_key(stored) in dropped]
    reply = replies.Adopted(fate="here", before=outline(held, prints))
    reply["added_groups"] = [group for group in record.groups if group_hash(group) in earlier.get("added", ())]
    plan = EnrolmentPlan(record, [], [], removed)
    try:
        plan = plan if is_older else _with_prints(plan, staying, request, history, last, context)
    except (DuplicateError, MismatchError, TooLargeError) as error:
        problems["prints"] = f"Their new prints are left out. {error.message}"
        reading["prints"] = sorted(set(reading["prints"]).intersection(last.get("prints", ())))  # to be tried again
    if problems:
        reply["problem"] = " ".join(problems.values())
    change = replace(plan, record=replace(record, changed_at=context.clock.now())).change(context)
    reply["after"] = outline(record, [*staying, *change.prints])
    if request.dry_run:
        return reply
    if changed := [*differences(held, record), *["prints"] * bool(plan.probes or removed)]:
        context.facts.op, context.facts.subject, context.facts.note = "update", held.id, ", ".join(changed)
        context.facts.reason, context.facts.other = "import", None
        context.commit(replace(change, from_file=True))
    if not (is_older and earlier):
        reading |= {"changed_at": held.changed_at} if is_older else {"removed": False}
        for name in _untaken(record, request) if is_older else ():
            del reading[name]
        gallery.withdrawals.note_read(source, [(record, reading)])
    return reply


def _untaken(record: Record, request: Adopt) -> list[str]:
    """The fields in which the source allows less. They stay unread, to be taken once its record is the newer."""
    cells = cells_of(request)
    dates = [name for name in LIMITS[1:] if widens(name, cells[name], getattr(record, name))]
    given = {"groups": {*cells["groups"], *request.also_groups}, "cards": set(cells["cards"])}
    return dates + [name for name, values in given.items() if not values.issuperset(getattr(record, name))]


def _with_record(
    held: Record, request: Adopt, history: History, last: Mapping[str, Any], context: RequestContext
) -> Record:
    cells = cells_of(request)
    emptied = {name: "" for name in held.details if detail_key(name) in last}
    spelt = {name.casefold() for name in cells["details"]}
    cells["details"] = {name: "" for name in emptied if name.casefold() not in spelt} | cells["details"]
    if "groups" not in last:
        cells["groups"] = (*cells["groups"], *set(request.also_groups).intersection(held.groups))
    fields = reconciled(held, cells, history, last, reinstate=request.reinstate)
    require_few_cards(fields["cards"])
    record = replace(replace(held, **fields), groups=joined_groups(fields["groups"], ()))
    if request.groups:
        record = kept_to_hours(held, record, context.shared.timetable().hours)
    if held.name != request.subject and last.get("name") == hashed(held.name) and not context.find(request.subject):
        return replace(record, name=request.subject)
    return record


def _with_prints(
    plan: EnrolmentPlan,
    staying: list[StoredPrint],
    request: Adopt,
    history: History,
    last: Mapping[str, Any],
    context: RequestContext,
) -> EnrolmentPlan:
    """Adds the prints that are new at the source, and with `removed_too` all that are not here."""
    held = set(map(print_key, staying))

    def is_new(kept: AdoptedPrint) -> bool:
        was_here = print_key(kept) in last["prints"] if "prints" in last else history.unknown
        return not (was_here or context.gallery.withdrawals.who_gave_up([print_hash(kept.digest)]))

    probes = [
        probe_of(kept, source, context)
        for source, kept in enumerate(request.prints or ())
        if print_key(kept) not in held and (request.removed_too or is_new(kept))
    ]
    if not probes:
        return plan
    require_room(len(staying) + len(probes))
    if not request.allow_duplicate:
        require_unique(plan.record, probes, context)
    with context.watch("match"):
        return replace(plan, probes=probes, clusters=finger_clusters(staying, probes, strict=False))
