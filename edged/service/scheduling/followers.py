"""Calls that wait for the journal's next event. One thread serves them all."""

import threading
import time
from collections.abc import Callable

from edged.api.errors import BusyError
from edged.service.call import Call, Pending
from edged.service.journal import Journal
from edged.service.scheduling.lanes import MOST_FOLLOWERS, busy
from edged.service.supervisor import Job, Stage, Supervisor

LOOK_SECONDS = 0.25
"""How soon a follower whose client has gone gives up its place."""
REST_FACTOR = 3
"""The thread's rest as a multiple of its work, so that hundreds of followers slow no door."""


class Followers:
    def __init__(
        self, journal: Journal, resume: Callable[[Call, Pending], None], refuse: Callable[[Call, BusyError], None]
    ) -> None:
        self._journal = journal
        self._resume = resume
        self._refuse = refuse
        self._waiting: dict[Call, Pending] = {}
        self._lock = threading.Lock()
        self._bell = threading.Event()
        self._is_open = True

    def __len__(self) -> int:
        return len(self._waiting)

    def start(self, supervisor: Supervisor) -> None:
        self._journal.on_written = self._ring
        supervisor.start(Job("followers", Stage.LANES, self._run, self._bell.set))

    def add(self, call: Call, pending: Pending) -> None:
        """Lets a call wait, or refuses it. One that has been resumed and must wait again keeps its place."""
        with self._lock:
            has_place = self._is_open and (call in self._waiting or len(self._waiting) < MOST_FOLLOWERS)
            if has_place:
                self._waiting[call] = pending
        if has_place:
            self._bell.set()
        else:
            self._refuse(call, busy("followers" if self._is_open else "stopping"))

    def _ring(self) -> None:
        if self._waiting:
            self._bell.set()

    def _run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            began = time.thread_time()
            soonest = self._serve_all()
            stopping.wait(REST_FACTOR * (time.thread_time() - began))
            self._bell.wait(None if soonest is None else min(soonest - time.monotonic(), LOOK_SECONDS))
            self._bell.clear()
        with self._lock:
            self._is_open = False
            left, self._waiting = self._waiting, {}
        for call in left:
            self._refuse(call, busy("stopping"))

    def _serve_all(self) -> float | None:
        """Returns the time at which the first wait is over."""
        with self._lock:
            waiting = list(self._waiting.items())
        for call, pending in waiting:
            has_gone = call.delivery.gone()
            if has_gone or pending.after < self._journal.last or pending.until <= time.monotonic():
                try:
                    self._refuse(call, busy("gone")) if has_gone else self._resume(call, pending)
                finally:
                    with self._lock:
                        if self._waiting[call] is pending:
                            del self._waiting[call]
        return min((pending.until for _, pending in waiting), default=None)
