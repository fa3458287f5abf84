"""The job as a daemon runs it: `python -m edged.jobs.dedupe.child FOLDER [KEY]`. It reports in lines of JSON."""

import json
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from edged.api.durable import replace_file
from edged.api.errors import EdgedError
from edged.core.progress import Item
from edged.jobs.dedupe import DEFAULT_RATE

LOWEST_PRIORITY = 19
MOST_KEPT = 10_000
"""Most pairs that a search keeps. A further search finds the rest once these are settled."""


def _report(**news: object) -> None:
    print(json.dumps(news), flush=True)


def _progress(items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    for number, item in enumerate(items):
        _report(done=number / total)
        yield item


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main(folder: Path, key: Path | None = None) -> None:
    os.nice(LOWEST_PRIORITY)  # before any thread starts, and before the heavy imports
    threading.Thread(target=_end_with_parent, daemon=True).start()

    from edged.jobs import open_executor
    from edged.jobs.dedupe.checkpoints import Checkpoints
    from edged.jobs.dedupe.findings import FINDINGS
    from edged.jobs.dedupe.job import find_duplicates

    findings = folder / FINDINGS
    try:
        checkpoints = Checkpoints(findings.with_suffix(".progress"))
        with open_executor() as jobs:
            outcome = find_duplicates(folder, jobs, checkpoints, DEFAULT_RATE, _progress, key)
        pairs = [
            (
                *(part for side in (pair.first, pair.second) for part in (side.record.id, side.stored.finger)),
                pair.score,
                pair.matches,
            )
            for pair in outcome.duplicates[:MOST_KEPT]
        ]
        replace_file(findings, json.dumps({"finished": time.time(), "prints": outcome.prints, "pairs": pairs}).encode())
        checkpoints.path.unlink(missing_ok=True)
    except (EdgedError, OSError) as error:
        _report(failure=str(error))
        sys.exit(1)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
