"""`adopt`: a subject of another gallery, with its id, its record and its templates as they are."""

from functools import partial

from edged.api import replies
from edged.api.errors import ExistsError
from edged.api.requests import About, Adopt, validated
from edged.engine.context import RequestContext
from edged.engine.enrol.duplicates import refuse_duplicates, require_unique, search_then_lock
from edged.engine.enrol.enrolment import EnrolmentPlan
from edged.engine.importing.clashes import without_clashes, without_untaken
from edged.engine.importing.following import follow
from edged.engine.importing.source import cells_of, parsed_id, probe_of, reading_from, source_name
from edged.engine.subjects.listing import outline
from edged.engine.subjects.records import free_name, joined_groups
from edged.engine.subjects.returning import former_history, refuse_removed_name, successor
from edged.gallery.history import History, group_hash, print_hash, returning
from edged.gallery.record import Record


def adopt(request: Adopt, context: RequestContext) -> replies.Adopted:
    subject = parsed_id(request.subject_id)
    with context.gallery.transaction():
        if held := successor(subject, context):
            return follow(held, request, context)
    if request.prints is None:
        return {"fate": "absent"}
    withdrawals = context.gallery.withdrawals
    name = free_name(validated(About, {"subject": request.subject + request.suffix}).subject, context)
    digests = [each.digest for each in request.prints]
    former = former_history(name, digests, context, subject)
    if not request.removed_too:
        if former or withdrawals.who_gave_up(map(print_hash, digests)):
            raise ExistsError("They, their name or a print of theirs was here, and has been removed.", reason="removed")
        refuse_removed_name(name, context)
    cells = cells_of(request)
    cells["groups"] = joined_groups(cells["groups"], tuple(request.also_groups))
    record = Record(
        id=subject,
        name=name,
        enrolled_at=request.enrolled_at.timestamp(),
        changed_at=context.clock.now(),
        distinct=tuple(map(parsed_id, request.distinct)),
        **cells,
    )
    if former and not request.reinstate:
        record = returning(record, former.withdrawn)
    probes = [probe_of(kept, source, context) for source, kept in enumerate(request.prints)]
    checked = [] if request.allow_duplicate else probes
    with search_then_lock(partial(require_unique, record, checked, context), context) as recheck:
        if held := successor(subject, context):
            return follow(held, request, context)
        free_name(record.name, context)
        refuse_duplicates(recheck(record, checked), context)
        record, problems = without_clashes(record, None, context)
        if not request.dry_run:
            context.facts.subject = subject
            context.commit(EnrolmentPlan(record, probes, [kept.cluster for kept in request.prints], []).change(context))
            if former:
                withdrawals.note_return(record, History() if request.reinstate else former, vouched=True)
            own = {"adopted": True, "added": sorted(map(group_hash, request.also_groups))}
            reading = without_untaken(reading_from(request, context), record, problems)
            withdrawals.note_read(source_name(subject), [(record, reading | own)])
    reply = replies.Adopted(fate="returned", after=outline(record, [])) if former else replies.Adopted(fate="imported")
    return {**reply, "problem": " ".join(problems.values())} if problems else reply
