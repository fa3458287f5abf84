"""From a request to enrol to its commit: which prints stay, and the checks between."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from edged.api import replies
from edged.api.errors import BadRequestError, ExistsError, TooLargeError
from edged.api.requests import MOST_ENROLLED, Enroll, Enrolment, Store
from edged.api.wire import Mode
from edged.engine.context import RequestContext, belongs, nobody
from edged.engine.enrol.advice import require_quality
from edged.engine.enrol.duplicates import refuse_duplicates, require_unique, search_then_lock
from edged.engine.enrol.fingers import finger_clusters
from edged.engine.enrol.grouping import require_one_person
from edged.engine.prints.probes import Probe, prepared_probe, read_probes
from edged.engine.subjects.listing import subject_reply
from edged.engine.subjects.records import newcomer, note_read, with_fields
from edged.engine.subjects.returning import former_history
from edged.formats.standards.positions import FINGERS
from edged.gallery.change import Change
from edged.gallery.history import History, print_hash, returning
from edged.gallery.record import Record
from edged.gallery.stored_print import StoredPrint
from edged.index.columns import Columns


@dataclass(frozen=True)
class EnrolmentPlan:
    record: Record
    probes: list[Probe]
    clusters: list[int]
    """For each probe, which of the subject's fingers it is of."""
    removed: list[int]
    former: History | None = None
    """The history of the removed subject who is coming back as this one."""

    def change(self, context: RequestContext) -> Change:
        probes = [probe.under(context.basis, context.watch) for probe in self.probes]
        prints = [
            StoredPrint(self.record.id, p.finger, cluster, p.quality, p.digest, p.template, p.extractor, p.impression)
            for p, cluster in zip(probes, self.clusters, strict=True)
        ]
        columns = Columns.joined([probe.columns for probe in probes]) if probes else None
        return Change(records=[self.record], prints=prints, columns=columns, removed=self.removed)


def enroll(request: Enroll, context: RequestContext) -> replies.Subject:
    prints = request.prints
    skipped: list[str] = []
    recent = context.shared.recent_presses
    screen = partial(recent.screen_enrolment, context.presses)
    probes = read_probes(prints, context.basis, context.watch, MOST_ENROLLED, skipped, screen=screen) if prints else []
    reply = enroll_probes(request, probes, context)
    recent.note_enrolment(context.presses, context.facts.subject)
    if skipped:
        reply["skipped"] = skipped
    return reply


def store(request: Store, context: RequestContext) -> replies.Subject:
    return enroll_probes(request, [prepared_probe(each, source) for source, each in enumerate(request.prints)], context)


def enroll_probes(request: Enrolment, probes: Sequence[Probe], context: RequestContext) -> replies.Subject:
    """Stores the probes as the subject's prints. It plans again if another request changes the subject meanwhile."""
    distinct = usable(request, probes, context)
    context.take_pin(request.pin)
    while True:
        before = context.find(request.subject)
        plan = plan_of(request, distinct, before, context)
        if plan.record == before:
            if request.from_file:
                with context.gallery.transaction():
                    note_read([(before, request)] if context.gallery.record(before.id) else [], context)
            return subject_reply(plan.record, context)
        checked = [] if request.allow_duplicate else plan.probes
        with search_then_lock(partial(require_unique, plan.record, checked, context), context) as recheck:
            if context.find(request.subject) == before:
                refuse_duplicates(recheck(plan.record, checked), context)
                context.facts.subject = plan.record.id
                context.facts.note = request.mode
                context.commit(replace(plan.change(context), from_file=request.from_file))
                if plan.former:
                    context.gallery.withdrawals.note_return(plan.record, plan.former, vouched=context.groups is None)
                note_read([(plan.record, request)], context)
                return subject_reply(plan.record, context)


def usable(request: Enrolment, probes: Sequence[Probe], context: RequestContext) -> list[Probe]:
    """The probes without repeats, and under the gallery's basis. Raises if one is too poor."""
    if not probes and request.mode not in ("new", "add"):
        message = f"Mode {request.mode!r} needs prints. To erase a subject's prints, use `remove` with `prints_only`."
        raise BadRequestError(message, reason="invalid_field")
    require_quality(probes, request.min_quality)
    context.facts.quality = min((probe.quality for probe in probes), default=None)
    distinct: dict[tuple[str, int, bytes], Probe] = {}
    for probe in probes:
        distinct.setdefault((probe.digest, probe.finger, probe.template), probe.under(context.basis, context.watch))
    return list(distinct.values())


