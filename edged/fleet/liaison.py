"""The head's side of the calls of one door."""

import asyncio
import os
import time

from edged.api.errors import EdgedError
from edged.fleet import sealing
from edged.fleet.calls import LATE_SECONDS, PROTOCOL, Envelope, Proof, Report, Word
from edged.fleet.feed import Feed
from edged.fleet.holdings import hashed
from edged.fleet.office import Office
from edged.fleet.registry import Member, Registry
from edged.fleet.sightings import Sighting
from edged.service.journal import Event, Journal

BUSY_POSTINGS = 64
"""With more waiting, a door that differs is merely behind."""
CLOCK_SECONDS = 300
"""A door's own clock decides whether a person's dates admit them."""


class Liaison:
    def __init__(self, name: str, member: Member, feed: Feed, secret: bytes, sighting: Sighting) -> None:
        self.name = name
        self._feed = feed
        self._key = sealing.shared_key(secret, member.exchange)
        self._token = os.urandom(16)
        self._sighting = sighting

    def sighting(self) -> Sighting:
        seen = self._sighting
        if not self._feed.loaded.is_set():
            return seen
        if known := self._feed.behind(seen.digest):
            self._sighting = seen.but(proved=time.time() - known[0], current=known[0] == 0)
        else:
            self._sighting = seen.but(current=False)
        return self._sighting

    async def answer(
        self, envelope: Envelope, registry: Registry, office: Office, journal: Journal, passed: float
    ) -> bytes:
        """The sealed word, or nothing for a door that needs the charter first or speaks another protocol."""
        try:
            plain = sealing.unseal(self._key, envelope.sealed, f"report {envelope.protocol}")
            if envelope.protocol != PROTOCOL:
                return self._object(f"Its protocol is {envelope.protocol}, the head's {PROTOCOL}. Upgrade the older.")
            report = Report.unpacked(plain)
        except ValueError:
            return b""
        word = await self._word(report, registry, office, journal)
        return sealing.seal(self._key, word.but(passed=passed).packed(), f"word {PROTOCOL}")

    def _object(self, problem: str) -> bytes:
        self._sighting = self._sighting.but(problem=problem)
        return b""

    async def _word(self, report: Report, registry: Registry, office: Office, journal: Journal) -> Word:
        feed = self._feed
        keys = tuple(office.key(feed.token, generation) for generation in range(feed.generation + 1))
        if report.token != self._token:
            return Word(nonce=report.nonce, token=self._token, keys=keys, counted=False, hashes=[], strays=[])
        self._token = os.urandom(16)
        office.keep_ahead_of(report.serial)
        proof = self._proof(report, registry, office)
        self._hear(report, proof)
        hashes, strays = self._audit(report, proof)
        word = Word(nonce=report.nonce, token=self._token, keys=keys, proof=proof, hashes=hashes, strays=strays)
        return word.but(absorbed=await asyncio.to_thread(self._absorb, report, journal))

    def _hear(self, report: Report, proof: Proof | None) -> None:
        now = time.time()
        problem = report.problem
        if not problem and abs(error := report.clock - now) > CLOCK_SECONDS:
            problem = f"Its clock is {abs(error) / 60:,.0f} minutes {'ahead of' if error > 0 else 'behind'} the head's."
        self._sighting = Sighting(
            heard=now,
            proved=self.sighting().proved if report.loaded else None,
            digest=report.digest if report.loaded or proof else b"",
            subjects=report.people,
            version=report.version,
            model=report.model,
            problem=problem,
        )

    def _proof(self, report: Report, registry: Registry, office: Office) -> Proof | None:
        if not (known := self._feed.behind(report.digest)):
            return None
        if not report.loaded and known[0] > (LATE_SECONDS if report.drained else 0):
            return None  # the roster was empty once, but a new door has not loaded it by holding nobody
        escrow = registry.escrow if self._feed.groups is None else None
        escrow = None if escrow and report.escrow == hashed(escrow) else escrow
        return Proof(behind=known[0], serial=office.vouched(known[1]), escrow=escrow)

    def _audit(self, report: Report, proof: Proof | None) -> tuple[list[bytes], list[int]]:
        """Posts again whoever a door's listings lack. Returns the hashes to compare next, and whom it must drop."""
        feed = self._feed
        if not feed.loaded.is_set():
            return [], []
        is_settled = feed.in_step and not feed.backlog and len(feed.urgent) < BUSY_POSTINGS
        strays = []
        for number, listing in dict(report.listings).items():
            lacking, stray = feed.wanted.compare(number, listing)
            strays += stray
            feed.post_again(lacking)
        is_astray = report.drained and (not proof or proof.behind > LATE_SECONDS)
        return feed.wanted.hashes() if is_settled and is_astray and not report.listings else [], strays

    def _absorb(self, report: Report, journal: Journal) -> int | None:
        """The door sends what follows the number that this returns, so it may only send on from there."""
        try:
            held = journal.absorb(self.name, report.journal, [])
            if not report.events or report.after > held:
                return held
            return journal.absorb(self.name, report.journal, [Event(**dict(visit)) for visit in report.events])
        except EdgedError:
            return None
