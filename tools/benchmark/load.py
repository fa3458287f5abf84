"""How much the cores get through: requests from many clients, and bulk enrolment."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import repeat
from multiprocessing import get_context
from pathlib import Path

from edged.server.child import ChildDaemon
from edged.synthetic import Finger
from tools.benchmark.measuring import EDGED, Prints, milliseconds, nbis_extractor, png, table
from tools.benchmark.operations import enrolled

CLIENTS = 8
TRIALS = 5
"""On one core and on all in turn, since a shared machine's speed drifts."""
IMPRESSIONS = 2
NBIS_SAMPLE = 200
"""Images for each core."""


def throughput(data: Path, prints: Prints) -> str:
    """The clients run on the daemon's cores, so that a daemon on one core gets no help from an idle second."""
    cores = sorted(os.sched_getaffinity(0))
    probes = [probe for _, probe in prints.mates]
    trials: dict[int, list[float]] = {1: [], len(cores): []}
    with enrolled(data, [prints]):
        for count in [*trials] * TRIALS:
            os.sched_setaffinity(0, cores[:count])
            with ChildDaemon(data) as daemon, ThreadPoolExecutor(CLIENTS) as clients:
                start = time.perf_counter()
                times = list(clients.map(milliseconds, repeat(daemon.client.identify, CLIENTS), repeat(probes)))
                trials[count].append(sum(map(len, times)) / (time.perf_counter() - start))
    rates = {count: statistics.median(each) for count, each in trials.items()}
    rows = ((count, rate, rate / rates[1]) for count, rate in rates.items())
    return table(("Cores", "Identifications a second", "Over one core"), rows)


def bulk(folder: Path, images: int) -> str:
    cores = len(os.sched_getaffinity(0))
    folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        list(pool.map(_draw, repeat(folder), range(images // IMPRESSIONS), chunksize=20))
        files = sorted(folder.iterdir())
        nbis_rate = sum(pool.map(_nbis_rate, [files[core::cores][:NBIS_SAMPLE] for core in range(cores)]))
    rows = [("NBIS, extraction alone", nbis_rate, 1.0, "")]
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        rate, refused = _enrol(folder, Path(scratch, "alone"))
        rows.append(("`edged enroll FOLDER`", rate, rate / nbis_rate, refused))
        with ChildDaemon(Path(scratch, "served")) as daemon:
            rate, refused = _enrol(folder, daemon.data)
        rows.append(("The same, into a running daemon", rate, rate / nbis_rate, refused))
    return table((f"{len(files):,} images on {cores} cores", "Images a second", "Over NBIS", "Refused"), rows)


def _draw(folder: Path, seed: int) -> None:
    paths = [folder / f"{seed}_{number}.png" for number in range(IMPRESSIONS)]
    if not paths[-1].exists():
        finger = Finger(seed)
        for number, path in enumerate(paths):
            path.write_bytes(png(finger.impression(number)))


def _nbis_rate(files: list[Path]) -> float:
    extract = nbis_extractor()
    return 1000 * len(files) / sum(milliseconds(lambda file: extract(file.read_bytes()), files))


def _enrol(folder: Path, data: Path) -> tuple[float, int]:
    """The rate of stored images, with the command's start-up counted, and how many were refused."""
    start = time.perf_counter()
    run = subprocess.run([*EDGED, "enroll", folder, "--data", data, "--json"], capture_output=True, check=False)
    result = json.loads(run.stdout)
    return result["enrolled"] / (time.perf_counter() - start), len(result["refused"])
