"""The kinds of value that requests are made of, each with its limits."""

import unicodedata
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from edged.api.factors import combination
from edged.api.names import tidied
from edged.api.wire import LEAST_DPI, MOST_DPI

DAY = 86_400
"""Seconds in a day."""
MOST_LISTED = 10_000
MOST_SUBJECT_BYTES = 255
MOST_GROUP_BYTES = 64
MOST_GROUPS = 64
MOST_DETAILS = 32
MOST_DETAIL_NAME_BYTES = 64
MOST_DETAIL_BYTES = 1000
MOST_CARDS = 16
MOST_CARD_BYTES = 64
LEAST_PIN_DIGITS, MOST_PIN_DIGITS = 4, 12
MOST_HOURS_BYTES = 1000
SLAPS = (13, 14, 15)


def _text(text: str, what: str, most_bytes: int, least_bytes: int = 1) -> str:
    """The checked text in composed form, so that composed and decomposed letters are one spelling."""
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text):
        raise ValueError(f"{what} has no control characters")
    text = unicodedata.normalize("NFC", text)
    if not least_bytes <= len(text.encode()) <= most_bytes:
        raise ValueError(f"{what} is {least_bytes} to {most_bytes:,} bytes of UTF-8")
    return text


def subject_name(text: str) -> str:
    """The checked name.

    It is not tidied, because a gallery may hold one with a stray space, which must stay in reach.
    """
    return _text(text, "a subject", MOST_SUBJECT_BYTES)


def group_name(text: str) -> str:
    return _text(tidied(text), "a group's name", MOST_GROUP_BYTES)


def card_number(text: str) -> str:
    return _text(tidied(text), "a card", MOST_CARD_BYTES)


def _pin(text: str) -> str:
    if not (text.isascii() and text.isdigit() and LEAST_PIN_DIGITS <= len(text) <= MOST_PIN_DIGITS):
        raise ValueError(f"a PIN is {LEAST_PIN_DIGITS} to {MOST_PIN_DIGITS} digits")
    return text


def _details(details: dict[str, str]) -> dict[str, str]:
    checked = {
        _text(tidied(name), "a detail's name", MOST_DETAIL_NAME_BYTES): _text(value, "a detail", MOST_DETAIL_BYTES, 0)
        for name, value in details.items()
    }
    if len(checked) < len(details):
        raise ValueError("two details have one name")
    return checked


def _moment(text: object) -> datetime:
    """A time with no zone is refused: the sender's clock and the daemon's may be hours apart."""
    try:
        if isinstance(text, str) and (moment := datetime.fromisoformat(text.upper())).tzinfo:
            return datetime.fromtimestamp(moment.timestamp(), UTC)
    except (OverflowError, ValueError):
        pass
    raise ValueError("it must be an RFC 3339 time with its zone, such as 2027-01-08T17:00:00+01:00")


def rfc3339(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def shown_id(subject_id: int) -> str:
    return f"{subject_id:016x}"


def _position(code: int) -> int:
    if code > 10 and code not in SLAPS:
        raise ValueError("it must be a position from 0 to 10, or 13, 14 or 15 for a slap")
    return code


Subject = Annotated[str, Field(max_length=4 * MOST_SUBJECT_BYTES), AfterValidator(subject_name)]
SubjectId = Annotated[str, Field(pattern="^[0-7][0-9a-f]{15}$")]
Group = Annotated[str, Field(max_length=4 * MOST_GROUP_BYTES), AfterValidator(group_name)]
Groups = Annotated[list[Group], Field(max_length=MOST_GROUPS), AfterValidator(lambda groups: sorted(set(groups)))]
Among = Annotated[Groups, Field(min_length=1)]
"""The groups to search. An empty list could mean nobody or everybody, so it is refused."""
Card = Annotated[str, Field(max_length=4 * MOST_CARD_BYTES), AfterValidator(card_number)]
Cards = Annotated[list[Card], Field(max_length=MOST_CARDS), AfterValidator(lambda cards: sorted(set(cards)))]
Pin = Annotated[str, AfterValidator(_pin)]
Combinations = Annotated[
    list[Annotated[str, Field(max_length=64), AfterValidator(combination)]],
    Field(min_length=1, max_length=16),
    AfterValidator(lambda combinations: list(dict.fromkeys(combinations))),
]
HoursText = Annotated[
    str,
    Field(max_length=4 * MOST_HOURS_BYTES),
    AfterValidator(lambda text: _text(tidied(text), "the text of hours", MOST_HOURS_BYTES)),
]
Country = Annotated[str, Field(pattern="^[A-Za-z]{2}$"), AfterValidator(str.upper)]
Word = Annotated[str, Field(max_length=4 * MOST_DETAIL_BYTES)]
Details = Annotated[dict[Word, Word], Field(max_length=MOST_DETAILS), AfterValidator(_details)]
Time = Annotated[datetime, BeforeValidator(_moment)]
Finger = Annotated[int, Field(ge=0, le=10)]
FingerOrSlap = Annotated[int, Field(ge=0, le=max(SLAPS)), AfterValidator(_position)]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
Dpi = Annotated[float, Field(ge=LEAST_DPI, le=MOST_DPI)]
Rate = Annotated[float, Field(gt=0, lt=1)]
Quality = Annotated[int, Field(ge=0, le=100)]
Limit = Annotated[int, Field(ge=1, le=MOST_LISTED)]
Position = Annotated[int, Field(ge=0, lt=2**63)]
"""A position in the journal."""
Side = Annotated[int, Field(ge=1)]


def _device_name(name: str) -> str:
    if not (name[:1].isalnum() or name.startswith("_")) or not all(c.isalnum() or c in "_.-" for c in name):
        raise ValueError("a device's name is letters, digits, '.', '_' and '-', and starts with a letter or a digit")
    return name


DeviceName = Annotated[str, Field(max_length=64), AfterValidator(_device_name)]
