"""The operations that compare prints with the gallery."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from edged.access.verdict import Door, verdict
from edged.api import replies
from edged.api.errors import MismatchError, StorageError
from edged.api.factors import Factors
from edged.api.requests import MOST_PROBES, Candidates, Identify, Print, Verify
from edged.engine.context import RequestContext, belongs
from edged.engine.passing.deciding import decide
from edged.engine.prints.captures import only_capture, template_of
from edged.engine.prints.probes import Probe, blaming, read_probes
from edged.engine.search.comparison import Candidate, Comparison
from edged.engine.search.duress import is_duress
from edged.engine.search.holders import at_any_position
from edged.engine.search.searching import kept_counts, ranked, search, search_everything
from edged.engine.subjects.clashes import require_spelt_alike
from edged.gallery.gallery import Gallery
from edged.gallery.record import Record
from edged.index.narrowing import narrow
from edged.index.policy import POLICY
from edged.matching.decision import threshold

MOST_PROBE_FINGERS = 2 * MOST_PROBES
"""Most fingers in a request once its files are unpacked: a card holds its ten fingers both rolled and plain."""
FINGER = frozenset(["finger"])


@dataclass(frozen=True)
class Named:
    record: Record
    candidate: Candidate

    @property
    def fields(self) -> replies.Candidate:
        return {"subject": self.record.name, "finger": self.candidate.finger, "score": self.candidate.score}


class _Records:
    """People's records as they are now. One that was read before is used again if the gallery has not changed."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._snapshot = gallery, gallery.snapshot
        self._read: dict[int, Record | None] = {}

    def of(self, owner: int, *, needed: bool = False) -> Record | None:
        """A damaged record raises only if it is `needed`, so that it costs nobody whom it merely resembles."""
        if owner not in self._read or self._gallery.snapshot is not self._snapshot:
            try:
                self._read[owner] = self._gallery.record(owner)
            except StorageError as error:
                if needed or error.reason != "damaged":
                    raise
                return None
        return self._read[owner]


def identify(request: Identify, context: RequestContext) -> replies.Identified:
    door = Door(context.within(request.groups), context.factors)
    context.facts.factors = list(FINGER)
    probes = probes_of(request.prints, context)
    chosen, reply = searched(request, door, FINGER, probes, context)
    denied = _decide(chosen, door, probes, context)
    if chosen and not denied:
        reply["match"] = chosen.fields
    return {**reply, **denied}


def verify(request: Verify, context: RequestContext) -> replies.Verified:
    door, facts = Door(context.within(request.groups), context.factors), context.facts
    facts.factors = list(FINGER)
    with suppress(StorageError):
        claimed = context.find(request.subject)
        facts.subject = claimed.id if claimed else None
    # Extraction comes before any refusal of the name, so that refusing a poor print does not tell who is enrolled.
    probes = probes_of(request.prints, context)
    chosen = compared(partial(context.record, request.subject, request.groups), request.fmr, probes, context)
    denied = _decide(chosen, door, probes, context)
    return {
        "verified": bool(chosen) and not denied,
        "score": facts.score or 0.0,
        "threshold": facts.threshold or 0.0,
        "quality": [probe.quality for probe in probes],
        **denied,
    }


def searched(
    request: Identify, door: Door, shown: Factors, probes: list[Probe], context: RequestContext
) -> tuple[Named | None, replies.Identified]:
    """Whom the probes are recognised as among the door's groups, and the reply as it is without a match."""
    groups, limit = door.groups, max(request.limit, POLICY.first_matched)
    while True:
        comparison = _comparison(probes, groups, context)
        least = threshold(request.fpir * context.strictness, comparison.subjects)
        if context.floor_rate:
            least = max(least, threshold(context.floor_rate * context.strictness))
        exhaustive = request.search == "exhaustive"
        records = _Records(context.gallery)
        found = (
            search_everything(comparison, limit, least) if exhaustive else search(comparison, limit, least, records.of)
        )
        named = _named(found.candidates, groups, records, least)
        matches = [each for each in named if each.candidate.score >= least]
        if all(_still_enrolled(each.candidate, comparison, context) for each in matches):
            break
    recognised = comparison.recognised(least + 10 * math.log10(len(probes)))
    context.missed = len(probes) > 1 and not all(recognised)
    _require_one_person(recognised)
    if not matches:
        context.missed = True
        if context.gallery.damaged:
            _require_unlike_damaged(comparison, context)
        if groups is not None and comparison.prints < comparison.snapshot.prints:
            require_spelt_alike(groups - (context.groups or set()), context.shared)
            context.outsider = probes, groups
    chosen = _deciding(matches, door, shown, context)
    context.facts.score, context.facts.threshold = (chosen or named[0]).candidate.score if named else None, least
    _note(chosen, matches, comparison, least, context)
    return chosen, replies.Identified(
        match=None,
        candidates=[each.fields for each in named[: request.limit]],
        threshold=least,
        kept=found.kept,
        quality=[probe.quality for probe in probes],
    )


def compared(claimed: Callable[[], Record], fmr: float, probes: list[Probe], context: RequestContext) -> Named | None:
    """The subject that `claimed` reads, if the probes are theirs. It compares again if they change meanwhile."""
    record = claimed()
    while True:
        comparison = _comparison(probes, None, context)
        found = comparison.candidates(np.array([record.id], np.uint64))
        before, record = record, claimed()
        if record == before:
            break
    facts = context.facts
    facts.subject, facts.threshold = record.id, threshold(fmr * context.strictness)
    facts.score = found[0].score if found else 0.0  # enrolled, but with no finger that the probes can be
    matches = [Named(record, found[0])] if found and facts.score >= facts.threshold else []
    if not matches:
        context.require_sound(record.id)
    _note(chosen := next(iter(matches), None), matches, comparison, facts.threshold, context)
    return chosen


