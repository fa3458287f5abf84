"""The head's work in JetStream: it publishes its journal to subscribers, and deletes the streams that 0.2 left.

The work has a connection of its own. A broker stores a message in the thread that reads the sender's connection, so a
store that is stuck would otherwise stop the replies to doors.
"""

import asyncio
import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from nats.aio.client import Client
from nats.js import JetStreamContext
from nats.js.errors import NotFoundError

from edged.api.errors import EdgedError
from edged.api.events import PEOPLE, Event
from edged.api.fields import DAY, rfc3339, shown_id
from edged.fleet.head.registry import Registry
from edged.fleet.protocol import topics
from edged.fleet.protocol.link import FAULTS, WAIT_SECONDS, Link, explained
from edged.service.service import Service

KEPT_DAYS = 7
KEPT_BYTES = 256 * 2**20
READ_AT_ONCE = 500
LOOK_SECONDS = 0.25
MOST_PAUSE_SECONDS = 120.0
"""The longest pause after a failure. Each try costs a broker whose store is deadlocked about 50 KB for good."""
MESSAGE_ID = "Nats-Msg-Id"
OLD_STREAMS = "EDGED_ROSTER_"
"""The start of the names of the streams in which 0.2 kept subjects."""

log = logging.getLogger("edged.fleet")


class JetStreamWorker:
    def __init__(self, service: Service, registry: Callable[[], Registry]) -> None:
        self._service = service
        self._registry = registry
        self.problem: str | None = None
        self._pause = LOOK_SECONDS
        self._retry_at = 0.0

    async def run(self) -> None:
        await Link(self._registry().own_access()).keep(self._work)

    async def _work(self, client: Client) -> None:
        streams = client.jetstream(timeout=WAIT_SECONDS)
        while True:
            await asyncio.sleep(self._retry_at - time.monotonic())
            try:
                await _delete_old_streams(streams)
                while not self._registry().setup.subscribers:
                    self.problem = None
                    await asyncio.sleep(LOOK_SECONDS)
                await self._publish_events(streams)
            except (*FAULTS, EdgedError) as fault:
                self._note_failure(fault)

    def _note_failure(self, fault: Exception) -> None:
        problem = f"The broker's store cannot be used, so subscribers get no events: {explained(fault)}."
        if not self.problem:
            log.warning(problem)
        self._pause = min(2 * self._pause, MOST_PAUSE_SECONDS) if self.problem else LOOK_SECONDS
        self._retry_at = time.monotonic() + self._pause
        self.problem = f"{problem} If its disk was full, make room and restart the broker."

    async def _publish_events(self, streams: JetStreamContext) -> None:
        """Copies the journal into the stream, whose last message says how far it has got."""
        journal = self._service.journal
        identity = await asyncio.to_thread(lambda: journal.identity)
        seconds = min(KEPT_DAYS, journal.bounds.days) * DAY
        await self._open_stream(streams, seconds)
        after = await _last_published(streams, identity)
        begun = after > 0
        while self._registry().setup.subscribers:
            is_news = await asyncio.to_thread(journal.wait, after, LOOK_SECONDS)
            events = await asyncio.to_thread(journal.read, after, READ_AT_ONCE) if is_news else []
            now = self._service.clock.read().certain
            # One at a time, so that a failure leaves no gap before the stream's last message.
            for event in events:
                begun = begun or event.time > now - seconds
                if begun:
                    headers = {MESSAGE_ID: f"{identity} {event.sequence}"}
                    await streams.publish(topics.EVENTS, _as_json(event, identity), headers=headers)
                after = event.sequence
            self.problem = None
            if is_news and not events:
                await asyncio.sleep(LOOK_SECONDS)

    async def _open_stream(self, streams: JetStreamContext, seconds: float) -> None:
        try:
            await streams.stream_info(topics.EVENT_STREAM)
        except NotFoundError:
            await streams.add_stream(
                name=topics.EVENT_STREAM,
                subjects=[topics.EVENTS],
                max_age=seconds,
                max_bytes=KEPT_BYTES,
                num_replicas=self._registry().setup.broker.replicas,
            )


async def _last_published(streams: JetStreamContext, journal: str) -> int:
    with suppress(NotFoundError, ValueError):
        last = await streams.get_last_msg(topics.EVENT_STREAM, topics.EVENTS)
        origin, sequence = (last.headers or {}).get(MESSAGE_ID, "").split()
        if origin == journal:
            return int(sequence)
    return 0


async def _delete_old_streams(streams: JetStreamContext) -> None:
    names: list[str] = []
    while page := await streams.streams_info(len(names)):
        names += [info.config.name or "" for info in page]
    for name in names:
        if name.startswith(OLD_STREAMS):
            await streams.delete_stream(name)


def _as_json(event: Event, journal: str) -> bytes:
    """The event with ids and no names, which the broker would keep after a subject's erasure.

    A door's event is identified by its place in the door's journal, which every head that absorbs it agrees on.
    """
    fields: dict[str, Any] = vars(event) | {"time": rfc3339(round(event.time, 3)), "journal": journal}
    if origin := fields.pop("origin"):
        journal, _, sequence = origin.rpartition(":")
        fields |= {"journal": journal, "sequence": int(sequence)}
    for role in PEOPLE:
        subject = fields.pop(role)
        fields[f"{role}_id"] = subject and shown_id(subject)
    return json.dumps({name: value for name, value in fields.items() if value is not None}).encode()
