"""Calls the service from the event loop."""

import asyncio
from dataclasses import dataclass
from typing import Any

from starlette.requests import Request

from edged.api.errors import BusyError, EdgedError, ForbiddenError
from edged.api.wire import Reply
from edged.server.http.connections import Connection
from edged.service.call import Delivery
from edged.service.principal import Principal
from edged.service.service import BUG, Service
from edged.service.table import UNKNOWN_OP


def bug(service: Service, place: str, error: Exception) -> EdgedError:
    """Logs where it happened, and returns what to answer. Left to uvicorn, its text would reach the log."""
    service.recorder.bug(place, error)
    return EdgedError(BUG)


async def recorded(service: Service, principal: Principal, error: EdgedError, op: str = UNKNOWN_OP) -> EdgedError:
    """Journals the refusal of a request that never reached the service, and returns what to answer."""
    try:
        await asyncio.wrap_future(service.refuse(principal, error, op))
    except EdgedError as refusal:
        return refusal
    return error


@dataclass(frozen=True)
class Bearer:
    """Whoever holds a token. It is looked up for every call, so that revoking it takes effect at once."""

    service: Service
    identity: str
    connection: Connection

    @classmethod
    def of(cls, service: Service, identity: str, request: Request) -> "Bearer":
        return cls(service, identity, request.scope["connection"])

    def principal(self) -> Principal:
        principal = self.service.principal(self.identity, "token")
        if principal is None:
            raise ForbiddenError("This token is not listed. It may have been revoked.", reason="unknown_token")
        self.connection.trust()
        return principal

    async def send(self, principal: Principal, message: dict[str, Any], size: int = 0) -> Reply:
        return await asyncio.wrap_future(self.service.call(principal, message, Delivery(size, self.connection.gone)))

    async def call(self, op: str, size: int = 0, /, **fields: Any) -> Reply:
        """Makes a call for the reader of a page or a stream, waiting for its turn under the rate."""
        while True:
            try:
                return await self.send(self.principal(), {"op": op, **fields}, size)
            except BusyError as error:
                if error.reason != "rate_limit" or self.connection.gone():
                    raise
                await asyncio.sleep(error.details["retry_after_ms"] / 1000)
