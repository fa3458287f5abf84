"""A card is a person's record as bytes, laid out so that a million can be sorted and searched without being parsed.

In order, with a zero byte after each of the first three:

    name      UTF-8, so that cards sort by name
    groups    a JSON array
    text      the name and the details' values, folded for searching
    fields    a msgpack array of the rest
    trailer   TRAILER
"""

import json
import math
import re
import struct
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import msgpack
import numpy as np
from numpy.typing import NDArray

from edged.gallery.person import Person

TRAILER = np.dtype([("entry", "<i8"), ("id", "<i8"), ("erase_at", "<f8")])
"""`entry` is the card's own id, from the same series as those of prints. `erase_at` is infinite for never."""
_TRAILER = struct.Struct("<qqd")
SUSPENDED_BYTES = re.compile(rb"\xc3[\x90-\x9f\xdc\xdd]")
"""msgpack's true before an array. Every suspended person's card has it, and few others, which saves parsing them."""


def card_of(person: Person, entry: int) -> bytes:
    if not person.name or "\0" in person.name:
        raise ValueError("A name is not empty, and holds no zero byte.")
    text = folded("\n".join([person.name, *person.details.values()]))
    times = (person.valid_from, person.valid_until, person.enrolled_at, person.changed_at)
    fields = msgpack.packb([dict(person.details), *times, person.suspended, person.distinct, person.sequence])
    trailer = _TRAILER.pack(entry, person.id, math.inf if person.erase_at is None else person.erase_at)
    return b"\0".join([encoded(person.name), json.dumps(person.groups).encode(), text, fields + trailer])


def person_of(card: bytes) -> Person:
    name, groups, _, fields = card[: -_TRAILER.size].split(b"\0", 3)
    _, person_id, erase_at = trailer_of(card)
    details, valid_from, valid_until, enrolled_at, changed_at, suspended, distinct, sequence = msgpack.unpackb(fields)
    return Person(
        id=person_id,
        name=name.decode(errors="surrogatepass"),
        groups=group_names(groups),
        details=details,
        valid_from=valid_from,
        valid_until=valid_until,
        erase_at=None if erase_at == math.inf else erase_at,
        suspended=suspended,
        enrolled_at=enrolled_at,
        changed_at=changed_at,
        distinct=tuple(distinct),
        sequence=sequence,
    )


def trailer_of(card: bytes) -> tuple[int, int, float]:
    return _TRAILER.unpack(card[-_TRAILER.size :])


def trailers(cards: Sequence[bytes]) -> NDArray[np.void]:
    return np.frombuffer(b"".join([card[-_TRAILER.size :] for card in cards]), TRAILER)


def current(
    cards: list[bytes], found: NDArray[np.void], removed: frozenset[int]
) -> tuple[list[bytes], NDArray[np.void]]:
    """Of one segment's cards and their trailers, each person's last, unless that is removed."""
    _, from_end = np.unique(found["id"][::-1], return_index=True)
    rows = np.sort(len(cards) - 1 - from_end)
    rows = rows[~np.isin(found["entry"][rows], np.fromiter(removed, np.int64))]
    return cards if len(rows) == len(cards) else [cards[row] for row in rows.tolist()], found[rows]


def split(stored: bytes) -> list[bytes]:
    """Cards are stored one after another, each as msgpack's bytes."""
    unpacker = msgpack.Unpacker(max_buffer_size=len(stored) + 1)
    unpacker.feed(stored)
    return list(unpacker)


def name_of(card: bytes) -> bytes:
    return card[: card.index(0)]


def fits(card: bytes, groups: frozenset[str] | None, needle: bytes) -> bool:
    _, stated, text, _ = card.split(b"\0", 3)
    return needle in text and (groups is None or not groups.isdisjoint(group_names(stated)))


@lru_cache(4096)
def group_names(stated: bytes) -> tuple[str, ...]:
    return tuple(json.loads(stated))


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def folded(text: str) -> bytes:
    """Without case or accents, so that "zoe" finds "Zoë"."""
    if not text.isascii():
        text = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return encoded(text.casefold().replace("\0", " "))
