"""Times the roster of a large gallery: opening it, and finding, paging and searching people.

    python -m tools.measure.people --data /var/tmp/people --people 1000000

It first adds made-up people until there are that many. Each has a group, a badge, and the columns of one synthetic
print but not its template, which keeps a million to 1.2 GB. So the gallery cannot be searched.
"""

import argparse
import random
import time
import tracemalloc
from collections.abc import Callable
from contextlib import closing
from itertools import islice
from pathlib import Path

from edged.engine.probes import Probe
from edged.engine.stopwatch import Stopwatch
from edged.extraction.extractor import extract
from edged.extraction.model import Model
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.person import Person, new_id
from edged.gallery.root import Root
from edged.gallery.roster import Roster
from edged.gallery.store import SEGMENT_PRINTS, Store
from edged.gallery.stored import Stored
from edged.synthetic import Finger

GROUPS = 20
BATCHES_AN_OPENING = 64
"""People who were added since the gallery was opened are held in memory, and each makes the next slower to add."""
PAGE = 100


def fill(data: Path, people: int, dice: random.Random) -> None:
    while True:
        with closing(Gallery(data, Model.default())) as gallery:
            basis = gallery.snapshot.basis
            probe = Probe.of(extract(Finger(1).impression(0), basis.model), 0, basis, Stopwatch())
            for _ in range(BATCHES_AN_OPENING):
                numbers = range(gallery.snapshot.subjects, people)[:SEGMENT_PRINTS]
                if not numbers:
                    return
                new = [
                    Person(new_id(), f"{dice.getrandbits(48):x} {n}", (f"group-{n % GROUPS}",), {"badge": f"B-{n}"})
                    for n in numbers
                ]
                prints = [Stored(person.id, 0, 0, 0, "", b"") for person in new]
                with gallery.transaction() as transaction:
                    transaction.commit(Change(people=new, prints=prints, columns=probe.columns[[0] * len(new)]))


def show(label: str, action: Callable[[], object], times: int = 1) -> None:
    start = time.process_time()
    for _ in range(times):
        action()
    print(f"{label}: {(time.process_time() - start) / times * 1000:.3f} ms of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--people", type=int, default=1_000_000)
    arguments = parser.parse_args()
    dice = random.Random()
    fill(arguments.data, arguments.people, dice)
    start = time.process_time()
    with closing(Gallery(arguments.data, Model.default())) as gallery:
        print(f"Opening {gallery.snapshot.subjects:,} people: {time.process_time() - start:.1f} s of CPU")

        def page(**options: object) -> list[Person]:
            return list(islice(gallery.people(**options), PAGE))

        show("The first listing", page)
        some = [page(after=f"{dice.getrandbits(16):x}")[0] for _ in range(200)]
        show("By id", lambda: gallery.person(dice.choice(some).id), 2000)
        show("By name", lambda: gallery.named(dice.choice(some).name), 2000)
        show("A person's prints", lambda: gallery.prints_of(dice.choice(some).id), 2000)
        show(f"A page of {PAGE}", lambda: page(after=dice.choice(some).name), 20)
        show("A group's page", lambda: page(after=dice.choice(some).name, groups=frozenset(["group-1"])), 20)
        show("A search for one badge", lambda: page(search=dice.choice(some).details["badge"]), 3)
        with gallery.transaction() as transaction:
            show("An update", lambda: transaction.commit(Change(people=[dice.choice(some)])), 20)
    with closing(Store(arguments.data, Root.read(arguments.data, None))) as store:
        tracemalloc.start()
        roster = Roster(store.segments, store.unerased)
        next(roster.people("", None, None))
        print(f"The roster's memory: {tracemalloc.get_traced_memory()[0] / arguments.people:.0f} bytes a person")
        tracemalloc.stop()


if __name__ == "__main__":
    main()
