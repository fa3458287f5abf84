"""The processor time that enroll and evaluate take for a print, locally and on a Dask cluster on loopback."""

import argparse
import json
import resource
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from distributed import Client, LocalCluster

from edged.cli import single_threaded
from edged.core.cores import usable_cores
from edged.formats.export.spreadsheet import write_csv
from edged.formats.sheets import manifest
from tools.benchmark.measuring import EDGED, table

JOBS = ("enroll", "evaluate")
WARM_UP_FILES = 40
"""Enough to reach every worker, which then has its kernels loaded."""


def clocks(client: Client | None) -> np.ndarray:
    """Processor seconds of the commands that have ended, of the workers, and of the scheduler in this process."""
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    workers = sum(client.run(time.process_time).values()) if client else 0
    return np.array([commands.ru_utime + commands.ru_stime, workers, time.process_time()])


def seconds_of_jobs(rows: list[manifest.Row], client: Client | None) -> np.ndarray:
    """(JOBS, clocks)"""
    readings = [clocks(client)]
    with TemporaryDirectory() as scratch:
        source = Path(scratch, "manifest.csv")
        with source.open("w", encoding="utf-8", newline="") as file:
            write_csv(file, ("path", "subject", "dpi"), ((row.path.resolve(), row.subject, row.dpi) for row in rows))
        options = ["--data", f"{scratch}/gallery", "--json"]
        options += ["--scheduler", client.scheduler.address] if client else []
        for command in (
            ["enroll", source, "--allow-duplicate"],
            ["evaluate", source, "--no-html", "--output", f"{scratch}/report.html"],
        ):
            run = subprocess.run([*EDGED, *command, *options], stdout=subprocess.PIPE, check=False)
            if "error" in json.loads(run.stdout):
                raise SystemExit(f"edged {command[0]} failed")
            readings.append(clocks(client))
    return np.diff(readings, axis=0)


def milliseconds_a_print(rows: list[manifest.Row], client: Client | None = None) -> np.ndarray:
    seconds_of_jobs(rows[:WARM_UP_FILES], client)
    return 1000 * seconds_of_jobs(rows, client) / len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="+", help="folders or manifests of images, some hundreds in all")
    rows = [row for source in parser.parse_args().sources for row in manifest.rows(source)]
    single_threaded()
    local = milliseconds_a_print(rows)[:, 0]
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=usable_cores(), threads_per_worker=1, **loopback) as cluster, Client(cluster) as client:
        remote = milliseconds_a_print(rows, client)
    lines = ((f"`{job}`", here, *there) for job, here, there in zip(JOBS, local, remote, strict=True))
    print(table((f"ms a print, {len(rows):,} prints", "Local", "Dask: command", "Workers", "Scheduler"), lines))


if __name__ == "__main__":
    main()
