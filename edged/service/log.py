"""The log: one JSON object a line on standard error, which systemd sends to the journal."""

import json
import logging
import sys
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any


def log(event: str, **fields: Any) -> None:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    with suppress(OSError):  # a full disk under the log must not stop searches
        sys.stderr.write(json.dumps({"time": time, "event": event, **fields}) + "\n")


class Relay(logging.Handler):
    """Puts what the gallery and the libraries report through `logging` into the same form."""

    def emit(self, record: logging.LogRecord) -> None:
        log(record.levelname.lower(), source=record.name, message=record.getMessage())
