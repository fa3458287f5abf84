"""The replica: it pulls the head's changes a page at a time, and knows whether it may decide."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import nats.errors
from nats.aio.client import Client

from edged import __version__
from edged.api.errors import BusyError, EdgedError, ForbiddenError
from edged.api.fleet import Fleet
from edged.fleet.head.door_status import DoorStatus
from edged.fleet.protocol import topics
from edged.fleet.protocol.link import FAULTS, Link, explained
from edged.fleet.protocol.messages import LEAST_PAGE_BYTES, MOST_PAGE_BYTES
from edged.fleet.protocol.rosters import GalleryRosters
from edged.fleet.protocol.tasks import until_one_ends, wait
from edged.fleet.protocol.ticket import Ticket
from edged.fleet.replica.head_session import BadReplyError, HeadSession
from edged.service.service import Service

IDLE_SECONDS = 5.0
"""Time between the requests of a door with no news. It trades the head's load against a lost prompt's cost."""
BUSY_SECONDS = 1.0
"""Time between the requests of a door that has changes to confirm, or events."""
PAGE_SECONDS = 1.5
"""Time that one request and its reply should take. It trades the use of a long link against a removal's wait."""
REPLY_SECONDS = 10.0
MOST_UNANSWERED = 3
"""Number of failed requests after which the door tries the next server, behind which there may be a new head."""

Result = TypeVar("Result")
log = logging.getLogger("edged.fleet")


def next_page_bytes(asked: int, moved: int, seconds: float) -> int:
    """The size of the next page, after a request for `asked` bytes that moved `moved` of them in that time."""
    fitting = moved * PAGE_SECONDS / max(seconds, 0.001)
    size = min(fitting, asked) if seconds > PAGE_SECONDS else max(asked, min(fitting, 4 * moved))
    return int(min(max(size, LEAST_PAGE_BYTES), MOST_PAGE_BYTES))


class Replica:
    def __init__(self, service: Service, ticket: Ticket) -> None:
        self._gallery = service.gallery
        self._ticket = ticket
        self._link = Link(ticket)
        self._session = HeadSession(service, ticket)
        self.lease = self._session.lease
        # One thread, so that what a lost connection left running ends before the next connection's work begins.
        self._worker = ThreadPoolExecutor(1, "edged-replica")
        self._page_bytes = LEAST_PAGE_BYTES
        self._heard: float | None = None
        """When the head last answered, on the monotonic clock."""
        self._problem: str | None = None

    def refusal(self) -> EdgedError | None:
        record = self.lease.stored()
        if record is None:
            return BusyError("This door is not ready: it has not loaded its head's roster yet.", reason="loading")
        if self.lease.is_withheld():
            return ForbiddenError("This door cannot write its gallery, so it is missing removals.", reason="stale")
        if not self.lease.has_lapsed(record):
            return None
        days = self._session.terms.offline_days
        since = "since its clock lost the time" if record.clock_lost else f"for {days:g} days"
        message = f"This door has had no word from its head {since}, so it may be missing removals."
        return ForbiddenError(message, reason="stale")

    def describe(self) -> Fleet:
        record, refusal, sync = self.lease.stored(), self.refusal(), self._session.sync
        problem = self._link.problem or (sync.problem if sync else None) or self._problem
        problem = problem or (refusal.message if refusal else None)
        snapshot = self._gallery.snapshot
        proved = time.time() - record.age if record else None
        status = DoorStatus(
            heard=time.time() - (time.monotonic() - self._heard) if self._heard else proved,
            proved=proved,
            current=bool(record and record.age < IDLE_SECONDS + BUSY_SECONDS),
            subjects=snapshot.subjects,
            version=__version__,
            model=snapshot.basis.model.name,
            problem=problem,
        )
        own = status.shown(self._ticket.name, self._session.terms)
        if refusal:
            own["state"] = "lapsed" if record else "loading"
        connected = self._link.connected
        return Fleet(role="door", connected=connected, ready=not refusal, problem=problem, doors=[own], subscribers=[])

    async def run(self) -> None:
        rosters = GalleryRosters(self._gallery)
        try:
            await until_one_ends(self._follow(rosters), self._keep_lease())
        finally:
            self._worker.shutdown()
            rosters.close()
            self.lease.save(at_once=True)

    async def _work(self, task: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._worker, task, *arguments)

    async def _keep_lease(self) -> None:
        while True:
            await self._work(self.lease.save)
            await asyncio.sleep(BUSY_SECONDS)

    async def _follow(self, rosters: GalleryRosters) -> None:
        while not (held := rosters.get(None)):
            await self._work(rosters.load_more, {None})
        await self._work(self._session.begin, held)
        await self._link.keep(self._pull)

    async def _pull(self, client: Client) -> None:
        """Makes one request at a time, so that the door takes the head's states in order."""
        prompted = asyncio.Event()

        async def prompt(_: object) -> None:
            prompted.set()

        await client.subscribe(topics.news(self._ticket.user), cb=prompt)
        self._page_bytes, unanswered = LEAST_PAGE_BYTES, 0
        while True:
            prompted.clear()
            due = time.monotonic() + IDLE_SECONDS
            try:
                has_more = await self._exchange(client)
                self._heard, self._problem, unanswered = time.monotonic(), None, 0
            except (*FAULTS, EdgedError, BadReplyError) as fault:
                self._complain(fault)
                self._page_bytes, has_more, unanswered = LEAST_PAGE_BYTES, False, unanswered + 1
                if unanswered >= MOST_UNANSWERED and len(self._ticket.servers) > 1:
                    raise nats.errors.Error("no head answers there") from None
            while not (has_more or prompted.is_set() or time.monotonic() >= due):
                await wait(prompted, min(BUSY_SECONDS, due - time.monotonic()))
                has_more = bool(unanswered) or await self._work(self._session.has_news)

    async def _exchange(self, client: Client) -> bool:
        """Makes one request, and returns whether another should follow at once."""
        size = max(min(self._page_bytes, client.max_payload // 2), LEAST_PAGE_BYTES)
        request = await self._work(self._session.request, size)
        began = time.monotonic()
        answer = await client.request(topics.requests(self._ticket.user), request, REPLY_SECONDS)
        has_more = await self._work(self._session.take, answer.data)
        # The time includes storing the page, for which a removal waits too.
        self._page_bytes = next_page_bytes(size, len(request) + len(answer.data), time.monotonic() - began)
        return has_more

    def _complain(self, fault: BaseException) -> None:
        is_away = isinstance(fault, nats.errors.NoRespondersError)
        problem = f"No word from the head: {'it is not connected' if is_away else explained(fault)}."
        if not self._problem:
            log.warning(problem)
        self._problem = problem
