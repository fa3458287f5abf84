"""Searches for duplicates beside the daemon.

The search is a child process at the lowest priority, so it takes neither a core nor Python's lock from a door. What it
found is kept in the gallery's folder, by id alone.
"""

import json
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from typing import Any

from edged.api.settings import Settings
from edged.jobs.dedupe.findings import FINDINGS
from edged.service.supervisor import Job, Stage, Supervisor


class BackgroundDedupe:
    def __init__(self, settings: Settings, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._settings = settings
        self._lock = threading.Lock()
        self._job: Job | None = None
        self.done = 0.0
        self.failure: str | None = None

    @property
    def running(self) -> bool:
        return self._job is not None and self._job.is_running

    def start(self) -> None:
        with self._lock:
            if self.running:
                return
            self.done, self.failure = 0.0, None
            paths = [str(path) for path in (self._settings.data, self._settings.gallery_key) if path]
            command = [sys.executable, "-P", "-m", "edged.jobs.dedupe.child", *paths]
            child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            job = Job("dedupe", Stage.UPKEEP, partial(self._follow, child), child.kill, essential=False, restarts=False)
            self._job = self._supervisor.start(job)

    def stop(self) -> None:
        """Stops the search. The next start goes on from here."""
        with self._lock:
            if self._job:
                self._job.stop()

    def findings(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return dict(json.loads((self._settings.data / FINDINGS).read_bytes()))
        return {"finished": None, "prints": 0, "pairs": []}

    def _follow(self, child: subprocess.Popen[str], stopping: threading.Event) -> None:
        failure = "The search ended unexpectedly. The daemon's log may say why."
        with child:
            for line in child.stdout or ():
                news = json.loads(line)
                self.done, failure = news.get("done", self.done), news.get("failure", failure)
            child.wait()
        if child.returncode and not stopping.is_set():
            self.failure = failure
