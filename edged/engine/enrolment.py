"""From a request to enrol to its commit: which prints stay, and the checks between."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from edged.api import replies
from edged.api.errors import ExistsError, TooLargeError
from edged.api.requests import MOST_ENROLLED, Enroll, Enrolment, Store
from edged.api.wire import Mode
from edged.engine.advice import require_quality
from edged.engine.duplicates import refuse_duplicates, require_unique, search_then_lock
from edged.engine.fingers import finger_clusters
from edged.engine.grouping import require_one_person
from edged.engine.probes import Probe, prepared_probe, read_probes
from edged.engine.records import newcomer, note_read, with_fields
from edged.engine.returning import former_history
from edged.engine.roster import subject_reply
from edged.engine.work import Work, belongs, nobody
from edged.formats.positions import FINGERS
from edged.gallery.change import Change
from edged.gallery.history import History, print_hash, returning
from edged.gallery.person import Person
from edged.gallery.stored import Stored
from edged.index.columns import Columns


@dataclass(frozen=True)
class EnrolmentPlan:
    person: Person
    probes: list[Probe]
    clusters: list[int]
    """For each probe, which of the subject's fingers it is of."""
    removed: list[int]
    former: History | None = None
    """The history of the removed subject who is coming back as this one."""

    def change(self, work: Work) -> Change:
        probes = [probe.under(work.basis, work.watch) for probe in self.probes]
        prints = [
            Stored(self.person.id, p.finger, cluster, p.quality, p.digest, p.record, p.extractor, p.impression)
            for p, cluster in zip(probes, self.clusters, strict=True)
        ]
        columns = Columns.joined([probe.columns for probe in probes]) if probes else None
        return Change(people=[self.person], prints=prints, columns=columns, removed=self.removed)


def enroll(request: Enroll, work: Work) -> replies.Subject:
    skipped: list[str] = []
    recent = work.shared.recent_presses
    screen = partial(recent.screen_enrolment, work.presses)
    probes = read_probes(request.prints, work.basis, work.watch, MOST_ENROLLED, skipped, screen=screen)
    reply = enroll_probes(request, probes, work)
    recent.note_enrolment(work.presses, work.facts.subject)
    if skipped:
        reply["skipped"] = skipped
    return reply


def store(request: Store, work: Work) -> replies.Subject:
    return enroll_probes(request, [prepared_probe(each, source) for source, each in enumerate(request.prints)], work)


def enroll_probes(request: Enrolment, probes: Sequence[Probe], work: Work) -> replies.Subject:
    """Stores the probes as the subject's prints. It plans again if another request changes the subject meanwhile."""
    distinct = usable(request, probes, work)
    while True:
        before = work.find(request.subject)
        plan = plan_of(request, distinct, before, work)
        if plan.person == before:
            if request.from_file:
                with work.gallery.transaction():
                    note_read([(before, request)] if work.gallery.person(before.id) else [], work)
            return subject_reply(plan.person, work)
        checked = [] if request.allow_duplicate else plan.probes
        with search_then_lock(partial(require_unique, plan.person, checked, work), work) as recheck:
            if work.find(request.subject) == before:
                refuse_duplicates(recheck(plan.person, checked), work)
                work.facts.subject = plan.person.id
                work.facts.note = request.mode
                work.commit(replace(plan.change(work), from_file=request.from_file))
                if plan.former:
                    work.gallery.withdrawals.note_return(plan.person, plan.former, vouched=work.groups is None)
                note_read([(plan.person, request)], work)
                return subject_reply(plan.person, work)


def usable(request: Enrolment, probes: Sequence[Probe], work: Work) -> list[Probe]:
    """The probes without repeats, and under the gallery's basis. Raises if one is too poor."""
    require_quality(probes, request.min_quality)
    work.facts.quality = min(probe.quality for probe in probes)
    distinct: dict[tuple[str, int, bytes], Probe] = {}
    for probe in probes:
        distinct.setdefault((probe.digest, probe.finger, probe.record), probe.under(work.basis, work.watch))
    return list(distinct.values())


def plan_of(request: Enrolment, probes: list[Probe], before: Person | None, work: Work) -> EnrolmentPlan:
    """What the request does to the subject. If it has been done already, the plan's person is `before`."""
    if before is None or not belongs(before, work.groups):
        if request.mode != "new":
            raise nobody(request.subject)
        person = newcomer(request, work)
        _refuse_removed(request, probes, None, work)
        is_returning = request.from_file and request.removed_too
        former = former_history(person.name, [probe.digest for probe in probes], work) if is_returning else None
        if former:
            former = replace(former, withdrawn=frozenset(), unknown=False) if request.reinstate else former
            person = returning(person, former.withdrawn)
        with work.watch("match"):
            require_one_person(request.grouping, [], probes)
            return EnrolmentPlan(person, probes, finger_clusters([], probes), [], former)

    work.facts.subject = before.id
    person = with_fields(before, request, work)
    prints, columns = work.gallery.prints_of(before.id)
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
        removed += work.quarantined(before.id)
    if not new and not removed and person == before:
        return EnrolmentPlan(before, [], [], [])
    if request.mode == "new":
        message = f"{before.name!r} is already enrolled. Use mode 'add' for more prints, or 'replace' to swap them."
        raise ExistsError(message, reason="name_in_use")
    _refuse_removed(request, new, before, work)
    require_room(len(staying) + len(new))
    with work.watch("match"):
        require_one_person(request.grouping, staying, new)
        clusters = finger_clusters(staying, new)
    return EnrolmentPlan(replace(person, changed_at=work.clock.now()), new, clusters, removed)


def _refuse_removed(request: Enrolment, new: list[Probe], held: Person | None, work: Work) -> None:
    """Raises if a file brings back a removed print. `removed_too` allows a subject's own, but never a leaver's."""
    withdrawals = work.gallery.withdrawals
    for probe in new if request.from_file else ():
        wanted = print_hash(probe.digest)
        if withdrawals.who_gave_up([wanted]):
            if not request.removed_too:
                message = "This print was removed or replaced here, and a file does not bring it back."
                raise ExistsError(message, reason="removed", print=probe.source)
            if held and wanted not in withdrawals.of(held).given_up:
                message = f"This print was another subject's, and a file does not give it to {held.name!r}."
                raise ExistsError(message, reason="anothers", print=probe.source)


def _swapped(mode: Mode, prints: list[Stored], probes: list[Probe]) -> list[bool]:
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
