"""Progress in the log, for long work that has no terminal of its own."""

import logging
import time
from collections.abc import Iterable, Iterator

from edged.core.progress import Item

PROGRESS_SECONDS = 5.0

log = logging.getLogger("edged.gallery")


class Meter:
    def __init__(self, label: str, total: int, level: int = logging.WARNING) -> None:
        """A warning is seen also by a command that waits for the gallery to open."""
        self._label = label
        self._total = total
        self._level = level
        self._done = 0
        self._started = self._shown = time.monotonic()

    def count(self) -> None:
        self._done += 1
        now = time.monotonic()
        if now - self._shown >= PROGRESS_SECONDS and self._done < self._total:
            self._shown = now
            left = (now - self._started) * (self._total - self._done) / self._done
            log.log(self._level, "%s: %d of %d, and about %.0f s to go.", self._label, self._done, self._total, left)


def logged(items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    meter = Meter(label, total)
    for item in items:
        yield item
        meter.count()
