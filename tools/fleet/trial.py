"""Runs a head, a three-node cluster and five doors under steady changes, while it kills each and cuts its links.

    python -m tools.fleet.trial

Afterwards every door must equal the head's view of it, and each of its events must be in the head's journal once.
"""

import argparse
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from edged.api.client import Client
from edged.api.control import control_endpoint
from edged.api.errors import EdgedError, UnavailableError
from edged.api.operations import print_fields
from edged.api.requests import Print
from edged.engine import prepare
from edged.extraction.model import Model
from edged.fleet.admin import broker, heads, members
from edged.fleet.admin.members import DoorOptions
from edged.fleet.protocol.ticket import Ticket
from edged.gallery.gallery import Gallery
from edged.server.child import ChildDaemon
from edged.synthetic import Finger
from tools.fleet.brokers import Cluster, Server, until
from tools.fleet.relay import HOST, Network, Relay

GROUPS = ["lab", "office", "store"]
DOORS = {"lab-1": ["lab"], "lab-2": ["lab"], "office": ["office"], "wing": ["lab", "store"], "standby": None}
CHANGE_SECONDS = 0.1
VISIT_SECONDS = 0.2
FAULT_SECONDS = (2.0, 12.0)
"""Some end before a silent link is given up, and some after."""
CALM_SECONDS = (0.5, 4.0)
SETTLE_SECONDS = 180


class Daemon:
    def __init__(self, data: Path, links: list[Relay], *arguments: str) -> None:
        self.data = data
        self.links = links
        self.log: list[dict[str, Any]] = []
        self._arguments = arguments
        self._child: ChildDaemon | None = None

    def start(self) -> None:
        self._child = ChildDaemon(self.data, *self._arguments)

    def kill(self) -> None:
        if self._child:
            self._child.process.kill()
        self.stop()

    def stop(self) -> None:
        if child := self._child:
            self._child = None
            child.stop()
            self.log += child.events()
            child.close()

    def call(self, op: str, **fields: object) -> dict[str, Any]:
        with Client(control_endpoint(self.data), timeout=10) as client:
            return client.call(op, **fields)

    def events(self, **wanted: object) -> Counter[tuple[str, str, str]]:
        found: Counter[tuple[str, str, str]] = Counter()
        page = {"next": 0}
        while (page := self.call("events", after=page["next"], limit=1000, **wanted))["events"]:
            found.update((event["time"], event["op"], event["outcome"]) for event in page["events"])
        return found


class Trial:
    def __init__(self, folder: Path, network: Network, seed: int) -> None:
        self.tally: Counter[str] = Counter()
        self._dice = random.Random(seed)
        self._network = network
        self._image = print_fields(Finger(1).impression(0))
        self._template = prepare(Print(**self._image))[0].template
        self.cluster = Cluster(folder, network)
        self.head = Daemon(folder / "head", self._links())
        through = broker.site_broker(_addresses(self.head.links), self.cluster.authority)
        setup = heads.found(self.head.data, through)
        self.doors = {}
        for name, groups in DOORS.items():
            file = folder / f"{name}.fleet"
            setup = members.add_door(self.head.data, DoorOptions(name=name, groups=groups, offline_days=7), file)
            self.doors[name] = door = Daemon(folder / name, self._links(), "--follow", str(file))
            Ticket.read(file, "a ticket").but(servers=_addresses(door.links)).write(file)
        self.cluster.install(broker.configuration_of(self.head.data, setup))
        self._answered: Counter[str] = Counter()

    def _links(self) -> list[Relay]:
        return [self._network.relay(port) for port in self._dice.sample(self.cluster.ports, 3)]

    def change(self, dice: random.Random) -> None:
        """Names are few, so that one person often takes the name that another has just left."""
        subject, other = (f"person-{dice.randrange(200)}" for _ in range(2))
        groups = dice.sample(GROUPS, dice.randint(0, 2))
        prints = [{"template": self._template, "digest": dice.randbytes(16).hex()}]
        storing = {"prints": prints, "allow_duplicate": True}
        op, fields = dice.choice(
            [
                *[("store", {"groups": groups, **storing})] * 3,
                ("store", {"mode": "replace_all", **storing}),
                ("update", {"groups": groups}),
                ("update", {"suspended": dice.random() < 0.5, "details": {"badge": other}}),
                ("update", {"rename": other}),
                ("remove", {}),
            ]
        )
        with suppress(EdgedError):
            self.head.call(op, subject=subject, **fields)
            self.tally["changes"] += 1

    def visit(self, dice: random.Random) -> None:
        name = dice.choice(list(self.doors))
        try:
            self.doors[name].call("identify", prints=[self._image], search="cascade")
        except UnavailableError:
            return
        except EdgedError as refusal:
            self.tally["doors that refused to decide"] += refusal.reason in ("loading", "stale")
        self._answered[name] += 1

    def faults(self) -> Iterator[tuple[str, Callable[[], None], Callable[[], None]]]:
        """Each with its name, its cause and its cure."""
        daemons = {"head": self.head, **self.doors}
        links = {name: daemon.links for name, daemon in daemons.items()}
        nodes = {f"node {number}": node for number, node in enumerate(self.cluster.nodes)}
        links |= dict(zip(nodes, self.cluster.routes, strict=True))
        parts: dict[str, Daemon | Server] = {**daemons, **nodes}
        for name, part in parts.items():
            yield f"kill {name}", part.kill, part.start
            state = self._dice.choice(["broken", "silent"])
            cut, mend = (partial(self._network.set, links[name], to) for to in (state, "whole"))
            yield f"cut {name} ({state})", cut, mend
        node = self._dice.choice(self.cluster.nodes)
        yield "lose one node's disk", node.lose_disk, node.start

    def disturb(self) -> None:
        faults = list(self.faults())
        self._dice.shuffle(faults)
        for name, cause, cure in faults:
            print(f"{time.strftime('%H:%M:%S')} {name}", flush=True)
            cause()
            time.sleep(self._dice.uniform(*FAULT_SECONDS))
            cure()
            self.tally["faults"] += 1
            time.sleep(self._dice.uniform(*CALM_SECONDS))

    def is_settled(self) -> bool:
        doors = self.head.call("fleet")["doors"]
        return all(door["state"] == "current" and door["lag_seconds"] == 0 for door in doors)

    def compare_events(self) -> dict[str, int]:
        counts = Counter(events=0, lost=0, doubled=0)
        for name, door in self.doors.items():
            own, taken = door.events(), self.head.events(door=name)
            unrecorded = self._answered[name] - sum(count for (_, op, _), count in own.items() if op == "identify")
            counts.update(events=own.total(), lost=(own - taken).total() + max(unrecorded, 0))
            counts.update(doubled=(taken - own).total())
        return counts

    def compare_rosters(self) -> dict[str, int]:
        """From the files, and not by the digests that the fleet itself goes by."""
        everybody = _roster(self.head.data)
        counts = Counter(people=len(everybody), differences=0)
        for name, groups in DOORS.items():
            wanted = {}
            for person_id, (person, prints) in everybody.items():
                shared = tuple(group for group in person.groups if groups is None or group in groups)
                if shared or groups is None:
                    wanted[person_id] = replace(person, groups=shared), prints
            held = _roster(self.doors[name].data)
            counts["differences"] += sum(wanted.get(each) != held.get(each) for each in wanted | held)
        return counts