def plan_of(request: Enrolment, probes: list[Probe], before: Record | None, context: RequestContext) -> EnrolmentPlan:
    """What the request does to the subject. If it has been done already, the plan's person is `before`."""
    if before is None or not belongs(before, context.groups):
        if request.mode != "new":
            raise nobody(request.subject)
        record = newcomer(request, context)
        _refuse_removed(request, probes, None, context)
        is_returning = request.from_file and request.removed_too
        former = former_history(record.name, [probe.digest for probe in probes], context) if is_returning else None
        if former:
            former = replace(former, withdrawn=frozenset(), unknown=False) if request.reinstate else former
            record = returning(record, former.withdrawn)
        with context.watch("match"):
            require_one_person(request.grouping, [], probes)
            return EnrolmentPlan(record, probes, finger_clusters([], probes), [], former)

    context.facts.subject = before.id
    record = with_fields(before, request, context)
    prints, columns = context.gallery.prints_of(before.id)
    offered = {(probe.digest, probe.finger) for probe in probes}
    going = [
        (stored.digest, stored.finger) not in offered and swapped
        for stored, swapped in zip(prints, _swapped(request.mode, prints, probes), strict=True)
    ]
    staying = [stored for stored, goes in zip(prints, going, strict=True) if not goes]
    held = {(stored.digest, stored.finger) for stored in staying}
    new = [probe for probe in probes if (probe.digest, probe.finger) not in held]
    removed = [print_id for print_id, goes in zip(columns.ids.tolist(), going, strict=True) if goes]
    if request.mode in ("replace", "replace_all"):
        removed += context.quarantined(before.id)
    if not new and not removed and record == before:
        return EnrolmentPlan(before, [], [], [])
    if request.mode == "new":
        message = f"{before.name!r} is already enrolled. Use mode 'add' for more prints, or 'replace' to swap them."
        if probes and not prints:
            message = f"{before.name!r} has a record with no prints. If these are theirs, use mode 'add'."
        raise ExistsError(message, reason="name_in_use")
    _refuse_removed(request, new, before, context)
    require_room(len(staying) + len(new))
    with context.watch("match"):
        require_one_person(request.grouping, staying, new)
        clusters = finger_clusters(staying, new)
    return EnrolmentPlan(replace(record, changed_at=context.clock.now()), new, clusters, removed)


def _refuse_removed(request: Enrolment, new: list[Probe], held: Record | None, context: RequestContext) -> None:
    """Raises if a file brings back a removed print. `removed_too` allows a subject's own, but never a leaver's."""
    withdrawals = context.gallery.withdrawals
    for probe in new if request.from_file else ():
        wanted = print_hash(probe.digest)
        if withdrawals.who_gave_up([wanted]):
            if not request.removed_too:
                message = "This print was removed or replaced here, and a file does not bring it back."
                raise ExistsError(message, reason="removed", print=probe.source)
            if held and wanted not in withdrawals.of(held).given_up:
                message = f"This print was another subject's, and a file does not give it to {held.name!r}."
                raise ExistsError(message, reason="anothers", print=probe.source)


def _swapped(mode: Mode, prints: list[StoredPrint], probes: list[Probe]) -> list[bool]:
    """Which of the subject's prints this mode gives up."""
    sent = {probe.finger for probe in probes}
    if mode == "replace" and (lost := sorted({stored.finger for stored in prints} - sent - {0})):
        message = (
            f"That would also erase the {' and the '.join(FINGERS[finger] for finger in lost)}. Use mode "
            "'replace_fingers' to swap only the fingers sent, or 'replace_all' to erase the others too."
        )
        raise ExistsError(message, reason="would_lose")
    if mode == "replace_fingers":
        return [stored.finger in sent for stored in prints]
    return [mode in ("replace", "replace_all")] * len(prints)


def require_room(prints: int) -> None:
    if prints > MOST_ENROLLED:
        raise TooLargeError(f"A subject has at most {MOST_ENROLLED} prints.", reason="too_many_prints")
