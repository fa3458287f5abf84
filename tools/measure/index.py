"""Searches an index with no gallery behind it, which allows sizes that the disk does not.

    python -m tools.measure.index --prints 1000000

It hides one impression of each held-out finger among made-up prints, ranks them for the other impressions, and does so
for each impression in turn. A mate that reaches the threshold is lost if a search would not hand it to the matcher.
"""

import argparse
import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from edged.api.errors import PoorQualityError
from edged.api.requests import DEFAULT_FPIR, Identify
from edged.cli.output import progress, show_table
from edged.core.template import Template
from edged.engine.prints.probes import Probe
from edged.engine.search import searching
from edged.engine.stopwatch import Stopwatch
from edged.extraction.extractor import extract, from_minutiae
from edged.extraction.model import Model
from edged.gallery.memory.snapshot import Snapshot
from edged.index.cascade import ANYWHERE
from edged.index.columns import Basis, Columns
from edged.index.lists import Mask
from edged.index.narrowing import Sieve
from edged.index.policy import POLICY
from edged.index.shortlists import shortlist
from edged.matching.decision import threshold
from edged.matching.matcher import Matcher
from tools.data import TRAIN, Sample, samples
from tools.fill.donors import donors
from tools.fill.strangers import Strangers
from tools.train.vendor import nbis_minutiae

Fingers: TypeAlias = dict[tuple[str, str], dict[int, Probe]]
"""By sensor and finger, then by the impression's number."""

BATCH = 4096
LIMIT = Identify.model_fields["limit"].default
PRESS = 160
"""The side of a small sensor."""
GROUP = 10_000
EASIER = 1.25
"""Real strangers' highest votes are this many times the made-up ones': see `tools.fill --hardness`."""
HEADINGS = (
    "Probe, enrolled",
    "Reach the threshold",
    "Not in the first look",
    "Lost",
    "Lost among real",
    "First look, median ms",
    "Both, 95% ms",
)


def image(sample: Sample) -> Template:
    return extract(sample.image(), Model.default())


def record(sample: Sample) -> Template:
    return from_minutiae(nbis_minutiae(sample))


def press(sample: Sample) -> Template:
    left, top = np.maximum(image(sample).true_minutiae[:, :2].mean(axis=0) - PRESS / 2, 0).astype(int)
    return extract(sample.image()[top : top + PRESS, left : left + PRESS].copy(), Model.default())


def held_out() -> list[Fingers]:
    """As images, as NBIS's records and as small presses."""
    impressions = defaultdict(list)
    for sample in samples():
        if sample.held_out:
            impressions[sample.source, sample.finger].append(sample)
    forms: list[Fingers] = [{finger: {} for finger in impressions} for _ in range(3)]
    for finger, own in progress(impressions.items(), len(impressions), "Extracting"):
        for fingers, form in zip(forms, (image, record, press), strict=True):
            for number, sample in enumerate(own):
                with contextlib.suppress(PoorQualityError):
                    fingers[finger][number] = Probe.of(form(sample), 0, Basis.default(), Stopwatch())
    return forms


def made_up(strangers: Strangers, prints: int) -> Iterator[Columns]:
    starts = range(0, prints, BATCH)
    for start in progress(starts, len(starts), "Indexing"):
        columns = strangers.columns(range(start, min(start + BATCH, prints)))
        columns.ids[:] = columns.owners[:] = np.arange(start, start + len(columns))
        yield columns


def planted(crowd: Snapshot, enrolled: list[Probe]) -> Snapshot:
    """They take the place of some made-up prints, and come last in the first part, where a long list is not read."""
    columns = Columns.joined([probe.columns for probe in enrolled])
    columns.ids[:] = columns.owners[:] = crowd.prints + np.arange(len(columns))
    first, *others = crowd._parts
    (added,) = Snapshot.of(crowd.basis, [columns])._parts
    parts = (first.without(np.arange(len(added))).followed_by(added), *others)
    if added.shard.records is not None:
        # The made-up prints pass for records too, or the real ones would be searched by themselves.
        parts = tuple(
            replace(part, rows=replace(part.rows, grades=np.full(len(part), ANYWHERE, np.uint8))) for part in parts
        )
    return replace(crowd, _parts=parts)


def outcome(snapshot: Snapshot, wanted: list[Mask], prints: int, probe: Probe, mate: int) -> tuple[float, ...]:
    """Whether the first look misses the mate, and both, and both among real prints. Then their times."""
    votes, outvoted, taken = [], [], []
    for (length,) in searching.looks(prints, LIMIT, [probe]):
        start = time.perf_counter()
        sieve = Sieve.of(probe.columns, snapshot.basis, POLICY.hit_rate)
        best = shortlist(snapshot.shards, wanted, probe.template, sieve, snapshot.basis, length)
        taken.append(1000 * (time.perf_counter() - start))
        votes.append(best.scores[best.ids == mate].sum())
        outvoted.append(votes[-1] < EASIER * best.scores.min() and not (votes[-1] and length.prints))
    found = votes[-1] or (votes[0] and (length.faint or votes[0] >= POLICY.promising_vote))
    return not votes[0], not found, not found or all(outvoted), taken[0], sum(taken)


def measure(crowd: Snapshot, probes: Fingers, enrolled: Fingers, prints: int) -> tuple[float, ...]:
    """Among a group of about that many of the prints."""
    least = threshold(DEFAULT_FPIR, prints)
    outcomes = []
    for number in sorted({number for own in enrolled.values() for number in own}):
        mates = {finger: own[number] for finger, own in enrolled.items() if number in own}
        snapshot = planted(crowd, list(mates.values()))
        wanted = [(part.ids % (crowd.prints // prints) == 0) | (part.ids >= crowd.prints) for part in snapshot.parts]
        for mate_id, (finger, mate) in enumerate(mates.items(), crowd.prints):
            others = [probe for own, probe in probes[finger].items() if own != number]
            for probe in others:
                if Matcher.default().scores(probe.template, [mate.template])[0] >= least:
                    outcomes.append(outcome(snapshot, wanted, prints, probe, mate_id))
    *losses, first, both = np.transpose(outcomes)
    return len(outcomes), *(int(each.sum()) for each in losses), float(np.median(first)), float(np.quantile(both, 0.95))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--prints", type=int, default=1_000_000)
    prints = parser.parse_args().prints
    basis = Basis.default()
    crowd = Snapshot.of(basis, made_up(Strangers(donors(TRAIN), basis, 0), prints))
    arrays = (array for rows, lists, *_ in crowd.shards for array in (*vars(rows).values(), *lists))
    print(f"The rows and lists take {sum(array.nbytes for array in arrays) / prints:.0f} bytes a print")
    images, records, presses = held_out()
    rows = [
        ("image, image", *measure(crowd, images, images, prints)),
        ("the same in a group", *measure(crowd, images, images, min(GROUP, prints))),
        ("image, record", *measure(crowd, images, records, prints)),
        ("record, image", *measure(crowd, records, images, prints)),
        ("press, image", *measure(crowd, presses, images, prints)),
    ]
    show_table(HEADINGS, rows)


if __name__ == "__main__":
    main()
