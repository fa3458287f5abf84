"""Fills a scratch gallery with made-up prints that are as hard to tell from a probe as real strangers' are.

    python -m tools.fill --data /var/tmp/million --prints 1000000

It adds to what is there until the gallery has that many, through the gallery's ordinary commit. `--hardness` compares
the made-up prints with the real ones, or with those in another folder, instead.
The gallery holds pieces of the training prints: guard it as you do them.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import takewhile
from pathlib import Path

from edged.cli.output import progress
from edged.core.cores import CORES
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.index.columns import Basis
from edged.jobs.executor import in_order
from tools.data import TRAIN, samples
from tools.fill.donors import donors, extracted
from tools.fill.hardness import compare
from tools.fill.strangers import PREFIX, Strangers

BATCH = 2048

_strangers: Strangers
"""Set before the workers are forked, so that they share its arrays."""


def _batch(numbers: range) -> Change:
    return _strangers.batch(numbers)


def fill(data: Path, prints: int, strangers: Strangers) -> None:
    global _strangers
    _strangers = strangers
    basis = Basis.default()
    pool = ProcessPoolExecutor(CORES, multiprocessing.get_context("fork"))
    pool.submit(_batch, range(1)).result()  # which forks them all, before the gallery opens
    with pool, closing(Gallery(data, basis.model)) as gallery:
        if gallery.snapshot.basis.stamp != basis.stamp:
            raise SystemExit(f"{data} has its own classifier or cascade. Fill a new gallery.")
        names = takewhile(lambda name: name.startswith(PREFIX), (person.name for person in gallery.records(PREFIX)))
        first = max((int(name.removeprefix(PREFIX)) + 1 for name in names), default=0)
        numbers = range(first, first + prints - gallery.snapshot.prints)
        batches = [numbers[start : start + BATCH] for start in range(0, len(numbers), BATCH)]
        made = in_order((pool.submit(_batch, batch) for batch in batches), lambda: CORES)
        for batch in progress(made, len(batches), "Filling"):
            with gallery.transaction() as transaction:
                transaction.commit(batch)
        print(f"{data} holds {gallery.snapshot.prints:,} prints.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("--data", type=Path, help="the gallery to fill")
    job.add_argument("--hardness", type=Path, nargs="?", const=TRAIN, metavar="FOLDER", help="of real print sets")
    parser.add_argument("--prints", type=int, default=1_000_000)
    parser.add_argument("--from", dest="folder", type=Path, default=TRAIN, help="a folder of print sets")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    real = donors(arguments.folder)
    strangers = Strangers(real, Basis.default(), arguments.seed)
    if arguments.hardness:
        probes = extracted([sample for sample in samples(folder=arguments.folder) if sample.held_out])
        if arguments.hardness.resolve() != arguments.folder.resolve():
            real = extracted(samples(folder=arguments.hardness))
        compare(probes, real, strangers)
    else:
        fill(arguments.data, arguments.prints, strangers)


if __name__ == "__main__":
    main()
