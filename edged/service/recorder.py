"""What becomes known of each answered request: its event, its log line and its metrics."""

import time
import traceback
from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from edged.api.errors import BusyError, EdgedError, NotFoundError
from edged.api.events import Event, Facts
from edged.api.fields import shown_id
from edged.clock import Clock
from edged.service.call import Call
from edged.service.journal import Journal, Kind
from edged.service.log import Log
from edged.service.principal import DAEMON

if TYPE_CHECKING:
    from edged.service.metrics import Metrics

SECONDS_BETWEEN_REPEATS = 1.0
"""For refusals that cost their sender nothing, so that a flood of them cannot busy the disk. Metrics count them all."""
TIMED_DECISIONS = 1000
ABANDONED = ("gone", "stopping")
"""Not refusals of anything: every follower of the journal ends with one."""
STRANGER = "unknown"
ASKED = ("mode", "finger", "fpir", "fmr")


class Recorder:
    def __init__(self, journal: Journal, clock: Clock) -> None:
        self.journal = journal
        self._clock = clock
        self.log: Log | None = None
        self.metrics: Metrics | None = None
        self.latest_seconds: deque[float] = deque(maxlen=TIMED_DECISIONS)
        self._quiet_until: dict[str | None, float] = {}

    def answered(self, call: Call, reply: Mapping[str, Any]) -> None:
        operation = call.operation
        assert operation
        if operation.decides or operation.journalled:
            self._record(Kind.DECISION, call.facts)
        if operation.decides:
            self.latest_seconds.append(time.monotonic() - call.arrived)
        self._count(call, reply)
        if operation.logged:
            self._log(call, {"removed": reply.get("removed")})

    def refused(self, call: Call, error: EdgedError) -> None:
        call.facts.outcome, call.facts.reason = error.code, error.reason
        self._count(call, {})
        operation = call.operation
        if not isinstance(error, BusyError):
            self._log(call, {})
        elif error.reason in ABANDONED or self._repeated(call.principal.name):
            return
        # That a read finds nobody is its answer.
        if not (isinstance(error, NotFoundError) and operation and not (operation.decides or operation.changes)):
            self._record(Kind.REFUSAL, call.facts)

    def unknown_key(self, identity: str | None) -> None:
        if self.metrics:
            self.metrics.refused_keys.inc()
        if not self._repeated(None):
            self._record(Kind.REFUSAL, Facts(STRANGER, STRANGER, "forbidden", reason="unknown_key"))
            if self.log:
                self.log("key_refused", key=identity)

    def clock_changed(self, jump: str | None, problem: str | None) -> None:
        self._record(Kind.CHANGE, Facts("clock", DAEMON, reason=jump or "steady"))
        if problem and self.log:
            self.log("warning", source="edged.clock", message=problem)

    def bug(self, op: str, error: Exception) -> None:
        """The exception's own text may quote a template, so the log gets its type and place."""
        if self.log:
            self.log("bug", op=op, type=type(error).__name__, traceback=traceback.format_tb(error.__traceback__))

    def _record(self, kind: Kind, facts: Facts) -> None:
        self.journal.record(kind, Event(**vars(facts), time=self._clock.now()))

    def _repeated(self, device: str | None) -> bool:
        now = time.monotonic()
        if now < self._quiet_until.get(device, 0):
            return True
        self._quiet_until[device] = now + SECONDS_BETWEEN_REPEATS
        return False

    def _count(self, call: Call, reply: Mapping[str, Any]) -> None:
        if self.metrics:
            self.metrics.answered(call, reply)

    def _log(self, call: Call, more: Mapping[str, Any]) -> None:
        if not self.log:
            return
        facts = call.facts
        ids = {"subject_id": facts.subject, "other_id": facts.other}
        fields = {
            **{name: shown_id(value) for name, value in ids.items() if value is not None},
            **{name: vars(call.request).get(name) for name in ASKED},
            "score": facts.score,
            "reason": facts.reason,
            **more,
        }
        known = {name: value for name, value in fields.items() if value is not None}
        milliseconds = round(1000 * (time.monotonic() - call.arrived), 1)
        self.log("request", op=facts.op, device=facts.device, outcome=facts.outcome, **known, ms=milliseconds)
