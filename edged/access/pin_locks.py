"""Wrong guesses lock a PIN for growing times."""

import hashlib
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from edged.access.pins import SALT_BYTES, is_pin
from edged.api.fields import DAY
from edged.gallery.record import Record

FREE_GUESSES = 5
FIRST_SECONDS, LONGEST_SECONDS = 60, DAY
"""The first lock and the longest. Each further wrong guess doubles the time."""
REMEMBERED_SECONDS = 30 * DAY
"""How long wrong guesses count after the last of them."""
MOST_DECOYS = 256
"""Most locks that are kept for cards that no PIN opens. They cannot push out a real one."""
DECOY = "card "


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
    """The locks of one daemon. Times are those that are known to have passed, so setting the clock ends none."""

    def __init__(self, saved: Mapping[str, Sequence[Any]], save: Callable[[Mapping[str, Lock]], None]) -> None:
        """`save` returns once the locks are on disk."""
        self._locks = {key: Lock(*lock) for key, lock in saved.items()}
        self._save = save
        self._guessing = threading.Lock()

    def seconds_left(self, record: Record, passed: float) -> float:
        return max(self._locks.get(_key(record), Lock()).until - passed, 0)

    def guess(self, pin: str, record: Record | None, card: str, passed: float) -> Literal["right", "wrong", "locked"]:
        """Tries a subject's PIN. A card that no PIN opens is locked alike, so that a lock tells nothing of a card."""
        pin_hash = record.pin_hash if record else b""
        key = _key(record) if record and pin_hash else _decoy_key(card)
        with self._guessing:
            lock = self._locks.get(key, Lock())
            if passed < lock.until:
                return "locked"
            is_right = is_pin(pin, pin_hash)
            if lock.wrong or not is_right:
                kept = {each: own for each, own in self._locks.items() if own.last > passed - REMEMBERED_SECONDS}
                wrong = kept.pop(key, Lock()).wrong + 1
                kept |= {} if is_right else {key: Lock(wrong, passed)}
                for decoy in [each for each in kept if each.startswith(DECOY)][:-MOST_DECOYS]:
                    del kept[decoy]
                self._locks = kept
                self._save(kept)
        return "right" if is_right else "wrong"


def _key(record: Record) -> str:
    """Stands for one PIN until it is unlocked, so that a new PIN, or an unlocked one, has no wrong guesses."""
    return f"{record.pin_hash[: SALT_BYTES // 2].hex()} {record.pin_unlocks}"


def _decoy_key(card: str) -> str:
    """So short a hash that no card can be read from it."""
    return DECOY + hashlib.blake2b(card.encode(), digest_size=3).hexdigest()
