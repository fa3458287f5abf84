"""Measures a fleet on loopback, with a real head and broker. The people have synthetic prints.

python -m tools.fleet.measure load     # a new door's first roster, and then how soon changes reach it
python -m tools.fleet.measure slow     # the same over a slow link, and how soon a removal overtakes a long load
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
from functools import partial
from pathlib import Path

from edged.api.errors import NotFoundError
from edged.api.operations import print_fields
from edged.api.requests import Print
from edged.core import packing
from edged.engine import prepare
from edged.extraction.extractor import describe, extract
from edged.extraction.model import Model
from edged.fleet.admin import broker, heads, members
from edged.fleet.admin.members import DoorOptions
from edged.fleet.protocol.tasks import stop
from edged.fleet.protocol.ticket import Ticket
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.indexing import indexed
from edged.gallery.record import Record, new_id
from edged.gallery.stored_print import StoredPrint
from edged.index.columns import Columns
from edged.server.child import ChildDaemon
from edged.synthetic import Finger
from tools.fleet.brokers import Server, free_port, until
from tools.fleet.relay import HOST, Network, Quality
from tools.fleet.simulated import SimulatedDoor

FINGERS = 32
BATCH = 1024
CHANGES = 30
PHASE_SECONDS = 20
PATIENCE_SECONDS = 900
SLOW_LINK = Quality(bits_a_second=256_000, delay_seconds=0.3, loss=0.01)
SLOW_PRINTS = 6


def fill(data: Path, people: int, groups: int, each: int) -> None:
    model = Model.default()
    with closing(Gallery(data, model)) as gallery:
        templates = [extract(Finger(finger).impression(0), model) for finger in range(FINGERS)]
        records = [packing.pack(template, describe(template, model)) for template in templates]
        made = [indexed(StoredPrint(0, 0, 0, 60, "0" * 32, packed), gallery.snapshot.basis) for packed in records]
        rows = Columns.joined([row for _, row in made])
        print(f"{people:,} people, {statistics.mean(map(len, records)):,.0f} bytes a template")
        for start in range(0, people, BATCH):
            numbers = range(start, min(start + BATCH, people))
            added = [Record(new_id(), f"person-{number}", (f"group-{number % groups}",)) for number in numbers]
            chosen = [(number + finger) % FINGERS for number in numbers for finger in range(each)]
            prints = [made[finger][0]._replace(owner=added[row // each].id) for row, finger in enumerate(chosen)]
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
def site(folder: Path, people: int, groups: int, each: int = 1) -> Iterator[tuple[ChildDaemon, dict[str, int]]]:
    fill(folder / "head", people, groups, each)
    setup = heads.found(folder / "head", broker.own_broker(f"{HOST}:{free_port()}"))
    with Server(broker.configuration_of(folder / "head", setup)) as server, ChildDaemon(folder / "head") as head:
        assert server.process
        yield head, {"head": head.process.pid, "broker": server.process.pid}


def add(head: ChildDaemon, name: str, group: int) -> Path:
    file = head.data.with_name(f"{name}.fleet")
    members.add_door(head.data, DoorOptions(name=name, groups=[f"group-{group}"], offline_days=7), file)
    return file


def load(folder: Path, people: int) -> None:
    with (
        site(folder, people, 1) as (head, processes),
        ChildDaemon(folder / "door", "--follow", str(add(head, "door", 0))) as door,
    ):
        with costed("The door loads", door=door.process.pid, **processes):
            until(lambda: door.client.call("fleet")["ready"], PATIENCE_SECONDS, pause=0.5)
        assert door.client.info()["subjects"] == people
        show_delays("From the head's answer until the door has the change", list(_delays(head, door)))


def slow(folder: Path, people: int) -> None:
    """The door loads half the people. It is then given the other half, and meanwhile loses some of the first."""
    with site(folder, people, 2, SLOW_PRINTS) as (head, _), Network() as network:
        file = add(head, "door", 0)
        ticket = Ticket.read(file, "a ticket")
        relay = network.relay(int(ticket.servers[0].rpartition(":")[2]), SLOW_LINK)
        ticket.but(servers=[f"{HOST}:{relay.port}"]).write(file)
        with ChildDaemon(folder / "door", "--follow", str(file)) as door:
            began = time.monotonic()
            assert until(lambda: door.client.call("fleet")["ready"], PATIENCE_SECONDS, pause=0.5)
            seconds, held = time.monotonic() - began, door.client.info()
            used = 8 * relay.passed_bytes / seconds / SLOW_LINK.bits_a_second
            print(f"{held['subjects']} people and {held['prints']} prints load in {seconds:.0f} s.")
            print(f"That took {relay.passed_bytes:,} bytes, or {used:.0%} of the link.", flush=True)
            members.update_door(head.data, "door", groups=["group-0", "group-1"])
            until(lambda: door.client.info()["subjects"] > held["subjects"] + 2, PATIENCE_SECONDS)
            show_delays("A removal or suspension during a load", list(_withdrawal_delays(head, door)))
            assert door.client.info()["subjects"] < people - CHANGES // 6, "the load ended too soon"


def _withdrawal_delays(head: ChildDaemon, door: ChildDaemon) -> Iterator[float]:
    def is_shut_out(name: str) -> bool:
        try:
            return bool(door.client.call("get", subject=name)["suspended"])
        except NotFoundError:
            return True

    dice = random.Random(0)
    for number in range(CHANGES // 3):
        name = f"person-{2 * number}"
        time.sleep(dice.uniform(0, 2))
        op, fields = ("remove", {}) if number % 2 else ("update", {"suspended": True})
        head.client.call(op, subject=name, **fields)
        answered = time.monotonic()
        until(partial(is_shut_out, name), PATIENCE_SECONDS, pause=0.02)
        yield time.monotonic() - answered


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
    parser.add_argument("what", choices=["load", "slow", "doors"])
    parser.add_argument("--people", type=int, help="by default 10,000 for load, 100 for slow, and 5,000 for doors")
    parser.add_argument("--doors", type=int, default=200)
    parser.add_argument("--groups", type=int, default=20, help="the people and the doors are spread over them")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.what == "load":
            load(Path(folder), arguments.people or 10_000)
        elif arguments.what == "slow":
            slow(Path(folder), arguments.people or 100)
        else:
            doors(Path(folder), arguments.people or 5_000, arguments.doors, arguments.groups)


if __name__ == "__main__":
    main()
