"""The head's side of its exchange with one door."""

import os
import time

from edged.api.errors import EdgedError, StorageError
from edged.fleet.head.door_status import DoorStatus
from edged.fleet.head.pages import History, Page
from edged.fleet.head.registry import Registry
from edged.fleet.protocol import keys
from edged.fleet.protocol.messages import PROTOCOL, Envelope, Reply, Request
from edged.fleet.protocol.records import hashed
from edged.fleet.protocol.rosters import GalleryRosters, groups_of
from edged.service.journal import Event
from edged.service.service import Service

CLOCK_SECONDS = 300
"""The error of a door's clock that is reported. That clock decides whether a subject's dates admit them."""


class DoorSession:
    """One thread at a time calls `answer`. Any may ask for the status."""

    def __init__(
        self, name: str, registry: Registry, service: Service, rosters: GalleryRosters, status: DoorStatus
    ) -> None:
        self.name = name
        self.entry = registry.setup.doors[name]
        self._service = service
        self._rosters = rosters
        self._key = keys.shared_key(registry.secret, self.entry.exchange)
        self._token = os.urandom(16)
        self._status = status
        self._last_current = 0.0
        """When the door's digest was last seen to be the head's, on the monotonic clock."""

    def digest(self) -> bytes | None:
        """The digest of what the door should hold. None until the head has read its gallery."""
        roster = self._rosters.get(groups_of(self.entry.terms.groups))
        return roster.digest() + hashed(self.timetable()) if roster else None

    def timetable(self) -> bytes:
        return self._service.shared.timetable().packed(groups_of(self.entry.terms.groups))

    def status(self) -> DoorStatus:
        status, digest = self._status, self.digest()
        if digest is None or status.proved is None:
            return status
        if status.digest == digest:
            self._last_current = time.monotonic()
        proved = time.time() - (time.monotonic() - self._last_current) if self._last_current else status.proved
        return status.but(proved=max(proved, status.proved), current=status.digest == digest)

    def answer(self, envelope: Envelope, registry: Registry, history: History) -> bytes:
        """The encrypted reply, or nothing for a door that needs the charter first or speaks another protocol."""
        if envelope.protocol != PROTOCOL:
            problem = f"Its protocol is {envelope.protocol}, the head's {PROTOCOL}. Upgrade the older."
            self._status = self._status.but(problem=problem)
            return b""
        try:
            request = Request.decrypted(self._key, envelope.sealed)
        except ValueError:
            return b""
        reply = Reply(nonce=request.nonce, token=self._token, terms=self.entry.terms, counted=False)
        if request.token == self._token:
            self._token = os.urandom(16)
            self._note_status(request)
            absorbed, passed = self._absorb(request), self._service.clock.read().passed
            reply = reply.but(token=self._token, counted=True, absorbed=absorbed, passed=passed)
            try:
                reply = self._with_page(reply, request, registry, history)
            except StorageError as error:  # a bad page among this door's changes need not be among another's
                self._status = self._status.but(problem=error.message)
        return reply.encrypted(self._key)

    def _with_page(self, reply: Reply, request: Request, registry: Registry, history: History) -> Reply:
        groups = groups_of(self.entry.terms.groups)
        page = Page(history.gallery, groups, request.page_bytes)
        with history.gallery.transaction():
            if not (roster := self._rosters.get(groups)):
                return reply
            changes = page.changes(roster, history.cursors_for(request))
        if groups is None and changes.digest and request.escrow_hash != hashed(registry.escrow):
            reply = reply.but(escrow=registry.escrow)
        reply = reply.but(changes=changes, copies=page.copies(request.wanted), basis=page.basis)
        timetable = self.timetable()  # after the records, so that nobody joins a group before its hours do
        return reply.but(timetable=timetable) if hashed(timetable) != request.timetable_hash else reply

    def _note_status(self, request: Request) -> None:
        now = time.time()
        problem = request.problem
        if not problem and abs(error := request.clock - now) > CLOCK_SECONDS:
            problem = f"Its clock is {abs(error) / 60:,.0f} minutes {'ahead of' if error > 0 else 'behind'} the head's."
        self._status = DoorStatus(
            heard=now,
            proved=None if request.proof_age is None else now - request.proof_age,
            digest=request.digest + request.timetable_hash,
            subjects=request.subjects,
            version=request.version,
            model=request.model,
            problem=problem,
        )

    def _absorb(self, request: Request) -> int | None:
        """Journals the door's events, and returns the sequence of the last that the head has."""
        journal = self._service.journal
        try:
            held = journal.absorb(self.name, request.journal, [])
            if not request.events or request.events_after > held:
                return held
            return journal.absorb(self.name, request.journal, [Event(**dict(event)) for event in request.events])
        except EdgedError:
            return None
