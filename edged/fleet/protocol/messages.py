"""A replica's request and the head's reply. Both are encrypted with a key that only those two have."""

from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, ValidationError

from edged.core import cipher
from edged.fleet.protocol.charter import Charter
from edged.fleet.protocol.documents import Document

PROTOCOL = 3
"""The protocol's version. It rises when another version would misread a message, or ignore a rule in a record."""
LEAST_PAGE_BYTES = 4 * 1024
MOST_PAGE_BYTES = 512 * 1024
"""The largest page. A broker takes messages of 1 MB by default, and a page may run over by one print."""
MOST_EVENTS = 500
MOST_WANTED = 1000
MOST_LETTERS = 300
LAST_TIME = 253_402_300_000
"""A time in the year 9999. A later one could not be shown."""

Text = Annotated[str, Field(max_length=64)]
Sentence = Annotated[str, Field(max_length=MOST_LETTERS)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Position = tuple[Count, Count]
"""A place in the head's changes: a sequence, and a subject's id."""
START = (0, 0)


class Envelope(Document):
    """The outside of every message. It is the same in every version, so each side can name a mismatch."""

    protocol: int = PROTOCOL
    charter: Charter
    """The latest charter that the sender knows."""
    sealed: bytes = b""


class Encrypted(Document):
    """A message that travels inside an envelope. Its class is authenticated, so a request cannot pass for a reply."""

    def encrypted(self, key: bytes) -> bytes:
        return cipher.encrypt(key, self.packed(), self._purpose())

    @classmethod
    def decrypted(cls, key: bytes, sealed: bytes) -> Self:
        """Raises ValueError for bytes that no holder of the key wrote."""
        return cls.unpacked(cipher.decrypt(key, sealed, cls._purpose()) or b"")

    @classmethod
    def _purpose(cls) -> bytes:
        return f"{cls.__name__} {PROTOCOL}".encode()


class Terms(Document):
    """What the head's operator has set for one door."""

    groups: list[str] | None
    """The groups that the door holds. None is everybody."""
    offline_days: Annotated[float, Field(gt=0)]


class Cursors(Document):
    """How far a replica has read the head's changes. It reads them twice, so that withdrawals can overtake."""

    history: Text
    """The head's term and its gallery's epoch. Positions in another history mean nothing."""
    withdrawals: Position
    versions: Position


class DoorEvent(Document):
    """An event of a door's journal, within the bounds that the head accepts."""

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
    finger: Annotated[int, Field(ge=0, le=255)] | None = None
    factors: Annotated[list[Text], Field(max_length=8)] | None = None
    duress: bool | None = None

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        """An event that the head would refuse becomes a damaged one, so that it does not hold up those after it."""
        try:
            return cls(**fields | {"note": fields["note"] and fields["note"][:MOST_LETTERS]})
        except ValidationError:
            return cls(sequence=fields["sequence"], time=0, op="unknown", device="unknown", outcome="damaged")


class Want(NamedTuple):
    """A subject that a replica asks for."""

    subject: Count
    held: list[bytes] | None
    """The keys of the subject's prints that the replica has. None asks for the record alone."""


class Request(Encrypted):
    nonce: Annotated[bytes, Field(max_length=32)]
    token: bytes
    """The token of the head's last reply. A request without it may be a replay, and only gets the token."""
    page_bytes: Annotated[int, Field(ge=LEAST_PAGE_BYTES, le=MOST_PAGE_BYTES)]
    cursors: Cursors | None
    wanted: Annotated[list[Want], Field(max_length=MOST_WANTED)]
    digest: bytes
    """The digest of what the replica holds."""
    proof_age: Annotated[float, Field(ge=0)] | None
    """Seconds since the head's state was one that the replica has. None until it has loaded."""
    escrow_hash: bytes
    timetable_hash: Annotated[bytes, Field(max_length=32)]
    version: Text
    model: Text
    clock: float
    problem: Sentence | None
    subjects: Count
    journal: Text
    events_after: Count
    """The sequence that `events` follow. A restored head may have less, and would be left with a gap."""
    events: Annotated[list[DoorEvent], Field(max_length=MOST_EVENTS)]


class Changes(Document):
    """One page of the head's changes, as one door may see them."""

    cursors: Cursors
    """The cursors for the next request."""
    from_start: bool
    """Whether this page begins a list of all the door's subjects."""
    removed: list[int]
    """Subjects who are gone, or are not in the door's groups."""
    suspended: list[int]
    versions: list[tuple[int, bytes]]
    digest: bytes | None
    """The digest of the door's whole roster, on the page that reaches the last change."""


class SubjectCopy(Document):
    """The head's answer to a `Want`."""

    id: int
    record: dict[str, Any] | None = None
    """None for a subject who is gone, is not in the door's groups, or is unreadable."""
    unreadable: bool = False
    print_keys: list[bytes] = Field(default_factory=list)
    """The keys of all the subject's sound prints."""
    damaged: list[tuple[int, str]] = Field(default_factory=list)
    """The finger and digest of each print that the head cannot read. A replica keeps its own copies of those."""
    prints: list[tuple[bytes, bytes, bytes]] = Field(default_factory=list)
    """The key, the bytes and the index row of as many missing prints as fit in the page."""


class Reply(Encrypted):
    nonce: bytes
    token: bytes
    terms: Terms
    counted: bool = True
    """False if the request lacked the token."""
    changes: Changes | None = None
    """None while the head is still reading its gallery."""
    copies: list[SubjectCopy] = Field(default_factory=list)
    basis: str = ""
    """The stamp of the model, classifier and cascade that made the index rows."""
    escrow: bytes | None = None
    """The fleet's setup, encrypted, for a door that holds everybody and lacks the latest."""
    timetable: bytes | None = None
    """The hours of the door's groups and the site's zone, for a door that has others."""
    passed: float | None = None
    """A time that the head knows to have passed, for a door whose clock was never set."""
    absorbed: int | None = None
    """The sequence of the last of the door's events that is in the head's journal."""
