"""Kills a daemon at random moments while it enrols, replaces, removes and erases, and counts what was lost.

python -m tools.crash --rounds 100
"""

import argparse
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from edged.api.client import Client
from edged.api.errors import UnavailableError
from edged.api.operations import print_fields
from edged.api.requests import Print
from edged.engine import prepare
from edged.gallery.checking import check
from edged.server.child import ChildDaemon
from edged.synthetic import Finger

CLIENTS = 3
BUSY_SECONDS = (0.05, 0.4)
STOPPING_SECONDS = 0.15
"""Every third kill falls this soon after a SIGTERM, when the daemon is erasing."""


@dataclass
class Ledger:
    """One client's subjects, each with the sets of digests that it may have: two while a change is unanswered."""

    dice: random.Random
    possible: dict[str, list[frozenset[str]]] = field(default_factory=dict)
    acknowledged: int = 0

    def change_until_killed(self, endpoint: str, template: bytes) -> None:
        with Client(endpoint, timeout=2) as client:
            try:
                while True:
                    self._change(client, template)
            except UnavailableError:
                return

    def _change(self, client: Client, template: bytes) -> None:
        present = [subject for subject, (digests,) in self.possible.items() if 0 < len(digests) < 20]
        action = self.dice.choice(["new", "new", "add", "replace", "remove"]) if present else "new"
        subject = f"person-{self.dice.getrandbits(64):016x}" if action == "new" else self.dice.choice(present)
        (before,) = self.possible.get(subject, [frozenset[str]()])
        fresh = frozenset(f"{self.dice.getrandbits(128):032x}" for _ in range(self.dice.randint(1, 3)))
        after = {"add": before | fresh, "remove": frozenset[str]()}.get(action, fresh)
        self.possible[subject] = [before, after]
        if action == "remove":
            client.remove(subject)
        else:
            prints = [{"template": template, "digest": digest} for digest in fresh]
            client.call("store", subject=subject, prints=prints, mode=action, allow_duplicate=True)
        self.possible[subject] = [after]
        self.acknowledged += 1

    def settle(self, client: Client, listed: set[str]) -> int:
        """How many subjects are in a state that no answer allows."""
        wrong = 0
        for subject, states in self.possible.items():
            found = frozenset(p["digest"] for p in client.get(subject)["prints"]) if subject in listed else frozenset()
            wrong += found not in states
            self.possible[subject] = [found]
        return wrong


def listed_subjects(client: Client) -> set[str]:
    page = client.list()
    subjects = set(page["subjects"])
    while page["next"]:
        page = client.list(after=page["next"])
        subjects.update(page["subjects"])
    return subjects


def crash(data: Path, rounds: int, seed: int) -> Counter[str]:
    dice = random.Random(seed)
    template = prepare(Print(**print_fields(Finger(1).impression(0))))[0].template
    ledgers = [Ledger(random.Random(dice.random())) for _ in range(CLIENTS)]
    tally: Counter[str] = Counter(wrong=0, damaged=0)
    for round_ in range(rounds + 1):
        with ChildDaemon(data) as daemon:
            listed = listed_subjects(daemon.client)
            tally["wrong"] += sum(ledger.settle(daemon.client, listed) for ledger in ledgers)
            tally["wrong"] += len(listed.difference(*(ledger.possible for ledger in ledgers)))
            if round_ == rounds:
                break
            arguments = (daemon.endpoint, template)
            threads = [threading.Thread(target=ledger.change_until_killed, args=arguments) for ledger in ledgers]
            for thread in threads:
                thread.start()
            time.sleep(dice.uniform(*BUSY_SECONDS))
            if round_ % 3 == 2:
                daemon.process.terminate()
                time.sleep(dice.uniform(0, STOPPING_SECONDS))
            daemon.process.kill()
            for thread in threads:
                thread.join()
        tally["killed while rewriting"] += any(data.glob("segments/*.new"))
        tally["damaged"] += len(check(data).problems)
    tally["acknowledged"] = sum(ledger.acknowledged for ledger in ledgers)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tally = crash(Path(folder, "gallery"), arguments.rounds, arguments.seed)
    print(f"{arguments.rounds} kills:", ", ".join(f"{name} {count:,}" for name, count in tally.items()))
    sys.exit(bool(tally["wrong"] or tally["damaged"]))


if __name__ == "__main__":
    main()
