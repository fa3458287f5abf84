"""Times the records of a large gallery: opening it, and finding, paging and searching people.

    python -m tools.measure.people --data /var/tmp/people --people 1000000

It first adds made-up people until there are that many. Each has a group, a badge and a card, and no print.
"""

import argparse
import random
import time
from collections.abc import Callable
from contextlib import closing
from itertools import islice
from pathlib import Path

from edged.extraction.model import Model
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.record import Record, new_id

GROUPS = 20
BATCH = 4096
PAGE = 100


def fill(data: Path, people: int, dice: random.Random) -> None:
    with closing(Gallery(data, Model.default())) as gallery, gallery.transaction() as transaction:
        while numbers := range(gallery.snapshot.subjects, people)[:BATCH]:
            new = [
                Record(
                    new_id(),
                    f"{dice.getrandbits(48):x} {n}",
                    (f"group-{n % GROUPS}" if n % 1001 else "few",),
                    {"badge": f"B-{n}"},
                    cards=(f"{n:010}",),
                )
                for n in numbers
            ]
            transaction.commit(Change(records=new))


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

        def page(**options: object) -> list[Record]:
            return list(islice(gallery.records(**options), PAGE))

        some = [page(after=f"{dice.getrandbits(16):x}")[0] for _ in range(200)]
        show("By id", lambda: gallery.record(dice.choice(some).id), 2000)
        show("By name", lambda: gallery.named(dice.choice(some).name), 2000)
        show("By card", lambda: gallery.card_holders(f"{dice.randrange(arguments.people):010}"), 2000)
        show(f"A page of {PAGE}", lambda: page(after=dice.choice(some).name), 20)
        show("A group's page", lambda: page(after=dice.choice(some).name, groups=frozenset(["group-1"])), 20)
        show("A small group's page", lambda: page(groups=frozenset(["few"])), 20)
        show("A search for one badge", lambda: page(search=dice.choice(some).details["badge"]), 3)
        with gallery.transaction() as transaction:
            show("An update", lambda: transaction.commit(Change(records=[dice.choice(some)])), 20)


if __name__ == "__main__":
    main()
