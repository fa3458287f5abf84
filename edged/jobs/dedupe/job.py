"""Hands out the blocks, runs the matcher on each block's suspects, and names the pairs that pass."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edged.core.cores import spread
from edged.core.progress import Progress, quietly
from edged.extraction.model import Model
from edged.gallery.reader import Reader
from edged.gallery.record import Record
from edged.gallery.stamps import stamp_of
from edged.gallery.store.schema import FIRST_ID
from edged.gallery.stored_print import StoredPrint
from edged.index.columns import Columns, Indices
from edged.index.postings import NUMBERS
from edged.index.ranking import Effort
from edged.jobs import Executor
from edged.jobs.dedupe.checkpoints import Checkpoints, Match
from edged.jobs.dedupe.findings import settled
from edged.jobs.dedupe.suspects import Block, Crowd, suspects
from edged.matching.decision import threshold
from edged.matching.matcher import Matcher

SLICE_IDS = 4096
"""The gallery is taken in slices of so many print ids."""
CROWD_PRINTS = NUMBERS
MISSES_A_PRINT = 2
"""The matcher leaves a block's suspects after a run of failures. Those runs add up to this many for each print."""
FEWEST_MISSES = 256


@dataclass(frozen=True)
class Side:
    record: Record
    stored: StoredPrint

    @property
    def subject(self) -> str:
        return self.record.name


@dataclass(frozen=True)
class Duplicate:
    """Two subjects, by their best pair of prints."""

    first: Side
    second: Side
    score: float
    matches: int
    """How many pairs of their prints pass."""


@dataclass(frozen=True)
class Outcome:
    duplicates: list[Duplicate]
    prints: int
    comparisons: int
    threshold: float


def find_duplicates(
    folder: Path,
    jobs: Executor,
    checkpoints: Checkpoints,
    rate: float,
    progress: Progress = quietly,
    key: Path | None = None,
) -> Outcome:
    """`rate` is the chance that the whole job reports any pair of strangers. The gallery may be in use."""
    with Reader(folder, key) as reader:
        return _find(reader, jobs, checkpoints, rate, progress)


def _find(reader: Reader, jobs: Executor, checkpoints: Checkpoints, rate: float, progress: Progress) -> Outcome:
    basis = reader.basis(Model.default())
    stamp = stamp_of(basis)
    starts = range(FIRST_ID, reader.state.next_print, SLICE_IDS)

    def columns(number: int) -> Columns:
        return reader.columns(range(starts[number], starts[number] + SLICE_IDS), basis)

    sizes = []
    contents = []
    for own in map(columns, range(len(starts))):
        sizes.append(len(own))
        contents.append(hashlib.sha256(stamp.encode() + own.to_bytes()).hexdigest()[:24])
    prints = sum(sizes)
    comparisons = math.comb(prints, 2)
    least = threshold(rate, comparisons)
    # A block stays done while its slices and the rounded threshold do, so a few enrolments lose little work.
    kept_from = math.floor(least)
    keys = {
        crowd: {number: f"{kept_from} {contents[number]} {_name_of(crowd, contents)}" for number in range(crowd.stop)}
        for crowd in _crowds(sizes)
    }
    names = [name for own in keys.values() for name in own.values()]

    done = set(checkpoints.done)

    def blocks() -> Iterator[Block]:
        for numbers, own in keys.items():
            if waiting := {number: name for number, name in own.items() if name not in done}:
                # Prints that were enrolled since the count may not fit, and may be missed.
                crowd = Crowd.of(Columns.joined([columns(number)[: sizes[number]] for number in numbers]))
                effort = Effort.among(prints).shared(len(crowd.ids) / max(prints, 1))
                yield from (Block(name, columns(number), crowd, effort) for number, name in waiting.items())

    patience = max(FEWEST_MISSES, MISSES_A_PRINT * prints // max(len(names), 1))
    left = sum(name not in done for name in names)
    steps = progress(range(left), left, "Comparing")
    found = jobs.map(suspects, blocks(), basis.centroids, basis.cascade.scales)
    for _, (name, pairs) in zip(steps, found, strict=True):
        checkpoints.record(name, list(_matches(reader, pairs, kept_from, patience)))
    matches = [match for name in names for match in checkpoints.done[name] if match[2] >= least]
    return Outcome(_by_subjects(reader, matches), prints, comparisons, least)


def _crowds(sizes: list[int]) -> Iterator[range]:
    """Runs of slices, each with up to CROWD_PRINTS."""
    start = 0
    for stop in range(1, len(sizes) + 1):
        if stop == len(sizes) or sum(sizes[start : stop + 1]) > CROWD_PRINTS:
            yield range(start, stop)
            start = stop


def _name_of(crowd: range, contents: list[str]) -> str:
    return hashlib.sha256("".join(contents[crowd.start : crowd.stop]).encode()).hexdigest()[:24]


def _matches(reader: Reader, pairs: Indices, least: float, patience: int) -> Iterator[Match]:
    start = 0
    stop = patience
    while start < min(stop, len(pairs)):
        batch = pairs[start:stop]
        prints = reader.fetch(set(batch.ravel().tolist()))
        scores = spread(partial(_score, prints), batch.tolist())
        for place, ((one, other), score) in enumerate(zip(batch.tolist(), scores, strict=True), start):
            if score >= least:
                stop = place + 1 + patience
                yield one, other, score
        start += len(batch)


def _score(prints: dict[int, StoredPrint], pair: list[int]) -> float:
    one, other = map(prints.get, pair)
    return float(Matcher.default().scores(one.template, [other.template])[0]) if one and other else -math.inf


def _by_subjects(reader: Reader, matches: list[Match]) -> list[Duplicate]:
    prints = reader.fetch(filter(reader.holds, {print_id for match in matches for print_id in match[:2]}))
    people = {stored.owner: record for stored in prints.values() if (record := reader.record(stored.owner))}
    sides = {key: Side(people[stored.owner], stored) for key, stored in prints.items() if stored.owner in people}
    found: dict[tuple[int, int], list[tuple[Side, Side, float]]] = {}
    for one, other, score in sorted(matches, key=lambda match: (-match[2], match)):
        if one in sides and other in sides:
            first, second = sorted((sides[one], sides[other]), key=lambda side: side.subject)
            found.setdefault((first.record.id, second.record.id), []).append((first, second, score))
    duplicates = (Duplicate(*pairs[0], len(pairs)) for pairs in found.values())
    return [each for each in duplicates if not settled(each.first.record, each.second.record)]
