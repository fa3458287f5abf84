"""Everybody's card in memory, by id and in order of name."""

import math
import threading
from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from edged.gallery import cards
from edged.gallery.circles import Circles, Numbers
from edged.gallery.person import Person

CARDS_AT_ONCE = 512
"""What a listing takes in one hold of the lock."""


class Roster:
    """Any thread may read. The caller lets one thread at a time change it."""

    def __init__(self, everybody: list[bytes]) -> None:
        # Those present at the start are found through arrays, in a fifth of the memory that a dictionary takes.
        trailers = cards.trailers(everybody)
        order = np.argsort(trailers["id"])
        self._ids = trailers["id"][order]
        self._erase_at = trailers["erase_at"][order]
        self._cards: NDArray[np.object_] = np.array(everybody, object)[order]
        self._later: dict[int, bytes] = {}
        self._later_erase_at: dict[int, float] = {}
        self._by_name = sorted(everybody)
        self._lock = threading.Lock()

    def card(self, person_id: int) -> bytes | None:
        row = self._row(person_id)
        return self._later.get(person_id) if row is None else self._cards[row]

    def person(self, person_id: int) -> Person | None:
        card = self.card(person_id)
        return cards.person_of(card) if card else None

    def named(self, name: str) -> Person | None:
        start = cards.encoded(name) + b"\0"
        found = self._from(start, 1)
        return cards.person_of(found[0]) if found and found[0].startswith(start) and "\0" not in name else None

    def people(self, after: str, groups: frozenset[str] | None, search: str | None) -> Iterator[Person]:
        start = cards.encoded(after) + b"\1"
        needle = cards.folded(search or "")
        while batch := self._from(start, CARDS_AT_ONCE):
            for card in [card for card in batch if needle in card] if needle else batch:
                _, stated, text, _ = card.split(b"\0", 3)
                if needle in text and (groups is None or not groups.isdisjoint(cards.group_names(stated))):
                    yield cards.person_of(card)
            start = batch[-1].partition(b"\0")[0] + b"\1"

    def due(self, now: float) -> list[int]:
        with self._lock:
            later = [person_id for person_id, erase_at in self._later_erase_at.items() if erase_at <= now]
            return [*self._ids[self._erase_at <= now].tolist(), *later]

    def circles(self, circles: Circles) -> tuple[NDArray[np.int64], Numbers]:
        """Everybody's id in order, and the number of their circle."""
        rows = np.flatnonzero(self._cards.astype(np.bool_))
        ids = np.concatenate([self._ids[rows], np.fromiter(self._later, np.int64)])
        stated = [card.split(b"\0", 2)[1] for card in (*self._cards[rows], *self._later.values())]
        numbers = {groups: circles.number(cards.group_names(groups)) for groups in set(stated)}
        order = np.argsort(ids, kind="stable")
        return ids[order], np.fromiter(map(numbers.get, stated), np.int32)[order]

    def change(self, new: Sequence[bytes], gone: Sequence[int]) -> None:
        for person_id in gone:
            self._put(person_id, None, math.inf)
        for card in new:
            _, person_id, erase_at = cards.trailer_of(card)
            self._put(person_id, card, erase_at)

    def _put(self, person_id: int, card: bytes | None, erase_at: float) -> None:
        with self._lock:
            if old := self.card(person_id):
                del self._by_name[bisect_left(self._by_name, old)]
            if card:
                insort(self._by_name, card)
            if (row := self._row(person_id)) is not None:
                self._cards[row] = card
                self._erase_at[row] = erase_at
                return
            self._later_erase_at.pop(person_id, None)
            if erase_at < math.inf:
                self._later_erase_at[person_id] = erase_at
            if card:
                self._later[person_id] = card
            else:
                self._later.pop(person_id, None)

    def _row(self, person_id: int) -> int | None:
        if not 0 < person_id < 2**63:
            return None
        row = int(self._ids.searchsorted(person_id))
        return row if row < len(self._ids) and self._ids[row] == person_id else None

    def _from(self, start: bytes, count: int) -> list[bytes]:
        with self._lock:
            first = bisect_left(self._by_name, start)
            return self._by_name[first : first + count]
