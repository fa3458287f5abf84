"""Serves a gallery under a limit on memory, while people are enrolled, identified, backed up and removed."""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from edged.server.child import ChildDaemon
from edged.synthetic import Finger

LIMITED = "systemd-run --scope --quiet --property MemoryMax=512M --property MemorySwapMax=0"
FINGERS = 10
ROUNDS = 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a scratch gallery from tools.fill")
    parser.add_argument("--under", default=LIMITED, help="the command that runs the daemon under its limit")
    arguments = parser.parse_args()
    presses = [[Finger(seed).impression(number) for number in (0, 1)] for seed in range(2 * FINGERS)]
    program = (*shlex.split(arguments.under), sys.executable, "-m", "edged")
    with ChildDaemon(arguments.data, program=program) as daemon, tempfile.TemporaryDirectory() as scratch:
        client = daemon.client
        names = [f"memory-{seed}" for seed in range(FINGERS)]
        for name, (first, _) in zip(names, presses, strict=False):
            client.enroll(name, first)
        right = 0
        for _ in range(ROUNDS):
            for name, (_, second) in zip([*names, *[None] * FINGERS], presses, strict=True):
                right += (client.identify(second)["match"] or {}).get("subject") == name
        client.identify(presses[0][1], search="exhaustive")
        subprocess.run(
            [sys.executable, "-m", "edged", "backup", f"{scratch}/copy", "--data", arguments.data], check=True
        )
        for name in names:
            client.remove(name)
        status = Path(f"/proc/{daemon.process.pid}/status").read_text().splitlines()
        megabytes = {line.split(":")[0]: int(line.split()[1]) // 1024 for line in status if line.endswith("kB")}
        subjects = client.info()["subjects"]
        stopped = daemon.stop()
    print(f"{subjects:,} subjects: {right} of {ROUNDS * len(presses)} answers right, exit status {stopped}.")
    print(f"Private memory {megabytes['RssAnon']} MB; with mapped files at most {megabytes['VmHWM']} MB.")
    sys.exit(stopped or right < ROUNDS * len(presses))


if __name__ == "__main__":
    main()