def _addresses(links: list[Relay]) -> list[str]:
    return [f"{HOST}:{link.port}" for link in links]


def _roster(data: Path) -> dict[int, Any]:
    with closing(Gallery(data, Model.default(), create=False)) as gallery:
        return {
            each.id: (replace(each, sequence=0), sorted(gallery.prints_of(each.id)[0])) for each in gallery.records()
        }


def _steadily(act: Callable[[random.Random], None], seconds: float, seed: int, ending: threading.Event) -> None:
    dice = random.Random(seed)
    while not ending.wait(seconds):
        act(dice)


def run(folder: Path, rounds: int, seed: int) -> Counter[str]:
    with Network() as network, ExitStack() as running:
        trial = Trial(folder, network, seed)
        daemons = [trial.head, *trial.doors.values()]
        for node in trial.cluster.nodes:
            running.enter_context(node)
        for daemon in daemons:
            running.callback(daemon.stop)
            daemon.start()
        until(trial.is_settled, SETTLE_SECONDS)
        ending = threading.Event()
        with ThreadPoolExecutor() as threads:
            paces = {trial.change: CHANGE_SECONDS, trial.visit: VISIT_SECONDS}
            loads = [threads.submit(_steadily, act, seconds, seed, ending) for act, seconds in paces.items()]
            try:
                for _ in range(rounds):
                    trial.disturb()
            finally:
                ending.set()
            for load in loads:
                load.result()
        calm = time.monotonic()
        trial.tally["unsettled"] = not until(trial.is_settled, SETTLE_SECONDS)
        trial.tally["seconds to settle"] = round(time.monotonic() - calm)
        until(lambda: not trial.compare_events()["lost"], 30, pause=2)
        trial.tally.update(trial.compare_events())
    trial.tally.update(trial.compare_rosters())
    for daemon in daemons:
        (daemon.data / "log").write_text("".join(f"{line}\n" for line in daemon.log))
        trial.tally["bugs"] += sum(line["event"] == "bug" for line in daemon.log)
    return trial.tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=1, help="each has every fault once, and takes four minutes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder, to keep the galleries and logs in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        tally = run(folder.absolute(), arguments.rounds, arguments.seed)
    print(", ".join(f"{name} {count:,}" for name, count in tally.items()))
    failures = ("unsettled", "lost", "doubled", "differences", "bugs", "doors that refused to decide")
    sys.exit(any(tally[name] for name in failures))


if __name__ == "__main__":
    main()
