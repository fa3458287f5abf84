"""What each caller may ask, how often, and how much of the answer it sees."""

import math
from typing import Any

from edged.api import requests as protocol
from edged.api.errors import BusyError, ForbiddenError
from edged.api.settings import Settings
from edged.api.wire import Reply
from edged.service.keys import Device

LOCAL = Device(name="local", role="operator")
"""Whoever can open a local socket."""

SCANNER_OPS = {"ping", "info", "identify", "verify", "classify", "enhance"}
ALLOWED_OPS = {"scanner": SCANNER_OPS, "examiner": SCANNER_OPS | {"candidates"}, "operator": set(protocol.REQUESTS)}

BURST_SECONDS = 2
"""A quiet device saves up this many seconds of its rate."""


def with_defaults(message: dict[str, Any], settings: Settings, device: Device = LOCAL) -> dict[str, Any]:
    """Fills in what the message leaves to the site and the device. Malformed fields are left for `parse` to name."""

    def filled(fields: object) -> object:
        defaults = {"default_dpi": device.dpi or settings.dpi, "mirrored": device.mirrored}
        return defaults | fields if isinstance(fields, dict) else fields

    match message:
        case {"op": "identify"}:
            message = {"fpir": settings.fpir} | message
        case {"op": "verify"}:
            message = {"fmr": settings.fmr} | message
    match message:
        case {"op": "enroll" | "identify" | "verify", "prints": list(prints)}:
            return message | {"prints": [filled(fields) for fields in prints]}
        case {"print": fields}:
            return message | {"print": filled(fields)}
    return message


def authorise(request: protocol.Request, device: Device, settings: Settings) -> None:
    if request.op not in ALLOWED_OPS[device.role]:
        raise ForbiddenError(f"A key with the {device.role} role cannot call {request.op}.", reason="role")
    if device.role == "operator":
        return
    match request:
        case protocol.Identify(search="exhaustive"):
            raise ForbiddenError("Only an operator can ask for an exhaustive search.", reason="exhaustive")
        case protocol.Identify() if request.fpir > settings.fpir:
            raise ForbiddenError(f"Only an operator can set fpir above {settings.fpir:g}.", reason="threshold")
        case protocol.Verify() if request.fmr > settings.fmr:
            raise ForbiddenError(f"Only an operator can set fmr above {settings.fmr:g}.", reason="threshold")


def visible(op: str, reply: Reply, device: Device) -> Reply:
    """A scanner sees the decision alone: with scores a thief could refine a fake, and with names read the roster."""
    if device.role != "scanner":
        return reply
    if op == "identify":
        match = reply["match"]
        decision = match and {"subject": match["subject"], "finger": match["finger"]}
        return {"match": decision, "quality": reply["quality"]}
    if op == "verify":
        return {"verified": reply["verified"]}
    return reply


class RateLimits:
    """A token bucket for each key, however many connections share it."""

    def __init__(self) -> None:
        self._buckets: dict[str, tuple[float, float]] = {}

    def spend(self, identity: str, rate: float, now: float) -> None:
        capacity = max(1, BURST_SECONDS * rate)
        tokens, then = self._buckets.get(identity, (capacity, now))
        tokens = min(capacity, tokens + (now - then) * rate)
        if tokens < 1:
            wait_ms = math.ceil(1000 * (1 - tokens) / rate)
            message = f"This device may send {rate:g} requests a second."
            raise BusyError(message, reason="rate_limit", retry_after_ms=wait_ms)
        self._buckets[identity] = (tokens - 1, now)
