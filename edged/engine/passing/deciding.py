"""The last step of every request that may open a door."""

from collections.abc import Sequence

from edged.access.verdict import Door, verdict
from edged.api import replies
from edged.api.factors import Factors, lacking
from edged.engine.context import RequestContext, belongs
from edged.engine.prints.probes import Probe
from edged.gallery.record import Record


def decide(
    record: Record, door: Door, shown: Factors, probes: Sequence[Probe], context: RequestContext
) -> replies.Denied:
    """Notes the outcome for a member of the door who has proved the factors `shown`, and says why they may not pass."""
    facts = context.facts
    facts.subject, facts.outcome = record.id, "denied"
    found = verdict(record, door, shown, context.clock.read(), context.shared.timetable())
    assert found
    if found.denied:
        facts.reason = found.denied
        denied = replies.Denied(denied=found.denied, denied_as=record.name)
        return {**denied, "needs": lacking(door.factors, shown)} if found.denied == "more_needed" else denied
    if suspended := context.shared.suspensions.behind(record, probes, context.watch):
        facts.reason, facts.other = "suspended", suspended.id
        return {"denied": "suspended", "denied_as": suspended.name if belongs(suspended, context.groups) else None}
    facts.outcome = "match"
    return {}
