"""Each operation through each interface, on one gallery."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edged import Engine
from edged.api.errors import PoorQualityError
from edged.api.operations import Operations
from edged.server.child import ChildDaemon
from tools.benchmark.measuring import EDGED, Prints, milliseconds, private_megabytes
from tools.benchmark.over_http import OverHttp

COMMAND_RUNS = 3
Call = tuple[str, tuple[Any, ...]]
"""A method's name and its arguments."""


@dataclass(frozen=True)
class Measured:
    prints: int
    times: dict[tuple[str, str], dict[str, list[float]]]
    """Milliseconds, by operation and image, then by interface."""
    ready_seconds: float
    private_megabytes: float
    disk_bytes: int
    cold_command_seconds: float
    """`edged identify` with no daemon."""


class Commands:
    """The methods of a Client, each as one run of the `edged` command."""

    def __init__(self, data: Path, scratch: Path) -> None:
        self.data = data
        self.scratch = scratch

    def run(self, method: str, *arguments: Any) -> None:
        words = [{"get": "show"}.get(method, method), "--data", self.data]
        words += {"enhance": ["--output", self.scratch / "out.png"], "list": ["--limit", "1000"]}.get(method, [])
        words += ["--detail", f"time={time.time()}"] if method == "update" else []
        for argument in arguments:
            if isinstance(argument, dict):
                (self.scratch / "print.png").write_bytes(argument["data"])
                words += [self.scratch / "print.png", "--dpi", str(argument["dpi"])]
            else:
                words.append(argument)
        result = subprocess.run([*EDGED, *words], capture_output=True, text=True, check=False)
        if "[poor_quality]" in result.stderr:
            raise PoorQualityError(result.stderr)
        if result.returncode > 1:
            raise SystemExit(result.stderr)


def workload(sets: list[Prints], known: set[str]) -> Iterator[tuple[str, str, list[Call]]]:
    """The operation's name in the table, the image's size, and the calls. They leave the gallery as it was."""
    for prints in sets:
        mates = [(subject, probe) for subject, probe in prints.mates if subject in known]
        yield "identify", prints.name, [("identify", (probe,)) for _, probe in mates]
        yield "identify a stranger", prints.name, [("identify", (probe,)) for probe in prints.strangers]
        yield "verify", prints.name, [("verify", mate) for mate in mates]
        for method in ("assess", "candidates", "classify", "enhance"):
            yield method, prints.name, [(method, (probe,)) for _, probe in mates]
    yield "get", "", [("get", (subject,)) for subject in sorted(known)]
    yield "update", "", [("update", (subject,)) for subject in sorted(known)]
    for method in ("list", "info", "events"):
        yield method, "", [(method, ())] * 20


def time_interface(
    call: Any, sets: list[Prints], known: set[str], runs: int | None
) -> dict[tuple[str, str], list[float]]:
    times = {
        (name, image): milliseconds(lambda each: call(each[0], *each[1]), calls[:runs])
        for name, image, calls in workload(sets, known)
    }
    for prints in sets:
        for stranger in prints.strangers[:runs]:
            if enrolling := milliseconds(lambda probe: call("enroll", "benchmark visitor", probe), [stranger]):
                times.setdefault(("enroll", prints.name), []).extend(enrolling)
                removing = milliseconds(lambda subject: call("remove", subject), ["benchmark visitor"])
                times.setdefault(("remove", ""), []).extend(removing)
    return times


def methods_of(gallery: Operations) -> Any:
    def call(method: str, *arguments: Any) -> None:
        getattr(gallery, method)(*arguments, **({"details": {"time": str(time.time())}} if method == "update" else {}))

    return call


@contextmanager
def enrolled(data: Path, sets: list[Prints]) -> Iterator[set[str]]:
    known = set()
    with Engine(data) as engine:
        for prints in sets:
            for subject, fields in prints.enrolled.items():
                with suppress(PoorQualityError):
                    known.add(engine.enroll(subject, fields, allow_duplicate=True)["subject"])
    try:
        yield known
    finally:
        with Engine(data) as engine:
            for subject in known:
                engine.remove(subject)


def _over_http(data: Path, sets: list[Prints], known: set[str]) -> dict[tuple[str, str], list[float]]:
    """In a daemon of its own, since HTTP adds to the memory and the start."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with ChildDaemon(data, "--http", f"127.0.0.1:{port}", program=EDGED) as daemon:
        token = daemon.client.add_key("benchmark", token=True, role="operator", rate=1e6)["token"]
        try:
            with OverHttp(port, token) as client:
                return time_interface(methods_of(client), sets, known, None)
        finally:
            daemon.client.revoke_key("benchmark")


def measure(data: Path, sets: list[Prints]) -> Measured:
    by_interface = {}
    with enrolled(data, sets) as known, tempfile.TemporaryDirectory() as scratch:
        commands = Commands(data, Path(scratch))
        with Engine(data) as engine:
            engine.service.warm_up()
            by_interface["Python"] = time_interface(methods_of(engine), sets, known, None)
        start = time.perf_counter()
        with ChildDaemon(data, program=EDGED) as daemon:
            ready_seconds = time.perf_counter() - start
            by_interface["wire"] = time_interface(methods_of(daemon.client), sets, known, None)
            by_interface["command"] = time_interface(commands.run, sets, known, COMMAND_RUNS)
            memory = private_megabytes(daemon.process.pid)
        by_interface["HTTP"] = _over_http(data, sets, known)
        cold = milliseconds(lambda mate: commands.run("identify", mate[1]), sets[0].mates[:3])
    times = {row: {name: rows[row] for name, rows in by_interface.items()} for row in by_interface["wire"]}
    disk_bytes = sum(512 * path.stat().st_blocks for path in data.rglob("*"))
    return Measured(daemon.ready["prints"], times, ready_seconds, memory, disk_bytes, float(np.median(cold)) / 1000)
