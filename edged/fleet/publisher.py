"""Keeps a feed's stream equal to the gallery.

It starts from what the broker lists, and not from any record of its own. A restart, a restore, a promotion and a broker
that has lost its disk are thus one case.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import msgpack

from edged.api.fields import DAY
from edged.fleet import postings, records
from edged.fleet.calls import PROTOCOL
from edged.fleet.feed import Feed
from edged.fleet.office import Office
from edged.fleet.postings import Label
from edged.fleet.shelf import AstrayError, Shelf
from edged.fleet.tasks import all_of, until_one_ends, wait
from edged.gallery.gallery import Gallery
from edged.gallery.indexing import stamp_of

BATCH = 64
"""People posted at once. An urgent change waits for one batch of the backlog."""
ERASED_AT_ONCE = 16
CHECK_SECONDS = 5.0
"""How soon an idle head notices that its stream is gone."""
RENEWAL_SECONDS = 7 * DAY
"""A cluster's node that was away drops erased messages without overwriting them. A new stream rids it of them."""
SPARE_MESSAGES = 20_000
"""Notices of removal pile up, for doors that are away. Past this, and twice the roster, the stream is begun afresh."""


class Publisher:
    """Lasts until the first fault."""

    def __init__(self, feed: Feed, shelf: Shelf, gallery: Gallery, office: Office, refresh: Callable[[], None]) -> None:
        self._feed = feed
        self._shelf = shelf
        self._gallery = gallery
        self._office = office
        self._refresh = refresh
        self._posted: dict[int, str] = {}
        """The subject of each person's latest posting."""
        self._obsolete: deque[tuple[str, int]] = deque()
        self._to_erase = asyncio.Event()

    async def run(self) -> None:
        await self._feed.loaded.wait()
        maker = self._maker()
        try:
            await self._take_stock(await self._shelf.open(maker, self._most()))
            self._feed.in_step = True
            await self._shelf.announce()
            await until_one_ends(self._post(maker), self._erase())
        finally:
            self._feed.in_step = False

    def _maker(self) -> str:
        """The stream is begun afresh when this changes. New doors load fastest what is indexed as they would."""
        staggered = int(time.time()) + int(self._feed.token, 16)
        period = staggered // RENEWAL_SECONDS if self._shelf.replicas > 1 else 0
        return f"{PROTOCOL} {self._office.identity} {stamp_of(self._gallery.snapshot.basis)} {period}"

    def _most(self) -> int:
        return 2 * len(self._feed.wanted) + SPARE_MESSAGES

    async def _take_stock(self, listed: dict[str, int]) -> None:
        latest = await asyncio.to_thread(_latest, listed)
        self._posted = {person: label.subject for person, label in latest.items()}
        kept = set(self._posted.values())
        self._obsolete.extend(item for item in listed.items() if item[0] not in kept)
        feed = self._feed
        versions = {person: label.version for person, label in latest.items()}
        # Changes that the stream lacks come before people whom it lacks altogether: they may shut somebody out.
        feed.urgent.update({person: None for person in versions if versions[person] != feed.wanted.get(person)})
        feed.post_again(person for person in feed.wanted if person not in versions)

    async def _post(self, maker: str) -> None:
        feed = self._feed
        checked = time.monotonic()
        while True:
            if people := feed.take(BATCH):
                await self._post_batch(people)
            else:
                feed.stirred.clear()
                await wait(feed.stirred, CHECK_SECONDS)
            if time.monotonic() - checked >= CHECK_SECONDS and not feed.urgent:
                if maker != self._maker() or len(self._posted) > self._most():
                    raise AstrayError("the stream is to be begun afresh")
                await self._shelf.check()
                checked = time.monotonic()

    async def _post_batch(self, people: list[int]) -> None:
        feed = self._feed
        self._refresh()  # a door that was revoked before a change must not be able to read it
        labels = [Label(feed.token, each, feed.wanted.get(each), self._office.next_serial(), 1) for each in people]
        feed.serial = labels[-1].serial
        try:
            made = await asyncio.to_thread(self._made, labels, self._office.key(feed.token, feed.generation))
            await self._shelf.put(made)
        except BaseException:
            feed.urgent.update(dict.fromkeys(people))
            raise
        await self._shelf.announce()
        for label, _ in made:
            if old := self._posted.get(label.person):
                self._obsolete.append((old, Label.of(old).parts))
                self._to_erase.set()
            self._posted[label.person] = label.subject

    def _made(self, labels: list[Label], key: bytes) -> list[tuple[Label, list[bytes]]]:
        """Without those who have changed again since, and are about to be noted."""
        bodies = {}
        with self._gallery.transaction():
            for label in labels:
                person = records.as_seen(self._gallery.person(label.person), self._feed.groups)
                if records.version_of(person) == label.version:
                    bodies[label] = person and records.packed(person, self._gallery)
        office = self._office
        return [
            postings.posted(label, msgpack.packb((office.vouched(label.serial).voucher, body)), key, office.signer)
            for label, body in bodies.items()
        ]

    async def _erase(self) -> None:
        while True:
            while count := min(len(self._obsolete), ERASED_AT_ONCE):
                await all_of([self._shelf.erase(*self._obsolete.popleft()) for _ in range(count)])
            await self._to_erase.wait()
            self._to_erase.clear()


def _latest(listed: dict[str, int]) -> dict[int, Label]:
    """Each person's last posting that is there whole."""
    latest: dict[int, Label] = {}
    for subject, count in listed.items():
        with suppress(ValueError):
            label = Label.of(subject)
            if count == label.parts and label.serial >= latest.get(label.person, label).serial:
                latest[label.person] = label
    return latest
