"""Who the probes belong to: bins and windows, the scan and vote, the matcher, and a wider look unless it is clear."""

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
from edged.index.narrowing import Narrowed, narrow
from edged.index.query import Query
from edged.index.ranking import Ranking, rank

FIRST_HIT_RATE = 0.95
"""What the first look is set to keep. It only orders the search, so it is narrower than a candidate list's default."""
CLEAR_MARGIN = 20.0
"""After a match this far above the threshold, the second look is only for others who would score as well."""
VOTED_SHARE = 0.01
WIDER_VOTED_SHARE = 0.1
"""Of the gallery, in each look. A vote costs about three scans, and finds mates of small overlap that scan poorly."""
FIRST_MATCHED = 8
RUNNERS_UP = 3
"""Subjects beyond the limit that are scored in full, since fusing a subject's prints can change the order."""
EXHAUSTIVE_BATCH = 128
"""A few milliseconds of matching, after which a long search gives way to any door that is waiting."""


@dataclass(frozen=True)
class Found:
    candidates: list[Candidate]
    kept: Kept


def most_matched(prints: int) -> int:
    """Subjects that a full search hands to the matcher: 19 of 240 prints, 31 of 10,000, 166 of a million."""
    return 16 + math.ceil(0.15 * math.sqrt(prints))


def search(comparison: Comparison, threshold: float, limit: int) -> Found:
    """Every print is scanned even after a clear match, because a second subject may have the same finger."""
    snapshot = comparison.snapshot
    watch = comparison.watch
    with watch("narrow"):
        narrowed = [
            narrow(snapshot.parts, probe.columns, snapshot.basis, FIRST_HIT_RATE, comparison.masks)
            for probe in comparison.probes
        ]
    pairs = list(zip(comparison.probes, narrowed, strict=True))

    first = max(limit, FIRST_MATCHED)
    likely = [ranked(snapshot, probe, rows.survivors, first, watch) for probe, rows in pairs]
    scored = _matched(comparison, [ranking.best(first) for ranking in likely])
    clear = all(ranking.scores.max(initial=0) >= threshold + CLEAR_MARGIN for ranking in scored)

    most = first if clear else max(limit, most_matched(comparison.prints))
    share = VOTED_SHARE if clear else WIDER_VOTED_SHARE
    unlikely = [ranked(snapshot, probe, rows.others, most, watch, share) for probe, rows in pairs]
    everywhere = [Ranking.joined(both).best(most) for both in zip(likely, unlikely, strict=True)]
    scored = [Ranking.joined(both) for both in zip(scored, _matched(comparison, everywhere), strict=True)]
    return Found(_fused(comparison, scored, limit), kept_counts(comparison.prints, narrowed))


def closest(comparison: Comparison, threshold: float) -> list[Candidate]:
    """The subjects who may reach enrolment's threshold with one probe, best first.

    The probe is expected to be a stranger's, so a first look would be wasted. The threshold is stricter than
    identify's, and mates that reach it vote high too, so half as many need the matcher.
    """
    snapshot = comparison.snapshot
    (probe,) = comparison.probes
    most = most_matched(snapshot.prints) // 2
    everyone = [np.arange(len(part)) for part in snapshot.parts]
    shortlist = ranked(snapshot, probe, everyone, most, comparison.watch, WIDER_VOTED_SHARE).best(most)
    (scored,) = _matched(comparison, [shortlist])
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


def ranked(
    snapshot: Snapshot,
    probe: Probe,
    rows: Sequence[Indices],
    subjects: int,
    watch: Stopwatch,
    share: float = VOTED_SHARE,
) -> Ranking:
    """Enough of the rows, with their votes, to hold that many subjects."""
    prints = max(2 * subjects, int(share * snapshot.prints))
    with watch("scan"):
        query = Query.of(probe.record, probe.columns, snapshot.basis.model)
        while True:
            ranking = rank(snapshot.parts, rows, query, prints)
            if len(ranking.ids) == sum(map(len, rows)) or len(ranking.best(subjects).ids) == subjects:
                return ranking
            prints = 4 * len(ranking.ids)


def kept_counts(prints: int, narrowed: Sequence[Narrowed]) -> Kept:
    """With several probes, the counts are their means."""
    return {
        "gallery": prints,
        "bins": sum(rows.in_bins for rows in narrowed) // len(narrowed),
        "windows": sum(rows.in_windows for rows in narrowed) // len(narrowed),
    }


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
