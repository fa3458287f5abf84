"""Kills a daemon at random moments while it changes an encrypted gallery and erases, and counts what was lost.

python -m tools.crash --rounds 100
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from edged.api.client import Client
from edged.api.errors import UnavailableError
from edged.api.operations import print_fields
from edged.api.requests import Print
from edged.engine import prepare
from edged.gallery.maintenance.checking import check
from edged.gallery.store.keyring import make_key
from edged.server.child import ChildDaemon
from edged.synthetic import Finger

CLIENTS = 3
ACTIONS = ("new", "new", "new", "add", "replace", "remove", "update", "rename", "merge")
BUSY_SECONDS = (0.05, 0.4)
STOPPING_SECONDS = 0.15
"""Every third kill falls this soon after a SIGTERM, when the daemon is erasing."""
MOST_PRINTS = 8


class Subject(NamedTuple):
    digests: frozenset[str]
    until: str | None = None


@dataclass
class Ledger:
    """One client's subjects as its answers leave them, and as they are if the unanswered change was made."""

    number: int
    dice: random.Random
    subjects: dict[str, Subject] = field(default_factory=dict)
    unanswered: dict[str, Subject] | None = None
    acknowledged: Counter[str] = field(default_factory=Counter)
    made: int = 0

    def change_until_killed(self, endpoint: str, template: bytes) -> None:
        with Client(endpoint, timeout=2) as client:
            while True:
                action, request, self.unanswered = self._choose(template)
                try:
                    client.call(request.pop("op"), **request)
                except UnavailableError:
                    return
                self.subjects, self.unanswered = self.unanswered, None
                self.acknowledged[action] += 1
                self.made += 1

    def _choose(self, template: bytes) -> tuple[str, dict[str, Any], dict[str, Subject]]:
        after = dict(self.subjects)
        present = [name for name, subject in after.items() if len(subject.digests) < MOST_PRINTS]
        action = self.dice.choice(ACTIONS) if len(present) > 1 else "new"
        unused = f"person-{self.number}-{self.dice.getrandbits(64):016x}"
        name, other = (unused, "") if action == "new" else self.dice.sample(present, 2)
        old = after.pop(name, Subject(frozenset()))
        request: dict[str, Any] = {"op": action}
        if action == "update":
            after[name] = old._replace(until=f"{self.dice.randint(3000, 9000)}-01-01T00:00:00Z")
            request |= {"valid_until": after[name].until, "details": {"badge": unused}}
        elif action == "rename":
            after[unused] = old
            request = {"op": "update", "rename": unused}
        elif action == "merge":
            after[other] = after[other]._replace(digests=after[other].digests | old.digests)
            request |= {"into": other}
        elif action != "remove":
            fresh = frozenset(f"{self.dice.getrandbits(128):032x}" for _ in range(self.dice.randint(1, 3)))
            after[name] = old._replace(digests=fresh | old.digests if action == "add" else fresh)
            prints = [{"template": template, "digest": digest} for digest in fresh]
            request = {"op": "store", "prints": prints, "mode": action, "allow_duplicate": True}
        return action, request | {"subject": name}, after

    def settle(self, everybody: dict[str, Subject]) -> bool:
        """Whether the gallery is in a state that the answers allow."""
        found = {name: subject for name, subject in everybody.items() if name.startswith(f"person-{self.number}-")}
        right = found in (self.subjects, self.unanswered)
        self.made += found != self.subjects
        self.subjects, self.unanswered = found, None
        return right


def pages(client: Client, op: str, items: str) -> list[Any]:
    found: list[Any] = []
    after: dict[str, Any] = {}
    while (page := client.call(op, **after))[items]:
        found += page[items]
        if not page["next"]:
            break
        after = {"after": page["next"]}
    return found


def subject_of(client: Client, name: str) -> Subject:
    record = client.get(name)
    return Subject(frozenset(stored["digest"] for stored in record["prints"]), record["valid_until"])


def crash(data: Path, rounds: int, seed: int) -> Counter[str]:
    dice = random.Random(seed)
    key = data.with_name("gallery.key")
    make_key(key)
    template = prepare(Print(**print_fields(Finger(1).impression(0))))[0].template
    ledgers = [Ledger(number, random.Random(dice.random())) for number in range(CLIENTS)]
    tally: Counter[str] = Counter(wrong=0, damaged=0)
    for round_ in range(rounds + 1):
        with ChildDaemon(data, "--gallery-key", str(key)) as daemon, ThreadPoolExecutor(CLIENTS) as threads:
            everybody = {name: subject_of(daemon.client, name) for name in pages(daemon.client, "list", "subjects")}
            tally["wrong"] += sum(not ledger.settle(everybody) for ledger in ledgers)
            if round_ == rounds:
                events = pages(daemon.client, "events", "events")
                journalled = sum(event["outcome"] == "ok" and event["op"] != "get" for event in events)
                tally["misjournalled"] = abs(journalled - sum(ledger.made for ledger in ledgers))
                break
            clients = [threads.submit(ledger.change_until_killed, daemon.endpoint, template) for ledger in ledgers]
            time.sleep(dice.uniform(*BUSY_SECONDS))
            if round_ % 3 == 2:
                daemon.process.terminate()
                time.sleep(dice.uniform(0, STOPPING_SECONDS))
            daemon.process.kill()
            for client in clients:
                client.result()
        tally["damaged"] += len(check(data, key).problems)
    for ledger in ledgers:
        tally.update(ledger.acknowledged, acknowledged=ledger.acknowledged.total())
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tally = crash(Path(folder, "gallery"), arguments.rounds, arguments.seed)
    print(f"{arguments.rounds} kills:", ", ".join(f"{name} {count:,}" for name, count in tally.items()))
    sys.exit(bool(tally["wrong"] or tally["damaged"] or tally["misjournalled"]))


if __name__ == "__main__":
    main()
