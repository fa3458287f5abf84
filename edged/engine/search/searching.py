"""Who the probes belong to: the index ranks the whole gallery, and the matcher scores its best."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edged.api.replies import Kept
from edged.core.packing import has_ridges
from edged.engine.prints.probes import Probe
from edged.engine.search.comparison import Candidate, Comparison
from edged.engine.stopwatch import Stopwatch
from edged.gallery.memory.snapshot import Snapshot
from edged.index.columns import Indices
from edged.index.lists import Mask
from edged.index.narrowing import Narrowed, Sieve, possible
from edged.index.policy import POLICY
from edged.index.ranking import Effort, Ranking
from edged.index.shortlists import Length, shortlist
from edged.matching.small import is_small


@dataclass(frozen=True)
class Found:
    candidates: list[Candidate]
    kept: Kept


def search(
    comparison: Comparison, limit: int, threshold: float = math.inf, look_up: Callable[[int], object] | None = None
) -> Found:
    """Looks over the whole gallery, and if nobody reaches the threshold, over all of it again with more care.

    There are more than `limit` candidates if more reach it. `look_up` is given likely owners while the matcher runs,
    when this thread has time to spare.
    """
    snapshot, probes = comparison.snapshot, comparison.probes
    with comparison.watch("narrow"):
        wanted = [possible(snapshot.parts, probe.columns, comparison.masks) for probe in probes]
        sieves = [Sieve.of(probe.columns, snapshot.basis, POLICY.hit_rate) for probe in probes]
        counts = list(map(snapshot.sample.kept, wanted, sieves))
    bins, windows = (min(sum(each) // len(counts), comparison.prints) for each in zip(*counts, strict=True))
    scored: list[Ranking] = []
    *glances, last = looks(comparison.prints, limit, probes)
    for lengths in (*glances, last):
        each_probe = zip(probes, wanted, sieves, lengths, strict=True)
        shortlists = [_best(snapshot, *each, comparison.watch) for each in each_probe]
        if lengths is not last and not any(map(_promising, shortlists, lengths)):
            continue
        found = _matched(comparison, shortlists, limit, look_up)
        scored = [Ranking.joined(both) for both in zip(scored, found, strict=True)] if scored else found
        candidates = _fused(comparison, scored, limit)
        if candidates and candidates[0].score >= threshold:
            break
    if _all_reach(candidates, limit, threshold):
        return search(comparison, POLICY.widening * limit, threshold, look_up)
    return Found(candidates, Kept(gallery=comparison.prints, bins=bins, windows=windows))


def looks(prints: int, limit: int, probes: Sequence[Probe]) -> Iterator[list[Length]]:
    """The looks to make, each with a length for each probe. One will do if it votes on every print and press.

    A glance would lose too many mates of a minutiae record, so that gets the careful look at once.
    """
    subjects, presses = max(limit, POLICY.most_matched(prints)), list(map(_presses, probes))
    sifted = not Effort.among(prints).covers(prints)
    if not sifted or all(has_ridges(probe.template) for probe in probes):
        first = Length(limit, care=POLICY.glance_care) if prints > POLICY.glance_from else Length(subjects)
        yield [first._replace(prints=each, faint=_faint(probe)) for probe, each in zip(probes, presses, strict=True)]
    if sifted or subjects / 2 < max(presses) < prints:
        yield [Length(subjects, 2 * _presses(probe), wide=True, faint=_faint(probe)) for probe in probes]


def closest(comparison: Comparison, threshold: float) -> list[Candidate]:
    """The subjects who may reach enrolment's threshold with one probe, best first."""
    snapshot = comparison.snapshot
    (probe,) = comparison.probes
    everyone = possible(snapshot.parts, probe.columns, comparison.masks)
    sieve = Sieve.of(probe.columns, snapshot.basis, POLICY.hit_rate)
    length = Length(POLICY.most_matched(comparison.prints), faint=_faint(probe))
    (scored,) = _matched(comparison, [_best(snapshot, probe, everyone, sieve, length, comparison.watch)])
    promising = scored.owners[scored.scores >= threshold / 2]  # another print of theirs may do better
    return comparison.candidates(promising) if len(promising) else []


