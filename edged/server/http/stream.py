"""The journal as server-sent events. An event's id is its sequence number, so a client resumes with nothing lost."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from edged.api.errors import BadRequestError, BusyError, EdgedError
from edged.api.requests import Events
from edged.api.wire import Reply, error_fields
from edged.server.http.calls import Bearer
from edged.server.http.decoding import form_message
from edged.server.http.intake import Intake
from edged.server.http.replies import as_json, refusal

FILTERS = ("after", "subject", "device", "door", "operation", "outcome", "since")
QUIET_MS = 15_000
"""The time with no event after which a line is sent anyway, so that proxies keep the stream open."""
PAGE = 1000
SHARE_OF_RATE = 0.25
"""The share of a token's rate that a stream uses. The rest is for its other requests."""


def stream_filters(request: Request) -> dict[str, Any]:
    if unknown := set(request.query_params) - set(FILTERS):
        raise BadRequestError(f"Unknown field {min(unknown)[:80]!r}.", reason="unknown_field")
    fields: list[Any] = request.query_params.multi_items()
    if resumed := request.headers.get("last-event-id"):
        fields = [*(field for field in fields if field[0] != "after"), ("after", resumed)]
    return form_message(Events, FormData(fields))


class EventStream(Response):
    def __init__(self, bearer: Bearer, filters: dict[str, Any], intake: Intake, stopping: asyncio.Event) -> None:
        self._bearer = bearer
        self._filters = filters
        self._intake = intake
        self._stopping = stopping

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with self._intake.place(self._bearer.identity):
                lines = self._lines(await self._first_page())
                response = StreamingResponse(lines, headers={"x-accel-buffering": "no"}, media_type="text/event-stream")
                await response(scope, receive, send)
        except EdgedError as error:
            await refusal(error)(scope, receive, send)

    async def _first_page(self) -> Reply:
        """The first page, read before the stream begins so that a refusal has its status. It defaults to now."""
        if "after" not in self._filters:
            self._filters["after"] = (
                0 if "since" in self._filters else (await self._bearer.call("events", limit=1))["last"]
            )
        return await self._bearer.call("events", **self._filters, limit=PAGE)

    async def _lines(self, page: Reply | None) -> AsyncIterator[str]:
        try:
            while page is not None:
                events = (f"id: {event['sequence']}\ndata: {as_json(event)}\n\n" for event in page["events"])
                # An id alone is no event, but a client that reconnects before its first resumes from it.
                yield "".join(events) or f"id: {page['next']}\n\n"
                page = await self._unless_stopping(page["next"])
        except EdgedError as error:
            yield f"event: error\ndata: {as_json(error_fields(error))}\n\n"

    async def _unless_stopping(self, after: int) -> Reply | None:
        following = asyncio.create_task(self._following(after))
        stopped = asyncio.create_task(self._stopping.wait())
        try:
            await asyncio.wait([following, stopped], return_when=asyncio.FIRST_COMPLETED)
            return following.result() if following.done() else None
        finally:
            following.cancel()
            stopped.cancel()

    async def _following(self, after: int) -> Reply:
        while True:
            await asyncio.sleep(1 / (SHARE_OF_RATE * self._bearer.principal().rate))
            with suppress(BusyError):
                fields = self._filters | {"after": after}
                return await self._bearer.call("events", **fields, limit=PAGE, wait_ms=QUIET_MS)
