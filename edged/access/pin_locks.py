"""Wrong guesses lock a PIN for growing times."""

import hashlib
import os
import threading
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from edged.access.pins import SALT_BYTES, is_pin
from edged.api.fields import DAY
from edged.gallery.record import Record

FREE_GUESSES = 5
FIRST_SECONDS, LONGEST_SECONDS = 60, DAY
"""The first lock and the longest. Each further wrong guess doubles the time."""
REMEMBERED_SECONDS = 30 * DAY
"""How long wrong guesses count after the last of them."""
MOST_CARDS = 256
"""Most cards whose wrong guesses are counted. They cannot push out a PIN's own count."""
CARD = "card "

Guess: TypeAlias = Literal["right", "wrong", "card_locked", "pin_locked"]


class Lock(NamedTuple):
    wrong: int = 0
    """The wrong guesses in a row."""
    last: float = 0
    """When the last of them was made."""

    @property
    def until(self) -> float:
        if self.wrong < FREE_GUESSES:
            return 0
        doublings = min(self.wrong - FREE_GUESSES, LONGEST_SECONDS.bit_length())
        return self.last + min(FIRST_SECONDS << doublings, LONGEST_SECONDS)


class PinLocks:
    """The locks of one daemon. Times are those that are known to have passed, so setting the clock ends none.

    A wrong guess counts twice. The PIN's count stops guessing. The card's is kept alike whether or not anybody holds
    the card, so its lock is the only one that a scanner may be told of.
    """

    def __init__(self, saved: Mapping[str, Any], save: Callable[[Mapping[str, Any]], None]) -> None:
        """`save` returns once its argument, the next start's `saved`, is on disk."""
        self._locks = {key: Lock(*lock) for key, lock in saved.get("locks", {}).items()}
        self._secret: bytes = saved.get("secret") or os.urandom(SALT_BYTES)
        self._save = save
        self._guessing = threading.Lock()

    def seconds_left(self, record: Record, passed: float) -> float:
        return max(self._until(_key(record)) - passed, 0)

    def guess(self, pin: str, record: Record | None, card: str | None, passed: float) -> Guess:
        """Tries a subject's PIN. `card` is None if a finger has shown who they are."""
        pin_hash = record.pin_hash if record else b""
        pin_key = _key(record) if record and pin_hash else None
        card_key = self._card_key(card, pin_key) if card else None
        with self._guessing:
            if passed < self._until(card_key):
                return "card_locked"
            is_locked = passed < self._until(pin_key)
            is_right = is_pin(pin, pin_hash) and not is_locked  # in this order, so that a lock takes as long
            self._count([key for key in (card_key, None if is_locked else pin_key) if key], is_right, passed)
        return "pin_locked" if is_locked else "right" if is_right else "wrong"

    def _until(self, key: str | None) -> float:
        return self._locks.get(key or "", Lock()).until

    def _count(self, keys: list[str], is_right: bool, passed: float) -> None:
        if is_right and self._locks.keys().isdisjoint(keys):
            return
        kept = {key: lock for key, lock in self._locks.items() if lock.last > passed - REMEMBERED_SECONDS}
        for key in keys:
            wrong = kept.pop(key, Lock()).wrong + 1
            if not is_right:
                kept[key] = Lock(wrong, passed)
        for key in [key for key in kept if key.startswith(CARD)][:-MOST_CARDS]:
            del kept[key]
        self._locks = kept
        self._save({"secret": self._secret, "locks": kept})

    def _card_key(self, card: str, pin_key: str | None) -> str:
        """So short a hash that no card can be read from it. Without the secret, a scanner could make two collide."""
        return CARD + hashlib.blake2b(f"{pin_key} {card}".encode(), key=self._secret, digest_size=3).hexdigest()


def _key(record: Record) -> str:
    """Stands for one PIN until it is unlocked, so that a new PIN, or an unlocked one, has no wrong guesses."""
    return f"{record.pin_hash[: SALT_BYTES // 2].hex()} {record.pin_unlocks}"
