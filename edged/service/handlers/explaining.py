"""`explain`: the verdict on a subject at one of the site's devices."""

from edged.access.verdict import Door
from edged.api import replies
from edged.api.requests import Explain
from edged.clock import Timeline
from edged.clock.reading import Reading
from edged.engine.passing.explaining import explained
from edged.service.call import Call


def explain(request: Explain, call: Call) -> replies.Explained:
    record = call.record(request.subject)
    call.facts.subject, call.facts.note = record.id, request.device
    identity, device = next(iter(call.site.keys.named(request.device).items()))
    key = device.principal(identity)
    timeline = Timeline.trusting(Reading("", 0, request.at.timestamp())) if request.at else call.clock.read()
    reply = explained(record, Door(key.groups, key.factors), timeline, call)
    if key.role not in call.site.operations["admit"].roles:
        return {**reply, "passes": False, "rule": f"A key with the {key.role} role makes no decisions."}
    if not request.at and (refusal := call.site.standing.refusal()):
        return {**reply, "passes": False, "rule": refusal.message}
    return reply
