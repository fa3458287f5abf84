"""The operations on the daemon's clock."""

from edged.api import replies
from edged.api.errors import StorageError
from edged.api.fields import rfc3339
from edged.api.requests import Request
from edged.clock import Timeline
from edged.engine.context import RequestContext
from edged.service.reporting.clock import clock_problem


def clock(request: Request, context: RequestContext) -> replies.Clock:
    return _described(context.clock.read(), context)


def confirm_clock(request: Request, context: RequestContext) -> replies.Clock:
    context.facts.reason = context.clock.read().jump
    try:
        return _described(context.clock.confirm(), context)
    except OSError as error:
        raise StorageError(f"The clock's state cannot be saved: {error.strerror}.", reason="io") from error


def _described(timeline: Timeline, context: RequestContext) -> replies.Clock:
    return {
        "time": rfc3339(round(timeline.at.wall, 3)),
        "passed": rfc3339(round(max(timeline.passed, timeline.heard), 3)),
        "due": len(context.gallery.due(timeline.at.wall)),
        "jump": timeline.jump,
        "problem": clock_problem(timeline),
    }
