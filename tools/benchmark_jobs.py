"""Times enroll, dedupe and evaluate on local cores and on a Dask cluster on loopback. Run it on an idle machine."""

import argparse
import json
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import LocalCluster

from edged.cli import single_threaded
from edged.formats import manifest
from edged.jobs.local import usable_cores
from tools.benchmark.measuring import EDGED, table

JOBS = ("enroll", "dedupe", "evaluate")


def seconds_of_jobs(source: Path, *options: str) -> list[float]:
    """Whole commands, start-up included."""
    spent = []
    with TemporaryDirectory() as scratch:
        gallery = ["--data", f"{scratch}/gallery", "--json", *options]
        for command in (
            ["enroll", source],
            ["dedupe", "--resume", f"{scratch}/progress"],
            ["evaluate", source, "--no-html", "--output", f"{scratch}/report.html"],
        ):
            start = time.perf_counter()
            run = subprocess.run([*EDGED, *command, *gallery], stdout=subprocess.PIPE, check=False)
            spent.append(time.perf_counter() - start)
            if "error" in json.loads(run.stdout):
                raise SystemExit(f"edged {command[0]} failed")
    return spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a folder or manifest, such as images-10000 of tools.benchmark")
    source = parser.parse_args().source
    single_threaded()
    files = len(manifest.rows(source))
    cores = usable_cores()
    local = seconds_of_jobs(source)
    with LocalCluster(n_workers=cores, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        remote = seconds_of_jobs(source, "--scheduler", cluster.scheduler_address)
    rows = [
        (f"`edged {job}`", here, 1000 * here / files, there, 1000 * there / files)
        for job, here, there in zip(JOBS, local, remote, strict=True)
    ]
    print(table((f"{files:,} files on {cores} cores", "Local, s", "ms a print", "Dask, s", "ms a print"), rows))


if __name__ == "__main__":
    main()
