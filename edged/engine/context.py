"""What an operation is given beside its request, and what it leaves for the journal."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from edged.access.pins import hash_pin
from edged.api.errors import ForbiddenError, NotFoundError, StorageError
from edged.api.events import Facts
from edged.api.factors import DEFAULT_FACTORS
from edged.api.names import tidied
from edged.clock import Clock
from edged.engine.prints.probes import Probe
from edged.engine.prints.residue import RecentPress
from edged.engine.shared import Shared
from edged.engine.stopwatch import Stopwatch
from edged.engine.subjects.clashes import require_no_clash
from edged.engine.subjects.confinement import require_covered
from edged.engine.subjects.fields import changes
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.record import Record
from edged.index.columns import Basis


@dataclass(eq=False)
class RequestContext:
    shared: Shared
    facts: Facts
    groups: frozenset[str] | None = None
    """The groups to which the caller is confined, if any. Nobody outside them exists for it."""
    is_door: bool = False
    """The caller is a scanner, so its prints come from a sensor."""
    factors: tuple[str, ...] = DEFAULT_FACTORS
    """The combinations that the caller's key accepts."""
    strictness: float = 1.0
    """Multiplies the false match rate that a decision asks for."""
    floor_rate: float | None = None
    """The false match rate of a single comparison that `identify` keeps to, however few subjects it compares."""
    missed: bool = False
    """Some print of the request was nobody's, and so had a stranger's chance of a false match."""
    outsider: tuple[list[Probe], frozenset[str]] | None = None
    """The probes and the groups of a search that found nobody, and left out some of the gallery."""
    pin_hash: bytes = field(default=b"", repr=False)
    """The hash of the PIN that the request sets, made by `take_pin` before any writer has to wait for it."""
    presses: list[RecentPress] = field(default_factory=list)
    """The presses of this request, as they are remembered."""
    watch: Stopwatch = field(default_factory=Stopwatch)

    @property
    def gallery(self) -> Gallery:
        return self.shared.gallery

    @property
    def clock(self) -> Clock:
        return self.shared.clock

    @property
    def basis(self) -> Basis:
        return self.gallery.snapshot.basis

    def within(self, asked: Collection[str] | None) -> frozenset[str] | None:
        """The groups that a request covers: those that it names, or else all of the caller's."""
        if asked is None:
            return self.groups
        if self.groups is not None and (foreign := set(asked) - self.groups):
            raise ForbiddenError(f"This key does not cover the group {min(foreign)!r}.", reason="group")
        return frozenset(asked)

    def find(self, name: str) -> Record | None:
        """Whoever has this name, in any group. The exact spelling comes first, for names stored with stray spaces."""
        tidy = tidied(name)
        return self.gallery.named(name) or (self.gallery.named(tidy) if tidy and tidy != name else None)

    def record(self, name: str, groups: Collection[str] | None = None) -> Record:
        record = self.find(name)
        if record is None or not belongs(record, self.within(groups)):
            raise nobody(name)
        return record

    def take_pin(self, pin: str | None) -> None:
        """Hashes afresh even the present PIN, so that no reply tells whether a guess was it."""
        self.pin_hash = hash_pin(pin) if pin else b""

    def quarantined(self, owner: int) -> list[int]:
        """The ids of a subject's damaged prints."""
        if not (damaged := self.gallery.damaged):
            return []
        return sorted(damaged.intersection(self.gallery.snapshot.holdings([owner])[owner]))

    def require_sound(self, owner: int) -> None:
        """Raises if the subject has a damaged print.

        Call it before an answer that would be wrong without that print.
        """
        if self.quarantined(owner):
            message = "A stored print is damaged. Enrol that finger again, or run `edged check --repair`."
            raise StorageError(message, reason="damaged")

    def commit(self, change: Change) -> None:
        """The event goes to disk with the change, so that a crash cannot part them."""
        if self.groups is not None:
            require_covered(change, self.groups, self.gallery, self.watch)
        with self.watch("store"), self.gallery.transaction() as transaction:
            require_no_clash(change, self.shared, self.groups)
            for record in change.records:
                if record.id == self.facts.subject:
                    self.facts.changes = changes(self.gallery.record(record.id), record)
            transaction.commit(replace(change, events=[self.event()]))

    def event(self) -> dict[str, Any]:
        return self.facts.event(self.clock.now())


def belongs(record: Record, groups: frozenset[str] | None) -> bool:
    return groups is None or not groups.isdisjoint(record.groups)


def nobody(subject: str) -> NotFoundError:
    return NotFoundError(f"Nobody is enrolled as {subject!r}. Letter case matters.", reason="no_subject")