def search_everything(comparison: Comparison, limit: int, threshold: float = math.inf) -> Found:
    """Gives every enrolled print a matcher score."""
    snapshot = comparison.snapshot
    pieces: list[list[Ranking]] = [[] for _ in comparison.probes]
    for number, part in enumerate(snapshot.parts):
        rows = np.arange(len(part)) if comparison.masks is None else np.flatnonzero(comparison.masks[number])
        for start in range(0, len(rows), POLICY.exhaustive_batch):
            comparison.forget()
            batch = rows[start : start + POLICY.exhaustive_batch]
            ids = part.ids[batch]
            for probe, scored in enumerate(pieces):
                scored.append(Ranking(ids, part.owners[batch], comparison.scores(probe, ids.tolist())))
    rankings = [Ranking.joined(scored) for scored in pieces]
    while _all_reach(candidates := _fused(comparison, rankings, limit), limit, threshold):
        limit *= POLICY.widening
    return Found(candidates, Kept(gallery=comparison.prints, bins=comparison.prints, windows=comparison.prints))


def ranked(snapshot: Snapshot, probe: Probe, rows: Sequence[Indices], subjects: int, watch: Stopwatch) -> Ranking:
    """The best print of each of the best `subjects`, by their votes, among the given rows of each part."""
    wanted = [np.zeros(len(part), np.bool_) for part in snapshot.parts]
    for mask, chosen in zip(wanted, rows, strict=True):
        mask[chosen] = True
    sieve = Sieve.of(probe.columns, snapshot.basis, POLICY.hit_rate)
    return _best(snapshot, probe, wanted, sieve, Length(subjects, faint=_faint(probe)), watch).best(subjects)


def kept_counts(prints: int, narrowed: Narrowed) -> Kept:
    return {"gallery": prints, "bins": narrowed.in_bins, "windows": narrowed.in_windows}


def _best(
    snapshot: Snapshot, probe: Probe, wanted: list[Mask], sieve: Sieve, length: Length, watch: Stopwatch
) -> Ranking:
    with watch("scan"):
        return shortlist(snapshot.shards, wanted, probe.template, sieve, snapshot.basis, length)


def _promising(shortlisted: Ranking, length: Length) -> bool:
    """Whether a shortlist is worth matching before a further look. A small press's votes tell too little."""
    return length.faint or shortlisted.scores.max(initial=0) >= POLICY.promising_vote


def _all_reach(candidates: list[Candidate], limit: int, threshold: float) -> bool:
    """Whether a full list all reaches the threshold. Then there may be more, and any of them may be suspended."""
    return len(candidates) == limit < POLICY.most_reaching and candidates[-1].score >= threshold


def _faint(probe: Probe) -> bool:
    return not has_ridges(probe.template) or is_small(probe.template)


def _presses(probe: Probe) -> int:
    """The prints to match beside each subject's best. With more minutiae the vote soon becomes sure."""
    if not is_small(probe.template):
        return 0
    few = POLICY.few_minutiae
    return int(POLICY.small_matched * (few / max(int(probe.columns.counts[0]), few)) ** 4)


def _matched(
    comparison: Comparison, shortlists: list[Ranking], likely: int = 0, look_up: Callable[[int], object] | None = None
) -> list[Ranking]:
    """Each probe's shortlist, with the matcher's scores in place of the votes."""

    def aside() -> None:
        owners = shortlists[0].owners.tolist()
        comparison.ids_of(owners[: likely + POLICY.runners_up])
        if look_up:
            for owner in owners[:likely]:
                look_up(owner)

    return [
        Ranking(each.ids, each.owners, comparison.scores(probe, each.ids.tolist(), aside if likely else None))
        for probe, each in enumerate(shortlists)
    ]


def _fused(comparison: Comparison, scored: list[Ranking], limit: int) -> list[Candidate]:
    """Scores in full the subjects whose best prints, one for each probe, add up to the most."""
    if len(scored) == 1:
        return comparison.candidates(scored[0].best(limit + POLICY.runners_up).owners)[:limit]
    bests = Ranking.joined([ranking.best(len(ranking.ids)) for ranking in scored])
    owners, places = np.unique(bests.owners, return_inverse=True)
    totals = np.bincount(places, bests.scores)
    leading = owners[np.argsort(-totals, kind="stable")[: limit + POLICY.runners_up]]
    strongest = bests.best(POLICY.runners_up).owners
    return comparison.candidates(np.concatenate([leading, strongest]))[:limit]
