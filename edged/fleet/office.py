"""What a running head signs, seals and numbers its postings with."""

import hmac
from time import time_ns

from edged.api.fleet import MARK
from edged.fleet import sealing
from edged.fleet.calls import Serial
from edged.fleet.documents import Document
from edged.fleet.holdings import hashed
from edged.fleet.registry import Registry
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery

RUN = 10**12
"""More postings than a head makes between two starts."""


class Kept(Document):
    """In the gallery, so that the broker's files are no easier to read than an encrypted gallery beside them."""

    master: bytes
    serial: int


class Office:
    def __init__(self, gallery: Gallery, registry: Registry) -> None:
        self._gallery = gallery
        try:
            self._kept = Kept.unpacked(gallery.mark(MARK) or b"")
        except ValueError:
            self._kept = Kept(master=sealing.new_secret(), serial=0)
        self._secret = registry.secret + self._kept.master
        self._vouching = sealing.derived(registry.secret, "vouchers")
        self.signer = sealing.signer(registry.secret)
        self.identity = hashed(sealing.derived(self._secret, "identity")).hex()
        """Changes when the keys of the feeds do."""
        self.serial = 0
        # The clock puts a restored head ahead of its old self, and the stored number one whose clock was set back.
        self._begin(max(time_ns(), self._kept.serial + RUN))

    def _begin(self, serial: int) -> None:
        with self._gallery.transaction() as transaction:
            transaction.commit(Change(marks={MARK: self._kept.but(serial=serial).packed()}))
        self.serial = serial

    def key(self, feed: str, generation: int) -> bytes:
        return sealing.derived(self._secret, f"feed {feed} {generation}")

    def next_serial(self) -> int:
        self.serial += 1
        return self.serial

    def vouched(self, number: int) -> Serial:
        return Serial(number=number, voucher=hmac.digest(self._vouching, str(number).encode(), "sha256")[:16])

    def keep_ahead_of(self, seen: Serial) -> None:
        """For a head that was restored with its clock set back as well."""
        if seen.number > self.serial and hmac.compare_digest(seen.voucher, self.vouched(seen.number).voucher):
            self._begin(seen.number + RUN)
