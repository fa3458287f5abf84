"""The routes: one for each operation, the event stream, the description and the health check."""

import asyncio
import functools
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from edged.api.errors import BadRequestError, EdgedError, ForbiddenError, NotFoundError, UnavailableError
from edged.api.wire import check_size, echo_of
from edged.server.http.calls import Bearer, bug, recorded
from edged.server.http.decoding import form_message, json_message
from edged.server.http.intake import MULTIPART, Intake, media_type, read_form
from edged.server.http.openapi import description
from edged.server.http.replies import answer, as_json, refusal
from edged.server.http.stream import EventStream, stream_filters
from edged.service.keys import token_identity
from edged.service.principal import Principal
from edged.service.service import Service
from edged.service.table import OPERATIONS

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "QUERY")


class Api:
    def __init__(self, service: Service, intake: Intake, stopping: asyncio.Event) -> None:
        self._service = service
        self._intake = intake
        self._stopping = stopping
        self.routes = [
            Route("/v1/events/stream", self._stream),
            Route("/v1/{op:path}", self._operation, methods=_METHODS),
            Route("/openapi.json", self._description),
            Route("/healthz", self._health),
        ]

    def _admit(self, request: Request) -> tuple[Bearer, Principal]:
        """Who sent a request, by its header and never a cookie, so that no other site's page can call here."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            self._service.recorder.unknown_key(None)
            message = "Send the header `Authorization: Bearer TOKEN`. `edged keys add NAME --token` makes a token."
            raise ForbiddenError(message, reason="no_token")
        bearer = Bearer.of(self._service, token_identity(token.strip()), request)
        return bearer, bearer.principal()

    async def _refused(self, principal: Principal | None, error: EdgedError, op: str) -> Response:
        """The refusal of a request that never reached the service."""
        return refusal(await recorded(self._service, principal, error, op) if principal else error)

    async def _operation(self, request: Request) -> Response:
        op = request.path_params["op"]
        principal = None
        if request.method != "POST":
            response = refusal(BadRequestError("An operation takes POST.", reason="method"))
            response.headers["allow"] = "POST"
            return response
        try:
            bearer, principal = self._admit(request)
            if op not in OPERATIONS:
                raise NotFoundError("There is no such operation. /openapi.json lists them.", reason="unknown_op")
            async with self._intake.body(request, bearer.identity) as body:
                message, size = await _message(request, op, body)
                echoed = echo_of(message)
                try:  # a body may take minutes to arrive, and its token may have been revoked meanwhile
                    reply = await bearer.send(bearer.principal(), message, size)
                except EdgedError as error:
                    return refusal(error, **echoed)
                return answer(reply | echoed)
        except EdgedError as error:
            return await self._refused(principal, error, op)
        except Exception as error:
            return refusal(bug(self._service, "http", error))

    async def _stream(self, request: Request) -> Response:
        principal = None
        try:
            bearer, principal = self._admit(request)
            filters = stream_filters(request)
        except EdgedError as error:
            return await self._refused(principal, error, "events")
        return EventStream(bearer, filters, self._intake, self._stopping)

    async def _description(self, request: Request) -> Response:
        try:
            self._admit(request)
        except EdgedError as error:
            return refusal(error)
        return Response(await asyncio.to_thread(_description_text), media_type="application/json")

    async def _health(self, request: Request) -> Response:
        """The health check, which needs no token and tells only whether a decision could be had."""
        if unready := self._service.standing.refusal():
            return refusal(UnavailableError("This door cannot decide at present.", reason=unready.reason))
        return answer({})


@functools.cache
def _description_text() -> str:
    return as_json(description())


async def _message(request: Request, op: str, body: bytes) -> tuple[dict[str, Any], int]:
    """The message, and its size as the wire would count it."""
    kind = OPERATIONS[op].request
    if request.scope["query_string"]:
        raise BadRequestError("An operation's fields go in the body, not in the URL.", reason="unknown_field")
    if media_type(request) == MULTIPART:
        check_size(len(body))
        message, size = form_message(kind, await read_form(request, body)), len(body)
    else:  # whatever it is labelled, since `curl -d` labels JSON as a form
        message, size = json_message(kind, body), len(body) * 3 // 4
    if message.setdefault("op", op) != op:
        raise BadRequestError(f"op: it must be {op}, as in the URL, or be left out.", reason="invalid_field")
    return message, size
