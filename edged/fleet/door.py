"""A door: it follows its feed, calls the head, and knows whether it may decide."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import nats.errors
from nats.aio.client import Client

from edged import __version__
from edged.api.errors import BusyError, EdgedError, ForbiddenError
from edged.api.fields import DAY
from edged.api.fleet import Fleet
from edged.fleet import subjects
from edged.fleet.caller import Caller, UnheardError
from edged.fleet.lease import Lease
from edged.fleet.link import FAULTS, WAIT_SECONDS, Link, explained
from edged.fleet.reader import Reader
from edged.fleet.replica import Replica
from edged.fleet.sightings import Sighting
from edged.fleet.tasks import Result, until_one_ends, wait
from edged.fleet.ticket import Ticket
from edged.service.service import Service

IDLE_SECONDS = 5.0
"""Between the calls of a door with nothing to tell. It sets the head's load, and how soon a lost change is noticed."""
BUSY_SECONDS = 1.0
"""Between those of one that has changes to confirm, or events."""
HASTY_SECONDS = 0.1
MOST_UNANSWERED = 3
"""Then the door tries the next server, behind which there may be a new head."""

log = logging.getLogger("edged.fleet")


class Door:
    def __init__(self, service: Service, ticket: Ticket) -> None:
        self._gallery = service.gallery
        self._ticket = ticket
        self._link = Link(ticket)
        self.lease = Lease(service.settings.data, ticket.user, self._gallery.epoch, ticket.offline_days * DAY)
        self._replica = Replica(self._gallery, ticket)
        self._caller = Caller(service, ticket, self._replica, self.lease)
        # One thread, so that what a lost connection left running ends before the next connection's work begins.
        self._worker = ThreadPoolExecutor(1, "edged-door")
        self._heard: float | None = None
        """On the monotonic clock."""
        self._problem: str | None = None
        self._extent = self._excused = ("", 0)
        self._drained = False

    def refusal(self) -> EdgedError | None:
        term = self.lease.term()
        if term is None:
            return BusyError("This door is not ready: it has not loaded its head's roster yet.", reason="loading")
        if not self.lease.has_lapsed(term):
            return None
        since = "since its clock lost the time" if term.clock_lost else f"for {self._ticket.offline_days:g} days"
        message = f"This door has had no word from its head {since}, so it may be missing removals."
        return ForbiddenError(message, reason="stale")

    def describe(self) -> Fleet:
        ticket, term, refusal = self._ticket, self.lease.term(), self.refusal()
        problem = self._link.problem or self._replica.problem or self._problem or (refusal.message if refusal else None)
        snapshot = self._gallery.snapshot
        proved = time.time() - term.age if term else None
        seen = Sighting(
            heard=time.time() - (time.monotonic() - self._heard) if self._heard else proved,
            proved=proved,
            current=bool(term and term.age < IDLE_SECONDS + BUSY_SECONDS),
            subjects=snapshot.subjects,
            version=__version__,
            model=snapshot.basis.model.name,
            problem=problem,
        )
        own = seen.shown(ticket.name, ticket.groups, ticket.offline_days)
        if refusal:
            own["state"] = "lapsed" if term else "loading"
        connected = self._link.connected
        return Fleet(role="door", connected=connected, ready=not refusal, problem=problem, doors=[own], subscribers=[])

    async def run(self) -> None:
        try:
            await until_one_ends(self._link.keep(self._session), self._keep_lease())
        finally:
            self._worker.shutdown()
            self._replica.close()
            self.lease.save(at_once=True)

    async def _work(self, task: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._worker, task, *arguments)

    async def _keep_lease(self) -> None:
        while True:
            await self._work(self.lease.save)
            await asyncio.sleep(BUSY_SECONDS)

    async def _session(self, client: Client) -> None:
        """Reads and calls by turns, so that a word is always about the state that the door is in."""
        news = asyncio.Event()

        async def wake(_: object) -> None:
            news.set()

        await client.subscribe(subjects.news(self._ticket.feed), cb=wake)
        reader = Reader(client, self._ticket.feed)
        self._drained = False
        called, looked, unanswered = 0.0, 0.0, 0
        hasty = True
        told = -1
        while True:
            if news.is_set() or not self._drained or time.monotonic() - min(called, looked) >= IDLE_SECONDS:
                news.clear()
                looked = time.monotonic()
                if await self._read(reader):
                    news.set()
                hasty |= not self._drained and not news.is_set() and self._extent != self._excused and not unanswered
            has_more = told != self._gallery.sequence or not self._drained or self.refusal() or unanswered
            is_busy = has_more or await self._work(self._caller.has_events)
            due = called + (HASTY_SECONDS if hasty else BUSY_SECONDS if is_busy else IDLE_SECONDS)
            if time.monotonic() >= due:
                called, told = time.monotonic(), self._gallery.sequence
                answered, hasty = await self._call(client)
                unanswered = 0 if answered else unanswered + 1
                if unanswered >= MOST_UNANSWERED and len(self._ticket.servers) > 1:
                    raise nats.errors.Error("no head answers there")
            else:
                await wait(news, min(due - time.monotonic(), BUSY_SECONDS))

    async def _read(self, reader: Reader) -> bool:
        """Takes one batch, and returns whether another can follow at once."""
        self._drained = False
        try:
            self._extent = edition, last = await reader.extent()
            place = await self._work(lambda: self._replica.place)
            after = place.position if place.edition == edition and place.position <= last else 0
            read = await reader.read(after, last)
            excused = self._excused[1] if self._excused[0] == edition else 0
            through = await self._work(self._replica.take, edition, read, excused)
        except (*FAULTS, EdgedError) as fault:
            self._complain(f"The roster cannot be read: {explained(fault)}.")
            return False
        more = through and bool(read) and read[-1].end < last
        self._drained = through and not more
        return more

    async def _call(self, client: Client) -> tuple[bool, bool]:
        """Whether the head answered, and whether there is more to say at once."""
        try:
            report = await self._work(self._caller.report, self._drained)
            answer = await client.request(subjects.call(self._ticket.user), report, WAIT_SECONDS)
            has_word, hasty = await self._work(self._caller.hear, answer.data)
        except (*FAULTS, EdgedError, UnheardError) as fault:
            is_away = isinstance(fault, nats.errors.NoRespondersError)
            self._complain(f"No word from the head: {'it is not connected' if is_away else explained(fault)}.")
            return False, False
        if has_word:
            self._heard, self._excused = time.monotonic(), self._extent
            if self._drained:
                self._problem = None
        return True, hasty

    def _complain(self, problem: str) -> None:
        if not self._problem:
            log.warning(problem)
        self._problem = problem
