"""The head's events, for other programs to subscribe to."""

import asyncio
import json
from contextlib import suppress

from nats.aio.client import Client
from nats.js.errors import NotFoundError

from edged.api.fields import DAY, rfc3339, shown_id
from edged.clock import Clock
from edged.fleet import subjects
from edged.fleet.calls import MOST_EVENTS
from edged.fleet.link import WAIT_SECONDS
from edged.service.journal import Event, Journal

KEPT_DAYS = 7
KEPT_BYTES = 256 * 2**20
LOOK_SECONDS = 0.25
MESSAGE_ID = "Nats-Msg-Id"


class Announcer:
    """Copies the head's journal into a stream, whose last message says how far it has got."""

    def __init__(self, client: Client, journal: Journal, clock: Clock, replicas: int) -> None:
        self._streams = client.jetstream(timeout=WAIT_SECONDS)
        self._journal = journal
        self._clock = clock
        self._replicas = replicas

    async def run(self) -> None:
        """Until the first fault."""
        journal = self._journal
        identity = await asyncio.to_thread(lambda: journal.identity)
        seconds = min(KEPT_DAYS, journal.bounds.days) * DAY
        after = await self._resume(identity, seconds)
        begun = after > 0
        while True:
            if not await asyncio.to_thread(journal.wait, after, LOOK_SECONDS):
                continue
            events = await asyncio.to_thread(journal.read, after, MOST_EVENTS)
            now = self._clock.read().certain
            # One at a time, so that a failure leaves no gap before the stream's last message.
            for event in events:
                begun = begun or event.time > now - seconds
                if begun:
                    headers = {MESSAGE_ID: f"{identity} {event.sequence}"}
                    await self._streams.publish(subjects.EVENTS, _as_json(event, identity), headers=headers)
                after = event.sequence
            if not events:
                await asyncio.sleep(LOOK_SECONDS)

    async def _resume(self, identity: str, seconds: float) -> int:
        name = subjects.EVENT_STREAM
        try:
            await self._streams.stream_info(name)
        except NotFoundError:
            await self._streams.add_stream(
                name=name,
                subjects=[subjects.EVENTS],
                max_age=seconds,
                max_bytes=KEPT_BYTES,
                num_replicas=self._replicas,
            )
        with suppress(NotFoundError, ValueError):
            last = await self._streams.get_last_msg(name, subjects.EVENTS)
            origin, sequence = (last.headers or {}).get(MESSAGE_ID, "").split()
            if origin == identity:
                return int(sequence)
        return 0


def _as_json(event: Event, journal: str) -> bytes:
    """With ids and no names, which the broker would keep after a person's erasure."""
    fields = vars(event)
    fields |= {"time": rfc3339(round(event.time, 3)), "journal": journal}
    for role in ("subject", "other"):
        person = fields.pop(role)
        fields[f"{role}_id"] = person and shown_id(person)
    return json.dumps({name: value for name, value in fields.items() if value is not None}).encode()
