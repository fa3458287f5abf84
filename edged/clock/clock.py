"""A gallery's clock: its timeline as of now, kept in the gallery's folder across restarts."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

from edged.api.durable import read_note, write_note
from edged.clock import reading
from edged.clock.reading import Reading
from edged.clock.timeline import SAVE_SECONDS, TOLERANCE, Timeline

FILE = "clock"

log = logging.getLogger("edged.clock")


class Clock:
    """Any thread may read it."""

    def __init__(self, folder: Path, last_event: Callable[[], float | None], unused: Callable[[], bool]) -> None:
        """`last_event` gives a time that had passed, for want of a saved one.

        While the gallery is `unused` there is nothing to protect, so the wall clock is believed.
        """
        self._path = folder / FILE
        self._unused = unused
        self._lock = threading.Lock()
        self._saving = threading.Lock()
        """Lock for writing the timeline, separate from `_lock` so that no request waits for the disk."""
        self._saved = _saved(self._path)
        if self._saved:
            self._timeline = self._saved
        else:
            last = last_event()
            self._timeline = Timeline.trusting(reading.read() if last is None else Reading("", 0, last))

    def read(self) -> Timeline:
        with self._lock:
            at = reading.read()
            self._timeline = Timeline.trusting(at) if self._unused() else self._timeline.advanced(at)
            return self._timeline

    def now(self) -> float:
        return self.read().now

    def tell(self, passed: float) -> None:
        """Takes the word of a fleet's head that a time has passed."""
        with self._lock:
            self._timeline = self._timeline.advanced(reading.read()).told(passed)

    def confirm(self) -> Timeline:
        """Takes the wall clock for right, whichever way it has jumped. Raises OSError if that cannot be saved."""
        with self._saving:
            timeline = Timeline.trusting(reading.read())
            write_note(self._path, timeline)
            self._saved = timeline
            with self._lock:
                self._timeline = timeline
        return timeline

    def tick(self) -> Timeline | None:
        """Saves the timeline when that is due. Returns it if a jump has begun or ended since it was last saved."""
        with self._saving:
            timeline, saved = self.read(), self._saved
            is_news = timeline.jump != (saved and saved.jump)
            same_boot = saved and saved.at.boot == timeline.at.boot
            if is_news or not (saved and same_boot and abs(timeline.passed - saved.passed) < SAVE_SECONDS):
                self._saved = timeline
                try:
                    write_note(self._path, timeline)
                except OSError as error:
                    log.error("Cannot save %s: %s.", self._path, error.strerror)
        return timeline if is_news else None


def saved_time(folder: Path) -> float | None:
    """The time that a gallery or a backup knows to have passed."""
    saved = _saved(folder / FILE)
    return saved.passed if saved else None


def back_up_clock(folder: Path, backup: Path) -> None:
    if saved := _saved(folder / FILE):
        write_note(backup / FILE, saved)


def restore_clock(saved: float | None, present: float | None, new: Path) -> None:
    """Gives the gallery in `new` its backup's time, unless the gallery that it replaces knows a later one."""
    if saved and (present is None or saved > present + TOLERANCE):
        write_note(new / FILE, Timeline.trusting(Reading("", 0, saved)))


def _saved(path: Path) -> Timeline | None:
    fields = read_note(path)
    return fields and Timeline(Reading(*fields[0]), *fields[1:])
