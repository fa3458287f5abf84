"""Hands out the blocks, runs the matcher on each block's suspects, and names the pairs that pass."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement
from pathlib import Path

from edged.core.progress import Progress, quietly
from edged.extraction.model import Model
from edged.gallery.indexing import stamp_of
from edged.gallery.person import Person
from edged.gallery.reader import Reader
from edged.gallery.segment import Stored
from edged.index.columns import Columns, Indices
from edged.jobs import Executor
from edged.jobs.dedupe.findings import settled
from edged.jobs.dedupe.journal import Journal, Match
from edged.jobs.dedupe.suspects import Block, suspects
from edged.matching.decision import threshold
from edged.matching.matcher import Matcher

MISSES_A_PRINT = 6
"""The matcher leaves a block's suspects after a run of failures. Those runs add up to this many for each print."""
FEWEST_MISSES = 256


@dataclass(frozen=True)
class Side:
    person: Person
    stored: Stored

    @property
    def subject(self) -> str:
        return self.person.name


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
    folder: Path, jobs: Executor, journal: Journal, rate: float, progress: Progress = quietly, key: Path | None = None
) -> Outcome:
    """`rate` is the chance that the whole job reports any pair of strangers. The gallery may be in use."""
    reader = Reader(folder, key)
    model = Model.default()
    basis = reader.basis(model)
    stamp = stamp_of(basis)
    removed = reader.removed()

    def columns(number: int) -> Columns:
        return reader.columns(number, basis, removed)

    prints = 0
    contents = []
    for own in map(columns, reader.numbers):
        prints += len(own)
        contents.append(hashlib.sha256(stamp.encode() + own.to_bytes()).hexdigest()[:24])
    comparisons = math.comb(prints, 2)
    least = threshold(rate, comparisons)
    # A block stays done while its segments and the rounded threshold do, so a few enrolments lose little work.
    kept_from = math.floor(least)
    keys = {
        (first, second): f"{kept_from} {contents[first]} {contents[second]}"
        for first, second in combinations_with_replacement(reader.numbers, 2)
    }
    waiting = [numbers for numbers, name in keys.items() if name not in journal.done]
    blocks = (Block(keys[one, other], columns(one), None if one == other else columns(other)) for one, other in waiting)
    patience = max(FEWEST_MISSES, MISSES_A_PRINT * prints // max(len(keys), 1))
    steps = progress(range(len(waiting)), len(waiting), "Comparing")
    for _, (name, pairs) in zip(steps, jobs.map(suspects, blocks), strict=True):
        journal.record(name, list(_matches(reader, pairs, model, kept_from, patience)))
    matches = [match for name in keys.values() for match in journal.done[name] if match[2] >= least]
    return Outcome(_by_subjects(reader, matches), prints, comparisons, least)


def _matches(reader: Reader, pairs: Indices, model: Model, least: float, patience: int) -> Iterator[Match]:
    start = 0
    stop = patience
    while start < min(stop, len(pairs)):
        batch = pairs[start:stop]
        prints = reader.fetch(set(batch.ravel().tolist()))
        for place, (one, other) in enumerate(batch.tolist(), start):
            if one in prints and other in prints:
                score = float(Matcher.default().scores(prints[one].record, [prints[other].record])[0])
                if score >= least:
                    stop = place + 1 + patience
                    yield one, other, score
        start += len(batch)


def _by_subjects(reader: Reader, matches: list[Match]) -> list[Duplicate]:
    prints = reader.fetch({print_id for match in matches for print_id in match[:2]} - reader.removed())
    people = reader.people(stored.owner for stored in prints.values())
    sides = {key: Side(people[stored.owner], stored) for key, stored in prints.items() if stored.owner in people}
    found: dict[tuple[int, int], list[tuple[Side, Side, float]]] = {}
    for one, other, score in sorted(matches, key=lambda match: (-match[2], match)):
        if one in sides and other in sides:
            first, second = sorted((sides[one], sides[other]), key=lambda side: side.subject)
            found.setdefault((first.person.id, second.person.id), []).append((first, second, score))
    duplicates = (Duplicate(*pairs[0], len(pairs)) for pairs in found.values())
    return [each for each in duplicates if not settled(each.first.person, each.second.person)]
