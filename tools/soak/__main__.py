"""Works a daemon with many clients, and fails on a wrong answer, a lost one, or memory that grows.

    python -m tools.soak [--seconds 600] [--clients 32]

Half the clients use TCP with a key each, and half the control socket. They identify, verify, assess, enrol, update,
rename, merge, remove, read the journal and send rubbish, on synthetic fingers. The gallery is encrypted, and the daemon
is stopped and started again halfway.
"""

import argparse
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
from edged.gallery.store.keyring import make_key
from edged.server.child import ChildDaemon
from edged.synthetic import Finger
from tools.benchmark.measuring import png, private_megabytes
from tools.soak.visitor import STRICT_FPIR, Visitor

RESIDENTS = 20
STRANGERS = 10
MOST_GROWTH = 0.03
"""Of private memory, from the second quarter of one daemon's life to the last."""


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
    options = [
        "--role",
        "operator",
        "--rate",
        "100",
        "--exempt",
        "--endpoint",
        tcp,
        "--data",
        daemon.data,
        "--output",
        key,
    ]
    subprocess.run([sys.executable, "-m", "edged", "keys", "add", key.stem, *options], check=True, capture_output=True)
    return Client(key=key, **patience)


def soak(data: Path, seconds: float, clients: int) -> bool:
    make_key(key := data.with_name("gallery.key"))
    with socket.create_server(("127.0.0.1", 0)) as spare:
        tcp = f"tcp://127.0.0.1:{spare.getsockname()[1]}"
    options = ("--listen", tcp, "--gallery-key", str(key))
    stop = threading.Event()
    with ThreadPoolExecutor(clients) as threads, ChildDaemon(data, *options) as first:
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
            with ChildDaemon(data, *options) as second:
                memory.append(watch_memory(second, seconds / 2))
                stop.set()
                for visit in visits:
                    visit.result()
                present = {name for name in second.client.subjects() if not name.startswith("resident")}
                statuses.append(second.stop())
        finally:
            stop.set()

    tally = sum((visitor.tally for visitor in visitors), Counter())
    roster_agrees = present == {visitor.subject for visitor in visitors if visitor.enrolled}
    stored = b"".join(path.read_bytes() for path in data.rglob("*") if path.is_file())
    hidden = not any(word in stored for word in (b"resident", b"visitor", b"badge"))
    print(
        f"{clients} clients for {seconds:g} s: {tally['right']:,} right, {tally['wrong']} wrong, {tally['lost']} lost"
    )
    print(f"The roster {'is' if roster_agrees else 'is NOT'} what was acknowledged. Exit statuses: {statuses}")
    print(f"The gallery's files show {'no name or detail' if hidden else 'A NAME OR A DETAIL'}.")
    print("Private memory: " + "; after the restart ".join(f"{early:.0f} to {late:.0f} MB" for early, late in memory))
    flat = all(late <= early * (1 + MOST_GROWTH) for early, late in memory)
    return tally.keys() == {"right"} and roster_agrees and hidden and flat and not any(statuses)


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
