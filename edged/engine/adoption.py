"""`adopt`: a subject of another gallery, with its id, its record and its templates as they are."""

from dataclasses import replace

from edged.api import replies
from edged.api.errors import BadRequestError, ExistsError
from edged.api.requests import Adopt, Kept
from edged.core import record
from edged.engine.duplicates import turn_to_add
from edged.engine.enrolment import Plan
from edged.engine.probes import Probe
from edged.engine.records import free_name, stated
from edged.engine.work import Work
from edged.gallery.person import Person


def adopt(request: Adopt, work: Work) -> replies.Adopted:
    subject = int(request.subject_id, 16)
    if not subject:
        raise BadRequestError("subject_id cannot be zero.", reason="invalid_field")
    if _here_already(subject, request, work):
        return {"adopted": False}
    person = Person(
        id=subject,
        name=free_name(request.subject, work),
        enrolled_at=request.enrolled_at.timestamp(),
        changed_at=work.clock.now(),
        distinct=tuple(int(other, 16) for other in request.distinct),
        **stated(request),
    )
    probes = [_probe(kept, source, work) for source, kept in enumerate(request.prints)]
    with turn_to_add(person, probes, work, request.allow_duplicate) as recheck:
        if _here_already(subject, request, work):
            return {"adopted": False}
        free_name(person.name, work)
        recheck()
        if not request.dry_run:
            work.facts.subject = subject
            work.commit(Plan(person, probes, [kept.group for kept in request.prints], []).change(work))
    return {"adopted": True}


def _here_already(subject: int, request: Adopt, work: Work) -> bool:
    """From an earlier run, or because both galleries descend from one backup."""
    person = work.gallery.person(subject)
    if person is None:
        return False
    held = {(stored.digest, stored.finger) for stored in work.gallery.prints_of(subject)[0]}
    if any((kept.digest, kept.finger) not in held for kept in request.prints):
        message = f"The same subject is here as {person.name!r}, and lacks some of these prints."
        raise ExistsError(message, reason="id_in_use", subject=person.name)
    return True


def _probe(kept: Kept, source: int, work: Work) -> Probe:
    try:
        template = record.unpack(kept.record)
    except ValueError:
        raise BadRequestError("The record is not one of edged's.", reason="invalid_field", print=source) from None
    probe = Probe.of(template, kept.finger, work.basis, work.watch)
    return replace(probe, digest=kept.digest, source=source, extractor=kept.extractor, impression=kept.impression)
