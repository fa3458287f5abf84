"""Runs the daemon's own search on a gallery in memory that holds one impression of each finger."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edged.api.wire import DEFAULT_FPIR
from edged.engine.prints.probes import Probe
from edged.engine.search.comparison import Candidate, Comparison
from edged.engine.search.searching import ranked, search
from edged.engine.stopwatch import Stopwatch
from edged.gallery.memory.snapshot import Snapshot
from edged.gallery.stored_print import StoredPrint
from edged.index.columns import Basis, Columns
from edged.index.narrowing import narrow
from edged.jobs import Executor
from edged.jobs.evaluation.rates import REFUSED, Shares
from edged.jobs.evaluation.samples import warm_thread
from edged.matching.decision import threshold
from edged.pattern import bins

RANKS = 10
"""The length of the candidate list that `identify` returns by default."""
HIT_RATES = (0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999, 1.0)
STAGED_HIT_RATE = 0.99
SEARCHES_A_TASK = 16


@dataclass(frozen=True)
class Outcome:
    """What became of one probe. The defaults are those of a refused one."""

    rank: float = np.inf
    """The mate's place among the candidates of `identify`, from 1."""
    score: float = REFUSED
    """The mate's score, if it came first."""
    wrong_score: float = REFUSED
    """The score of somebody else who came first."""
    stranger_score: float = REFUSED
    """The best score in a search of the gallery without the mate."""
    penetration: float = np.inf
    """The share of the gallery down to the mate, in the list of `candidates`."""
    by_hit_rate: Shares | None = None
    """(HIT_RATES, 2): whether bins and windows keep the mate, and the share of the gallery that they keep."""
    by_stage: Shares | None = None
    """(1 + stages, 2): the same after the bins and after each window, at STAGED_HIT_RATE."""
    seconds: dict[str, float] | None = None


@dataclass(frozen=True)
class Bench:
    """Stands in for a gallery on disk. A print's id and its owner are its place in `enrolled`."""

    enrolled: Sequence[Probe]
    basis: Basis

    @cached_property
    def columns(self) -> Columns:
        columns = Columns.joined([probe.columns for probe in self.enrolled])
        columns.ids[:] = range(len(columns))
        columns.owners[:] = columns.ids
        return columns

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot.of(self.basis, [self.columns])

    @property
    def threshold(self) -> float:
        return threshold(DEFAULT_FPIR, len(self.enrolled))

    def fetch(self, ids: Iterable[int]) -> dict[int, StoredPrint]:
        return {place: self._stored(place) for place in ids}

    def identify(self, probe: Probe, watch: Stopwatch, without: int | None = None) -> list[Candidate]:
        ignoring = () if without is None else (without,)
        return search(Comparison(self, self.snapshot, [probe], watch, ignoring), RANKS).candidates

    def _stored(self, place: int) -> StoredPrint:
        probe = self.enrolled[place]
        return StoredPrint(
            place, probe.finger, 0, probe.quality, probe.digest, probe.template, probe.extractor, probe.impression
        )


def run_searches(probes: Sequence[tuple[Probe | None, int]], bench: Bench, jobs: Executor) -> Iterator[Outcome]:
    """Each probe, or None for a refused one, comes with the place of its mate in the bench."""
    return jobs.map(_search, probes, bench, batch=SEARCHES_A_TASK)


def _search(trial: tuple[Probe | None, int], bench: Bench) -> Outcome:
    probe, mate = trial
    if probe is None:
        return Outcome()
    warm_thread(bench.basis)
    seconds: dict[str, float] = {}
    candidates = bench.identify(probe, Stopwatch(seconds))
    strangers = bench.identify(probe, Stopwatch(), without=mate)
    rank = next((rank for rank, candidate in enumerate(candidates, 1) if candidate.print_id == mate), np.inf)
    best = candidates[0].score if candidates else REFUSED
    return Outcome(
        rank=rank,
        score=best if rank == 1 else REFUSED,
        wrong_score=REFUSED if rank == 1 else best,
        stranger_score=strangers[0].score if strangers else REFUSED,
        penetration=_penetration(probe, mate, bench),
        by_hit_rate=np.array([_kept(probe, mate, bench, hit_rate) for hit_rate in HIT_RATES]),
        by_stage=_kept_by_stage(probe, mate, bench),
        seconds=seconds,
    )


def _penetration(probe: Probe, mate: int, bench: Bench) -> float:
    """Ties count against the mate."""
    size = len(bench.enrolled)
    rows = narrow(bench.snapshot.parts, probe.columns, bench.basis, 1.0).survivors
    ranking = ranked(bench.snapshot, probe, rows, size, Stopwatch())
    return float(np.count_nonzero(ranking.scores >= ranking.scores[ranking.ids == mate]) / size)


def _kept(probe: Probe, mate: int, bench: Bench, hit_rate: float) -> tuple[bool, float]:
    (rows,) = narrow([bench.columns], probe.columns, bench.basis, hit_rate).survivors
    return mate in rows, len(rows) / len(bench.enrolled)


def _kept_by_stage(probe: Probe, mate: int, bench: Bench) -> Shares:
    """What each stage keeps, by class and projections alone, as the papers count: finger positions drop nothing."""
    inside = bench.basis.cascade.inside(bench.columns.placement, probe.columns.placement, STAGED_HIT_RATE)
    binned = bins(bench.columns.posteriors, probe.columns.posteriors[0], STAGED_HIT_RATE)
    kept = np.logical_and.accumulate(np.column_stack((binned, inside)), axis=1)
    return np.column_stack((kept[mate], kept.mean(axis=0)))
