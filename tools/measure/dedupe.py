"""Times `edged dedupe`'s job on a filled gallery, and counts how many planted real duplicates it finds.

    python -m tools.fill --data /var/tmp/hundred-thousand --prints 100000
    python -m tools.measure.dedupe --data /var/tmp/hundred-thousand

Two impressions of each held-out finger are enrolled under two names, and removed afterwards.
"""

import argparse
import tempfile
import time
from contextlib import closing
from pathlib import Path

from edged.cli.output import progress
from edged.extraction.model import Model
from edged.gallery.gallery import Gallery
from edged.jobs import open_executor
from edged.jobs.dedupe import DEFAULT_RATE
from edged.jobs.dedupe.checkpoints import Checkpoints
from edged.jobs.dedupe.job import find_duplicates
from edged.matching.matcher import Matcher
from tools.data import samples
from tools.fill.donors import extracted
from tools.measure.search import plant, uproot


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    model = Model.default()
    donors = extracted([sample for sample in samples() if sample.held_out])
    first = {donor.finger: donor for donor in reversed(donors)}
    second = {donor.finger: donor for donor in reversed(donors) if donor is not first[donor.finger]}
    planted = first | {f"{finger} again": donor for finger, donor in second.items()}
    with closing(Gallery(data, model, create=False)) as gallery:
        plant(gallery, planted)
    try:
        with tempfile.TemporaryDirectory() as scratch, open_executor() as jobs:
            start = time.perf_counter()
            outcome = find_duplicates(data, jobs, Checkpoints(Path(scratch, "progress")), DEFAULT_RATE, progress)
            minutes = (time.perf_counter() - start) / 60
    finally:
        with closing(Gallery(data, model)) as gallery:
            uproot(gallery, planted)
    scores = [
        Matcher.default().scores(first[finger].probe.template, [again.probe.template])[0]
        for finger, again in second.items()
    ]
    others = [pair for pair in outcome.duplicates if pair.second.subject != f"{pair.first.subject} again"]
    print(f"{outcome.prints:,} prints in {minutes:.1f} minutes, threshold {outcome.threshold:.1f}")
    print(f"Planted {len(second)}, of which {sum(score >= outcome.threshold for score in scores)} reach the threshold")
    print(f"Found {len(outcome.duplicates) - len(others)}, and {len(others)} other pairs")
    for pair in others[:10]:
        print(f"  {pair.first.subject} and {pair.second.subject}: {pair.score:.0f}")


if __name__ == "__main__":
    main()
