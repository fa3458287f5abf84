"""A door with no gallery, which costs the head and the broker what a real one does."""

import asyncio
import os
import time

from nats.aio.client import Client

from edged import __version__
from edged.fleet.protocol import keys, topics
from edged.fleet.protocol.link import Link
from edged.fleet.protocol.messages import MOST_PAGE_BYTES, Cursors, DoorEvent, Envelope, Reply, Request, Want
from edged.fleet.protocol.rosters import Roster
from edged.fleet.protocol.tasks import wait
from edged.fleet.protocol.ticket import Ticket
from edged.fleet.replica.replica import BUSY_SECONDS, IDLE_SECONDS

WANTED_AT_ONCE = 100
PATIENCE_SECONDS = 60


class SimulatedDoor:
    def __init__(self, ticket: Ticket) -> None:
        self.proved = False
        self.unsent: list[DoorEvent] = []
        self.arrivals: dict[int, float] = {}
        self._ticket = ticket
        self._key = keys.shared_key(ticket.secret, ticket.charter.exchange)
        self._token = b""
        self._absorbed = 0
        self._cursors: Cursors | None = None
        self._roster = Roster()
        self._wanted: set[int] = set()
        self._print_keys: dict[int, list[bytes]] = {}

    def visit(self) -> None:
        sequence = self._absorbed + len(self.unsent) + 1
        event = {"op": "identify", "device": "scanner", "outcome": "match", "score": 150, "threshold": 40}
        self.unsent.append(DoorEvent(sequence=sequence, time=time.time(), subject=1, quality=70, **event))

    async def run(self) -> None:
        await Link(self._ticket).keep(self._pull)

    async def _pull(self, client: Client) -> None:
        prompted = asyncio.Event()

        async def prompt(_: object) -> None:
            prompted.set()

        await client.subscribe(topics.news(self._ticket.user), cb=prompt)
        while True:
            prompted.clear()
            due, told = time.monotonic() + IDLE_SECONDS, self._roster.digest()
            self._take(await self._ask(client))
            has_more = bool(self._wanted) or not self._cursors
            while not (has_more or prompted.is_set() or time.monotonic() >= due):
                await wait(prompted, BUSY_SECONDS)
                has_more = bool(self.unsent) or told != self._roster.digest() or not self.proved

    async def _ask(self, client: Client) -> Reply:
        request = Request(
            nonce=os.urandom(16),
            token=self._token,
            page_bytes=MOST_PAGE_BYTES,
            cursors=self._cursors,
            wanted=[Want(each, self._print_keys.get(each, [])) for each in list(self._wanted)[:WANTED_AT_ONCE]],
            digest=self._roster.digest(),
            proof_age=0 if self.proved else None,
            escrow_hash=b"",
            version=__version__,
            model="simulated",
            clock=time.time(),
            problem=None,
            subjects=len(self._print_keys),
            journal="journal",
            events_after=self._absorbed,
            events=self.unsent,
        )
        envelope = Envelope(charter=self._ticket.charter, sealed=request.encrypted(self._key))
        answer = await client.request(topics.requests(self._ticket.user), envelope.packed(), PATIENCE_SECONDS)
        return Reply.decrypted(self._key, Envelope.unpacked(answer.data).sealed)

    def _take(self, reply: Reply) -> None:
        self._token, self._absorbed = reply.token, reply.absorbed or self._absorbed
        self.unsent = [event for event in self.unsent if event.sequence > self._absorbed]
        for copy in reply.copies:
            self._print_keys[copy.id] = copy.print_keys
            self._wanted.discard(copy.id)
        if changes := reply.changes:
            self._cursors = changes.cursors
            for subject, version in changes.versions:
                self._roster.set(subject, version)
                self._wanted.add(subject)
                self.arrivals[subject] = time.monotonic()
            self.proved |= changes.digest == self._roster.digest() and not self._wanted