def candidates(request: Candidates, context: RequestContext) -> replies.Candidates:
    groups = context.within(request.groups)
    watch = context.watch
    with blaming(0):
        capture = only_capture(request.print, watch)
        probe = Probe.of(template_of(capture, context.basis.model, watch), capture.finger, context.basis, watch)
    comparison = _comparison([probe], groups, context)
    snapshot = comparison.snapshot
    (probe,) = comparison.probes
    with watch("narrow"):
        narrowed = narrow(snapshot.parts, probe.columns, snapshot.basis, request.hit_rate, comparison.masks)
    ranking = ranked(snapshot, probe, narrowed.survivors, request.limit, watch)
    with watch("fetch"):
        prints = context.gallery.fetch(ranking.ids.tolist())
        found = [
            Candidate(prints[print_id].owner, prints[print_id].finger, score, print_id)
            for print_id, score in zip(ranking.ids.tolist(), ranking.scores.tolist(), strict=True)
            if print_id in prints
        ]
        named = _named(found, groups, _Records(context.gallery), -math.inf)
    return {"candidates": [each.fields for each in named], "kept": kept_counts(comparison.prints, narrowed)}


def probes_of(prints: list[Print], context: RequestContext) -> list[Probe]:
    screen = partial(
        context.shared.recent_presses.screen, context.facts.device, context.presses, is_door=context.is_door
    )
    probes = read_probes(prints, context.basis, context.watch, MOST_PROBE_FINGERS, storable=False, screen=screen)
    context.facts.quality = min(probe.quality for probe in probes)
    return probes


def _comparison(probes: list[Probe], groups: frozenset[str] | None, context: RequestContext) -> Comparison:
    snapshot = context.gallery.snapshot
    members = None if groups is None else snapshot.members(groups)
    return Comparison(context.gallery, snapshot, probes, context.watch, members=members)


def _named(found: list[Candidate], groups: frozenset[str] | None, records: _Records, least: float) -> list[Named]:
    """The candidates with their records as they are now, so that nobody is let in who left while a long search ran."""
    people = ((records.of(candidate.owner, needed=candidate.score >= least), candidate) for candidate in found)
    named = [Named(record, candidate) for record, candidate in people if record and belongs(record, groups)]
    return sorted(named, key=lambda each: (-each.candidate.score, each.record.name))


def _still_enrolled(match: Candidate, comparison: Comparison, context: RequestContext) -> bool:
    if comparison.snapshot is context.gallery.snapshot:
        return True
    return match.print_id in context.gallery.prints_of(match.owner)[1].ids


def _require_unlike_damaged(comparison: Comparison, context: RequestContext) -> None:
    """Raises if the likeliest print is damaged, since an answer that ignores it could be wrong."""
    snapshot = comparison.snapshot
    for probe in comparison.probes:
        rows = narrow(snapshot.parts, probe.columns, snapshot.basis, 1.0, comparison.masks).survivors
        best = ranked(snapshot, probe, rows, 1, context.watch)
        for owner in best.owners[best.scores >= POLICY.likely_vote].tolist():
            context.require_sound(owner)


def _require_one_person(recognised: list[set[int]]) -> None:
    known = [owners for owners in recognised if owners]
    if known and not set.intersection(*known):
        message = "These prints belong to more than one enrolled person. Send one person's prints at a time."
        raise MismatchError(message, reason="several_people")


def _deciding(matches: list[Named], door: Door, shown: Factors, context: RequestContext) -> Named | None:
    """The record that decides: a suspended one, or else the best that passes and may be the best match's own."""
    if len(matches) < 2:
        return next(iter(matches), None)
    best, timeline, timetable = matches[0].record, context.clock.read(), context.shared.timetable()
    suspended = (each for each in matches if each.record.suspended)
    alike = (each for each in matches if each.record.id not in best.distinct and best.id not in each.record.distinct)
    verdicts = ((each, verdict(each.record, door, shown, timeline, timetable)) for each in alike)
    return next(chain(suspended, (each for each, found in verdicts if found and not found.denied)), matches[0])


def _note(
    chosen: Named | None, matches: list[Named], comparison: Comparison, least: float, context: RequestContext
) -> None:
    facts = context.facts
    facts.outcome = "no_match"
    if not chosen:
        context.missed = True
        return
    facts.subject, facts.finger = chosen.record.id, chosen.candidate.finger
    pressed = (is_duress(each.record, each.candidate, comparison, least) for each in matches)
    facts.duress = any(pressed) or None
    context.shared.recent_presses.attribute(context.presses, chosen.record.id)


def _decide(chosen: Named | None, door: Door, probes: list[Probe], context: RequestContext) -> replies.Denied:
    denied = decide(chosen.record, door, FINGER, probes, context) if chosen else {}
    if chosen and not denied:
        require_unlike_damaged_suspended(probes, context)
    return denied


def require_unlike_damaged_suspended(probes: list[Probe], context: RequestContext) -> None:
    """Raises if the probes may be a suspended subject's, whose print is too damaged to tell."""
    if probes and context.gallery.damaged and (snapshot := context.gallery.snapshot).suspended.prints:
        anywhere = list(map(at_any_position, probes))
        among = Comparison(context.gallery, snapshot, anywhere, context.watch, members=snapshot.suspended)
        _require_unlike_damaged(among, context)
