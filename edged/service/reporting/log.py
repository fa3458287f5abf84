"""The log: one JSON object a line on standard error, which systemd sends to its journal.

A thread of its own does the writing, so that a reader who has stopped reading holds up no request.
"""

import json
import logging
import os
import queue
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from edged.core.pausing import pause
from edged.service.supervisor import Job, Stage, Supervisor

MOST_WAITING = 10_000
DELAY_SECONDS = 0.02
"""The least time that a line waits, so that writing it does not take the GIL from the reply that it tells of."""
FAREWELL_SECONDS = 2.0
STANDARD_ERROR = 2


class Log(logging.Handler):
    """The log. As a handler, it puts what the gallery and libraries report through `logging` into the same form."""

    def __init__(self, supervisor: Supervisor) -> None:
        super().__init__()
        self.dropped = 0
        self._lines: queue.SimpleQueue[tuple[float, str, dict[str, Any]] | None] = queue.SimpleQueue()
        finish = partial(self._lines.put, None)
        supervisor.start(Job("log", Stage.LOG, self._write, finish, essential=False, patience=FAREWELL_SECONDS))

    def __call__(self, event: str, **fields: Any) -> None:
        if self._lines.qsize() < MOST_WAITING:
            self._lines.put((time.time(), event, fields))
        else:
            self.dropped += 1

    def emit(self, record: logging.LogRecord) -> None:
        self(record.levelname.lower(), source=record.name, message=record.getMessage())

    def _write(self, stopping: threading.Event) -> None:
        for seconds, event, fields in iter(self._lines.get, None):
            if 0 <= time.time() - seconds < DELAY_SECONDS:
                pause(2 * DELAY_SECONDS)
            moment = datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
            line = (json.dumps({"time": moment, "event": event, **fields}) + "\n").encode()
            with suppress(OSError):  # not through sys.stderr, whose lock a stuck write would hold at exit
                while line:
                    line = line[os.write(STANDARD_ERROR, line) :]
