"""Where the cards of an opened gallery are, in about 35 bytes a person. A card's slot is its place in these arrays."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edged.core.memory import give_back
from edged.gallery import cards
from edged.gallery.circles import Circles, Numbers, circle_of
from edged.gallery.segment import Segment, segment_of

Slots: TypeAlias = NDArray[np.int32]
_HASH_MASK = 2**32 - 1


class Catalogue:
    def __init__(self, segments: Sequence[Segment], removed: frozenset[int]) -> None:
        self._segments = list(segments)
        numbers: dict[tuple[bytes, bool], int] = {}
        pieces = [_indexed([], cards.trailers([]), numbers)]
        pieces += [_indexed(*cards.current(*segment.cards(), removed), numbers) for segment in segments]
        trailers, self._hashes, circles = map(np.concatenate, zip(*pieces, strict=True))
        self.ids: NDArray[np.int64] = trailers["id"].copy()
        self.current = np.ones(len(self.ids), np.bool_)
        """False once a card is replaced or removed, after which it may be erased."""
        self._entries = trailers["entry"].copy()
        self._by_id = _Sorted(self.ids)
        self._by_hash = _Sorted(self._hashes)
        self._groups = [circle_of(cards.group_names(groups), suspended) for groups, suspended in numbers]
        self._circles = circles.astype(np.min_scalar_type(len(numbers)))
        self._mortal = np.flatnonzero(np.isfinite(trailers["erase_at"])).astype(np.int32)
        self._erase_at = trailers["erase_at"][self._mortal]

    def slot_of(self, person_id: int) -> int | None:
        return next((slot for slot in self._by_id.slots(person_id) if self.current[slot]), None)

    def card(self, slot: int) -> bytes:
        """The slot is current."""
        entry = int(self._entries[slot])
        card = self._segments[segment_of(entry)].card(entry)
        assert card is not None
        return card

    def hashed_like(self, name: bytes) -> list[bytes]:
        return [self.card(slot) for slot in self._by_hash.slots(hash(name) & _HASH_MASK) if self.current[slot]]

    def due(self, now: float) -> list[int]:
        due: list[int] = self.ids[self._mortal[(self._erase_at <= now) & self.current[self._mortal]]].tolist()
        return due

    def circles(self, circles: Circles) -> tuple[NDArray[np.int64], Numbers]:
        """In order of id."""
        slots = self._by_id.order[self.current[self._by_id.order]]
        numbers = np.array([circles.number(groups) for groups in self._groups], np.int32)
        return self.ids[slots], numbers[self._circles[slots]]

    def in_order(self, groups: frozenset[str] | None, needle: bytes) -> Slots:
        """By name. Some may not be current."""
        if groups is None and not needle:
            return self._by_name
        wanted = np.zeros(len(self.ids), np.bool_)
        if needle:
            for found, slots in self._read():
                rows = [row for row, card in enumerate(found) if needle in card and cards.fits(card, None, needle)]
                wanted[slots[rows]] = True
        if groups is not None:
            inside = np.array([not groups.isdisjoint(own) for own in self._groups], np.bool_)[self._circles]
            wanted = wanted & inside if needle else inside
        return self._by_name[wanted[self._by_name]]

    @cached_property
    def _by_name(self) -> Slots:
        """Sorted when it is first needed, and by numpy, so that neither a start nor a search waits for it."""
        by_name = self._sorted_by_name()
        give_back()
        return by_name

    def _sorted_by_name(self) -> Slots:
        pieces = [(np.empty(0, "S1"), np.empty(0, np.int32))]
        pieces += [(np.array(list(map(cards.name_of, found)), "S"), slots) for found, slots in self._read()]
        names, slots = map(np.concatenate, zip(*pieces, strict=True))
        by_name: Slots = slots[np.argsort(names, kind="stable")]
        return by_name

    def _read(self) -> Iterator[tuple[list[bytes], Slots]]:
        """Each segment's cards that have a slot, and their slots."""
        for segment in self._segments if len(self.ids) else ():
            found, trailers = segment.cards()
            slots = self._entries.searchsorted(trailers["entry"]).clip(max=len(self.ids) - 1).astype(np.int32)
            known = self._entries[slots] == trailers["entry"]
            yield found if known.all() else [found[row] for row in np.flatnonzero(known)], slots[known]


class _Sorted:
    def __init__(self, keys: NDArray[Any]) -> None:
        self.order = np.argsort(keys).astype(np.int32)
        self._keys = memoryview(keys.data)
        self._order = memoryview(self.order.data)

    def slots(self, key: int) -> Iterator[int]:
        place = bisect_left(self._order, key, key=self._keys.__getitem__)
        while place < len(self._order) and self._keys[self._order[place]] == key:
            yield self._order[place]
            place += 1


def _indexed(
    found: list[bytes], trailers: NDArray[np.void], numbers: dict[tuple[bytes, bool], int]
) -> list[NDArray[Any]]:
    """The cards' trailers, the hashes of their names, and a number for their circle."""
    hashes, circles = [], []
    for card in found:
        name, groups, rest = card.split(b"\0", 2)
        suspended = cards.SUSPENDED_BYTES.search(rest) is not None and cards.person_of(card).suspended
        hashes.append(hash(name))
        circles.append(numbers.setdefault((groups, suspended), len(numbers)))
    return [trailers, np.array(hashes, np.int64).astype(np.uint32), np.array(circles, np.int32)]
