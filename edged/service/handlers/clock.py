"""The operations on the daemon's clock."""

from edged.api import replies
from edged.api.errors import StorageError
from edged.api.fields import rfc3339
from edged.api.requests import Request
from edged.clock import Timeline
from edged.engine.work import Work
from edged.service.reporting.clock import clock_problem


def clock(request: Request, work: Work) -> replies.Clock:
    return _described(work.clock.read(), work)


def confirm_clock(request: Request, work: Work) -> replies.Clock:
    work.facts.reason = work.clock.read().jump
    try:
        return _described(work.clock.confirm(), work)
    except OSError as error:
        raise StorageError(f"The clock's state cannot be saved: {error.strerror}.", reason="io") from error


def _described(timeline: Timeline, work: Work) -> replies.Clock:
    return {
        "time": rfc3339(round(timeline.at.wall, 3)),
        "passed": rfc3339(round(max(timeline.passed, timeline.heard), 3)),
        "due": len(work.gallery.due(timeline.at.wall)),
        "jump": timeline.jump,
        "problem": clock_problem(timeline),
    }
