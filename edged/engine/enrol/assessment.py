"""`assess`: a trial of an enrolment's prints, which stores nothing and searches nobody."""

from dataclasses import replace
from functools import partial

from edged.api.errors import EdgedError, MismatchError, PoorQualityError, UnreadableError
from edged.api.replies import Assessed, Assessment, Refusal
from edged.api.requests import MOST_ENROLLED, Assess
from edged.engine.context import RequestContext
from edged.engine.enrol.advice import require_quality, seen
from edged.engine.enrol.fingers import finger_clusters
from edged.engine.prints.probes import Probe, read_probes
from edged.index.columns import Columns

GOOD = "This print is good."
AGAIN = "Press again, with the finger moved a little."
ENOUGH = "That is enough to enrol."


def assess(request: Assess, context: RequestContext) -> Assessed:
    refusals: dict[int, EdgedError] = {}
    probes: list[Probe] = []
    screen = partial(context.shared.recent_presses.screen_enrolment, context.presses)
    for source, print_ in enumerate(request.prints):
        try:
            found = read_probes([print_], context.basis, context.watch, MOST_ENROLLED - len(probes), screen=screen)
            require_quality(found, request.min_quality)
            probes += [replace(probe, source=source) for probe in found]
        except (PoorQualityError, UnreadableError) as refusal:
            refusals[source] = refusal
    context.shared.recent_presses.note_enrolment(context.presses)
    probes, clusters = _agreeing(probes, refusals, context)
    fingers = seen(probes, Columns.joined([probe.columns for probe in probes]), clusters) if probes else []

    def assessment(source: int) -> Assessment:
        if refusal := refusals.get(source):
            cause = Refusal(code=refusal.code, reason=refusal.reason)
            return Assessment(quality=None, refusal=cause, advice=refusal.message, fingers=[])
        own = [finger for finger, probe in zip(fingers, probes, strict=True) if probe.source == source]
        advice = AGAIN if any(finger["press_again"] for finger in own) else GOOD
        return Assessment(quality=min(finger["quality"] for finger in own), refusal=None, advice=advice, fingers=own)

    prints = [assessment(source) for source in range(len(request.prints))]
    doubt = next((refusal for refusal in refusals.values() if isinstance(refusal, MismatchError)), None)
    enough = bool(fingers) and not doubt and not any(finger["press_again"] for finger in fingers)
    if enough:
        return {"prints": prints, "enough": True, "advice": ENOUGH}
    latest = doubt or refusals.get(len(prints) - 1)
    return {"prints": prints, "enough": False, "advice": latest.message if latest else AGAIN}


def _agreeing(
    probes: list[Probe], refusals: dict[int, EdgedError], context: RequestContext
) -> tuple[list[Probe], list[int]]:
    """The probes that `enroll` would take together, and which finger each is of."""
    while probes:
        try:
            with context.watch("match"):
                return probes, finger_clusters([], probes)
        except MismatchError as refusal:
            refusals |= dict.fromkeys(refusal.details.get("prints") or [refusal.details["print"]], refusal)
            probes = [probe for probe in probes if probe.source not in refusals]
    return [], []
