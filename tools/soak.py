"""Works a daemon with many clients, and fails on a wrong answer, a lost one, or memory that grows.

    python -m tools.soak [--seconds 600] [--clients 32]

Half the clients use TCP with a key each, and half the control socket. They identify, verify, enrol, remove and send
rubbish, on synthetic fingers. The daemon is stopped and started again halfway.
"""

import argparse
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edged import Client, EdgedError
from edged.api.errors import NotFoundError, UnavailableError
from edged.server.child import ChildDaemon
from edged.synthetic import Finger
from tools.benchmark.measuring import png, private_megabytes

RESIDENTS = 20
STRANGERS = 10
STRICT_FPIR = 1e-6
"""Over tens of thousands of searches the default rate would allow some false matches."""
MOST_GROWTH = 0.03
"""Of private memory, from the second quarter of one daemon's life to the last."""
BLANK = {"data": bytes(300 * 300), "width": 300, "height": 300}


class Visitor:
    """One client. It alone enrols and removes its own finger, so it always knows the right answer."""

    def __init__(self, name: str, client: Client, own: list[bytes], probes: list[tuple[str | None, bytes]]) -> None:
        self.name = name
        self.client = client
        self.own = own
        self.probes = probes
        self.enrolled = False
        self.dice = random.Random(name)
        self.tally: Counter[str] = Counter()

    def visit(self, stop: threading.Event) -> None:
        actions = [self.identify, self.verify, self.identify_self, self.change, self.misbehave]
        while not stop.is_set():
            (action,) = self.dice.choices(actions, weights=(4, 1, 2, 1, 2))
            try:
                outcome = "right" if action() else "wrong"
            except EdgedError as error:
                outcome = "lost" if isinstance(error, UnavailableError) else "wrong"
                print(f"{self.name}: {error.code}: {error.message}")
            self.tally[outcome] += 1
            if outcome != "right":
                print(f"{self.name}: {action.__name__} was {outcome}")

    def identify(self) -> bool:
        owner, probe = self.dice.choice(self.probes)
        return identified(self.client, probe) == owner

    def verify(self) -> bool:
        owner, probe = self.dice.choice(self.probes)
        claimed = self.dice.choice([owner or "resident 0", "resident 1"])
        return self.client.verify(claimed, probe, fmr=STRICT_FPIR)["verified"] == (claimed == owner)

    def identify_self(self) -> bool:
        return identified(self.client, self.own[1]) == (self.name if self.enrolled else None)

    def change(self) -> bool:
        self.enrolled = not self.enrolled
        if self.enrolled:
            return len(self.client.enroll(self.name, self.own[0])["prints"]) == 1
        try:
            return self.client.remove(self.name) == {"removed": 1}
        except UnavailableError as error:
            if error.details["reason"] != "disconnected":
                raise
        try:  # the restart cut the request off, and the client rightly does not send a removal twice
            return self.client.remove(self.name) == {"removed": 1}
        except NotFoundError:
            return True

    def misbehave(self) -> bool:
        code, op, fields = self.dice.choice(
            [
                ("bad_request", "identfy", {}),
                ("bad_request", "identify", {"prints": [{"data": self.own[0]}], "fpri": 0.1}),
                ("bad_request", "get", {"subject": [[[{}] * 50] * 50] * 50}),
                ("unreadable", "identify", {"prints": [{"data": self.own[0][: self.dice.randrange(3000)]}]}),
                ("poor_quality", "enroll", {"subject": "blank", "prints": [BLANK]}),
                ("duplicate", "enroll", {"subject": "twin", "prints": [{"data": self.probes[0][1]}]}),
                ("not_found", "remove", {"subject": "nobody"}),
            ]
        )
        try:
            self.client.call(op, **fields)
        except EdgedError as error:
            return error.code == code or (op == "remove" and error.details.get("reason") == "disconnected")
        return False


def identified(client: Client, probe: bytes) -> str | None:
    match = client.identify(probe, fpir=STRICT_FPIR)["match"]
    return match and match["subject"]


