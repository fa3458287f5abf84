"""A feed's stream, as a door reads it: by position, so that the broker has nothing to remember for the door."""

from contextlib import suppress
from typing import NamedTuple

from nats.aio.client import Client
from nats.js.api import RawStreamMsg
from nats.js.errors import NotFoundError

from edged.fleet import subjects
from edged.fleet.link import WAIT_SECONDS
from edged.fleet.postings import Label
from edged.fleet.tasks import all_of

LANES = 64
"""Requests under way at once, which hide a long link's delay."""
SPAN = 8
"""Positions for each lane. A lane that ends in a gap fetches one message in vain."""


class Posting(NamedTuple):
    label: Label | None
    """None for a message that is no posting."""
    whole: bytes
    end: int
    """The position of its last message."""


class Reader:
    def __init__(self, client: Client, feed: str) -> None:
        self._streams = client.jetstream(timeout=WAIT_SECONDS)
        self._name = subjects.roster_stream(feed)

    async def extent(self) -> tuple[str, int]:
        """The stream's edition and its last position."""
        info = await self._streams.stream_info(self._name)
        return info.config.description or "", info.state.last_seq

    async def read(self, after: int, last: int) -> list[Posting]:
        """The next few hundred, in order. None if nothing whole follows."""
        postings: list[Posting] = []
        parts: list[RawStreamMsg] = []
        while after < last and not postings:
            starts = range(after + 1, min(last + 1, after + 1 + LANES * SPAN), SPAN)
            lanes = await all_of([self._lane(start, min(start + SPAN, last + 1)) for start in starts])
            after = lanes[-1][1] - 1
            for message in (message for messages, _ in lanes for message in messages):
                parts = [*parts, message] if parts and parts[0].subject == message.subject else [message]
                label = _label(message)
                if len(parts) == (label.parts if label else 1):
                    postings.append(Posting(label, b"".join(part.data or b"" for part in parts), message.seq or 0))
                    parts = []
        return postings

    async def _lane(self, start: int, stop: int) -> tuple[list[RawStreamMsg], int]:
        """The messages in a range, and the first position after it that may hold one."""
        found = []
        with suppress(NotFoundError):
            while start < stop:
                message = await self._streams.get_msg(self._name, start, ">", next=True)
                start = max(start, message.seq or 0)
                if start < stop:
                    found.append(message)
                    start += 1
        return found, max(start, stop)


def _label(message: RawStreamMsg) -> Label | None:
    try:
        return Label.of(message.subject or "")
    except ValueError:
        return None
