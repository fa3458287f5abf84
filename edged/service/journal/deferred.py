"""The refusals of threads that must not wait for SQLite, such as the one that owns the sockets."""

import threading
from collections import deque
from collections.abc import Callable

from edged.api.events import Event
from edged.service.journal.database import Kind
from edged.service.journal.journal import Journal
from edged.service.supervisor import Job, Stage, Supervisor

MOST_DEFERRED = 10_000
"""The number of events that may wait for the thread. Further ones are counted as lost."""


class DeferredEvents:
    """Hands events to a thread of their own. While that does not run, each is written by whoever brings it."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._queue: deque[tuple[Event, Callable[[], None]]] = deque()
        self._queued = threading.Event()
        self._flushing = threading.RLock()
        self._is_deferring = False

    def start(self, supervisor: Supervisor) -> None:
        self._is_deferring = True
        supervisor.start(Job("refusals", Stage.UPKEEP, self._run, self._finish))

    def record(self, event: Event, then: Callable[[], None] = lambda: None) -> None:
        """Calls `then` once the event is written, so that a reply can follow its event."""
        if len(self._queue) >= MOST_DEFERRED:
            self._journal.lost += 1
            then()
            return
        self._queue.append((event, then))
        if self._is_deferring:
            self._queued.set()
        else:
            self.flush()

    def flush(self) -> None:
        """Returns once all that was recorded before is written."""
        with self._flushing:
            batch = [self._queue.popleft() for _ in range(len(self._queue))]
            try:
                self._journal.record(Kind.REFUSAL, *(event for event, _ in batch))
            finally:
                for _, then in batch:
                    then()

    def _run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            self.flush()
            self._queued.wait()
            self._queued.clear()

    def _finish(self) -> None:
        self._is_deferring = False
        self._queued.set()
        self.flush()
