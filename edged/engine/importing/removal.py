"""`adopt_removal`: what becomes here of a subject whom the source has removed or merged."""

from dataclasses import replace

from edged.api import replies
from edged.api.errors import MismatchError, TooLargeError
from edged.api.requests import AdoptRemoval
from edged.engine.context import RequestContext
from edged.engine.importing.source import parsed_id, source_name
from edged.engine.subjects.editing import merging
from edged.engine.subjects.listing import outline
from edged.engine.subjects.returning import successor
from edged.gallery.change import Change
from edged.gallery.history import LIMITS, History, limit_hash, widens
from edged.gallery.record import Record


def adopt_removal(request: AdoptRemoval, context: RequestContext) -> replies.Adopted:
    """Erases only a subject who came from there, and is nobody else here too. Any other is suspended instead."""
    gallery, subject = context.gallery, parsed_id(request.subject_id)
    with gallery.transaction():
        held = successor(subject, context)
        staying = None if request.into_id is None else successor(parsed_id(request.into_id), context)
        if held is None or (staying and staying.id == held.id):
            return {"fate": "absent"}
        history = gallery.withdrawals.of(held)
        last = history.read.get(source_name(subject), {})
        if last.get("removed"):
            return {"fate": "absent"}
        context.facts.subject, context.facts.reason = held.id, "import"
        change, fate = _removal(held, staying, history, request, context)
        reply = replies.Adopted(fate=fate, before=outline(held, gallery.prints_of(held.id)[0]))
        if not request.dry_run:
            context.commit(change)
            if fate == "suspended":
                gallery.withdrawals.note_read(source_name(subject), [(held, {"removed": True})])
    return reply


def _removal(
    held: Record, staying: Record | None, history: History, request: AdoptRemoval, context: RequestContext
) -> tuple[Change, replies.Fate]:
    came_from_there = history.read.get(source_name(parsed_id(request.subject_id)), {}).get("adopted")
    if staying:
        try:
            cut = (name for name in LIMITS[1:] if history.unknown or limit_hash(name) in history.withdrawn)
            dates = {
                name: getattr(held, name) for name in cut if widens(name, getattr(held, name), getattr(staying, name))
            }
            change = merging(held, replace(staying, **dates), context)
        except (MismatchError, TooLargeError):
            pass
        else:
            context.facts.op, context.facts.subject, context.facts.other = "merge", staying.id, held.id
            return change, "merged"
    elif (
        came_from_there
        and not request.into_id
        and {held.id, *history.absorbed} <= set(map(parsed_id, request.same_ids))
    ):
        context.facts.op = "remove"
        return Change(gone=[held.id]), "removed"
    context.facts.op, context.facts.note = "update", "suspended"
    return Change(records=[replace(held, suspended=True, changed_at=context.clock.now())]), "suspended"
