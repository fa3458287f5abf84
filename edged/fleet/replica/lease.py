"""The lease is the time for which a door may go on deciding. Uptime counts it, and the clock adds the time off."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from edged.api.durable import sync
from edged.api.errors import EdgedError
from edged.api.fields import DAY
from edged.api.fleet import door_folder
from edged.clock import reading
from edged.clock.reading import Reading
from edged.fleet.protocol.documents import Document
from edged.fleet.protocol.messages import Cursors

SAVE_SECONDS = 60.0
"""Time between saves. It trades wear on flash against the time that a power cut leaves uncounted and a boot costs."""
SLACK_SECONDS = 2 * 3600
"""How far back a clock may wake. A board with none wakes at the time that it last noted, up to an hour before."""
LONGEST_OFF_SECONDS = 365 * DAY
"""A clock that puts the end of the lease further in the past than this is taken to be wrong."""

log = logging.getLogger("edged.fleet")


class LeaseRecord(Document):
    """A lease as it is saved."""

    door: str
    epoch: str
    """The epoch of the gallery that was proved. One restored from a backup has to be proved again."""
    at: Reading
    age: float
    """Seconds from the proof until `at`. It never shrinks."""
    proved: float
    """When the proof was, by the clock of that time."""
    proved_at_shutdown: float | None = None
    """When the proof was, by the clock as the machine last went off. None if it has been on since the proof."""
    ahead: float = 0
    """Seconds by which the clock has outrun the uptime of a machine that has been on since the proof.

    A virtual machine may have been paused, so they count, but only while the clock shows them.
    """
    clock_lost: bool = True
    """The clock fits neither time of the proof, so it cannot tell how long the machine was off."""
    cursors: Cursors | None = None
    """The place in the head's changes that was proved, from which the door goes on after a restart."""
    escrow: bytes | None = None

    @staticmethod
    def path(data: Path) -> Path:
        return door_folder(data) / "lease.json"

    @classmethod
    def saved(cls, data: Path) -> Self | None:
        try:
            return cls.read(cls.path(data), "a lease")
        except EdgedError:
            return None

    def advanced(self, to: Reading, lease_seconds: float) -> Self:
        woke = to.boot != self.at.boot
        age = self.age + (to.uptime + SAVE_SECONDS if woke else to.uptime - self.at.uptime)
        at_shutdown = self.at.wall - self.age if woke and not self.clock_lost else self.proved_at_shutdown
        # The clock may have been wrong at the proof or at the shutdown, so each gives a reading of the uncounted time.
        readings = [to.wall - proved - age for proved in (at_shutdown, self.proved) if proved is not None]
        most = lease_seconds + LONGEST_OFF_SECONDS
        believed = [max(seconds, 0) for seconds in readings if -SLACK_SECONDS <= seconds <= most]
        record = self.but(at=to, age=age, proved_at_shutdown=at_shutdown, ahead=0, clock_lost=False)
        if at_shutdown is None and not self.clock_lost:
            return record.but(ahead=max(believed, default=0))
        if not believed:
            return record.but(clock_lost=woke or self.clock_lost or max(readings) > most)
        # A later step ahead may be the clock learning how long the machine was off, or the end of a step back.
        return record.but(age=age + (believed[0] if woke else min(believed)))


class Lease:
    """Any thread may ask. One at a time renews or saves."""

    def __init__(self, data: Path, door: str, epoch: str, seconds: float) -> None:
        self.seconds = seconds
        self.is_withheld: Callable[[], bool] = lambda: False
        """Whether the door knows of a change that it cannot write. It then keeps no file for a restart to go by."""
        self._path = LeaseRecord.path(data)
        self._door = door
        self._epoch = epoch
        self._lock = threading.Lock()
        saved = LeaseRecord.saved(data)
        self._record = self._saved = saved if saved and (saved.door, saved.epoch) == (door, epoch) else None
        if not self._record:
            self._path.unlink(missing_ok=True)

    def stored(self) -> LeaseRecord | None:
        """The lease as of now. None until the first proof."""
        with self._lock:
            self._record = self._record and self._record.advanced(reading.read(), self.seconds)
            return self._record

    def has_lapsed(self, record: LeaseRecord) -> bool:
        return record.age + record.ahead > self.seconds or record.clock_lost

    def renew(self, asked: Reading, cursors: Cursors | None, escrow: bytes | None) -> None:
        """Starts the lease from when the door asked for the state that it proved, so a late reply gains nothing."""
        old = self.stored()
        record = LeaseRecord(door=self._door, epoch=self._epoch, at=asked, age=0, proved=asked.wall, clock_lost=False)
        record = record.but(cursors=cursors, escrow=escrow or (old.escrow if old else None))
        self._write_if_due(record)  # first, so that a door which says that it is ready still is after a crash
        with self._lock:
            self._record = record

    def forget_escrow(self) -> None:
        """Makes the door unfit for promotion."""
        if (record := self.stored()) and record.escrow:
            self._delete_file()
            with self._lock:
                self._record = record.but(escrow=None)
            self.save(at_once=True)

    def save(self, *, at_once: bool = False) -> None:
        if record := self.stored():
            self._write_if_due(record, at_once)

    def _delete_file(self) -> None:
        """Even a full disk allows this."""
        with suppress(OSError):
            self._path.unlink()
            self._saved = None
            sync(self._path.parent)

    def _write_if_due(self, record: LeaseRecord, at_once: bool = False) -> None:
        if self.is_withheld():
            self._delete_file()
            return
        saved = self._saved
        if saved and not at_once and (saved.at.boot, saved.escrow) == (record.at.boot, record.escrow):
            is_recent = record.at.uptime - saved.at.uptime < min(SAVE_SECONDS, self.seconds / 10)
            if is_recent and self.has_lapsed(saved) == self.has_lapsed(record):
                return
        self._saved = record
        try:
            record.write(self._path)
        except OSError as error:
            log.error("Cannot save %s: %s.", self._path, error.strerror)
