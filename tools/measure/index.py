"""Searches an index with no gallery behind it, which allows sizes that the disk does not.

    python -m tools.measure.index --prints 10000000

It hides one impression of each held-out finger among made-up prints, and ranks them for the other impressions. A mate
that reaches the threshold is lost if it is not among those that a search would hand to the matcher.
"""

import argparse
import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edged.api.errors import PoorQualityError
from edged.api.requests import DEFAULT_FPIR, Identify
from edged.cli.output import progress, show_table
from edged.core.template import ANGLE, QUALITY
from edged.engine import searching
from edged.engine.probes import Probe
from edged.engine.stopwatch import Stopwatch
from edged.extraction.extractor import from_minutiae
from edged.gallery.snapshot import Snapshot
from edged.index.cascade import ANYWHERE
from edged.index.columns import Basis, Columns
from edged.index.narrowing import Sieve, possible
from edged.index.shortlists import shortlist
from edged.matching.decision import threshold
from edged.matching.matcher import Matcher
from tools.data import TRAIN
from tools.fill.donors import Donor, donors, held_out
from tools.fill.strangers import Strangers

BATCH = 4096
LIMIT = Identify.model_fields["limit"].default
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


def as_record(donor: Donor, dice: np.random.Generator) -> Donor:
    """As another vendor might have found its minutiae."""
    minutiae = donor.template.true_minutiae
    minutiae = minutiae[dice.random(len(minutiae)) > 0.1]
    minutiae[:, : ANGLE + 1] += dice.normal(0, (2, 2, 0.08), (len(minutiae), 3))
    minutiae[:, :ANGLE] = minutiae[:, :ANGLE].clip(0)
    minutiae[:, QUALITY] = dice.random(len(minutiae))
    with contextlib.suppress(PoorQualityError):
        template = from_minutiae(minutiae)
        return Donor(donor.finger, template, Probe.of(template, 0, Basis.default(), Stopwatch()))
    return donor


def made_up(strangers: Strangers, prints: int) -> Iterator[Columns]:
    starts = range(0, prints, BATCH)
    for start in progress(starts, len(starts), "Indexing"):
        columns = strangers.columns(range(start, min(start + BATCH, prints)))
        columns.ids[:] = columns.owners[:] = np.arange(start, start + len(columns))
        yield columns


def planted(crowd: Snapshot, enrolled: list[Donor]) -> Snapshot:
    """They take the place of some made-up prints in the last part."""
    columns = Columns.joined([donor.probe.columns for donor in enrolled])
    columns.ids[:] = columns.owners[:] = crowd.prints + np.arange(len(columns))
    *others, last = crowd._parts
    (added,) = Snapshot.of(crowd.basis, [columns])._parts
    parts = (*others, last.without(np.arange(len(added))).followed_by(added))
    if added.shard.records is not None:
        # The made-up prints pass for records too, or the real ones would be searched by themselves.
        parts = tuple(
            replace(part, rows=replace(part.rows, grades=np.full(len(part), ANYWHERE, np.uint8))) for part in parts
        )
    return replace(crowd, _parts=parts)


def measure(crowd: Snapshot, enrolled: dict[str, Donor], probes: list[Donor]) -> tuple[float, ...]:
    snapshot = planted(crowd, list(enrolled.values()))
    least = threshold(DEFAULT_FPIR, snapshot.prints)
    outcomes, seconds = [], []
    for donor in probes:
        probe = donor.probe
        if Matcher.default().scores(probe.record, [enrolled[donor.finger].probe.record])[0] < least:
            continue
        mate = crowd.prints + list(enrolled).index(donor.finger)
        votes, outvoted, taken = [], [], []
        for (length,) in searching.looks(crowd.prints, LIMIT, [probe]):
            start = time.perf_counter()
            wanted = possible(snapshot.parts, probe.columns)
            sieve = Sieve.of(probe.columns, snapshot.basis, searching.HIT_RATE)
            best = shortlist(snapshot.shards, wanted, probe.record, sieve, snapshot.basis, length)
            taken.append(time.perf_counter() - start)
            votes.append(best.scores[best.ids == mate].sum())
            outvoted.append(votes[-1] < EASIER * best.scores[-1])
        seconds.append((taken[0], sum(taken)))
        outcomes.append((True, not votes[0], not any(votes), all(outvoted)))
    first, both = 1000 * np.transpose(seconds)
    return *np.sum(outcomes, axis=0).tolist(), float(np.median(first)), float(np.quantile(both, 0.95))


def report(crowd: Snapshot, mates: list[Donor]) -> None:
    dice = np.random.default_rng(0)
    enrolled = {donor.finger: donor for donor in reversed(mates)}
    probes = [donor for donor in mates if donor is not enrolled[donor.finger]]
    records = {finger: as_record(donor, dice) for finger, donor in enrolled.items()}
    rows = [
        ("image, image", *measure(crowd, enrolled, probes)),
        ("record, image", *measure(crowd, enrolled, [as_record(donor, dice) for donor in probes])),
        ("image, record", *measure(crowd, records, probes)),
    ]
    print(f"{crowd.prints:,} prints, threshold {threshold(DEFAULT_FPIR, crowd.prints):.0f}, {len(probes)} probes")
    show_table(HEADINGS, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--prints", type=int, default=1_000_000)
    prints = parser.parse_args().prints
    basis = Basis.default()
    crowd = Snapshot.of(basis, made_up(Strangers(donors(TRAIN), basis, 0), prints))
    arrays = (array for rows, lists, *_ in crowd.shards for array in (*vars(rows).values(), *lists))
    print(f"The rows and lists take {sum(array.nbytes for array in arrays) / prints:.0f} bytes a print")
    report(crowd, held_out())


if __name__ == "__main__":
    main()
