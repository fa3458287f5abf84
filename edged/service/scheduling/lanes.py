"""Queues and workers for each kind of work, so that a door waits for none of the others."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from edged.api.errors import BusyError
from edged.core.cores import Occupying
from edged.service.call import Call
from edged.service.operation import Lane
from edged.service.scheduling.backlog import Backlog
from edged.service.supervisor import Job, Stage, Supervisor

RETRY_AFTER_MS = 200
YIELD_SECONDS = 0.1
"""The longest that long work stands aside at a time, so that it ends even on a daemon that is never idle."""
BUSY = {
    "queue_full": "The daemon has too many requests waiting.",
    "timeout": "No worker was free within timeout_ms.",
    "stopping": "The daemon is stopping.",
    "followers": "Too many clients are following the journal.",
    "gone": "The client has gone.",
}
MOST_FOLLOWERS = 400
"""The number of calls that may wait for an event. They may all come back at once, so their lane has room for that."""
OTHER_WORKERS: dict[Lane, int] = {"pin": 1, "read": 2, "long": 2, "waiting": 2}
"""The workers of the lanes whose number is not configured.

PINs are slow to check by design, so no finger waits behind them. A `waiting` worker reads a follower's first page.
"""


def busy(reason: str) -> BusyError:
    return BusyError(BUSY[reason], reason=reason, retry_after_ms=RETRY_AFTER_MS)


class Lanes:
    def __init__(
        self, workers: int, capacity: int, perform: Callable[[Call], None], refuse: Callable[[Call, BusyError], None]
    ) -> None:
        self.sizes: dict[Lane, int] = {"decision": workers, "change": workers, **OTHER_WORKERS}
        self.backlogs = {lane: Backlog[Call](capacity + MOST_FOLLOWERS * (lane == "waiting")) for lane in self.sizes}
        self._perform = perform
        self._refuse = refuse
        self._stopping = False
        self._deciding = 0
        self._decided = time.monotonic()
        self._quiet = threading.Condition()

    def start(self, supervisor: Supervisor, warm_up: Callable[[], None]) -> None:
        """Returns once each worker for decisions has run `warm_up`: FFT plans and their buffers belong to a thread."""

        def run(lane: Lane, warmed: Future[None], stopping: threading.Event) -> None:
            if not warmed.done():
                try:
                    if lane == "decision":
                        warm_up()
                    warmed.set_result(None)
                except BaseException as error:
                    warmed.set_exception(error)
            self._work(lane)

        workers = [(lane, Future[None]()) for lane, count in self.sizes.items() for _ in range(count)]
        for lane, warmed in workers:
            supervisor.start(Job(lane, Stage.LANES, partial(run, lane, warmed), self._close))
        for _, warmed in workers:
            warmed.result()

    def put(self, lane: Lane, call: Call) -> None:
        if lane == "long":
            call.watch.pace = lambda: self._pace(call)
        for dropped in self.backlogs[lane].put(call):
            self._refuse(dropped, busy("stopping" if self._stopping else "queue_full"))

    def expire(self) -> None:
        now = time.monotonic()
        for backlog in self.backlogs.values():
            for call in backlog.expired(now):
                self._refuse(call, busy("timeout"))

    @property
    def depth(self) -> int:
        """The number of calls that wait in the fullest lane."""
        return max(backlog.depth for lane, backlog in self.backlogs.items() if lane != "waiting")

    def answering(self, within: float) -> bool:
        """Whether a worker for decisions is free, or has finished one within these seconds."""
        return self._deciding < self.sizes["decision"] or time.monotonic() - self._decided < within

    def give_way(self) -> None:
        """Waits a little for the decisions that are under way."""
        with self._quiet:
            self._quiet.wait_for(lambda: not (self._deciding or self.backlogs["decision"].depth), YIELD_SECONDS)

    def _close(self) -> None:
        """Turns away what is waiting. Each worker ends once it has answered what it has begun."""
        self._stopping = True
        for backlog in self.backlogs.values():
            for call in backlog.close():
                self._refuse(call, busy("stopping"))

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

    def _pace(self, call: Call) -> None:
        self.give_way()
        if self._stopping:
            raise busy("stopping")
        if call.delivery.gone():
            raise busy("gone")
        if call.overdue:
            raise BusyError("The work was not finished within twice timeout_ms.", reason="timeout", retry_after_ms=0)
