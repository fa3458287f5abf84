"""`admit`: a finger, a card and a PIN, in whatever combination the caller's key accepts."""

from typing import cast

from edged.access.verdict import Door
from edged.api import replies
from edged.api.errors import NotFoundError, StorageError
from edged.api.factors import Factors, lacking
from edged.api.requests import Admit, Identify
from edged.engine.context import RequestContext, belongs
from edged.engine.passing.deciding import decide
from edged.engine.prints.probes import Probe
from edged.engine.search import recognising
from edged.engine.search.recognising import Named
from edged.gallery.record import Record


def admit(request: Admit, context: RequestContext) -> replies.Admitted:
    """Until a PIN or a finger has proved whose card it is, a scanner is answered as if nobody held it."""
    door = Door(context.within(request.groups), tuple(request.factors or context.factors))
    given = {"card": request.card, "finger": request.prints, "pin": request.pin}
    shown = frozenset(factor for factor, value in given.items() if value)
    if not lacking(door.factors, shown - {"pin"}):
        shown -= {"pin"}  # or a door that asks for no PIN could be used to guess one
    context.facts.factors = sorted(shown)
    if needs := lacking(door.factors, shown):
        _holder(request.card, door, context)
        context.facts.outcome, context.facts.reason = "denied", "more_needed"
        return {"match": None, "denied": "more_needed", "needs": needs}
    probes = recognising.probes_of(request.prints, context) if request.prints else []
    reply = None
    while reply is None:
        reply = _attempt(request, door, shown, probes, context)
    if context.is_door and shown == {"card"} and not reply["match"]:
        return {"match": None}
    return {**reply, "quality": [probe.quality for probe in probes]} if probes else reply


def _attempt(
    request: Admit, door: Door, shown: Factors, probes: list[Probe], context: RequestContext
) -> replies.Admitted | None:
    """None if the subject was changed while their PIN was being checked."""
    facts, named = context.facts, None
    facts.outcome, facts.reason = "no_match", None
    record = _holder(request.card, door, context)
    if probes:
        named = _recognised(request, record, door, shown, probes, context)
        if not named:
            context.missed = True
            return {"match": None}
        record = named.record
    if request.pin and "pin" in shown:
        guess = context.shared.pin_locks.guess(request.pin, record, request.card or "", context.clock.read().passed)
        if guess == "locked":
            facts.outcome, facts.reason = "denied", facts.reason or "locked"
            return {"match": None, "denied": "locked"}
        if record and guess == "wrong":
            facts.reason = "wrong_pin" if record.pin_hash else "no_pin"
            return {"match": None}
        if record and context.gallery.record(record.id) != record:
            return None
    if not record:
        return {"match": None}
    if denied := decide(record, door, shown, probes, context):
        return cast(replies.Admitted, {"match": None, **denied})
    recognising.require_unlike_damaged_suspended(probes, context)
    return {"match": replies.Holder(**named.fields) if named else {"subject": record.name}}


def _holder(card: str | None, door: Door, context: RequestContext) -> Record | None:
    """The card's holder, if they are in the door's groups. The event names them even if they are not."""
    if card is None:
        return None
    holders = context.gallery.card_holders(card)
    if len(holders) != 1:
        context.facts.reason = "unknown_card"
        return None
    context.facts.subject = holders[0].id
    if not belongs(holders[0], door.groups):
        context.facts.reason = "other_group"
        return None
    return holders[0]


def _recognised(
    request: Admit, holder: Record | None, door: Door, shown: Factors, probes: list[Probe], context: RequestContext
) -> Named | None:
    """Whose the prints are. With a card they are compared with its holder's alone."""
    if not request.card:
        search = Identify.model_construct(fpir=request.fpir, limit=1)
        return recognising.searched(search, door, shown, probes, context)[0]
    if not holder:
        return None

    def holder_now() -> Record:
        if record := _holder(request.card, door, context):
            return record
        raise NotFoundError("The card has just lost its holder.")

    try:
        return recognising.compared(holder_now, request.fmr, probes, context)
    except NotFoundError:
        return None
    except StorageError as error:
        if error.reason != "damaged" or not context.is_door:
            raise
        context.facts.reason = error.reason
        return None
