"""The thread of a daemon's part in its fleet, which begins again after a fault, a promotion or a deposition.

It imports nats only when it begins a part, so that a head can report the lack of it like any other fault.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from edged.api.errors import EdgedError
from edged.api.fleet import head_folder
from edged.fleet import require_extra
from edged.fleet.metrics import FleetCollector
from edged.fleet.protocol.tasks import until_one_ends
from edged.service.service import Service
from edged.service.supervisor import Job, Stage

if TYPE_CHECKING:
    from edged.fleet.head.head import Head
    from edged.fleet.protocol.ticket import Ticket
    from edged.fleet.replica.replica import Replica

LOOK_SECONDS = 0.25
RESTART_SECONDS = 5.0
"""Time before work that failed begins again. It must then last as long before the fault counts as over."""

log = logging.getLogger("edged.fleet")


@contextmanager
def running(service: Service) -> Iterator[None]:
    runner = _RoleRunner(service)
    collector = FleetCollector(service.standing)
    service.metrics.registry.register(collector)
    job = service.supervisor.start(Job("fleet", Stage.NETWORK, lambda _: runner.run(), runner.ending.set))
    try:
        yield
    finally:
        job.stop()
        service.metrics.registry.unregister(collector)


class _RoleRunner:
    def __init__(self, service: Service) -> None:
        """A door can decide as soon as this returns, or it raises what the operator must put right.

        A head begins in the thread, since a fleet that cannot start must not stop the head's own decisions.
        """
        self.ending = threading.Event()
        self._service = service
        self._ticket: Ticket | None = None
        if service.settings.follow:
            require_extra()
            from edged.fleet.roles import ticket_of

            self._ticket = ticket_of(service)
        self._door = self._begin() if self._ticket else None

    def run(self) -> None:
        """A fault must not leave a head silent, or a door to run out its lease."""
        while not self.ending.is_set():
            begun, self._door = self._door, None
            try:
                if part := begun or self._begin():
                    asyncio.run(until_one_ends(part.run(), self._until_outgrown()))
                else:
                    self._service.standing.failure = None
                    self.ending.wait(RESTART_SECONDS)
            except (Exception, asyncio.CancelledError) as error:  # nats-py can let a cancellation of its own escape
                self._report(error)
                self.ending.wait(RESTART_SECONDS)

    def _begin(self) -> "Head | Replica | None":
        standing = self._service.standing
        if standing.role != "deposed":
            standing.look()
        require_extra()
        from edged.fleet.roles import new_part

        standing.part = part = new_part(self._service, self._ticket)
        return part

    def _report(self, error: BaseException) -> None:
        """A bug's own text may quote a template, so only its type is told."""
        is_bug = not isinstance(error, EdgedError | OSError)
        cause = f"a bug, {type(error).__name__}" if is_bug else str(error).removesuffix(".")
        failure = f"The fleet's work has stopped, and is tried again: {cause}."
        if failure != self._service.standing.failure:
            self._service.standing.failure = failure
            log.error(failure)
            if isinstance(error, Exception) and is_bug:
                self._service.recorder.bug("fleet", error)

    async def _until_outgrown(self) -> None:
        """Returns when the daemon stops, or a door is promoted."""
        standing, folder = self._service.standing, head_folder(self._service.settings.data)
        began = time.monotonic()
        while not self.ending.is_set() and not (standing.role == "door" and folder.exists()):
            await asyncio.sleep(LOOK_SECONDS)
            if time.monotonic() - began > RESTART_SECONDS:
                standing.failure = None
