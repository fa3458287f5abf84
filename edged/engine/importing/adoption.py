"""`adopt`: a subject of another gallery, with its id, its record and its templates as they are."""

from edged.api import replies
from edged.api.errors import ExistsError
from edged.api.requests import About, Adopt, validated
from edged.engine.duplicates import turn_to_add
from edged.engine.enrolment import Plan
from edged.engine.importing.following import follow
from edged.engine.importing.source import cells_of, held_as, parsed_id, probe_of, reading_from, source_name
from edged.engine.records import free_name, joined_groups
from edged.engine.work import Work
from edged.gallery.history import name_hash, print_hash
from edged.gallery.person import Person


def adopt(request: Adopt, work: Work) -> replies.Adopted:
    subject = parsed_id(request.subject_id)
    with work.gallery.changing:
        if held := held_as(subject, work):
            return follow(held, request, work)
    if not request.prints:
        return {"fate": "absent"}
    withdrawals = work.gallery.withdrawals
    name = free_name(validated(About, {"subject": request.subject + request.suffix}).subject, work)
    hashes = [name_hash(name), *(print_hash(each.digest) for each in request.prints)]
    if not request.removed_too and (withdrawals.of_id(subject).gone or withdrawals.were_given_up(hashes)):
        raise ExistsError("They, their name or a print of theirs was here, and has been removed.", reason="removed")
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
    probes = [probe_of(kept, source, work) for source, kept in enumerate(request.prints)]
    with turn_to_add(person, probes, work, request.allow_duplicate) as recheck:
        if held := held_as(subject, work):
            return follow(held, request, work)
        free_name(person.name, work)
        recheck()
        if not request.dry_run:
            work.facts.subject = subject
            work.commit(Plan(person, probes, [kept.group for kept in request.prints], []).change(work))
            withdrawals.note_read(source_name(subject), [(person, reading_from(request, work) | {"adopted": True})])
    return {"fate": "imported"}
