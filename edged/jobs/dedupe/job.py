"""Hands out the blocks, runs the matcher on each block's suspects, and names the pairs that pass."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement
from pathlib import Path

from edged.api.errors import StorageError
from edged.core.progress import Progress, quietly
from edged.extraction.model import Model
from edged.gallery.reader import Reader
from edged.gallery.segment import Stored
from edged.gallery.store import without
from edged.index.columns import Basis, Columns, Indices
from edged.jobs import Executor
from edged.jobs.dedupe.journal import Journal, Match
from edged.jobs.dedupe.suspects import Block, suspects
from edged.matching.decision import threshold
from edged.matching.matcher import Matcher

MISSES_A_PRINT = 6
"""The matcher leaves a block's suspects after a run of failures. Those runs add up to this many for each print."""
FEWEST_MISSES = 256


@dataclass(frozen=True)
class Duplicate:
    """Two subjects, by their best pair of prints."""

    first: Stored
    second: Stored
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
    folder: Path, jobs: Executor, journal: Journal, rate: float, progress: Progress = quietly
) -> Outcome:
    """`rate` is the chance that the whole job reports any pair of strangers. The gallery may be in use."""
    reader = Reader(folder)
    model = Model.default()
    stamp = Basis.of(model, reader.root.classifier, reader.root.cascade).stamp
    removed = reader.removed()

    def columns(number: int) -> Columns:
        with reader.segment(number) as segment:
            if segment.header.stamp != stamp:
                message = f"The gallery in {folder} must be re-indexed first. `edged info` or `edged serve` does it."
                raise StorageError(message, reason="other_model")
            return without(segment.columns(), removed)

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
    waiting = [numbers for numbers, key in keys.items() if key not in journal.done]
    blocks = (Block(keys[one, other], columns(one), None if one == other else columns(other)) for one, other in waiting)
    patience = max(FEWEST_MISSES, MISSES_A_PRINT * prints // max(len(keys), 1))
    steps = progress(range(len(waiting)), len(waiting), "Comparing")
    for _, (key, pairs) in zip(steps, jobs.map(suspects, blocks), strict=True):
        journal.record(key, list(_matches(reader, pairs, model, kept_from, patience)))
    matches = [match for key in keys.values() for match in journal.done[key] if match[2] >= least]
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
    found: dict[tuple[str, str], list[tuple[Stored, Stored, float]]] = {}
    for one, other, score in sorted(matches, key=lambda match: (-match[2], match)):
        if one in prints and other in prints:
            first, second = sorted((prints[one], prints[other]))
            found.setdefault((first.subject, second.subject), []).append((first, second, score))
    return [Duplicate(*pairs[0], len(pairs)) for pairs in found.values()]
