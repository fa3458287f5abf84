"""What becomes known of each answered request: its event, its log line and its metrics."""

import time
import traceback
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from edged.api.errors import BusyError, EdgedError, NotFoundError
from edged.api.events import Event, Facts
from edged.api.fields import shown_id
from edged.clock import Timeline
from edged.service.call import Call
from edged.service.journal import Kind
from edged.service.principal import DAEMON
from edged.service.reporting.clock import clock_problem
from edged.service.reporting.log import Log
from edged.service.site import Site

if TYPE_CHECKING:
    from edged.service.reporting.metrics import Metrics

SECONDS_BETWEEN_REPEATS = 1.0
"""The least time between events of refusals that cost their sender nothing. Metrics count them all."""
ABANDONED = ("gone", "stopping")
"""The reasons for `busy` that are no event: every follower of the journal ends with one."""
STRANGER = "unknown"
ASKED = ("mode", "finger", "fpir", "fmr")


class Recorder:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.log: Log | None = None
        self.metrics: Metrics | None = None
        self._quiet_until: dict[str | None, float] = {}

    def answered(self, call: Call, reply: Mapping[str, Any]) -> None:
        operation = call.operation
        assert operation
        if operation.decides or operation.journalled:
            self._site.journal.record(Kind.DECISION, self._event(call.facts))
        if operation.decides:
            self._site.decision_seconds.append(time.monotonic() - call.arrived)
            self._site.outsiders.note(call)
        if self.metrics:
            self.metrics.answered(call, reply)
        if operation.logged:
            self._log(call, {"removed": reply.get("removed")})

    def refused(self, call: Call, error: EdgedError, then: Callable[[], None]) -> None:
        """Records a refusal, and calls `then` once any event is written. In a daemon it does not wait for that."""
        call.facts.outcome, call.facts.reason = error.code, error.reason
        if self.metrics:
            self.metrics.answered(call, {})
        if isinstance(error, BusyError):
            is_event = error.reason not in ABANDONED and not self._repeated(call.principal.name)
        else:
            self._log(call, {})
            is_read = call.operation and not (call.operation.decides or call.operation.changes)
            is_event = not (is_read and isinstance(error, NotFoundError))  # that a read finds nobody is its answer
        if is_event:
            self._site.refusals.record(self._event(call.facts), then)
        else:
            then()

    def unknown_key(self, identity: str | None, revoked: str | None = None) -> None:
        """`revoked` is the name that the key once had."""
        if self.metrics:
            self.metrics.refused_keys.inc()
        if not self._repeated(revoked):
            facts = Facts(STRANGER, revoked or STRANGER, "forbidden", reason="revoked" if revoked else "unknown_key")
            self._site.refusals.record(self._event(facts))
            if self.log:
                self.log("key_refused", key=identity)

    def clock_changed(self, timeline: Timeline) -> None:
        self._site.journal.record(Kind.CHANGE, self._event(Facts("clock", DAEMON, reason=timeline.jump or "steady")))
        self.warn_of(timeline)

    def warn_of(self, timeline: Timeline) -> None:
        if self.log and (problem := clock_problem(timeline)):
            self.log("warning", source="edged.clock", message=problem)

    def bug(self, op: str, error: Exception) -> None:
        """Logs an exception's type and place. Its own text may quote a template."""
        if self.log:
            self.log("bug", op=op, type=type(error).__name__, traceback=traceback.format_tb(error.__traceback__))

    def _event(self, facts: Facts) -> Event:
        return Event(**vars(facts), time=self._site.clock.now())

    def _repeated(self, device: str | None) -> bool:
        now = time.monotonic()
        if now < self._quiet_until.get(device, 0):
            return True
        self._quiet_until[device] = now + SECONDS_BETWEEN_REPEATS
        return False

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
            "duress": facts.duress,
            **more,
        }
        known = {name: value for name, value in fields.items() if value is not None}
        milliseconds = round(1000 * (time.monotonic() - call.arrived), 1)
        self.log("request", op=facts.op, device=facts.device, outcome=facts.outcome, **known, ms=milliseconds)
