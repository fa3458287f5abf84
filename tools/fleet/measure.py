"""Measures a fleet on loopback, with a real head and broker. The people have one synthetic print each.

python -m tools.fleet.measure load     # a new door's first roster, and then how soon changes reach it
python -m tools.fleet.measure doors    # what simulated doors cost the head
"""

import argparse
import asyncio
import os
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edged.api.operations import print_fields
from edged.api.requests import Print
from edged.core import record
from edged.engine import prepare
from edged.extraction.extractor import describe, extract
from edged.extraction.model import Model
from edged.fleet import administration, broker
from edged.fleet.administration import Joiner
from edged.fleet.tasks import stop
from edged.fleet.ticket import Ticket
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.indexing import indexed
from edged.gallery.person import Person, new_id
from edged.gallery.stored import Stored
from edged.index.columns import Columns
from edged.server.child import ChildDaemon
from edged.synthetic import Finger
from tools.fleet.brokers import Server, free_port, until
from tools.fleet.relay import HOST
from tools.fleet.simulated import SimulatedDoor

FINGERS = 32
BATCH = 1024
CHANGES = 30
PHASE_SECONDS = 20
PATIENCE_SECONDS = 900


def fill(data: Path, people: int, groups: int) -> None:
    model = Model.default()
    with closing(Gallery(data, model)) as gallery:
        templates = [extract(Finger(finger).impression(0), model) for finger in range(FINGERS)]
        records = [record.pack(template, describe(template, model)) for template in templates]
        made = [indexed(Stored(0, 0, 0, 60, "0" * 32, packed), gallery.snapshot.basis) for packed in records]
        rows = Columns.joined([row for _, row in made])
        print(f"{people:,} people, {statistics.mean(map(len, records)):,.0f} bytes a template")
        for start in range(0, people, BATCH):
            numbers = range(start, min(start + BATCH, people))
            added = [Person(new_id(), f"person-{number}", (f"group-{number % groups}",)) for number in numbers]
            chosen = [number % FINGERS for number in numbers]
            prints = [made[finger][0]._replace(owner=person.id) for finger, person in zip(chosen, added, strict=True)]
            with gallery.transaction() as transaction:
                transaction.commit(Change(added, prints=prints, columns=rows[chosen]))


def cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(process: int) -> int:
    """Private memory, without the gallery's cached pages."""
    return int(Path(f"/proc/{process}/status").read_text().partition("RssAnon:")[2].split()[0]) // 1024


@contextmanager
def costed(what: str, **processes: int) -> Iterator[None]:
    began, before = time.monotonic(), {name: cpu_seconds(process) for name, process in processes.items()}
    yield
    seconds = time.monotonic() - began
    spent = {name: cpu_seconds(process) - before[name] for name, process in processes.items()}
    costs = (
        f"{name} {cpu:.1f} s ({cpu / seconds:.1%}), {megabytes(processes[name])} MB" for name, cpu in spent.items()
    )
    print(f"{what}: {seconds:.1f} s. CPU and memory: {'; '.join(costs)}", flush=True)


def show_delays(what: str, seconds: list[float]) -> None:
    print(f"{what}: median {1000 * statistics.median(seconds):.0f} ms, longest {1000 * max(seconds):.0f} ms")


@contextmanager
def site(folder: Path, people: int, groups: int) -> Iterator[tuple[ChildDaemon, dict[str, int]]]:
    fill(folder / "head", people, groups)
    estate = administration.found(folder / "head", administration.own_broker(f"{HOST}:{free_port()}"))
    with Server(broker.configuration_of(folder / "head", estate)) as server, ChildDaemon(folder / "head") as head:
        assert server.process
        yield head, {"head": head.process.pid, "broker": server.process.pid}


def add(head: ChildDaemon, name: str, group: int) -> Path:
    file = head.data.with_name(f"{name}.fleet")
    administration.add_door(head.data, Joiner(name=name, groups=[f"group-{group}"], offline_days=7), file)
    return file


def load(folder: Path, people: int) -> None:
    with site(folder, people, 1) as (head, processes):
        # The first door of a feed waits for the head to fill the stream. Later ones find it full.
        for name in ("first", "second"):
            with ChildDaemon(folder / name, "--follow", str(add(head, name, 0))) as door:
                with costed(f"The {name} door loads", door=door.process.pid, **processes):
                    until(lambda: door.client.call("fleet")["ready"], PATIENCE_SECONDS, pause=0.5)
                assert door.client.info()["subjects"] == people
                if name == "second":
                    show_delays("From the head's answer until the door has the change", list(_delays(head, door)))


def _delays(head: ChildDaemon, door: ChildDaemon) -> Iterator[float]:
    template = prepare(Print(**print_fields(Finger(FINGERS).impression(0))))[0].template
    for number in range(CHANGES // 3):
        prints = [{"template": template, "digest": f"{number:032x}"}]
        for op, fields in (
            ("store", {"subject": f"new-{number}", "prints": prints, "groups": ["group-0"], "allow_duplicate": True}),
            ("update", {"subject": f"person-{number}", "groups": []}),
            ("remove", {"subject": f"new-{number}"}),
        ):
            before = door.client.info()["subjects"]
            head.client.call(op, **fields)
            answered = time.monotonic()
            until(lambda: door.client.info()["subjects"] != before, PATIENCE_SECONDS, pause=0.005)  # noqa: B023
            yield time.monotonic() - answered
            time.sleep(0.5)


async def _simulate(head: ChildDaemon, processes: dict[str, int], files: list[Path], people: int) -> None:
    doors = [SimulatedDoor(Ticket.read(file, "a ticket")) for file in files]
    dice = random.Random(0)
    tasks = []
    with costed("All doors load", **processes):
        for door in doors:
            tasks.append(asyncio.create_task(door.run()))
            await asyncio.sleep(0.05)
        while not all(door.proved for door in doors):
            await asyncio.sleep(0.5)
    await asyncio.sleep(2)
    with costed("Idle", **processes):
        await asyncio.sleep(PHASE_SECONDS)
    changed = {}
    with costed("A change a second, and an event every ten seconds from each door", **processes):
        for second, number in enumerate(dice.sample(range(people), PHASE_SECONDS)):
            pause = asyncio.create_task(asyncio.sleep(1))
            for door in doors[second % 10 :: 10]:
                door.visit()
            reply = await asyncio.to_thread(head.client.call, "update", subject=f"person-{number}", suspended=True)
            changed[int(reply["subject_id"], 16)] = time.monotonic()
            await pause
    await asyncio.sleep(2)
    delays = [door.arrivals[each] - at for each, at in changed.items() for door in doors if each in door.arrivals]
    assert min(delays) > -1 and not any(door.unsent for door in doors)
    show_delays("From the head's answer until a door has read the change", delays)
    await stop(*tasks)


def doors(folder: Path, people: int, count: int, groups: int) -> None:
    with site(folder, people, groups) as (head, processes):
        with costed("With no doors", **processes):
            time.sleep(PHASE_SECONDS / 2)
        files = [add(head, f"door-{number}", number % groups) for number in range(count)]
        asyncio.run(_simulate(head, processes, files, people))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["load", "doors"])
    parser.add_argument("--people", type=int, help="by default 100,000 for load, and 5,000 for doors")
    parser.add_argument("--doors", type=int, default=200)
    parser.add_argument("--groups", type=int, default=20, help="the people and the doors are spread over them")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.what == "load":
            load(Path(folder), arguments.people or 100_000)
        else:
            doors(Path(folder), arguments.people or 5_000, arguments.doors, arguments.groups)


if __name__ == "__main__":
    main()
