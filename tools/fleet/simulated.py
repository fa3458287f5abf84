"""A door with no gallery, which costs the head and the broker what a real one does."""

import asyncio
import os
import time

from nats.aio.client import Client

from edged import __version__
from edged.fleet import sealing, subjects
from edged.fleet.calls import PROTOCOL, Envelope, Report, Serial, Visit, Word
from edged.fleet.door import BUSY_SECONDS, IDLE_SECONDS
from edged.fleet.holdings import Holdings
from edged.fleet.link import Link
from edged.fleet.reader import Reader
from edged.fleet.tasks import wait
from edged.fleet.ticket import Ticket

PATIENCE_SECONDS = 60


class SimulatedDoor:
    def __init__(self, ticket: Ticket) -> None:
        self.holdings = Holdings()
        self.proved = False
        self.unsent: list[Visit] = []
        self.arrivals: dict[int, float] = {}
        self._ticket = ticket
        self._key = sealing.shared_key(ticket.secret, ticket.charter.exchange)
        self._token = b""
        self._position = self._absorbed = 0

    def visit(self) -> None:
        sequence = self._absorbed + len(self.unsent) + 1
        event = {"op": "identify", "device": "scanner", "outcome": "match", "score": 150, "threshold": 40}
        self.unsent.append(Visit(sequence=sequence, time=time.time(), subject=1, quality=70, **event))

    async def run(self) -> None:
        await Link(self._ticket).keep(self._session)

    async def _session(self, client: Client) -> None:
        news = asyncio.Event()

        async def wake(_: object) -> None:
            news.set()

        await client.subscribe(subjects.news(self._ticket.feed), cb=wake)
        reader = Reader(client, self._ticket.feed)
        called, told = 0.0, b""
        while True:
            if news.is_set() or time.monotonic() - called >= IDLE_SECONDS:
                news.clear()
                await self._read(reader)
            is_busy = self.unsent or not self.proved or told != self.holdings.digest()
            if (left := called + (BUSY_SECONDS if is_busy else IDLE_SECONDS) - time.monotonic()) > 0:
                await wait(news, min(left, BUSY_SECONDS))
            else:
                called, told = time.monotonic(), self.holdings.digest()
                await self._call(client)

    async def _read(self, reader: Reader) -> None:
        _, last = await reader.extent()
        while postings := await reader.read(self._position, last):
            self._position = postings[-1].end
            for label in filter(None, (posting.label for posting in postings)):
                self.holdings.set(label.person, label.version)
                self.arrivals[label.person] = time.monotonic()

    async def _call(self, client: Client) -> None:
        report = Report(
            nonce=os.urandom(16),
            token=self._token,
            version=__version__,
            model="simulated",
            clock=time.time(),
            problem=None,
            people=len(self.holdings),
            digest=self.holdings.digest(),
            serial=Serial(),
            loaded=self.proved,
            drained=True,
            listings=[],
            journal="journal",
            after=self._absorbed,
            events=self.unsent,
            escrow=b"",
        )
        sealed = sealing.seal(self._key, report.packed(), f"report {PROTOCOL}")
        envelope = Envelope(charter=self._ticket.charter, sealed=sealed)
        answer = await client.request(subjects.call(self._ticket.user), envelope.packed(), PATIENCE_SECONDS)
        word = Word.unpacked(sealing.unseal(self._key, Envelope.unpacked(answer.data).sealed, f"word {PROTOCOL}"))
        self._token = word.token
        self.proved |= word.proof is not None
        self._absorbed = word.absorbed or self._absorbed
        self.unsent = [visit for visit in self.unsent if visit.sequence > self._absorbed]
