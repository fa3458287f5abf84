"""What the doors of one set of groups should hold, now and lately."""

import asyncio
import itertools
import time
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from edged.fleet.holdings import Holdings
from edged.fleet.records import as_seen, version_of
from edged.fleet.registry import Audience
from edged.gallery.gallery import Gallery
from edged.gallery.person import Person

REMEMBERED = 2048
"""Earlier states. A door that is further behind proves nothing until it has caught up."""
LOADED_AT_ONCE = 200


class Past(NamedTuple):
    ended: float
    """On the monotonic clock."""
    serial: int
    """Of the last posting that had been numbered by then."""


class Feed:
    """Used on the head's event loop alone."""

    def __init__(self, token: str, audience: Audience, serial: int) -> None:
        self.token = token
        self.groups = None if audience.groups is None else frozenset(audience.groups)
        self.generation = audience.generation
        self.serial = serial
        self.wanted = Holdings()
        self.loaded = asyncio.Event()
        self.stirred = asyncio.Event()
        self.urgent: OrderedDict[int, None] = OrderedDict()
        """People to post because they have just changed."""
        self.backlog: OrderedDict[int, None] = OrderedDict()
        """People to post because the stream, or a door, lacks them."""
        self.in_step = False
        """The stream has everybody but those two."""
        self._past: OrderedDict[bytes, Past] = OrderedDict()

    async def load(self, gallery: Gallery) -> None:
        """Changes are noted meanwhile, and outrank what the pass over the gallery may still say."""
        for count, person in enumerate(gallery.people(groups=self.groups)):
            if person.id not in self.urgent:
                self.wanted.set(person.id, version_of(as_seen(person, self.groups)))
            if count % LOADED_AT_ONCE == 0:
                await asyncio.sleep(0)
        self.loaded.set()

    def note(self, touched: Mapping[int, Person | None]) -> None:
        loaded = self.loaded.is_set()
        before = self.wanted.digest() if loaded else None
        for person_id, person in touched.items():
            if self.wanted.set(person_id, version_of(as_seen(person, self.groups))) or not loaded:
                self.urgent[person_id] = None
                self.stirred.set()
        if before and before != self.wanted.digest():
            self._past.pop(before, None)
            self._past[before] = Past(time.monotonic(), self.serial)
            if len(self._past) > REMEMBERED:
                self._past.popitem(last=False)

    def behind(self, digest: bytes) -> tuple[float, int] | None:
        """For how many seconds that state has been outdated, and its serial. None if it is no state that is known."""
        if not self.loaded.is_set():
            return None
        if digest == self.wanted.digest():
            return 0.0, self.serial
        past = self._past.get(digest)
        return past and (time.monotonic() - past.ended, past.serial)

    def take(self, count: int) -> list[int]:
        """The next people to post."""
        taken = list(itertools.islice(self.urgent or self.backlog, count))
        for person in taken:
            self.urgent.pop(person, None)
            self.backlog.pop(person, None)
        return taken

    def post_again(self, people: Iterable[int]) -> None:
        self.backlog.update(dict.fromkeys(people))
        self.stirred.set()
