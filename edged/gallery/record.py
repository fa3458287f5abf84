"""A subject's record."""

import secrets
import time
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Record:
    """Times are Unix seconds. Fields are stored by name, so a new one with a default needs no new format."""

    id: int
    name: str
    groups: tuple[str, ...] = ()
    details: Mapping[str, str] = field(default_factory=dict)
    valid_from: float | None = None
    valid_until: float | None = None
    erase_at: float | None = None
    suspended: bool = False
    cards: tuple[str, ...] = field(default=(), repr=False)
    pin_hash: bytes = field(default=b"", repr=False)
    pin_unlocks: int = 0
    """How often an operator has unlocked the PIN. Each daemon counts its own wrong guesses, and follows this."""
    duress_finger: int | None = None
    enrolled_at: float = field(default_factory=time.time)
    changed_at: float = field(default_factory=time.time)
    distinct: tuple[int, ...] = ()
    """The ids of those who have been settled to be other people."""
    sequence: int = 0
    """Of the last change to the record or its prints. The gallery sets it."""


def new_id() -> int:
    return secrets.randbelow(2**63 - 1) + 1


def folded(text: str) -> bytes:
    """Without case or accents, so that "zoe" finds "Zoë"."""
    if not text.isascii():
        text = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return text.casefold().replace("\0", " ").encode(errors="surrogatepass")