def clear_pairs(client: Client, count: int) -> list[list[bytes]]:
    """Two impressions each of fingers that match well. The soak tests the daemon, and accuracy has its own tools."""
    pairs = []
    for seed in range(3 * count):
        finger = Finger(seed)
        pair = [png(finger.impression(number)) for number in range(2)]
        try:
            client.enroll("trial", pair[0])
            if client.verify("trial", pair[1], fmr=STRICT_FPIR / 10_000)["verified"]:
                pairs.append(pair)
            client.remove("trial")
        except EdgedError as error:
            print(f"Finger {seed} is not used: {error.message}")
        if len(pairs) == count:
            return pairs
    raise SystemExit("Too few synthetic fingers match themselves.")


def watch_memory(daemon: ChildDaemon, seconds: float) -> tuple[float, float]:
    """The median private megabytes in the second quarter of that time, and in the last."""
    samples = []
    for _ in range(100):
        time.sleep(seconds / 100)
        samples.append(private_megabytes(daemon.process.pid))
    return statistics.median(samples[25:50]), statistics.median(samples[75:])


def connect(number: int, daemon: ChildDaemon, tcp: str) -> Client:
    patience = {"timeout": 120, "connect_timeout": 100, "retries": 100}
    if number % 2:
        return Client(daemon.endpoint, **patience)
    key = daemon.data.with_name(f"{number}.key")
    options = ["--role", "operator", "--rate", "100", "--endpoint", tcp, "--data", daemon.data, "--output", key]
    subprocess.run([sys.executable, "-m", "edged", "keys", "add", key.stem, *options], check=True, capture_output=True)
    return Client(key=key, **patience)


def soak(data: Path, seconds: float, clients: int) -> bool:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        tcp = f"tcp://127.0.0.1:{spare.getsockname()[1]}"
    stop = threading.Event()
    with ThreadPoolExecutor(clients) as threads, ChildDaemon(data, "--listen", tcp) as first:
        pairs = clear_pairs(first.client, RESIDENTS + STRANGERS + clients)
        probes: list[tuple[str | None, bytes]] = []
        for number in range(RESIDENTS):
            enrolled, probe = pairs.pop()
            probes.append((first.client.enroll(f"resident {number}", enrolled)["subject"], probe))
        probes += [(None, pairs.pop()[1]) for _ in range(STRANGERS)]
        visitors = [Visitor(f"visitor {n}", connect(n, first, tcp), pairs.pop(), probes) for n in range(clients)]
        visits = [threads.submit(visitor.visit, stop) for visitor in visitors]
        try:
            memory = [watch_memory(first, seconds / 2)]
            statuses = [first.stop()]
            with ChildDaemon(data, "--listen", tcp) as second:
                memory.append(watch_memory(second, seconds / 2))
                stop.set()
                for visit in visits:
                    visit.result()
                present = {name for name in second.client.subjects() if not name.startswith("resident")}
                statuses.append(second.stop())
        finally:
            stop.set()

    tally = sum((visitor.tally for visitor in visitors), Counter())
    roster_agrees = present == {visitor.name for visitor in visitors if visitor.enrolled}
    print(
        f"{clients} clients for {seconds:g} s: {tally['right']:,} right, {tally['wrong']} wrong, {tally['lost']} lost"
    )
    print(f"The roster {'is' if roster_agrees else 'is NOT'} what was acknowledged. Exit statuses: {statuses}")
    print("Private memory: " + "; after the restart ".join(f"{early:.0f} to {late:.0f} MB" for early, late in memory))
    flat = all(late <= early * (1 + MOST_GROWTH) for early, late in memory)
    return tally.keys() == {"right"} and roster_agrees and flat and not any(statuses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--clients", type=int, default=32)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="edged-") as scratch:
        passed = soak(Path(scratch, "gallery"), arguments.seconds, arguments.clients)
    print("PASSED" if passed else "FAILED")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
