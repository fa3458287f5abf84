"""The charter says who the head is. Only the recovery key can sign one, and no running daemon needs that key."""

from typing import Self

from edged.fleet.protocol import keys
from edged.fleet.protocol.documents import Document


class Charter(Document):
    """A head's term and public key, signed with the recovery key."""

    term: int
    """The head's rank. A head yields to any with a greater term."""
    signing: bytes = b""
    """A key that charters from 0.2 hold. Nothing uses it, but their signatures cover it."""
    exchange: bytes
    signature: bytes = b""

    def supersedes(self, other: "Charter", root: bytes) -> bool:
        return self.term > other.term and keys.is_signed(root, self.signature, self.but(signature=b"").packed())


class RecoveryKey(Document):
    recovery_key: bytes

    @classmethod
    def new(cls) -> Self:
        return cls(recovery_key=keys.new_secret())

    @property
    def root(self) -> bytes:
        """The public half of the recovery key, which is the fleet's identity."""
        return keys.signing_key(self.recovery_key).public_key().public_bytes_raw()

    @property
    def escrow_key(self) -> bytes:
        return keys.derived(self.recovery_key, "escrow")

    def appoint(self, secret: bytes, term: int) -> Charter:
        draft = Charter(term=term, exchange=keys.exchange_key(secret))
        return draft.but(signature=keys.signing_key(self.recovery_key).sign(draft.packed()))
