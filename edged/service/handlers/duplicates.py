"""The operations that search for duplicates, and settle the pairs that are found."""

from dataclasses import replace

from edged.api import desk, replies
from edged.api.errors import BadRequestError
from edged.api.fields import rfc3339
from edged.api.requests import Request
from edged.engine.context import RequestContext
from edged.gallery.change import Change
from edged.gallery.record import Record
from edged.jobs.dedupe.findings import settled
from edged.service.call import Call
from edged.service.journal import queries


def start_dedupe(request: Request, call: Call) -> replies.Nothing:
    call.site.dedupe.start()
    return {}


def stop_dedupe(request: Request, call: Call) -> replies.Nothing:
    call.site.dedupe.stop()
    return {}


def dedupe(request: desk.Suspects, call: Call) -> desk.Dedupe:
    job = call.site.dedupe
    running = job.running  # before the findings are read, or a search that ends between the two would seem fruitless
    findings = job.findings()
    pairs: dict[frozenset[int], desk.Suspect] = {}
    with call.site.journal.reading() as database:

        def record(subject: int) -> Record | None:
            """The subject, or whoever they have been merged into."""
            return call.gallery.record(subject) or call.gallery.record(queries.present_id(database, subject))

        for one, finger, other, other_finger, score, matches in findings["pairs"]:
            first, second = record(one), record(other)
            if first and second and first.id != second.id and not settled(first, second):
                pair = desk.Suspect(
                    subject=first.name,
                    finger=finger,
                    other=second.name,
                    other_finger=other_finger,
                    score=score,
                    matches=matches,
                )
                pairs.setdefault(frozenset((first.id, second.id)), pair)
    return {
        "state": "running" if running else "failed" if job.failure else "idle",
        "done": job.done,
        "failure": job.failure,
        "finished": findings["finished"] and rfc3339(findings["finished"]),
        "prints": findings["prints"],
        "unsettled": len(pairs),
        "pairs": list(pairs.values())[: request.limit],
    }


def settle(request: desk.Settle, context: RequestContext) -> replies.Nothing:
    """Marks two subjects as distinct. Each record names the other, so the verdict outlives the merging of either."""
    with context.gallery.transaction():
        one, other = context.record(request.subject), context.record(request.other)
        if one.id == other.id:
            raise BadRequestError("A subject cannot be distinct from itself.", reason="invalid_field")
        context.facts.subject, context.facts.other = one.id, other.id
        if other.id not in one.distinct or one.id not in other.distinct:
            context.commit(Change(records=[_apart(one, other, context), _apart(other, one, context)]))
    return {}


def _apart(record: Record, other: Record, context: RequestContext) -> Record:
    return replace(record, distinct=tuple(sorted({*record.distinct, other.id})), changed_at=context.clock.now())
