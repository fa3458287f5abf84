"""The operations on the daemon's clock, and what is said of a jump."""

from edged.api import replies
from edged.api.errors import StorageError
from edged.api.fields import rfc3339
from edged.api.requests import Request
from edged.clock import Timeline
from edged.engine.work import Work

_ADVICE = "Set the clock, or if it is right run `edged clock --confirm`."


def clock(request: Request, work: Work) -> replies.Clock:
    return _described(work.clock.read(), work)


def confirm_clock(request: Request, work: Work) -> replies.Clock:
    work.facts.reason = work.clock.read().jump
    try:
        return _described(work.clock.confirm(), work)
    except OSError as error:
        raise StorageError(f"The clock's state cannot be saved: {error.strerror}.", reason="io") from error


def problem(timeline: Timeline) -> str | None:
    if timeline.jump is None:
        return None
    shown, passed = (rfc3339(round(seconds)) for seconds in (timeline.at.wall, max(timeline.passed, timeline.heard)))
    if timeline.jump == "behind":
        return f"The clock shows {shown}, but {passed} has passed, so that time is counted on instead. {_ADVICE}"
    return (
        f"The clock has jumped from {passed} to {shown}. End dates follow it; start dates and erasure wait. {_ADVICE}"
    )


def _described(timeline: Timeline, work: Work) -> replies.Clock:
    return {
        "time": rfc3339(round(timeline.at.wall, 3)),
        "passed": rfc3339(round(max(timeline.passed, timeline.heard), 3)),
        "due": len(work.gallery.due(timeline.at.wall)),
        "jump": timeline.jump,
        "problem": problem(timeline),
    }
