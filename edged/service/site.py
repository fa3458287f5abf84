"""An open gallery, and all that is kept beside it."""

from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from typing import Any

from edged.access.pin_locks import PinLocks
from edged.api.errors import StorageError
from edged.api.events import Event
from edged.api.settings import Settings
from edged.clock import Clock
from edged.engine.shared import Shared
from edged.extraction.model import Model
from edged.gallery.gallery import Gallery
from edged.service.admission.miss_budgets import MissBudgets
from edged.service.desk.dedupe import BackgroundDedupe
from edged.service.desk.links import Links
from edged.service.desk.loans import Loans
from edged.service.fleet import Standing
from edged.service.journal import Journal, Kind
from edged.service.journal.bounds import Bounds
from edged.service.journal.deferred import DeferredEvents
from edged.service.keys import Keys
from edged.service.operation import Operation
from edged.service.reporting.outsiders import Outsiders
from edged.service.supervisor import Supervisor

TIMED_DECISIONS = 1000
PIN_LOCKS = "pin locks"
"""The journal's mark that holds the wrong guesses at PINs."""


class Site:
    """What a handler may use. `Service` adds the way of a request to it, and closes it."""

    operations: Mapping[str, Operation]

    def __init__(self, settings: Settings, supervisor: Supervisor, create: bool, model: Model | None) -> None:
        self.settings = settings
        self.supervisor = supervisor
        self.keys = Keys(settings.data, self._record_change)
        self.public_key: str | None = None
        self.standing = Standing(settings.data)
        self.links = Links()
        self.loans = Loans(self.keys)
        self.dedupe = BackgroundDedupe(settings, supervisor)
        self.decision_seconds: deque[float] = deque(maxlen=TIMED_DECISIONS)
        with ExitStack() as opened:
            gallery = Gallery(settings.data, model or Model.default(), create=create, key=settings.gallery_key)
            self.gallery = opened.enter_context(closing(gallery))
            bounds = Bounds(settings.journal_days, settings.journal_megabytes)
            self.journal = opened.enter_context(closing(Journal(settings.data, gallery.secret, bounds)))
            self.refusals = DeferredEvents(self.journal)
            self.clock = Clock(settings.data, self.journal.last_time, lambda: gallery.unused)
            self.miss_budgets = MissBudgets(self.journal)
            pin_locks = PinLocks(self._saved_pin_locks(), self._save_pin_locks)
            self.shared = Shared(gallery, self.clock, pin_locks, settings.timezone, self.devices_groups)
            self.outsiders = Outsiders(self.shared, self.journal)
            self._opened = opened.pop_all()

    def devices_groups(self, but: str | None = None) -> set[str]:
        """The groups of a fleet's doors, and of the keys apart from the one named `but`."""
        return self.keys.groups(but).union(*(door["groups"] or () for door in self.standing.describe()["doors"]))

    def _saved_pin_locks(self) -> Mapping[str, Any]:
        with suppress(StorageError):
            return self.journal.mark(PIN_LOCKS) or {}
        return {}

    def _save_pin_locks(self, locks: Mapping[str, Any]) -> None:
        """While the journal cannot be written the locks hold in memory, and the next guess saves them all."""
        with suppress(StorageError):
            self.journal.append(Kind.CHANGE, [], {PIN_LOCKS: locks})
            self.journal.sync()

    def _record_change(self, op: str, device: str, note: str) -> None:
        self.journal.record(Kind.CHANGE, Event(op, device, note=note, time=self.clock.now()))
        with suppress(StorageError):
            self.journal.sync()
