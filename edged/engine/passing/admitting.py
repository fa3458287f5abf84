"""`admit`: a finger, a card and a PIN, in whatever combination the caller's key accepts."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
from edged.engine.search.holders import enrolled_probes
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
    if context.is_door and shown == {"card"}:
        with _damage_untold(context):
            if (alone := _attempt(request, door, shown, probes, context)) and alone["match"]:
                return alone
        return {"match": None}
    reply = None
    while reply is None:
        reply = _attempt(request, door, shown, probes, context)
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
        card = None if named else request.card
        guess = context.shared.pin_locks.guess(request.pin, record, card, context.clock.read().passed)
        if guess in ("card_locked", "pin_locked"):
            facts.outcome, facts.reason = "denied", facts.reason or "locked"
            is_secret = guess == "pin_locked" and context.is_door and not named
            return {"match": None} if is_secret else {"match": None, "denied": "locked"}
        if record and guess == "wrong":
            facts.reason = "wrong_pin" if record.pin_hash else "no_pin"
            return {"match": None}
        if record and context.gallery.record(record.id) != record:
            return None
    if not record:
        return {"match": None}
    if denied := decide(record, door, shown, probes, context):
        return cast(replies.Admitted, {"match": None, **denied})
    if context.gallery.damaged:
        recognising.require_unlike_damaged_suspended(probes or enrolled_probes(context.gallery, record.id), context)
    return {"match": replies.Holder(**named.fields) if named else {"subject": record.name}}


def _holder(card: str | None, door: Door, context: RequestContext) -> Record | None:
    """The card's holder, if they are in the door's groups. The event names them even if they are not."""
    if card is None:
        return None
    holders, context.facts.reason = [], "unknown_card"
    with _damage_untold(context):
        holders = context.gallery.card_holders(card)
    if len(holders) != 1:
        return None
    context.facts.subject, context.facts.reason = holders[0].id, None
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

    with suppress(NotFoundError), _damage_untold(context):
        return recognising.compared(holder_now, request.fmr, probes, context)
    return None


@contextmanager
def _damage_untold(context: RequestContext) -> Iterator[None]:
    """Leaves damage to the journal if the caller is a scanner, whom the error would tell that a card has a holder."""
    try:
        yield
    except StorageError as error:
        if error.reason != "damaged" or not context.is_door:
            raise
        context.facts.outcome, context.facts.reason = "no_match", error.reason
