"""`adopt`: a subject of another gallery, with its id, its record and its templates as they are."""

from functools import partial

from edged.api import replies
from edged.api.errors import ExistsError
from edged.api.requests import About, Adopt, validated
from edged.engine.duplicates import refuse_duplicates, require_unique, search_then_lock
from edged.engine.enrolment import EnrolmentPlan
from edged.engine.importing.following import follow
from edged.engine.importing.source import cells_of, parsed_id, probe_of, reading_from, source_name
from edged.engine.records import free_name, joined_groups
from edged.engine.returning import former_history, refuse_removed_name, successor
from edged.engine.roster import outline
from edged.engine.work import Work
from edged.gallery.history import History, group_hash, print_hash, returning
from edged.gallery.person import Person


def adopt(request: Adopt, work: Work) -> replies.Adopted:
    subject = parsed_id(request.subject_id)
    with work.gallery.transaction():
        if held := successor(subject, work):
            return follow(held, request, work)
    if not request.prints:
        return {"fate": "absent"}
    withdrawals = work.gallery.withdrawals
    name = free_name(validated(About, {"subject": request.subject + request.suffix}).subject, work)
    digests = [each.digest for each in request.prints]
    former = former_history(name, digests, work, subject)
    if not request.removed_too:
        if former or withdrawals.who_gave_up(map(print_hash, digests)):
            raise ExistsError("They, their name or a print of theirs was here, and has been removed.", reason="removed")
        refuse_removed_name(name, work)
    cells = cells_of(request)
    cells["groups"] = joined_groups(cells["groups"], tuple(request.also_groups))
    person = Person(
        id=subject,
        name=name,
        enrolled_at=request.enrolled_at.timestamp(),
        changed_at=work.clock.now(),
        distinct=tuple(map(parsed_id, request.distinct)),
        **cells,
    )
    if former and not request.reinstate:
        person = returning(person, former.withdrawn)
    probes = [probe_of(kept, source, work) for source, kept in enumerate(request.prints)]
    checked = [] if request.allow_duplicate else probes
    with search_then_lock(partial(require_unique, person, checked, work), work) as recheck:
        if held := successor(subject, work):
            return follow(held, request, work)
        free_name(person.name, work)
        refuse_duplicates(recheck(person, checked), work)
        if not request.dry_run:
            work.facts.subject = subject
            work.commit(EnrolmentPlan(person, probes, [kept.group for kept in request.prints], []).change(work))
            if former:
                withdrawals.note_return(person, History() if request.reinstate else former, vouched=True)
            own = {"adopted": True, "added": sorted(map(group_hash, request.also_groups))}
            withdrawals.note_read(source_name(subject), [(person, reading_from(request, work) | own)])
    return {"fate": "returned", "after": outline(person, [])} if former else {"fate": "imported"}
