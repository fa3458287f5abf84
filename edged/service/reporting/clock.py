"""What an operator is told of a jump of the clock."""

from edged.api.fields import rfc3339
from edged.clock import Timeline

_ADVICE = "Set the clock, or if it is right run `edged clock --confirm`."


def clock_problem(timeline: Timeline) -> str | None:
    if timeline.jump is None:
        return None
    shown, passed = (rfc3339(round(seconds)) for seconds in (timeline.at.wall, max(timeline.passed, timeline.heard)))
    if timeline.jump == "behind":
        return f"The clock shows {shown}, but {passed} has passed, so that time is counted on instead. {_ADVICE}"
    return (
        f"The clock has jumped from {passed} to {shown}. End dates follow it; start dates and erasure wait. {_ADVICE}"
    )
