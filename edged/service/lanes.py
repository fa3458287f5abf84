"""Queues and workers for each kind of work, so that a door waits for none of the others."""

import threading
import time
from collections.abc import Callable

from edged.api.errors import BusyError
from edged.core.cores import Occupying
from edged.service.backlog import Backlog
from edged.service.call import Call
from edged.service.operation import Lane

RETRY_AFTER_MS = 200
YIELD_SECONDS = 0.1
"""The longest that long work stands aside at a time, so that it ends even on a daemon that is never idle."""
BUSY = {
    "queue_full": "The daemon has too many requests waiting.",
    "timeout": "No worker was free within timeout_ms.",
    "stopping": "The daemon is stopping.",
}
OTHER_WORKERS: dict[Lane, int] = {"read": 2, "long": 2, "waiting": 32}
"""Decisions and changes have the configured number each. A waiting worker follows the journal for one client."""


def busy(reason: str) -> BusyError:
    return BusyError(BUSY[reason], reason=reason, retry_after_ms=RETRY_AFTER_MS)


class Lanes:
    def __init__(
        self, workers: int, capacity: int, perform: Callable[[Call], None], refuse: Callable[[Call, BusyError], None]
    ) -> None:
        self.sizes: dict[Lane, int] = {"decision": workers, "change": workers, **OTHER_WORKERS}
        self.backlogs = {lane: Backlog[Call](capacity) for lane in self.sizes}
        self._perform = perform
        self._refuse = refuse
        self._threads: list[threading.Thread] = []
        self._stopping = False
        self._deciding = 0
        self._decided = time.monotonic()
        self._quiet = threading.Condition()

    def start(self, warm_up: Callable[[], None]) -> None:
        """Returns once each worker for decisions has run `warm_up`: FFT plans and their buffers belong to a thread."""
        warm = threading.Barrier(self.sizes["decision"] + 1)

        def work(lane: Lane) -> None:
            if lane == "decision":
                try:
                    warm_up()
                except BaseException:
                    warm.abort()
                    raise
                warm.wait()
            self._work(lane)

        for lane, count in self.sizes.items():
            for _ in range(count):
                self._threads.append(threading.Thread(target=work, args=(lane,), name=f"edged-{lane}"))
                self._threads[-1].start()
        warm.wait()

    def put(self, lane: Lane, call: Call) -> None:
        if lane in ("long", "waiting"):
            call.watch.pace = lambda: self._pace(call, lane)
        for dropped in self.backlogs[lane].put(call):
            self._refuse(dropped, busy("stopping" if self._stopping else "queue_full"))

    def expire(self) -> None:
        now = time.monotonic()
        for backlog in self.backlogs.values():
            for call in backlog.expired(now):
                self._refuse(call, busy("timeout"))

    def answering(self, within: float) -> bool:
        """Whether a worker for decisions is free, or has finished one within these seconds."""
        return self._deciding < self.sizes["decision"] or time.monotonic() - self._decided < within

    def give_way(self) -> None:
        """Waits a little for the decisions that are under way."""
        with self._quiet:
            self._quiet.wait_for(lambda: not (self._deciding or self.backlogs["decision"].depth), YIELD_SECONDS)

    def stop(self) -> None:
        """Turns away what is waiting, and returns once what had begun is answered."""
        self._stopping = True
        for backlog in self.backlogs.values():
            for call in backlog.close():
                self._refuse(call, busy("stopping"))
        for thread in self._threads:
            thread.join()

    def _work(self, lane: Lane) -> None:
        while call := self.backlogs[lane].take():
            if time.monotonic() >= call.deadline:
                self._refuse(call, busy("timeout"))
            elif lane == "decision":
                self._decide(call)
            else:
                self._perform(call)
            del call  # an idle worker must not hold somebody's print

    def _decide(self, call: Call) -> None:
        with self._quiet:
            self._deciding += 1
        try:
            with Occupying():
                self._perform(call)
        finally:
            with self._quiet:
                self._deciding -= 1
                self._decided = time.monotonic()
                self._quiet.notify_all()

    def _pace(self, call: Call, lane: Lane) -> None:
        if lane == "long":
            self.give_way()
        if self._stopping:
            raise busy("stopping")
        if call.caller.gone():
            raise BusyError("The client has gone.", reason="gone")
        if lane == "long" and call.overdue:
            raise BusyError("The work was not finished within twice timeout_ms.", reason="timeout", retry_after_ms=0)
