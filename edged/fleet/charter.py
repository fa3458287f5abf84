"""Who the head is. Only the recovery key can say so, and neither a door nor the running head needs that key."""

from typing import Self

from edged.fleet import sealing
from edged.fleet.documents import Document


class Charter(Document):
    term: int
    """A head yields to any with a greater one."""
    signing: bytes
    exchange: bytes
    signature: bytes = b""

    def supersedes(self, other: "Charter", root: bytes) -> bool:
        if self.term <= other.term:
            return False
        try:
            sealing.verify(root, self.signature, self.but(signature=b"").packed())
        except sealing.ForgedError:
            return False
        return True


class Recovery(Document):
    recovery_key: bytes

    @classmethod
    def new(cls) -> Self:
        return cls(recovery_key=sealing.new_secret())

    @property
    def root(self) -> bytes:
        """The public half, which is the fleet's identity."""
        return sealing.verifying_key(self.recovery_key)

    @property
    def escrow_key(self) -> bytes:
        return sealing.derived(self.recovery_key, "escrow")

    def appoint(self, secret: bytes, term: int) -> Charter:
        draft = Charter(term=term, signing=sealing.verifying_key(secret), exchange=sealing.exchange_key(secret))
        return draft.but(signature=sealing.signer(self.recovery_key).sign(draft.packed()))
