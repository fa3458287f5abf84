"""How often a device may ask."""

import math
import threading

from edged.api.errors import BusyError

BURST_SECONDS = 2
"""The seconds of its rate that a quiet device saves up."""


class RateLimits:
    """A token bucket for each key, however many connections share it."""

    def __init__(self) -> None:
        self._buckets: dict[str, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def spend(self, identity: str, rate: float, now: float) -> None:
        capacity = max(1, BURST_SECONDS * rate)
        with self._lock:
            tokens, then = self._buckets.get(identity, (capacity, now))
            tokens = min(capacity, tokens + (now - then) * rate)
            if tokens < 1:
                wait_ms = math.ceil(min(1000 * (1 - tokens) / rate, 2**53))
                message = f"This device may send {rate:g} requests a second."
                raise BusyError(message, reason="rate_limit", retry_after_ms=wait_ms)
            self._buckets[identity] = (tokens - 1, now)
