"""Who is held, each in which version, as a hash tree of two levels: equal digests mean equal rosters."""

import hashlib
import struct
from collections.abc import Iterator

BUCKETS = 256
"""Trades the cost of hashing one bucket again after a change against the size of the list of their hashes."""
HASH_BYTES = 16
_PAIR = struct.Struct(f">Q{HASH_BYTES}s")


def hashed(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:HASH_BYTES]


class Holdings:
    def __init__(self) -> None:
        self._buckets: list[dict[int, bytes]] = [{} for _ in range(BUCKETS)]
        self._hashes = [b""] * BUCKETS
        self._changed = set(range(BUCKETS))
        self._digest = b""

    def __len__(self) -> int:
        return sum(map(len, self._buckets))

    def __iter__(self) -> Iterator[int]:
        return (person for bucket in self._buckets for person in bucket)

    def get(self, person: int) -> bytes | None:
        return self._buckets[person % BUCKETS].get(person)

    def set(self, person: int, version: bytes | None) -> bool:
        """None takes the person out. Returns whether anything changed."""
        if self.get(person) == version:
            return False
        number = person % BUCKETS
        if version is None:
            del self._buckets[number][person]
        else:
            self._buckets[number][person] = version
        self._changed.add(number)
        return True

    def digest(self) -> bytes:
        if self._changed:
            for number in self._changed:
                self._hashes[number] = hashed(self.listing(number))
            self._changed.clear()
            self._digest = hashed(b"".join(self._hashes))
        return self._digest

    def hashes(self) -> list[bytes]:
        self.digest()
        return list(self._hashes)

    def listing(self, number: int) -> bytes:
        return b"".join([_PAIR.pack(*pair) for pair in sorted(self._buckets[number].items())])

    def compare(self, number: int, listing: bytes) -> tuple[list[int], list[int]]:
        """Those whom another's listing of a bucket lacks or has in another version, and those it should not have."""
        theirs = dict(_PAIR.iter_unpack(listing[: len(listing) - len(listing) % _PAIR.size]))
        ours = self._buckets[number]
        lacking = [person for person, version in ours.items() if theirs.get(person) != version]
        return lacking, [person for person in theirs if person not in ours]
