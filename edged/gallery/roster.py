"""Finds people by id and by name, and lists them in order of name."""

import heapq
import math
import threading
from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from edged.gallery import cards
from edged.gallery.catalogue import Catalogue
from edged.gallery.circles import Circles, Numbers, circle_of
from edged.gallery.person import Person
from edged.gallery.segment import Segment


class Roster:
    """Any thread may read. The caller lets one thread at a time change it.

    The cards that were there at the start stay on disk, behind a catalogue. Those written since are in memory.
    """

    def __init__(self, segments: Sequence[Segment], removed: frozenset[int]) -> None:
        self._first = Catalogue(segments, removed)
        self._later: dict[int, bytes] = {}
        self._later_by_name: list[bytes] = []
        self._later_erase_at: dict[int, float] = {}
        self._lock = threading.Lock()

    def card(self, person_id: int) -> bytes | None:
        with self._lock:
            slot = self._first.slot_of(person_id)
            return self._later.get(person_id) if slot is None else self._first.card(slot)

    def person(self, person_id: int) -> Person | None:
        card = self.card(person_id)
        return cards.person_of(card) if card else None

    def named(self, name: str) -> Person | None:
        wanted = cards.encoded(name)
        with self._lock:
            place = bisect_left(self._later_by_name, wanted)
            likely = [*self._later_by_name[place : place + 1], *self._first.hashed_like(wanted)]
        return next((cards.person_of(card) for card in likely if cards.name_of(card) == wanted), None)

    def people(self, after: str, groups: frozenset[str] | None, search: str | None) -> Iterator[Person]:
        """Those who were there when the listing began, as each is when their turn comes."""
        start = cards.encoded(after) + b"\1"
        needle = cards.folded(search or "")
        slots = self._first.in_order(groups, needle)
        with self._lock:
            slots = slots[self._first.current[slots]]
            slots = slots[bisect_left(slots, start, key=self._first.card) :]
            later = self._later_by_name[bisect_left(self._later_by_name, start) :]
        first_ids = (int(self._first.ids[slot]) for slot in slots)
        later_ids = (cards.trailer_of(card)[1] for card in later if cards.fits(card, groups, needle))
        for card in heapq.merge(*(filter(None, map(self.card, ids)) for ids in (first_ids, later_ids))):
            if cards.fits(card, groups, needle):
                yield cards.person_of(card)

    def due(self, now: float) -> list[int]:
        with self._lock:
            later = [person_id for person_id, erase_at in self._later_erase_at.items() if erase_at <= now]
            return [*self._first.due(now), *later]

    def circles(self, circles: Circles) -> tuple[NDArray[np.int64], Numbers]:
        """Everybody's id in order, and the number of their circle."""
        ids, numbers = self._first.circles(circles)
        later = [
            circles.number(circle_of(each.groups, each.suspended))
            for each in map(cards.person_of, self._later.values())
        ]
        ids = np.concatenate([ids, np.fromiter(self._later, np.int64)])
        order = np.argsort(ids, kind="stable")
        return ids[order], np.concatenate([numbers, np.array(later, np.int32)])[order]

    def change(self, new: Sequence[bytes], gone: Sequence[int]) -> None:
        for person_id in gone:
            with self._lock:
                self._drop(person_id)
        for card in new:
            _, person_id, erase_at = cards.trailer_of(card)
            with self._lock:
                self._drop(person_id)
                self._later[person_id] = card
                insort(self._later_by_name, card)
                if erase_at < math.inf:
                    self._later_erase_at[person_id] = erase_at

    def _drop(self, person_id: int) -> None:
        if old := self._later.pop(person_id, None):
            del self._later_by_name[bisect_left(self._later_by_name, old)]
            self._later_erase_at.pop(person_id, None)
        elif (slot := self._first.slot_of(person_id)) is not None:
            self._first.current[slot] = False
