"""Who the probes belong to: the index ranks the whole gallery, and the matcher scores its best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edged.api.replies import Kept
from edged.engine.comparison import Candidate, Comparison
from edged.engine.probes import Probe
from edged.engine.stopwatch import Stopwatch
from edged.gallery.snapshot import Snapshot
from edged.index.columns import Indices
from edged.index.lists import Mask
from edged.index.narrowing import Narrowed, Sieve, possible
from edged.index.ranking import Ranking
from edged.index.shortlists import Length, most_matched, shortlist
from edged.matching.small import is_small

HIT_RATE = 0.95
"""Of the bins and windows that weight a vote. They drop nothing, so they are narrower than a candidate list's."""
FIRST_MATCHED = 8
SMALL_MATCHED = 160
"""Prints, for a small probe with up to FEW_MINUTIAE to vote with. Each is matched by its ridges, in a millisecond."""
FEW_MINUTIAE = 10
CHECKED_SHARE = 0.6
"""Of a search's subjects, in a check for duplicates. Its threshold is stricter, and mates that reach it vote high."""
RUNNERS_UP = 3
"""Subjects beyond the limit that are scored in full, since fusing a subject's prints can change the order."""
EXHAUSTIVE_BATCH = 128
"""A few milliseconds of matching, after which a long search gives way to any door that is waiting."""


@dataclass(frozen=True)
class Found:
    candidates: list[Candidate]
    kept: Kept


def search(comparison: Comparison, limit: int) -> Found:
    """Every probe gets the same search, whatever it finds: a second subject may have the same finger."""
    snapshot = comparison.snapshot
    shortlists = []
    counts = []
    for probe in comparison.probes:
        with comparison.watch("narrow"):
            wanted = possible(snapshot.parts, probe.columns, comparison.masks)
            sieve = Sieve.of(probe.columns, snapshot.basis, HIT_RATE)
            counts.append(snapshot.sample.kept(wanted, sieve))
        length = Length(max(limit, most_matched(comparison.prints)), _presses(probe))
        shortlists.append(_best(snapshot, probe, wanted, sieve, length, comparison.watch))
    bins, windows = (min(sum(each) // len(counts), comparison.prints) for each in zip(*counts, strict=True))
    kept = Kept(gallery=comparison.prints, bins=bins, windows=windows)
    return Found(_fused(comparison, _matched(comparison, shortlists), limit), kept)


def closest(comparison: Comparison, threshold: float) -> list[Candidate]:
    """The subjects who may reach enrolment's threshold with one probe, best first."""
    snapshot = comparison.snapshot
    (probe,) = comparison.probes
    everyone = possible(snapshot.parts, probe.columns)
    sieve = Sieve.of(probe.columns, snapshot.basis, HIT_RATE)
    length = Length(math.ceil(CHECKED_SHARE * most_matched(snapshot.prints)))
    (scored,) = _matched(comparison, [_best(snapshot, probe, everyone, sieve, length, comparison.watch)])
    promising = scored.owners[scored.scores >= threshold / 2]  # another print of theirs may do better
    return comparison.candidates(promising) if len(promising) else []


def search_everything(comparison: Comparison, limit: int) -> Found:
    """Gives every enrolled print a matcher score."""
    snapshot = comparison.snapshot
    pieces: list[list[Ranking]] = [[] for _ in comparison.probes]
    for number, part in enumerate(snapshot.parts):
        rows = np.arange(len(part)) if comparison.masks is None else np.flatnonzero(comparison.masks[number])
        for start in range(0, len(rows), EXHAUSTIVE_BATCH):
            comparison.forget()
            batch = rows[start : start + EXHAUSTIVE_BATCH]
            ids = part.ids[batch]
            for probe, scored in enumerate(pieces):
                scored.append(Ranking(ids, part.owners[batch], comparison.scores(probe, ids.tolist())))
    kept = Kept(gallery=comparison.prints, bins=comparison.prints, windows=comparison.prints)
    return Found(_fused(comparison, [Ranking.joined(scored) for scored in pieces], limit), kept)


def ranked(snapshot: Snapshot, probe: Probe, rows: Sequence[Indices], subjects: int, watch: Stopwatch) -> Ranking:
    """The best print of that many subjects, by their votes, among the given rows of each part."""
    wanted = [np.zeros(len(part), np.bool_) for part in snapshot.parts]
    for mask, chosen in zip(wanted, rows, strict=True):
        mask[chosen] = True
    sieve = Sieve.of(probe.columns, snapshot.basis, HIT_RATE)
    return _best(snapshot, probe, wanted, sieve, Length(subjects), watch).best(subjects)


def kept_counts(prints: int, narrowed: Narrowed) -> Kept:
    return {"gallery": prints, "bins": narrowed.in_bins, "windows": narrowed.in_windows}


def _best(
    snapshot: Snapshot, probe: Probe, wanted: list[Mask], sieve: Sieve, length: Length, watch: Stopwatch
) -> Ranking:
    with watch("scan"):
        return shortlist(snapshot.shards, wanted, probe.record, sieve, snapshot.basis, length)


def _presses(probe: Probe) -> int:
    """The prints to match beside each subject's best. With more minutiae the vote soon becomes sure."""
    if not is_small(probe.record):
        return 0
    return int(SMALL_MATCHED * (FEW_MINUTIAE / max(int(probe.columns.counts[0]), FEW_MINUTIAE)) ** 4)


def _matched(comparison: Comparison, shortlists: list[Ranking]) -> list[Ranking]:
    """Each probe's shortlist, with the matcher's scores in place of the votes."""
    return [
        replace(shortlist, scores=comparison.scores(probe, shortlist.ids.tolist()))
        for probe, shortlist in enumerate(shortlists)
    ]


def _fused(comparison: Comparison, scored: list[Ranking], limit: int) -> list[Candidate]:
    """Scores in full the subjects whose best prints, one for each probe, add up to the most."""
    if len(scored) == 1:
        return comparison.candidates(scored[0].best(limit + RUNNERS_UP).owners)[:limit]
    bests = Ranking.joined([ranking.best(len(ranking.ids)) for ranking in scored])
    owners, places = np.unique(bests.owners, return_inverse=True)
    totals = np.bincount(places, bests.scores)
    leading = owners[np.argsort(-totals, kind="stable")[: limit + RUNNERS_UP]]
    strongest = bests.best(RUNNERS_UP).owners
    return comparison.candidates(np.concatenate([leading, strongest]))[:limit]
