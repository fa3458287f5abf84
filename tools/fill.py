"""Fills a scratch gallery with made-up prints that are as hard to tell from a probe as real strangers' are.

    python -m tools.fill --data /var/tmp/million --prints 1000000 --from ../shared/data/train

It adds to what is there until the gallery has that many, through the gallery's ordinary commit. `--hardness` compares
the made-up prints with the real ones instead. The gallery holds pieces of the training prints: guard it as you do them.
"""

import argparse
import multiprocessing
from contextlib import closing
from itertools import takewhile
from pathlib import Path

import numpy as np

from edged.cli.output import progress, show_table
from edged.engine.probes import Probe
from edged.engine.stopwatch import Stopwatch
from edged.errors import PoorQualityError
from edged.extraction import describe, extract
from edged.gallery.gallery import Gallery
from edged.gallery.segment import Stored
from edged.gallery.store import SEGMENT_PRINTS
from edged.jobs import open_executor
from edged.search import matcher
from edged.search.columns import Basis, Columns
from edged.search.cores import CORES
from edged.search.narrowing import narrow
from edged.search.scan import distance_table, scan
from edged.search.vote import vote
from tools.data import TRAIN, Sample, samples
from tools.fill_mosaic import PREFIX, Donor, Mosaic

BATCH = SEGMENT_PRINTS // 4
HARDNESS_PROBES = 100
QUANTILES = (0.5, 0.99, 0.999, 0.9999)

_mosaic: Mosaic
"""Set before the workers are forked, so that they share its arrays."""


def extracted(chosen: list[Sample], mirrored: bool = False) -> list[Donor]:
    """A mirror image is a finger that belongs to nobody."""
    basis = Basis.default()

    def donor(sample: Sample) -> Donor | None:
        try:
            template = extract(np.ascontiguousarray(sample.image()[:, :: -1 if mirrored else 1]), basis.model)
        except PoorQualityError:
            return None
        probe = Probe.of(template, 0, basis, Stopwatch())
        return Donor(sample.finger + " mirrored" * mirrored, template, describe(template, basis.model), probe)

    with open_executor() as jobs:
        return [found for found in progress(jobs.map(donor, chosen), len(chosen), "Extracting") if found]


def donors(folder: Path) -> list[Donor]:
    """Held-out fingers give nothing, so that they can be searched for as strangers or enrolled as mates."""
    chosen = [sample for sample in samples(folder=folder) if not sample.held_out]
    return extracted(chosen) + extracted(chosen, mirrored=True)


def _batch(numbers: range) -> tuple[list[Stored], Columns]:
    return _mosaic.batch(numbers)


def fill(data: Path, prints: int, mosaic: Mosaic, workers: int = CORES) -> None:
    global _mosaic
    _mosaic = mosaic
    basis = Basis.default()
    with multiprocessing.get_context("fork").Pool(workers) as pool, closing(Gallery(data, basis.model)) as gallery:
        if gallery.snapshot.basis.stamp != basis.stamp:
            raise SystemExit(f"{data} has its own classifier or cascade. Fill a new gallery.")
        names = takewhile(lambda name: name.startswith(PREFIX), gallery.subjects(PREFIX))
        first = max((int(name.removeprefix(PREFIX)) + 1 for name in names), default=0)
        numbers = range(first, first + prints - gallery.snapshot.prints)
        batches = [numbers[start : start + BATCH] for start in range(0, len(numbers), BATCH)]
        for batch in progress(pool.imap(_batch, batches), len(batches), "Filling"):
            gallery.commit(*batch)
        print(f"{data} holds {gallery.snapshot.prints:,} prints.")


def hardness(probes: list[Probe], records: list[bytes], columns: Columns) -> list[float]:
    """The share that passes the bins and windows, then quantiles of the scan's, the vote's and the matcher's scores."""
    basis = Basis.default()
    rows = np.arange(len(columns))
    kept = np.mean([narrow([columns], probe.columns, basis, 0.99, probe.quality).in_windows for probe in probes]) / len(
        rows
    )
    stages = (
        [scan(distance_table(probe.columns), columns, rows) for probe in probes],
        [vote(probe.columns, columns, rows) for probe in probes],
        [matcher.scores(probe.record, records, basis.model) for probe in probes],
    )
    return [100 * float(kept), *(float(value) for scores in stages for value in np.quantile(scores, QUANTILES))]


def compare(strangers: list[Donor], real: list[Donor], mosaic: Mosaic) -> None:
    probes = [donor.probe for donor in strangers[:: max(len(strangers) // HARDNESS_PROBES, 1)]]
    made_up, columns = mosaic.batch(range(len(real)))
    stages = [f"{stage} score at {100 * share:g}%" for stage in ("scan", "vote", "matcher") for share in QUANTILES]
    figures = (
        hardness(probes, [donor.probe.record for donor in real], mosaic.real),
        hardness(probes, [stored.record for stored in made_up], columns),
    )
    print(f"{len(probes)} held-out probes against {len(real):,} prints of each kind")
    show_table(("", "real", "made up"), zip(["% past bins and windows", *stages], *figures, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("--data", type=Path, help="the gallery to fill")
    job.add_argument("--hardness", action="store_true")
    parser.add_argument("--prints", type=int, default=1_000_000)
    parser.add_argument("--from", dest="folder", type=Path, default=TRAIN, help="a folder of print sets")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    real = donors(arguments.folder)
    mosaic = Mosaic(real, Basis.default(), arguments.seed)
    if arguments.hardness:
        compare(extracted([sample for sample in samples(folder=arguments.folder) if sample.held_out]), real, mosaic)
    else:
        fill(arguments.data, arguments.prints, mosaic)


if __name__ == "__main__":
    main()
