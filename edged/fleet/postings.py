"""One person's state in a feed's stream: sealed for the feed, signed by the head, and cut to the broker's size."""

import hashlib
from typing import NamedTuple, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edged.fleet import sealing, subjects
from edged.fleet.holdings import hashed

PART_BYTES = 256 * 1024
"""A broker takes 1 MB by default, and hands a stored message out in base64."""
MOST_PARTS = 1024
KEY_NAME_BYTES = 8
GONE = "gone"


class Label(NamedTuple):
    """A posting's subject. A list of a stream's subjects thus tells a head what is there, with no record of its own."""

    feed: str
    person: int
    version: bytes | None
    """None says that the person has left the feed."""
    serial: int
    """Rises with every posting. A door takes none at or below the last, so nothing can be replayed."""
    parts: int

    @classmethod
    def of(cls, subject: str) -> Self:
        """Raises ValueError."""
        _, _, feed, person, version, serial, parts = subject.split(".")
        held = None if version == GONE else bytes.fromhex(version)
        label = cls(feed, int(person, 16), held, int(serial, 16), int(parts))
        if label.subject != subject or not 0 < label.parts <= MOST_PARTS:
            raise ValueError(subject)
        return label

    @property
    def subject(self) -> str:
        version = self.version.hex() if self.version else GONE
        return f"{subjects.roster(self.feed)}.{self.person:x}.{version}.{self.serial:x}.{self.parts}"


def key_name(key: bytes) -> bytes:
    return hashed(key)[:KEY_NAME_BYTES]


def _statement(label: Label, body: bytes) -> bytes:
    return label.subject.encode() + hashlib.sha256(body).digest()


def posted(label: Label, plain: bytes, key: bytes, signer: Ed25519PrivateKey) -> tuple[Label, list[bytes]]:
    """The messages, and the label with their number."""
    body = key_name(key) + sealing.seal(key, plain, "posting")
    starts = range(0, sealing.SIGNATURE_BYTES + len(body), PART_BYTES)
    label = label._replace(parts=len(starts))
    whole = signer.sign(_statement(label, body)) + body
    return label, [whole[start : start + PART_BYTES] for start in starts]


def opened(label: Label, whole: bytes, keys: dict[bytes, bytes], head: bytes) -> bytes:
    """Raises ForgedError, also for a key that is not among those given by name."""
    signature, body = whole[: sealing.SIGNATURE_BYTES], whole[sealing.SIGNATURE_BYTES :]
    sealing.verify(head, signature, _statement(label, body))
    return sealing.unseal(keys.get(body[:KEY_NAME_BYTES], b""), body[KEY_NAME_BYTES:], "posting")
