"""A daemon in a child process, for the demo, the tests and the benchmarks."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from edged.api.client import Client
from edged.api.control import control_endpoint
from edged.api.errors import UnavailableError

START_SECONDS = 600
"""The wait for a start. A slow board may compile the kernels for minutes on its first run."""
STOP_SECONDS = 300


class ChildDaemon:
    """Runs `edged serve` with the given extra arguments, and waits until it is ready."""

    def __init__(
        self,
        data: Path,
        *arguments: str,
        environment: Mapping[str, str] | None = None,
        program: Sequence[str] = (sys.executable, "-P", "-m", "edged"),
    ) -> None:
        self.data = data
        self._log = tempfile.NamedTemporaryFile(prefix="edged-log-")  # noqa: SIM115 (closed by `close`)
        command = [*program, "serve", "--data", str(data), "--metrics", "off", *arguments]
        # The machine's own settings would give the child a real daemon's ports.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("EDGED_")}
        variables = inherited | {"EDGED_CONFIG": os.devnull, **(environment or {})}
        self.process = subprocess.Popen(command, stderr=self._log, env=variables)
        try:
            self.ready = self._await_ready()
        except BaseException:
            self.process.kill()
            self.process.wait()
            self._log.close()
            raise
        self.endpoint = control_endpoint(data)
        self.client = Client(self.endpoint, timeout=120)

    def events(self) -> list[dict[str, Any]]:
        """The log so far."""
        lines = Path(self._log.name).read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}\n")]

    def _await_ready(self) -> dict[str, Any]:
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            for event in self.events():
                if event["event"] == "ready":
                    return event
            time.sleep(0.02)
        raise UnavailableError(f"The daemon did not start: {Path(self._log.name).read_text()[-2000:]}")

    def stop(self) -> int:
        self.process.terminate()
        try:
            return self.process.wait(STOP_SECONDS)
        finally:
            self.process.kill()

    def close(self) -> None:
        self.client.close()
        self.stop()
        self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
