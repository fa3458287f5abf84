"""Every request of every transport passes through `Service.call`."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from edged.api.errors import BadRequestError, EdgedError, ForbiddenError
from edged.api.events import Facts
from edged.api.requests import Request
from edged.api.settings import Settings
from edged.api.wire import Reply
from edged.clock import Clock
from edged.core.cores import usable_cores
from edged.engine.editing import erase_due
from edged.engine.warming import warm_up
from edged.engine.work import Shared, Work
from edged.extraction.model import Model
from edged.gallery.gallery import Gallery
from edged.service import access, clock
from edged.service.call import Call, Caller
from edged.service.conduct import Conducts
from edged.service.desk import Desk
from edged.service.fleet import Standing
from edged.service.journal import Journal, queries
from edged.service.journal.bounds import Bounds
from edged.service.journal.changes import ChangeCopier
from edged.service.keys import Credential, Keys
from edged.service.lanes import Lanes
from edged.service.log import Log
from edged.service.operation import Operation
from edged.service.principal import DAEMON, Principal
from edged.service.rates import RateLimits
from edged.service.recorder import Recorder
from edged.service.table import OPERATIONS, UNKNOWN_OP

if TYPE_CHECKING:
    from edged.service.metrics import Metrics

LEAST_WORKERS = 2
"""On one core too, so that a slow disk or a large print does not hold up every search."""
TIDY_SECONDS = 1.0
PRUNE_SECONDS = 10.0
NEARBY = Caller()


class Service:
    """Owns a gallery and its journal. Until `start`, each call runs in its caller's thread."""

    operations = OPERATIONS

    def __init__(self, settings: Settings, *, create: bool = True, model: Model | None = None) -> None:
        self.settings = settings
        self.keys = Keys(settings.data)
        self.public_key: str | None = None
        self.standing = Standing(settings.data)
        self.conditions: list[Callable[[Operation], None]] = [self.standing.admit]
        """Each may raise, to refuse an operation."""
        self.intercepts: list[Callable[[Principal, Request], None]] = []
        """Each may raise, to answer a request for a decision in the gallery's place."""
        self.desk = Desk(self)
        self.lanes: Lanes | None = None
        self._rates = RateLimits()
        self._process = os.getpid()
        self._closing = threading.Event()
        with ExitStack() as opened:
            gallery = Gallery(settings.data, model or Model.default(), create=create, key=settings.gallery_key)
            self.gallery = opened.enter_context(closing(gallery))
            bounds = Bounds(settings.journal_days, settings.journal_megabytes)
            self.journal = opened.enter_context(closing(Journal(settings.data, gallery.secret, bounds)))
            self.clock = Clock(settings.data, self.journal.last_time, lambda: gallery.unused)
            self.recorder = Recorder(self.journal, self.clock)
            self.conducts = Conducts(self.journal)
            self.shared = Shared(gallery, self.clock)
            self._changes = ChangeCopier(gallery, self.journal)
            gallery.withdrawals.take_in(self._departures)
            self._watch_clock()
            self._erase_due()
            self._opened = opened.pop_all()
        chores = {self.conducts.save: TIDY_SECONDS, self._tidy: TIDY_SECONDS, self._prune: PRUNE_SECONDS}
        self._keepers = [self._regularly(chore, seconds) for chore, seconds in chores.items()]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def metrics(self) -> "Metrics":
        from edged.service.metrics import Metrics

        self.recorder.metrics = Metrics(self)
        return self.recorder.metrics

    def warm_up(self) -> None:
        """Loads every kernel, so that the first request is as fast as any."""
        warm_up(self.gallery.snapshot.basis)

    def start(self, log: Log | None = None) -> Lanes:
        """Warms up, and from then on runs calls in their lanes."""
        self.recorder.log = log
        if log and (jumped := clock.problem(self.clock.read())):
            log("warning", source="edged.clock", message=jumped)
        self.warm_up()
        workers = self.settings.workers or max(LEAST_WORKERS, usable_cores())
        self.lanes = Lanes(workers, self.settings.queue, self._perform, self._fail)
        self.gallery.give_way = self.lanes.give_way
        self.lanes.start(self.warm_up)
        return self.lanes

    def close(self) -> None:
        """A forked child leaves everything to its parent."""
        if self._closing.is_set() or os.getpid() != self._process:
            return
        self._closing.set()
        with self._opened:
            if self.lanes:
                self.lanes.stop()
            self.desk.close()
            for keeper in self._keepers:
                keeper.join()
            self.conducts.save()
            self._changes.settle()

    def principal(self, identity: str, kind: Credential = "key") -> Principal | None:
        """Read afresh, so that a revocation takes effect at once. One that is not listed is counted."""
        device = self.keys.device(identity)
        if device is None or device.kind != kind:
            self.recorder.unknown_key(identity if kind == "key" else None)
            return None
        return device.principal(identity)

    def call(self, principal: Principal, message: Mapping[str, Any], caller: Caller = NEARBY) -> Future[Reply]:
        """The answer is what the principal may see of the reply, or an EdgedError. A started service never blocks."""
        try:
            self.gallery.require_open()
        except EdgedError as error:  # after a fork or a close, the journal is not ours to write either
            closed: Future[Reply] = Future()
            closed.set_exception(error)
            return closed
        call = self._call(principal, caller, message.get("op"))
        try:
            operation = self._admit(call, message)
        except Exception as error:
            self._fail(call, error)
            return call.answer
        lane = operation.lane_for(call.request)
        if self.lanes and lane:
            self.lanes.put(lane, call)
        else:
            self._perform(call)
        return call.answer

    def refuse(self, principal: Principal | None, error: EdgedError, op: str = UNKNOWN_OP) -> EdgedError:
        """Records a request that a transport could not read, and returns what to answer. It counts against the rate."""
        if principal is None:
            return ForbiddenError("This key is not listed, or has been revoked.", reason="unknown_key")
        call = self._call(principal, NEARBY, op)
        try:
            self._spend(call)
        except EdgedError as refusal:
            error = refusal
        self._fail(call, error)
        return error

    def _call(self, principal: Principal, caller: Caller, op: object) -> Call:
        operation = OPERATIONS.get(op) if isinstance(op, str) else None
        facts = Facts(operation.name if operation else UNKNOWN_OP, principal.name)
        call = Call(
            self.shared,
            facts,
            principal.groups,
            is_door=principal.role == "scanner",
            service=self,
            principal=principal,
            caller=caller,
            operation=operation,
        )
        call.answer.set_running_or_notify_cancel()  # whoever gives up waiting cannot take it from under a worker
        return call

    def _spend(self, call: Call) -> None:
        if call.principal.identity and not (call.operation and call.operation.lane is None):
            self._rates.spend(call.principal.identity, call.principal.rate, call.arrived)

    def _admit(self, call: Call, message: Mapping[str, Any]) -> Operation:
        self._spend(call)
        operation, principal = call.operation, call.principal
        if operation is None:
            names = (name for name, each in OPERATIONS.items() if each.public)
            raise BadRequestError(f"op must be one of {', '.join(names)}.", reason="unknown_op")
        access.authorise(operation, principal)
        call.request = access.parse(operation, message, self.settings, principal)
        call.floor_rate = access.floor_rate(message, self.settings, principal)
        if operation.restrict and principal.role != "operator":
            call.request = operation.restrict(call.request, call)
        return operation

    def _perform(self, call: Call) -> None:
        operation = call.operation
        assert operation
        call.watch.seconds["queue"] = time.monotonic() - call.arrived
        try:
            for condition in self.conditions:
                condition(operation)
            if operation.decides:
                for intercept in self.intercepts:
                    intercept(call.principal, call.request)
                call.strictness = self.conducts.strictness(call.principal)
            reply = operation.handler(call.request, call)
            visible = operation.visible(reply, call.principal.role)
            self.conducts.note(call.principal, call)
            self.recorder.answered(call, reply)
        except Exception as error:
            self._fail(call, error)
        else:
            call.answer.set_result(visible)

    def _fail(self, call: Call, error: Exception) -> None:
        if isinstance(error, EdgedError):
            refusal = error
        else:
            self.recorder.bug(call.facts.op, error)
            refusal = EdgedError("edged failed on this request, which is a bug. A daemon's log says where.")
            refusal.__cause__ = error
        try:
            self.recorder.refused(call, refusal)
            self.conducts.note(call.principal, call)
        finally:
            call.answer.set_exception(refusal)

    def _regularly(self, chore: Callable[[], None], seconds: float) -> threading.Thread:
        def repeat() -> None:
            while not self._closing.wait(seconds):
                try:
                    chore()
                except Exception as error:
                    self.recorder.bug(chore.__name__, error)

        thread = threading.Thread(target=repeat, name="edged-keeper", daemon=True)
        thread.start()
        return thread

    def _tidy(self) -> None:
        self.shared.recent_presses.forget_old()
        self._watch_clock()
        self._erase_due()
        self._changes.settle()
        self.gallery.withdrawals.save({})

    def _departures(self) -> dict[int, int | None]:
        with self.journal.reading() as database:
            gone = queries.departures(database)
        return {subject: into for subject, into in gone.items() if not self.gallery.person(subject)}

    def _prune(self) -> None:
        self.journal.prune(self.clock.read().certain, self._closing)

    def _watch_clock(self) -> None:
        if timeline := self.clock.tick():
            self.recorder.clock_changed(timeline.jump, clock.problem(timeline))

    def _erase_due(self) -> None:
        """If it fails, as on a full disk, the subject is denied as expired until it succeeds."""
        with suppress(EdgedError):
            erase_due(Work(self.shared, Facts("remove", DAEMON)))
