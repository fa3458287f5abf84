"""Measures what a change writes to a gallery's disk, and times `edged check`, `backup` and `restore`.

    python -m tools.measure.upkeep --data /var/tmp/million

The gallery comes from `tools.fill`, and loses a few of its made-up people. Two copies of it are made beside it.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from edged.server.child import ChildDaemon
from tools.benchmark.measuring import EDGED
from tools.fill.strangers import PREFIX

ERASURE_SECONDS = 11
"""Longer than the daemon may take to erase."""
ROUNDS = 3


def written_bytes(process: int) -> int:
    """All that it has handed to `write`. `write_bytes` counts a whole folio of the cache for each page in it."""
    return int(Path(f"/proc/{process}/io").read_text().partition("wchar:")[2].split()[0])


def show_writes(data: Path) -> None:
    with ChildDaemon(data) as daemon:
        subjects = daemon.client.call("list", search=PREFIX, limit=1000)["subjects"]
        time.sleep(ERASURE_SECONDS)
        for op, fields in (("update", {"details": {"badge": "2"}}), ("remove", {})):
            kilobytes = []
            for subject in subjects[:: len(subjects) // ROUNDS][:ROUNDS]:
                before = written_bytes(daemon.process.pid)
                daemon.client.call(op, subject=subject, **fields)
                time.sleep(ERASURE_SECONDS)
                kilobytes.append(round((written_bytes(daemon.process.pid) - before) / 1000))
            print(f"KB written by each {op}, with its erasure: {kilobytes}", flush=True)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def show_time(command: str, *arguments: str | Path) -> None:
    began, before = time.monotonic(), children_cpu_seconds()
    subprocess.run([*EDGED, command, *arguments], check=True, stdout=subprocess.DEVNULL)
    print(f"{command}: {time.monotonic() - began:.0f} s, {children_cpu_seconds() - before:.0f} s of CPU", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data.absolute()
    show_writes(data)
    with tempfile.TemporaryDirectory(dir=data.parent) as scratch:
        backup = Path(scratch, "backup")
        show_time("check", "--data", data)
        show_time("backup", backup, "--data", data)
        show_time("restore", backup, "--data", Path(scratch, "restored"))


if __name__ == "__main__":
    main()
