"""One request on its way through the service."""

import time
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from edged.api.requests import Request
from edged.api.wire import Reply
from edged.engine.context import RequestContext
from edged.service.operation import Operation
from edged.service.principal import Principal
from edged.service.site import Site

LONGEST_SECONDS = 3600.0
"""The time that is allowed to long work whose request states no timeout."""


@dataclass(frozen=True)
class Delivery:
    """What a transport knows of a request beside its fields."""

    size: int = 0
    gone: Callable[[], bool] = lambda: False
    connection: Hashable = None
    """What tells apart clients that have no key, so that they take turns."""


@dataclass(frozen=True)
class Pending:
    """What a handler returns in place of a reply, in order to wait for an event without holding its thread."""

    after: int
    """The sequence number of the last event that the handler has seen."""
    until: float
    """When the wait is over, by `time.monotonic`."""
    resume: Callable[[], "Mapping[str, Any] | Pending"]


@dataclass(eq=False, kw_only=True)
class Call(RequestContext):
    site: Site
    principal: Principal
    delivery: Delivery
    operation: Operation | None = None
    request: Request = field(default_factory=Request.model_construct)
    arrived: float = field(default_factory=time.monotonic)
    answer: Future[Reply] = field(default_factory=Future)

    @property
    def client(self) -> Hashable:
        """Whose turn the call takes. A device can open many connections, so it is known by its key."""
        return self.principal.identity or self.delivery.connection

    @property
    def size(self) -> int:
        return self.delivery.size

    @property
    def deadline(self) -> float:
        """The time by which the call must have begun."""
        return self.arrived + self.request.timeout_ms / 1000

    @property
    def overdue(self) -> bool:
        """Whether long work must stop. Once begun, it gets as long again as it was allowed to wait."""
        stated = "timeout_ms" in self.request.model_fields_set
        return time.monotonic() > self.arrived + (self.request.timeout_ms / 500 if stated else LONGEST_SECONDS)
