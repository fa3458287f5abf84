"""A replica's side of its exchange with the head. One thread at a time uses it."""

import logging
import os
import time
from contextlib import suppress

from edged import __version__
from edged.api.errors import StorageError
from edged.api.fields import DAY
from edged.clock import reading
from edged.fleet.protocol import keys
from edged.fleet.protocol.messages import (
    MOST_EVENTS,
    MOST_LETTERS,
    PROTOCOL,
    DoorEvent,
    Envelope,
    Reply,
    Request,
    Terms,
)
from edged.fleet.protocol.records import hashed
from edged.fleet.protocol.rosters import Roster, groups_of
from edged.fleet.protocol.ticket import Ticket
from edged.fleet.replica.lease import Lease
from edged.fleet.replica.state import ReplicaState
from edged.fleet.replica.sync import Sync
from edged.service.journal import damage
from edged.service.service import Service

EVENT_BYTES = 200
"""A guess at the size of an event, by which a request's events are held to the size of a page."""

log = logging.getLogger("edged.fleet")


class BadReplyError(Exception):
    """The reply is not the present head's answer to the last request."""


class HeadSession:
    def __init__(self, service: Service, ticket: Ticket) -> None:
        self._service = service
        self._ticket = ticket
        self._state = ReplicaState.for_ticket(service.gallery, ticket)
        self._key = keys.shared_key(ticket.secret, self._state.charter.exchange)
        self.lease = Lease(service.settings.data, ticket.user, service.gallery.epoch, self.terms.offline_days * DAY)
        self.sync: Sync | None = None
        """None until `begin`."""
        self._token = b""
        self._escrow: bytes | None = None
        """An escrow that has come since the last proof."""
        self._absorbed: tuple[str, int] | None = None
        """A journal, and the last of its events that the head has."""
        self._asked: tuple[Request, reading.Reading] | None = None

    @property
    def terms(self) -> Terms:
        return self._state.terms or Terms(groups=self._ticket.groups, offline_days=self._ticket.offline_days)

    def begin(self, held: Roster) -> None:
        """Call it with the gallery's own roster, once that is loaded."""
        record = self.lease.stored()
        self.sync = sync = Sync(self._service.gallery, self._service.clock, held, record.cursors if record else None)
        self.lease.is_withheld = lambda: bool(sync.local.stuck) or sync.local.lacks_timetable

    def has_news(self) -> bool:
        """Whether the head lacks events of this door, or has not heard what it holds now."""
        if not (self.sync and self._asked and self._asked[0].proof_age is not None):
            return True
        asked, sync = self._asked[0], self.sync
        has_changed = (asked.digest, asked.timetable_hash) != (sync.digest(), sync.local.timetable_hash)
        return has_changed or sync.has_more() or self._has_events()

    def _has_events(self) -> bool:
        with suppress(StorageError):
            return bool(self._absorbed and self._service.journal.wait(self._absorbed[1], 0))
        return False

    def request(self, page_bytes: int) -> bytes:
        assert self.sync
        snapshot, record = self._service.gallery.snapshot, self.lease.stored()
        escrow = self._escrow or (record.escrow if record else None)
        journal, events_after, events = self._events(min(page_bytes // EVENT_BYTES, MOST_EVENTS))
        request = Request(
            nonce=os.urandom(16),
            token=self._token,
            page_bytes=page_bytes,
            cursors=self.sync.cursors,
            wanted=self.sync.wanted(page_bytes),
            digest=self.sync.digest(),
            proof_age=max(record.age, 0) if record else None,
            escrow_hash=hashed(escrow or b""),
            timetable_hash=self.sync.local.timetable_hash,
            version=__version__,
            model=snapshot.basis.model.name,
            clock=time.time(),
            problem=self.sync.problem and self.sync.problem[:MOST_LETTERS],
            subjects=snapshot.subjects,
            journal=journal,
            events_after=events_after,
            events=events,
        )
        self._asked = request, reading.read()
        return Envelope(protocol=PROTOCOL, charter=self._state.charter, sealed=request.encrypted(self._key)).packed()

    def _events(self, limit: int) -> tuple[str, int, list[DoorEvent]]:
        journal = self._service.journal
        with suppress(StorageError):
            identity = journal.identity
            if self._absorbed and self._absorbed[0] == identity and self._has_events():
                after = self._absorbed[1]
                return identity, after, [DoorEvent.of(vars(event)) for event in journal.read(after, limit)]
            return identity, 0, []
        return "", 0, []

    def take(self, answer: bytes) -> bool:
        """Takes the answer to the last request, and returns whether another request should follow at once."""
        assert self._asked and self.sync
        request, asked = self._asked
        if not (reply := self._open(answer)):
            return True
        if reply.nonce != request.nonce:
            raise BadReplyError("the answer is an old one")
        self._token = reply.token
        if not reply.counted:
            self.sync.note_new_roster()
        if reply.absorbed is not None:
            self._note_absorbed(request.journal, reply.absorbed)
        if reply.passed is not None:
            self._service.clock.tell(reply.passed)
        has_new_groups = self._follow(reply.terms)
        if has_new_groups or not reply.changes:
            return has_new_groups or not reply.counted
        self._escrow = reply.escrow or self._escrow
        if proof := self.sync.apply(reply, reply.changes, asked):
            self.lease.renew(proof.asked, proof.cursors, self._escrow)
            self._escrow = None
        has_events = len(request.events) > 1 and reply.absorbed == request.events[-1].sequence and self._has_events()
        return not reply.changes.digest or self.sync.has_more() or has_events

    def _note_absorbed(self, identity: str, sequence: int) -> None:
        """A journal on an old image of the disk must skip the numbers that the head has, or it would ignore them."""
        self._absorbed, journal = (identity, sequence), self._service.journal
        if not journal.failure and sequence > journal.last:
            damage.note_last(journal.folder, sequence)
            journal.condemn("the head has later events of it")

    def _open(self, answer: bytes) -> Reply | None:
        """None for the charter of a new head, after which nothing that an earlier head says counts."""
        state = self._state
        try:
            envelope = Envelope.unpacked(answer)
            if envelope.charter.supersedes(state.charter, state.root):
                log.warning("The fleet has a new head.")
                self._key = keys.shared_key(self._ticket.secret, envelope.charter.exchange)
                self._save(state.but(charter=envelope.charter))
                return None
            if envelope.protocol != PROTOCOL:
                protocols = f"the head speaks protocol {envelope.protocol} and this door {PROTOCOL}"
                raise BadReplyError(f"{protocols}, so the older must be upgraded")
            if envelope.charter.term < state.charter.term:
                raise BadReplyError("it is a head that has been replaced")
            return Reply.decrypted(self._key, envelope.sealed)
        except ValueError:
            raise BadReplyError("the answer is not the head's") from None

    def _follow(self, terms: Terms) -> bool:
        """Takes the door's terms, and returns whether its groups have changed."""
        assert self.sync
        if has_new_groups := terms.groups != self.terms.groups:
            # The escrow goes first, or a crash could leave a door that lacks people fit to be promoted.
            self._escrow = None
            self.lease.forget_escrow()
            self.sync.change_groups(groups_of(terms.groups))
        self.lease.seconds = terms.offline_days * DAY
        self._save(self._state.but(terms=terms))
        return has_new_groups

    def _save(self, state: ReplicaState) -> None:
        self._state = state
        with suppress(StorageError):  # it is tried again with every reply
            state.save(self._service.gallery)
