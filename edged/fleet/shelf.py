"""A feed's stream, as the head writes it. Any call may raise one of link.FAULTS."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress

import nats.errors
from nats.aio.client import Client
from nats.js.api import StreamConfig
from nats.js.errors import APIError, NotFoundError

from edged.fleet import sealing, subjects
from edged.fleet.link import WAIT_SECONDS
from edged.fleet.postings import Label
from edged.fleet.tasks import all_of

LISTING_SECONDS = 60
"""A page holds 100,000 subjects."""


class AstrayError(nats.errors.Error):
    """The stream is not as the head left it."""


class Shelf:
    def __init__(self, client: Client, feed: str, replicas: int) -> None:
        self._client = client
        self._streams = client.jetstream(timeout=WAIT_SECONDS)
        self._feed = feed
        self._name = subjects.roster_stream(feed)
        self.replicas = replicas
        self._edition: str | None = None
        self._last = 0

    async def open(self, maker: str, most: int) -> dict[str, int]:
        """How many messages each subject has. A stream of another maker, or of more than `most`, is begun afresh."""
        with suppress(NotFoundError):
            info = await self._streams.stream_info(self._name)
            self._edition, self._last = info.config.description or "", info.state.last_seq
            if self._edition.startswith(maker) and info.state.messages <= most:
                return await self._subjects()
            await self._streams.delete_stream(self._name)
        # The edition tells a door that its position is one in an earlier stream.
        self._edition, self._last = f"{maker} {sealing.new_token()}", 0
        own = [f"{subjects.roster(self._feed)}.>"]
        await self._streams.add_stream(StreamConfig(self._name, self._edition, own, num_replicas=self.replicas))
        return {}

    async def _subjects(self) -> dict[str, int]:
        """nats-py reads only the first page."""
        found: dict[str, int] = {}
        while True:
            request = json.dumps({"subjects_filter": ">", "offset": len(found)}).encode()
            answer = await self._client.request(f"$JS.API.STREAM.INFO.{self._name}", request, LISTING_SECONDS)
            page = json.loads(answer.data)
            if "error" in page:
                raise APIError(**page["error"])
            before = len(found)
            found |= page["state"].get("subjects", {})
            if len(found) == before or len(found) >= page.get("total", 0):
                return found

    async def check(self) -> None:
        info = await self._streams.stream_info(self._name)
        if (info.config.description, info.state.last_seq) != (self._edition, self._last):
            raise AstrayError("the stream was lost or changed")

    async def put(self, postings: Sequence[tuple[Label, list[bytes]]]) -> None:
        """In order, without waiting for one before sending the next."""
        sending = [self._streams.publish(label.subject, part) for label, parts in postings for part in parts]
        stored = [receipt.seq for receipt in await all_of(sending)]
        if stored != list(range(self._last + 1, self._last + 1 + len(stored))):
            raise AstrayError("the stream was lost or changed")
        self._last += len(stored)

    async def announce(self) -> None:
        await self._client.publish(subjects.news(self._feed))

    async def erase(self, subject: str, count: int) -> None:
        """Overwrites the messages. One that is merely superseded or purged stays in the broker's files."""
        with suppress(NotFoundError):
            for _ in range(count):
                message = await self._streams.get_last_msg(self._name, subject)
                await self._streams.delete_msg(self._name, message.seq or 0)


async def sweep(client: Client, feeds: Collection[str]) -> None:
    """Deletes the streams of feeds that no door follows any more."""
    streams = client.jetstream(timeout=WAIT_SECONDS)
    names: list[str] = []
    while page := await streams.streams_info(len(names)):
        names += [info.config.name or "" for info in page]
    for name in names:
        if name.startswith(subjects.ROSTER_STREAMS) and name.removeprefix(subjects.ROSTER_STREAMS) not in feeds:
            await streams.delete_stream(name)
