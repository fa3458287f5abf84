"""A door's side of its calls to the head. One thread at a time uses it."""

import os
import time
from contextlib import suppress

from edged import __version__
from edged.api.errors import StorageError
from edged.clock import reading
from edged.fleet import sealing
from edged.fleet.calls import MOST_EVENTS, MOST_LETTERS, PROTOCOL, Envelope, Report, Visit, Word
from edged.fleet.holdings import hashed
from edged.fleet.lease import Lease
from edged.fleet.replica import Replica
from edged.fleet.ticket import Ticket
from edged.service.service import Service

MOST_LISTED_BYTES = 256 * 1024
"""In one report, which the broker must take whole. The other buckets follow in later ones."""


class UnheardError(Exception):
    """The answer is not the word of the head."""


class Caller:
    def __init__(self, service: Service, ticket: Ticket, replica: Replica, held: Lease) -> None:
        self._service = service
        self._ticket = ticket
        self._replica = replica
        self._lease = held
        self._key = (b"", b"")
        self._token = b""
        self._hashes: list[bytes] = []
        self._absorbed: tuple[str, int] | None = None
        """A journal, and the last of its events that the head has."""
        self._pending: tuple[Report, reading.Reading] | None = None

    def has_events(self) -> bool:
        with suppress(StorageError):
            return bool(self._absorbed and self._service.journal.wait(self._absorbed[1], 0))
        return False

    def report(self, drained: bool) -> bytes:
        replica, gallery = self._replica, self._service.gallery
        term = self._lease.term()
        journal, after, events = self._events()
        with gallery.transaction():
            replica.disown_damaged()
            report = Report(
                nonce=os.urandom(16),
                token=self._token,
                version=__version__,
                model=gallery.snapshot.basis.model.name,
                clock=time.time(),
                problem=replica.problem and replica.problem[:MOST_LETTERS],
                people=gallery.snapshot.subjects,
                digest=replica.holdings.digest(),
                serial=replica.place.serial,
                loaded=term is not None,
                drained=drained and not replica.problem,
                listings=self._listings() if drained else [],
                journal=journal,
                after=after,
                events=events,
                escrow=hashed(term.escrow) if term and term.escrow else b"",
            )
        self._pending = report, reading.read()
        sealed = sealing.seal(self._shared_key(), report.packed(), f"report {PROTOCOL}")
        return Envelope(protocol=PROTOCOL, charter=replica.place.charter, sealed=sealed).packed()

    def _events(self) -> tuple[str, int, list[Visit]]:
        journal = self._service.journal
        with suppress(StorageError):
            identity = journal.identity
            if self._absorbed and self._absorbed[0] == identity and self.has_events():
                after = self._absorbed[1]
                return identity, after, [Visit.of(vars(event)) for event in journal.read(after, MOST_EVENTS)]
            return identity, 0, []
        return "", 0, []

    def _listings(self) -> list[tuple[int, bytes]]:
        holdings = self._replica.holdings
        theirs, self._hashes = self._hashes, []
        listings, size = [], 0
        for number, (head, own) in enumerate(zip(theirs, holdings.hashes(), strict=False)):
            if head != own and size < MOST_LISTED_BYTES:
                listings.append((number, holdings.listing(number)))
                size += len(listings[-1][1])
        return listings

    def _shared_key(self) -> bytes:
        head = self._replica.place.charter.exchange
        if self._key[0] != head:
            self._key = head, sealing.shared_key(self._ticket.secret, head)
        return self._key[1]

    def hear(self, answer: bytes) -> tuple[bool, bool]:
        """Takes the answer to the last report, since which the replica has taken no posting.

        Returns whether it was the head's word, and whether there is more to say at once.
        """
        assert self._pending
        report, asked = self._pending
        try:
            envelope = Envelope.unpacked(answer)
            if self._replica.learn(envelope.charter):
                return False, True
            if envelope.protocol != PROTOCOL:
                protocols = f"the head speaks protocol {envelope.protocol} and this door {PROTOCOL}"
                raise UnheardError(f"{protocols}, so the older must be upgraded")
            if envelope.charter.term < self._replica.place.charter.term:
                raise UnheardError("it is a head that has been replaced")
            word = Word.unpacked(sealing.unseal(self._shared_key(), envelope.sealed, f"word {PROTOCOL}"))
        except ValueError:
            raise UnheardError("the answer is not the head's") from None
        if word.nonce != report.nonce:
            raise UnheardError("the answer is an old one")
        self._obey(word, report, asked)
        is_cut_short = len(report.events) == MOST_EVENTS and word.absorbed is not None
        return True, not word.counted or bool(word.hashes or report.listings) or is_cut_short

    def _obey(self, word: Word, report: Report, asked: reading.Reading) -> None:
        self._token, self._hashes = word.token, word.hashes
        if word.absorbed is not None:
            self._absorbed = report.journal, word.absorbed
        place = self._replica.place.but(keys=word.keys)
        proof = word.proof
        if proof and proof.serial.number > place.serial.number:
            place = place.but(serial=proof.serial)
        self._replica.move(place, word.strays)
        if word.passed is not None:
            self._service.clock.tell(word.passed)
        if proof:
            self._lease.renew(asked, proof.behind, proof.escrow)
