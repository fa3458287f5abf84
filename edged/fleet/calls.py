"""A door calls the head with a report, and the head answers with its word. No third party can read or write either."""

from typing import Annotated, Any, Self

from pydantic import Field, ValidationError

from edged.fleet.charter import Charter
from edged.fleet.documents import Document
from edged.fleet.holdings import BUCKETS

PROTOCOL = 1
"""Rises when a report, a word, a posting or a record changes so that another version would misread it."""
MOST_EVENTS = 500
MOST_LETTERS = 300
LATE_SECONDS = 2.0
"""A door that has read all there is, and still lacks a change this old, will not get it from the stream."""
LAST_TIME = 253_402_300_000
"""In the year 9999. A later time could not be shown."""

Text = Annotated[str, Field(max_length=64)]
Sentence = Annotated[str, Field(max_length=MOST_LETTERS)]
Count = Annotated[int, Field(ge=0, lt=2**63)]


class Envelope(Document):
    """The same in every version, so that a door and a head can always tell why they cannot work together."""

    protocol: int = PROTOCOL
    charter: Charter
    """The latest that the sender knows."""
    sealed: bytes = b""


class Serial(Document):
    number: Count = 0
    voucher: bytes = b""
    """The head's own mark on the number, so that a head which has forgotten it can believe a door."""


class Visit(Document):
    """An event of a door's journal, as far as the head believes that one can go."""

    sequence: Count
    time: Annotated[float, Field(ge=0, le=LAST_TIME)]
    op: Text
    device: Text
    outcome: Text
    subject: Count | None = None
    other: Count | None = None
    score: float | None = None
    threshold: float | None = None
    reason: Text | None = None
    quality: Annotated[int, Field(ge=0, le=255)] | None = None
    note: Sentence | None = None

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        """One event that the head would refuse must not hold up all that follow it."""
        try:
            return cls(**fields | {"note": fields["note"] and fields["note"][:MOST_LETTERS]})
        except ValidationError:
            return cls(sequence=fields["sequence"], time=0, op="unknown", device="unknown", outcome="damaged")


class Report(Document):
    nonce: Annotated[bytes, Field(max_length=32)]
    token: bytes
    """From the head's last word. A report without it may be a replay, and is only answered."""
    version: Text
    model: Text
    clock: float
    problem: Sentence | None
    people: Count
    digest: bytes
    serial: Serial
    loaded: bool
    drained: bool
    """It has read all that the broker has for it."""
    listings: Annotated[list[tuple[Annotated[int, Field(ge=0, lt=BUCKETS)], bytes]], Field(max_length=BUCKETS)]
    """Of buckets that differ from the head's."""
    journal: Text
    after: Count
    """The events follow this one. A restored head may have less, and would be left with a gap."""
    events: Annotated[list[Visit], Field(max_length=MOST_EVENTS)]
    escrow: bytes
    """The hash of the one that it holds."""


class Proof(Document):
    """The reported digest is that of the head's whole roster for the door."""

    behind: float
    """As it stood this many seconds ago."""
    serial: Serial
    """Postings up to here are part of that state, or were overtaken by it."""
    escrow: bytes | None


class Word(Document):
    nonce: bytes
    token: bytes
    counted: bool = True
    """False if the report lacked the token."""
    keys: tuple[bytes, ...]
    proof: Proof | None = None
    hashes: list[bytes]
    """Of the head's buckets, if the broker has not brought the door to the head's state."""
    strays: list[int]
    """People in the door's listings whom it must not hold."""
    passed: float | None = None
    """A time that the head knows to have passed, for a door whose clock was never set."""
    absorbed: int | None = None
    """The last of the door's events that is in the head's journal."""
