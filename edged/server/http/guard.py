"""What every request passes first: the check of its `Host`, the protective headers, and the clock on a slow peer."""

import ipaddress
import math
from collections.abc import Collection
from fnmatch import fnmatchcase

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edged.api.errors import ForbiddenError
from edged.server.http.connections import PATIENCE_SECONDS, Listener
from edged.server.http.replies import refusal

IDLE_SECONDS = 60
"""The wait for a trusted connection's next request, and for any reply to be read."""

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self';"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", POLICY.encode()),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


class Guard:
    """Puts the request's Connection in its scope as `connection`."""

    def __init__(self, app: ASGIApp, listener: Listener, hosts: Collection[str]) -> None:
        self._app = app
        self._listener = listener
        self._hosts = hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        app = self._app if self._is_ours(headers.get("host", "")) else _FOREIGN
        connection = scope["connection"] = self._listener.connection(scope)
        if connection is None:
            await _FOREIGN(scope, receive, send)
            return
        unread = "content-length" in headers or "transfer-encoding" in headers

        async def receiving() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def sending(message: Message) -> None:
            connection.wait(IDLE_SECONDS)
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message["headers"], *_HEADERS]}
            elif unread and not message.get("more_body"):
                # Most clients send the whole body before they read. Closing on them would hide the refusal.
                await send({**message, "more_body": True})
                connection.wait(PATIENCE_SECONDS)
                while unread:
                    await receiving()
                message = {"type": "http.response.body"}
            await send(message)
            connection.wait(IDLE_SECONDS)
            if not connection.trusted:
                connection.wait(PATIENCE_SECONDS)
            elif message["type"] == "http.response.start" or message.get("more_body"):
                connection.wait(math.inf)

        # The clock stops only once the request has shown a token.
        connection.wait(PATIENCE_SECONDS)
        await app(scope, receiving, sending)

    def _is_ours(self, authority: str) -> bool:
        """Whether a `Host` is this server. A hostile page can point its own name here, but not an address."""
        host = authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]
        return is_address(host) or any(fnmatchcase(host.lower().rstrip("."), name) for name in self._hosts)


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


_FOREIGN = refusal(
    ForbiddenError("edged does not answer to this host name. Add it to the setting http_hosts.", reason="host")
)
