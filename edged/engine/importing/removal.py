"""`adopt_removal`: what becomes here of a subject whom the source has removed or merged."""

from dataclasses import replace

from edged.api import replies
from edged.api.errors import MismatchError, TooLargeError
from edged.api.requests import AdoptRemoval
from edged.engine.editing import merging
from edged.engine.importing.source import parsed_id, source_name
from edged.engine.returning import successor
from edged.engine.roster import outline
from edged.engine.work import Work
from edged.gallery.change import Change
from edged.gallery.history import LIMITS, History, limit_hash, widens
from edged.gallery.person import Person


def adopt_removal(request: AdoptRemoval, work: Work) -> replies.Adopted:
    """Erases only a subject who came from there, and is nobody else here too. Any other is suspended instead."""
    gallery, subject = work.gallery, parsed_id(request.subject_id)
    with gallery.transaction():
        held = successor(subject, work)
        staying = None if request.into_id is None else successor(parsed_id(request.into_id), work)
        if held is None or (staying and staying.id == held.id):
            return {"fate": "absent"}
        history = gallery.withdrawals.of(held)
        last = history.read.get(source_name(subject), {})
        if last.get("removed"):
            return {"fate": "absent"}
        work.facts.subject, work.facts.reason = held.id, "import"
        change, fate = _removal(held, staying, history, request, work)
        reply = replies.Adopted(fate=fate, before=outline(held, gallery.prints_of(held.id)[0]))
        if not request.dry_run:
            work.commit(change)
            if fate == "suspended":
                gallery.withdrawals.note_read(source_name(subject), [(held, {"removed": True})])
    return reply


def _removal(
    held: Person, staying: Person | None, history: History, request: AdoptRemoval, work: Work
) -> tuple[Change, replies.Fate]:
    came_from_there = history.read.get(source_name(parsed_id(request.subject_id)), {}).get("adopted")
    if staying:
        try:
            cut = (name for name in LIMITS[1:] if history.unknown or limit_hash(name) in history.withdrawn)
            dates = {
                name: getattr(held, name) for name in cut if widens(name, getattr(held, name), getattr(staying, name))
            }
            change = merging(held, replace(staying, **dates), work)
        except (MismatchError, TooLargeError):
            pass
        else:
            work.facts.op, work.facts.subject, work.facts.other = "merge", staying.id, held.id
            return change, "merged"
    elif (
        came_from_there
        and not request.into_id
        and {held.id, *history.absorbed} <= set(map(parsed_id, request.same_ids))
    ):
        work.facts.op = "remove"
        return Change(gone=[held.id]), "removed"
    work.facts.op, work.facts.note = "update", "suspended"
    return Change(people=[replace(held, suspended=True, changed_at=work.clock.now())]), "suspended"
