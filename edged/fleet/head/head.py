"""The head: it answers its doors' requests, follows its registry, and yields to a later head."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial

from nats.aio.client import Client
from nats.aio.msg import Msg

from edged.api.errors import EdgedError, StorageError
from edged.api.fleet import Fleet, deposition
from edged.fleet.admin import broker
from edged.fleet.admin.editing import rewrite_broker_files
from edged.fleet.head.binding import Binding
from edged.fleet.head.door_session import DoorSession
from edged.fleet.head.door_status import DoorStatus, DoorStatuses
from edged.fleet.head.jetstream import JetStreamWorker
from edged.fleet.head.old_heads import notify_old_heads
from edged.fleet.head.pages import History
from edged.fleet.head.registry import Registry
from edged.fleet.protocol import topics
from edged.fleet.protocol.charter import Charter
from edged.fleet.protocol.link import FAULTS, Link
from edged.fleet.protocol.messages import Envelope
from edged.fleet.protocol.rosters import GalleryRosters, groups_of
from edged.fleet.protocol.tasks import NamedTasks, until_one_ends, wait
from edged.service.service import Service

LOOK_SECONDS = 0.25
"""Time between looks at the registry, for doors that were added, updated or revoked."""
SAVE_SECONDS = 30.0
CHARTER_SECONDS = 1.0
"""Time between broadcasts of the charter, which an old head on the same broker hears."""
MOST_WAITING_REQUESTS = 4
REST_SECONDS = 0.02
"""The pause after each request of one door. A flood of requests is dropped, and holds up no other door."""
REQUEST_BYTES_A_SECOND = 250_000
"""The most that one door may send, which is about 1,500 events."""

log = logging.getLogger("edged.fleet")


class Head:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._data = service.settings.data
        self._stamp = self._registry_stamp()
        self._registry = Registry.of(self._data)
        self._binding = Binding(self._data, service.gallery)
        self._history = History(service.gallery, self._registry.charter.term)
        self._link = Link(self._registry.own_access())
        self._jetstream = JetStreamWorker(service, lambda: self._registry)
        self._sessions: dict[str, DoorSession] = {}
        """Each door's session, by its user on the broker."""
        self._statuses = DoorStatuses.saved(self._data)
        self._changed = asyncio.Event()
        self._ended = False
        self._load_problem: str | None = None
        if door := self._registry.setup.promoted_door:
            with suppress(EdgedError):  # a journal that fails must not hold back removals
                service.journal.note_promotion(door)

    def refusal(self) -> None:
        return None

    def describe(self) -> Fleet:
        """Any thread may ask."""
        setup = self._registry.setup
        return Fleet(
            role="head",
            connected=self._link.connected,
            ready=True,
            problem=self._link.problem or self._load_problem or self._jetstream.problem,
            doors=self._current_statuses().doors(setup),
            subscribers=sorted(setup.subscribers),
        )

    async def run(self) -> None:
        """Runs until the head is deposed, or appointed anew."""
        with suppress(OSError, EdgedError):  # removals must reach the doors from a full disk
            rewrite_broker_files(self._data)
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, self._changed.set)
        self._rosters = GalleryRosters(self._service.gallery, wake)
        try:
            self._open_sessions()
            await until_one_ends(
                self._link.keep(self._serve),
                self._watch(),
                self._load_rosters(),
                self._jetstream.run(),
                notify_old_heads(self._registry),
            )
        finally:
            self._rosters.close()
            self._save()

    def _registry_stamp(self) -> tuple[int, int]:
        status = Registry.path(self._data).stat()
        return status.st_ino, status.st_mtime_ns

    def _follow_registry(self) -> None:
        if (stamp := self._registry_stamp()) == self._stamp:
            return
        registry = Registry.of(self._data)
        if registry.charter != self._registry.charter:
            self._ended = True
        else:
            self._stamp, self._registry = stamp, registry
            self._open_sessions()

    def _open_sessions(self) -> None:
        """A door whose terms have changed gets a new session."""
        statuses, sessions = self._current_statuses().by_user, {}
        for name, entry in self._registry.setup.doors.items():
            user = entry.login.user
            session = self._sessions.get(user)
            if not session or session.entry != entry:
                status = statuses.get(user, DoorStatus())
                status = status.but(current=False) if session else status
                session = DoorSession(name, self._registry, self._service, self._rosters, status)
            sessions[user] = session
        self._sessions = sessions
        self._changed.set()

    def _current_statuses(self) -> DoorStatuses:
        sessions = self._sessions
        by_user = {user: session.status() for user, session in sessions.items()}
        return DoorStatuses.model_construct(by_user=by_user) if sessions else self._statuses

    async def _load_rosters(self) -> None:
        loaded = None
        while True:
            wanted = {groups_of(entry.terms.groups) for entry in self._registry.setup.doors.values()}
            if wanted != loaded:
                loaded = None
                try:
                    loaded = wanted if await asyncio.to_thread(self._rosters.load_more, wanted) else None
                    self._load_problem = None
                    continue
                except StorageError as error:  # the doors whose rosters are loaded must go on getting changes
                    self._load_problem = error.message
            await asyncio.sleep(LOOK_SECONDS)

    async def _watch(self) -> None:
        saved_at, saved_count = time.monotonic(), 0
        while not self._ended:
            await asyncio.sleep(LOOK_SECONDS)
            self._follow_registry()
            loaded = sum(status.proved is not None for status in self._current_statuses().by_user.values())
            if loaded != saved_count or time.monotonic() - saved_at > SAVE_SECONDS:
                await asyncio.to_thread(self._save)
                saved_at, saved_count = time.monotonic(), loaded

    def _save(self) -> None:
        with suppress(OSError):  # a full disk has its own alert
            self._current_statuses().write(DoorStatuses.path(self._data))
        self._binding.update()

    async def _serve(self, client: Client) -> None:
        """Keeps a task for each door, and prompts each door whose roster or terms have changed."""
        with suppress(OSError):  # a broker that was just starting has missed the signal for a door added or revoked
            broker.reload(self._data)
        await client.subscribe(topics.CHARTER, cb=self._hear_charter)
        tasks = NamedTasks()
        prompted: dict[DoorSession, bytes | None] = {}
        broadcast_at = 0.0
        try:
            while True:
                self._changed.clear()
                await tasks.keep({user: partial(self._serve_door, client, user) for user in self._sessions})
                digests = {session: session.digest() for session in self._sessions.values()}
                for session, _ in digests.items() - prompted.items():
                    await client.publish(topics.news(session.entry.login.user))
                prompted = digests
                if time.monotonic() - broadcast_at >= CHARTER_SECONDS:
                    await client.publish(topics.CHARTER, self._registry.charter.packed())
                    broadcast_at = time.monotonic()
                await asyncio.sleep(REST_SECONDS)
                await wait(self._changed, CHARTER_SECONDS)
        finally:
            await tasks.keep({})

    async def _serve_door(self, client: Client, user: str) -> None:
        requests = await client.subscribe(topics.requests(user), pending_msgs_limit=MOST_WAITING_REQUESTS)
        try:
            async for message in requests.messages:
                # A door chooses where its reply goes, and the head may publish anywhere.
                if message.reply.startswith(f"{topics.inbox(user)}.") and (reply := await self._answer(user, message)):
                    await client.publish(message.reply, reply)
                await asyncio.sleep(REST_SECONDS + len(message.data) / REQUEST_BYTES_A_SECOND)
        finally:
            with suppress(*FAULTS):
                await requests.unsubscribe()

    async def _answer(self, user: str, message: Msg) -> bytes | None:
        try:
            envelope = Envelope.unpacked(message.data)
        except ValueError:
            return None
        self._yield_to(envelope.charter)
        if not (session := self._session_of(user)):
            return None
        sealed = await asyncio.to_thread(session.answer, envelope, self._registry, self._history)
        # The reply may hold a change from after the door was revoked or lost a group, and is then withheld.
        is_allowed = self._session_of(user) is session
        return Envelope(charter=self._registry.charter, sealed=sealed).packed() if is_allowed else None

    def _session_of(self, user: str) -> DoorSession | None:
        self._follow_registry()
        return None if self._ended else self._sessions.get(user)

    async def _hear_charter(self, message: Msg) -> None:
        with suppress(ValueError):
            self._yield_to(Charter.unpacked(message.data))

    def _yield_to(self, charter: Charter) -> None:
        if charter.supersedes(self._registry.charter, self._registry.setup.root) and not self._ended:
            log.error("Another head has been promoted. This one makes no more changes or decisions.")
            self._service.standing.role = "deposed"
            self._ended = True
            charter.write(deposition(self._data))
