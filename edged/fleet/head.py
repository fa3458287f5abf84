"""The head: it publishes a feed for each set of groups, and answers its doors' calls."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from nats.aio.client import Client
from nats.aio.msg import Msg

from edged.api.errors import ForbiddenError
from edged.api.fleet import MARK, Fleet, deposition
from edged.fleet import records, subjects
from edged.fleet.announcer import Announcer
from edged.fleet.binding import bind
from edged.fleet.calls import PROTOCOL, Envelope
from edged.fleet.charter import Charter
from edged.fleet.feed import Feed
from edged.fleet.herald import herald
from edged.fleet.liaison import Liaison
from edged.fleet.link import FAULTS, WAIT_SECONDS, Link, persistently
from edged.fleet.office import Office
from edged.fleet.publisher import Publisher
from edged.fleet.registry import Registry
from edged.fleet.shelf import Shelf, sweep
from edged.fleet.sightings import Sighting, Sightings
from edged.fleet.tasks import Crew, Work, until_one_ends, wait
from edged.gallery.change import Change
from edged.gallery.opening import require_heads_own
from edged.gallery.person import Person
from edged.service.service import Service

LOOK_SECONDS = 0.25
"""At the registry, for doors that were added or revoked."""
SAVE_SECONDS = 30.0
PROCLAIM_SECONDS = 1.0
MOST_WAITING_CALLS = 4
REST_SECONDS = 0.05
"""After each call of one door, which makes one at a time. A flood of them is dropped, and holds up no other door."""
CALL_BYTES_A_SECOND = 250_000
"""About 1,500 events."""

log = logging.getLogger("edged.fleet")


class Head:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._data = service.settings.data
        self._version = self._registry_version()
        self._registry = Registry.of(self._data)
        self._link = Link(self._registry.own_access())
        gallery = service.gallery
        require_heads_own(self._data, gallery.epoch, gallery.sequence, gallery.mark(MARK))
        self._office = Office(gallery, self._registry)
        self._bound_sequence: int | None = None
        self._bind()
        self._feeds: dict[str, Feed] = {}
        self._liaisons: dict[str, Liaison] = {}
        self._seen = Sightings.saved(self._data)
        self._complaint = (-math.inf, "")
        self._changed = asyncio.Event()
        self._ended = asyncio.Event()

    def refusal(self) -> None:
        return None

    def describe(self) -> Fleet:
        """Any thread may ask."""
        estate = self._registry.estate
        return Fleet(
            role="head",
            connected=self._link.connected,
            ready=True,
            problem=self._link.problem or self._problem(),
            doors=self._seen.doors(estate),
            subscribers=sorted(estate.subscribers),
        )

    async def run(self) -> None:
        """Until it is deposed, or appointed anew."""
        loop = asyncio.get_running_loop()
        gallery = self._service.gallery

        def listen(_: int, change: Change) -> None:
            loop.call_soon_threadsafe(self._note, records.touched(change, gallery))

        with gallery.transaction():
            gallery.listeners.append(listen)
        self._arrange()
        estate = self._registry.estate
        heralds = [herald(self._registry)] if estate.broker.listen and len(estate.broker.servers) > 1 else []
        try:
            await until_one_ends(self._link.keep(self._session), self._watch(), self._load(), *heralds)
        finally:
            with gallery.transaction():
                gallery.listeners.remove(listen)
            self._save()

    def _note(self, touched: Mapping[int, Person | None]) -> None:
        for feed in self._feeds.values():
            feed.note(touched)

    def _registry_version(self) -> tuple[int, int]:
        status = Registry.path(self._data).stat()
        return status.st_ino, status.st_mtime_ns

    def _refresh(self) -> None:
        if (version := self._registry_version()) == self._version:
            return
        registry = Registry.of(self._data)
        if registry.charter != self._registry.charter:
            self._ended.set()
            raise ForbiddenError("The head has been appointed anew.")
        self._version, self._registry = version, registry
        self._arrange()

    def _arrange(self) -> None:
        estate = self._registry.estate
        self._feeds = {
            token: self._feeds.get(token) or Feed(token, audience, self._office.serial)
            for token, audience in estate.feeds.items()
        }
        for token, feed in self._feeds.items():
            feed.generation = estate.feeds[token].generation
        known, self._liaisons = self._liaisons, {}
        for name, door in estate.doors.items():
            user = door.login.user
            seen = self._seen.by_user.get(user, Sighting())
            self._liaisons[user] = known.get(user) or Liaison(
                name, door, self._feeds[door.feed], self._registry.secret, seen
            )
        self._changed.set()

    async def _load(self) -> None:
        while True:
            for feed in list(self._feeds.values()):
                if not feed.loaded.is_set():
                    await feed.load(self._service.gallery)
            await asyncio.sleep(LOOK_SECONDS)

    async def _watch(self) -> None:
        saved, known = time.monotonic(), 0
        while not self._ended.is_set():
            await asyncio.sleep(LOOK_SECONDS)
            with suppress(ForbiddenError):
                self._refresh()
            self._sight()
            loaded = sum(seen.proved is not None for seen in self._seen.by_user.values())
            if loaded != known or time.monotonic() - saved > SAVE_SECONDS:
                await asyncio.to_thread(self._save)
                saved, known = time.monotonic(), loaded

    def _sight(self) -> None:
        self._seen = Sightings.model_construct(by_user={user: each.sighting() for user, each in self._liaisons.items()})

    def _save(self) -> None:
        with suppress(OSError):  # a full disk has its own alert
            self._seen.write(Sightings.path(self._data))
        self._bind()

    def _bind(self) -> None:
        gallery = self._service.gallery
        if (sequence := gallery.sequence) != self._bound_sequence:
            with suppress(OSError):  # removals must reach the doors from a full disk
                bind(self._data, {gallery.epoch: sequence})
                self._bound_sequence = sequence

    async def _session(self, client: Client) -> None:
        await client.subscribe(subjects.CHARTER, cb=self._hear_charter)
        crew = Crew()
        try:
            while True:
                self._changed.clear()
                await crew.employ(self._jobs(client))
                await client.publish(subjects.CHARTER, self._registry.charter.packed())
                await wait(self._changed, PROCLAIM_SECONDS)
        finally:
            await crew.employ({})

    def _jobs(self, client: Client) -> dict[str, Callable[[], Work]]:
        estate, service = self._registry.estate, self._service

        async def publish(feed: Feed) -> None:
            shelf = Shelf(client, feed.token, estate.broker.replicas)
            await Publisher(feed, shelf, service.gallery, self._office, self._refresh).run()

        jobs: dict[str, Callable[[], Work]] = {token: partial(publish, feed) for token, feed in self._feeds.items()}
        jobs |= {f"door {user}": partial(self._attend, client, user) for user in self._liaisons}
        jobs[f"sweep {hash(frozenset(self._feeds))}"] = partial(sweep, client, set(self._feeds))
        if estate.subscribers:
            jobs["events"] = Announcer(client, service.journal, service.clock, estate.broker.replicas).run
        return {name: partial(persistently, job, self._complain) for name, job in jobs.items()}

    def _complain(self, problem: str) -> None:
        if not self._problem():
            log.warning("The head cannot publish for now: %s.", problem)
        self._complaint = time.monotonic(), f"The head cannot publish: {problem}."

    def _problem(self) -> str | None:
        when, problem = self._complaint
        return problem if time.monotonic() - when < 2 * WAIT_SECONDS else None

    async def _attend(self, client: Client, user: str) -> None:
        calls = await client.subscribe(subjects.call(user), pending_msgs_limit=MOST_WAITING_CALLS)
        try:
            async for call in calls.messages:
                # A door chooses where its answer goes, and the head may publish anywhere.
                if call.reply.startswith(f"{subjects.inbox(user)}.") and (answer := await self._answer(user, call)):
                    await client.publish(call.reply, answer)
                await asyncio.sleep(REST_SECONDS + len(call.data) / CALL_BYTES_A_SECOND)
        finally:
            with suppress(*FAULTS):
                await calls.unsubscribe()

    async def _answer(self, user: str, call: Msg) -> bytes | None:
        self._refresh()
        try:
            envelope = Envelope.unpacked(call.data)
        except ValueError:
            return None
        self._yield_to(envelope.charter)
        if self._ended.is_set() or not (liaison := self._liaisons.get(user)):
            return None
        service = self._service
        sealed = await liaison.answer(
            envelope, self._registry, self._office, service.journal, service.clock.read().passed
        )
        return Envelope(protocol=PROTOCOL, charter=self._registry.charter, sealed=sealed).packed()

    async def _hear_charter(self, message: Msg) -> None:
        with suppress(ValueError):
            self._yield_to(Charter.unpacked(message.data))

    def _yield_to(self, charter: Charter) -> None:
        if charter.supersedes(self._registry.charter, self._registry.estate.root) and not self._ended.is_set():
            log.error("Another head has been promoted. This one makes no more changes or decisions.")
            self._service.standing.role = "deposed"
            self._ended.set()
            charter.write(deposition(self._data))
