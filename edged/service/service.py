"""Every request of every transport passes through `Service.call`."""

import os
import time
from collections.abc import Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from edged.api.errors import BadRequestError, EdgedError, ForbiddenError
from edged.api.events import Facts
from edged.api.settings import Settings
from edged.api.wire import Reply
from edged.core.cores import usable_cores
from edged.engine.warming import warm_up
from edged.extraction.model import Model
from edged.service.admission import access
from edged.service.admission.rates import RateLimits
from edged.service.call import Call, Delivery, Pending
from edged.service.keys import Credential
from edged.service.operation import Operation
from edged.service.principal import Principal
from edged.service.reporting.log import Log
from edged.service.reporting.recorder import Recorder
from edged.service.scheduling.followers import Followers
from edged.service.scheduling.lanes import Lanes
from edged.service.site import Site
from edged.service.supervisor import Stage, Supervisor
from edged.service.table import OPERATIONS, UNKNOWN_OP
from edged.service.upkeep import Upkeep

if TYPE_CHECKING:
    from edged.service.reporting.metrics import Metrics

LEAST_WORKERS = 2
"""The number of workers on one core, so that a slow disk or a large print does not hold up every search."""
NEARBY = Delivery()
BUG = "edged failed on this request, which is a bug. A daemon's log says where."


class Service(Site):
    """The owner of a gallery and its journal. Until `start`, each call runs in its caller's thread."""

    operations = OPERATIONS

    def __init__(
        self,
        settings: Settings,
        *,
        create: bool = True,
        model: Model | None = None,
        supervisor: Supervisor | None = None,
    ) -> None:
        super().__init__(settings, supervisor or Supervisor(), create, model)
        self.recorder = Recorder(self)
        self.lanes: Lanes | None = None
        self.followers = Followers(self.journal, self._perform, self._fail)
        self._rates = RateLimits()
        self._process = os.getpid()
        self._is_closed = False
        with self._opened as opened:
            self.upkeep = Upkeep(self, self.recorder)
            self._opened = opened.pop_all()
        self.upkeep.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def metrics(self) -> "Metrics":
        from edged.service.reporting.metrics import Load, Metrics

        load = Load(
            queue_depth=lambda: self.lanes.depth if self.lanes else 0,
            followers=self.followers.__len__,
            dropped_lines=lambda: self.recorder.log.dropped if self.recorder.log else 0,
        )
        self.recorder.metrics = Metrics(self, load)
        return self.recorder.metrics

    def warm_up(self) -> None:
        """Loads every kernel, so that the first request is as fast as any."""
        warm_up(self.gallery.snapshot.basis)

    def start(self, log: Log | None = None) -> Lanes:
        """Warms up, and from then on runs calls in their lanes."""
        self.recorder.log = log
        self.recorder.warn_of(self.clock.read())
        self.warm_up()
        workers = self.settings.workers or max(LEAST_WORKERS, usable_cores())
        self.refusals.start(self.supervisor)
        self.followers.start(self.supervisor)
        self.lanes = Lanes(workers, self.settings.queue, self._perform, self._fail)
        self.gallery.give_way = self.lanes.give_way
        self.lanes.start(self.supervisor, self.warm_up)
        return self.lanes

    def close(self) -> None:
        """Stops the threads, and lets the gallery go. A forked child leaves everything to its parent."""
        if self._is_closed or os.getpid() != self._process:
            return
        self._is_closed = True
        with self._opened:
            self.supervisor.stop(Stage.UPKEEP)
            self.upkeep.finish()

    def principal(self, identity: str, kind: Credential = "key") -> Principal | None:
        """Who holds a key or token, read afresh so that a revocation takes effect at once. A stranger is counted."""
        device = self.keys.device(identity)
        if device is None or device.kind != kind:
            self.recorder.unknown_key(identity if kind == "key" else None, self.keys.revoked(identity))
            return None
        return device.principal(identity)

    def call(self, principal: Principal, message: Mapping[str, Any], delivery: Delivery = NEARBY) -> Future[Reply]:
        """Answers with what the principal may see of the reply, or an EdgedError. A started service never blocks."""
        try:
            self.gallery.require_open()
        except EdgedError as error:  # after a fork or a close, the journal is not ours to write either
            return _failed(error)
        call = self._call(principal, delivery, message.get("op"))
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

    def refuse(self, principal: Principal | None, error: EdgedError, op: str = UNKNOWN_OP) -> Future[Reply]:
        """Records a request that a transport could not read, and gives what to answer. It counts against the rate."""
        if principal is None:
            return _failed(ForbiddenError("This key is not listed, or has been revoked.", reason="unknown_key"))
        call = self._call(principal, NEARBY, op)
        try:
            self._spend(call)
        except EdgedError as refusal:
            error = refusal
        self._fail(call, error)
        return call.answer

    def _call(self, principal: Principal, delivery: Delivery, op: object) -> Call:
        operation = OPERATIONS.get(op) if isinstance(op, str) else None
        facts = Facts(operation.name if operation else UNKNOWN_OP, principal.name)
        call = Call(
            self.shared,
            facts,
            principal.groups,
            is_door=principal.role == "scanner",
            factors=principal.factors,
            site=self,
            principal=principal,
            delivery=delivery,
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

    def _perform(self, call: Call, pending: Pending | None = None) -> None:
        operation = call.operation
        assert operation
        try:
            reply = pending.resume() if pending else self._handle(call, operation)
            while isinstance(reply, Pending):
                if self.lanes:
                    self.followers.add(call, reply)
                    return
                self.journal.wait(reply.after, reply.until - time.monotonic())
                reply = reply.resume()
            visible = operation.visible(reply, call.principal.role)
            self.miss_budgets.note(call.principal, call)
            self.recorder.answered(call, reply)
        except Exception as error:
            self._fail(call, error)
        except BaseException:  # the thread dies, but its client gets an answer
            call.answer.set_exception(EdgedError(BUG))
            raise
        else:
            call.answer.set_result(visible)

    def _handle(self, call: Call, operation: Operation) -> Mapping[str, Any] | Pending:
        call.watch.seconds["queue"] = time.monotonic() - call.arrived
        if operation.guard and call.principal.role != "operator":
            operation.guard(call.request, call)
        self.standing.admit(operation)
        if operation.decides:
            self.loans.intercept(call.principal, call.request)
            call.strictness = self.miss_budgets.strictness(call.principal)
        reply: Mapping[str, Any] | Pending = operation.handler(call.request, call)
        return reply

    def _fail(self, call: Call, error: Exception) -> None:
        if isinstance(error, EdgedError):
            refusal = error
        else:
            self.recorder.bug(call.facts.op, error)
            refusal = EdgedError(BUG)
            refusal.__cause__ = error
        if self.lanes:  # the refusal may wait for the journal, and must not hold the request's prints meanwhile
            refusal.__traceback__ = refusal.__cause__ = refusal.__context__ = None
        answer = partial(_answer, call.answer, refusal)
        call.facts.outcome = refusal.code
        try:
            self.miss_budgets.note(call.principal, call)
            self.recorder.refused(call, refusal, answer)
        except BaseException:
            answer()
            raise


def _answer(answer: Future[Reply], refusal: EdgedError) -> None:
    with suppress(InvalidStateError):
        answer.set_exception(refusal)


def _failed(error: EdgedError) -> Future[Reply]:
    answer: Future[Reply] = Future()
    answer.set_exception(error)
    return answer
