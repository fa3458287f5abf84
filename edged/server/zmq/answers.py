"""One request's way from its frame to its reply: who sent it, whether they may, the work, and the record of it."""

import time
import traceback
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import msgpack

from edged.api import requests as protocol
from edged.api.errors import BadRequestError, EdgedError, ForbiddenError, NotFoundError
from edged.api.settings import Settings
from edged.api.wire import Reply, error_fields
from edged.engine import Engine
from edged.server.zmq.decoding import decode
from edged.server.zmq.sockets import Origin
from edged.service import access
from edged.service.keys import Device, Keys
from edged.service.log import log
from edged.service.metrics import DECISIONS, UNKNOWN_OP, Metrics

UNLOGGED_OPS = {"ping", "info"}
SECONDS_BETWEEN_KEY_LOGS = 1
"""Strangers must not be able to fill the disk through the log. The metric still counts every refusal."""


@dataclass(eq=False)
class Job:
    origin: Origin
    size: int
    arrived: float = field(default_factory=time.monotonic)
    device: Device | None = None
    op: str = UNKNOWN_OP
    id: object = None
    request: protocol.Request = field(default_factory=protocol.Ping)

    @property
    def client(self) -> Hashable:
        """A device chooses its routing ids and can open many connections, so it is known by its key."""
        return self.origin.identity or self.origin.envelope[0]

    @property
    def deadline(self) -> float:
        return self.arrived + self.request.timeout_ms / 1000


class Answers:
    """`admit` and `is_listed` belong to the socket loop. The rest may be called from any thread."""

    def __init__(self, engine: Engine, settings: Settings, keys: Keys, metrics: Metrics, public_key: str | None):
        self.engine = engine
        self.settings = settings
        self.keys = keys
        self.metrics = metrics
        self.public_key = public_key
        self._rates = access.RateLimits()
        self._next_key_log = 0.0

    def is_listed(self, identity: str) -> bool:
        return self._device(identity) is not None

    def _device(self, identity: str | None) -> Device | None:
        device = access.LOCAL if identity is None else self.keys.device(identity)
        if device is None:
            self.metrics.refused_keys.inc()
            if time.monotonic() >= self._next_key_log:
                self._next_key_log = time.monotonic() + SECONDS_BETWEEN_KEY_LOGS
                log("key_refused", key=identity)
        return device

    def admit(self, job: Job, frame: memoryview | None) -> None:
        """Fills in the job, or raises the reason why it will not be done."""
        job.device = self._device(job.origin.identity)
        try:
            message = self._read(job, frame)
        finally:  # garbage counts against the rate too, and a revoked key learns nothing else
            if job.device is None:
                raise ForbiddenError("This key has been revoked.", reason="unknown_key")
            if job.origin.identity and job.op != "ping":
                self._rates.spend(job.origin.identity, job.device.rate, job.arrived)
        job.request = protocol.parse(access.with_defaults(message, self.settings, job.device))
        access.authorise(job.request, job.device, self.settings)

    def _read(self, job: Job, frame: memoryview | None) -> dict[str, Any]:
        if frame is None:
            raise BadRequestError("A request is one frame.", reason="too_many_frames")
        message = decode(frame)
        if isinstance(op := message.get("op"), str) and op in protocol.REQUESTS:
            job.op = op
        echo = message.get("id")
        if isinstance(echo, int) or (isinstance(echo, str | bytes) and len(echo) <= protocol.MOST_ID_LENGTH):
            job.id = echo
        return message

    def work(self, job: Job) -> bytes:
        """Does an admitted job, and returns the reply's frame."""
        assert job.device
        timings = {"queue": time.monotonic() - job.arrived}
        reply: Reply = {}
        try:
            reply = self._handle(job, timings)
            frame = _pack(job, {"ok": True, **access.visible(job.op, reply, job.device)})
        except Exception as error:
            return self.refuse(job, error)
        finally:
            self.metrics.worked(job.op, reply, timings)
        self._record(job, _outcome(job.op, reply), _facts(reply))
        return frame

    def _handle(self, job: Job, timings: dict[str, float]) -> Reply:
        try:
            reply = self.engine.handle(job.request, timings)
        except NotFoundError:
            if job.op == "verify" and job.device and job.device.role == "scanner":
                return {"verified": False}  # or a stolen scanner could test names against the roster
            raise
        if job.op == "info" and self.public_key:
            return reply | {"public_key": self.public_key}
        return reply

    def pong(self, job: Job) -> bytes:
        self._record(job, "ok", {})
        return _pack(job, {"ok": True})

    def refuse(self, job: Job, error: Exception) -> bytes:
        if not isinstance(error, EdgedError):
            # The exception's own text may quote a template, so the log gets its type and place.
            log("bug", op=job.op, type=type(error).__name__, traceback=traceback.format_tb(error.__traceback__))
            error = EdgedError("The daemon failed on this request. Its log says where.")
        self._record(job, error.code, {"reason": error.details.get("reason"), "other": error.details.get("subject")})
        return _pack(job, {"ok": False, "error": error_fields(error)})

    def _record(self, job: Job, outcome: str, facts: dict[str, Any]) -> None:
        seconds = time.monotonic() - job.arrived
        self.metrics.answered(job.op, outcome, seconds)
        if job.device and job.op not in UNLOGGED_OPS and outcome != "busy":
            asked = {name: getattr(job.request, name, None) for name in ("subject", "mode", "finger", "fpir", "fmr")}
            known = {name: value for name, value in (asked | facts).items() if value is not None}
            log("request", op=job.op, device=job.device.name, outcome=outcome, **known, ms=round(1000 * seconds, 1))


def _outcome(op: str, reply: Reply) -> str:
    if op not in DECISIONS:
        return "ok"
    return "match" if reply.get("match") or reply.get("verified") else "no_match"


def _facts(reply: Reply) -> dict[str, Any]:
    """What the log keeps of a reply: whom it named and how surely, and nothing that describes a finger."""
    decision = reply.get("match") or reply
    return {name: decision[name] for name in ("subject", "score", "removed") if name in decision}


def _pack(job: Job, reply: Reply) -> bytes:
    frame: bytes = msgpack.packb(reply if job.id is None else reply | {"id": job.id}, unicode_errors="replace")
    return frame
