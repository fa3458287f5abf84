"""The operations that compare prints with the gallery."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from edged.api import replies
from edged.api.errors import MismatchError, StorageError
from edged.api.requests import MOST_PROBES, Candidates, Identify, Print, Verify
from edged.clock import Timeline
from edged.engine.context import RequestContext, belongs
from edged.engine.prints.captures import only_capture, template_of
from edged.engine.prints.probes import Probe, blaming, read_probes
from edged.engine.search.comparison import Candidate, Comparison
from edged.engine.search.holders import at_any_position
from edged.engine.search.searching import kept_counts, ranked, search, search_everything
from edged.engine.subjects.records import denial
from edged.gallery.gallery import Gallery
from edged.gallery.record import Record
from edged.index.narrowing import narrow
from edged.index.policy import POLICY
from edged.matching.decision import threshold

MOST_PROBE_FINGERS = 2 * MOST_PROBES
"""Most fingers in a request once its files are unpacked: a card holds its ten fingers both rolled and plain."""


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
    groups = context.within(request.groups)
    probes = _probes(request.prints, context)
    limit = max(request.limit, POLICY.first_matched)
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
    if not matches and context.gallery.damaged:
        context.missed = True
        _require_unlike_damaged(comparison, context)
    reply = replies.Identified(
        match=None,
        candidates=[each.fields for each in named[: request.limit]],
        threshold=least,
        kept=found.kept,
        quality=[probe.quality for probe in probes],
    )
    timeline = context.clock.read()
    chosen = _deciding(matches, timeline)
    score = (chosen or named[0]).candidate.score if named else None
    denied = _decide(chosen.record if chosen else None, probes, score, least, timeline, context)
    if chosen and not denied:
        reply["match"] = chosen.fields
    return {**reply, **denied}


def verify(request: Verify, context: RequestContext) -> replies.Verified:
    # Extraction comes first, so that the refusal of a poor print does not tell who is enrolled.
    context.within(request.groups)
    probes = _probes(request.prints, context)
    record = context.record(request.subject, request.groups)
    while True:
        found = _comparison(probes, None, context).candidates(np.array([record.id], np.uint64))
        before, record = record, context.record(request.subject, request.groups)
        if record == before:
            break
    score = found[0].score if found else 0.0  # enrolled, but with no finger that the probes can be
    least = threshold(request.fmr * context.strictness)
    context.facts.subject = record.id
    if score < least:
        context.require_sound(record.id)
    denied = _decide(record if score >= least else None, probes, score, least, context.clock.read(), context)
    quality = [probe.quality for probe in probes]
    return {"verified": score >= least and not denied, "score": score, "threshold": least, "quality": quality, **denied}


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


def _probes(prints: list[Print], context: RequestContext) -> list[Probe]:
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


def _deciding(matches: list[Named], timeline: Timeline) -> Named | None:
    """The record that decides: a suspended one, or else the best valid one that may be the best match's own."""
    if not matches:
        return None
    best = matches[0].record
    suspended = (each for each in matches if each.record.suspended)
    alike = (each for each in matches if each.record.id not in best.distinct and best.id not in each.record.distinct)
    valid = (each for each in alike if not denial(each.record, timeline))
    return next(chain(suspended, valid), matches[0])


def _decide(
    recognised: Record | None,
    probes: list[Probe],
    score: float | None,
    least: float,
    timeline: Timeline,
    context: RequestContext,
) -> replies.Denied:
    """Notes the outcome, and returns why a person who was recognised may not come in."""
    facts = context.facts
    facts.score, facts.threshold = score, least
    if recognised is None:
        facts.outcome, context.missed = "no_match", True
        return {}
    facts.subject, facts.outcome = recognised.id, "denied"
    context.shared.recent_presses.attribute(context.presses, recognised.id)
    if reason := denial(recognised, timeline):
        facts.reason = reason
        return {"denied": reason, "denied_as": recognised.name}
    if suspended := context.shared.suspensions.behind(recognised, probes, context.watch):
        facts.reason, facts.other = "suspended", suspended.id
        return {"denied": "suspended", "denied_as": suspended.name if belongs(suspended, context.groups) else None}
    if context.gallery.damaged and (snapshot := context.gallery.snapshot).suspended.prints:
        among = Comparison(
            context.gallery, snapshot, list(map(at_any_position, probes)), context.watch, members=snapshot.suspended
        )
        _require_unlike_damaged(among, context)
    facts.outcome = "match"
    return {}
