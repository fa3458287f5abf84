"""Searches a filled gallery for held-out real fingers: what the default search loses, and where its time goes.

    python -m tools.measure.search --data /var/tmp/million

It enrols one impression of each finger, searches with the others and with their mirror images, and removes them again.
Then it starts a daemon, for the time to be ready, the memory and the disk.
"""

import argparse
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np

from edged.api.requests import DEFAULT_FPIR
from edged.cli.output import show_table
from edged.engine.search.comparison import Candidate, Comparison
from edged.engine.search.searching import search
from edged.engine.stopwatch import Stopwatch
from edged.engine.warming import warm_up
from edged.extraction.model import Model
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.record import Record, new_id
from edged.gallery.stored_print import StoredPrint
from edged.index.policy import POLICY
from edged.matching.decision import threshold
from edged.matching.matcher import Matcher
from edged.server.child import ChildDaemon
from edged.synthetic import Finger
from tools.fill.donors import Donor, held_out


def plant(gallery: Gallery, donors: dict[str, Donor]) -> None:
    for subject, donor in donors.items():
        person = Record(new_id(), subject)
        probe = donor.probe.under(gallery.snapshot.basis, Stopwatch())
        stored = StoredPrint(person.id, probe.finger, 0, probe.quality, probe.digest, probe.template)
        with gallery.transaction() as transaction:
            transaction.commit(Change(records=[person], prints=[stored], columns=probe.columns))


def uproot(gallery: Gallery, donors: dict[str, Donor]) -> None:
    with gallery.transaction() as transaction:
        transaction.commit(Change(gone=[gallery.named(subject).id for subject in donors]))


def timed_search(gallery: Gallery, donor: Donor, least: float, seconds: dict[str, list[float]]) -> Candidate:
    stages: dict[str, float] = {}
    start = time.perf_counter()
    best = search(
        Comparison(gallery, gallery.snapshot, [donor.probe], Stopwatch(stages)), POLICY.first_matched, least
    ).candidates[0]
    for stage, taken in (stages | {"whole search": time.perf_counter() - start}).items():
        seconds[stage].append(taken)
    return best


def measure(gallery: Gallery, mates: list[Donor], strangers: list[Donor]) -> None:
    first = {donor.finger: donor for donor in reversed(mates)}
    probes = [donor for donor in mates if donor is not first[donor.finger]]
    plant(gallery, first)
    ids = {subject: gallery.named(subject).id for subject in first}
    least = threshold(DEFAULT_FPIR, gallery.snapshot.subjects)
    print(f"{gallery.snapshot.prints:,} prints, threshold {least:.1f}, {len(first)} fingers, {len(probes)} probes")
    mate_seconds: dict[str, list[float]] = defaultdict(list)
    stranger_seconds: dict[str, list[float]] = defaultdict(list)
    try:
        leaders = [timed_search(gallery, probe, least, mate_seconds) for probe in probes]
        chances = np.array([timed_search(gallery, stranger, least, stranger_seconds).score for stranger in strangers])
    finally:
        uproot(gallery, first)
    found = np.array([best.owner == ids[probe.finger] for best, probe in zip(leaders, probes, strict=True)])
    scores = np.array(
        [Matcher.default().scores(probe.probe.template, [first[probe.finger].probe.template])[0] for probe in probes]
    )
    print(f"Reach the threshold with their mate: {np.sum(scores >= least)}")
    print(f"Of those, lost by the search: {np.sum((scores >= least) & ~found)}")
    for fpir in (0.5, 0.1, 0.01, DEFAULT_FPIR):
        needed = threshold(fpir, gallery.snapshot.subjects)
        print(f"Strangers matched at fpir {fpir:g} (score {needed:.0f}): {np.sum(chances >= needed)} of {len(chances)}")
    rows = [
        (stage, 1000 * float(np.median(taken)), 1000 * float(np.quantile(stranger_seconds[stage], 0.95)))
        for stage, taken in mate_seconds.items()
    ]
    show_table(("stage", "mates' median, ms", "strangers' 95th percentile, ms"), rows)


def measure_resources(data: Path) -> None:
    start = time.perf_counter()
    with ChildDaemon(data) as daemon:
        ready = time.perf_counter() - start
        prints = daemon.client.info()["prints"]
        for seed in range(20):
            daemon.client.identify(Finger(seed).impression(0))
        status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    private = int(status.partition("RssAnon:")[2].split()[0]) * 1024
    disk = sum(path.stat().st_blocks for path in data.rglob("*")) * 512
    print(f"Ready in {ready:.1f} s, {private / 1e6:.0f} MB private, {disk / prints / 1000:.1f} KB of disk a print")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    arguments = parser.parse_args()
    mates, strangers = held_out(), held_out(mirrored=True)
    with closing(Gallery(arguments.data, Model.default(), create=False)) as gallery:
        warm_up(gallery.snapshot.basis)
        measure(gallery, mates, strangers)
    measure_resources(arguments.data)


if __name__ == "__main__":
    main()
