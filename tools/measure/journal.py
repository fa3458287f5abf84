"""Times the journal's writes and searches among many made-up events."""

import argparse
import random
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from edged.api.events import Event
from edged.api.fields import DAY
from edged.cli.output import show_table
from edged.service.journal import Filter, Journal, Kind, queries
from edged.service.journal.bounds import Bounds
from edged.service.journal.database import FILE, connect, insert, key_of, transaction

PEOPLE = 100_000
SECRET = bytes(32)
BATCH = 500_000


def fill(folder: Path, count: int, people: list[int], dice: random.Random) -> None:
    start = time.time() - 80 * DAY

    def decision(number: int) -> tuple[Kind, Event]:
        moment = start + 80 * DAY * number / count
        subject, score = dice.choice(people), dice.uniform(60, 200)
        return Kind.DECISION, Event(
            "identify", "front-door", "match", subject, None, score, 80.5, None, 75, time=moment
        )

    with closing(connect(folder / FILE, key_of(SECRET))) as database:
        database.execute("PRAGMA cache_size = -500000")
        for first in range(0, count, BATCH):
            with transaction(database):
                insert(database, map(decision, range(first, min(first + BATCH, count))))


def timed(action, times: int, pause: float = 0) -> list[str]:
    seconds = []
    for _ in range(times):
        time.sleep(pause)
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return [f"{1000 * each:.3f}" for each in (statistics.median(seconds), sorted(seconds)[int(0.99 * times)])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    count = parser.parse_args().events
    dice = random.Random(0)
    people = [dice.getrandbits(63) for _ in range(PEOPLE)]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        fill(folder, count, people, dice)
        print(f"{count:,} events, {(folder / FILE).stat().st_size / count:.0f} bytes each")
        with closing(Journal(folder, SECRET, Bounds(days=90, megabytes=2**20))) as journal:

            def record() -> None:
                event = Event("identify", "front-door", "match", dice.choice(people), score=99.5, threshold=80.5)
                journal.record(Kind.DECISION, event)

            def page(wanted: Filter) -> None:
                with journal.reading() as database:
                    queries.page(database, wanted, 0, queries.last(database), 1000, latest=False)

            rows = [
                ["recording a decision", *timed(record, 5000, 0.001)],
                ["a page of one person's events", *timed(lambda: page(Filter(subject=dice.choice(people))), 200)],
                ["a page from yesterday on", *timed(lambda: page(Filter(since=time.time() - DAY)), 5)],
                ["an outcome that never occurs", *timed(lambda: page(Filter(outcome="denied")), 3)],
            ]
    show_table(("ms", "median", "99th percentile"), rows)


if __name__ == "__main__":
    main()
