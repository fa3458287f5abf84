"""Bounds the connections, from the moment of `accept`. uvicorn counts none until its TLS handshake is over, and waits
for a request's head, or for a reply to be read, for ever."""

import math
import socket
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.types import Scope

from edged.api.errors import BadRequestError

MOST_CONNECTIONS = 256
PATIENCE_SECONDS = 10
"""The wait for a handshake and a request's head, and for each further piece of a body."""


@dataclass(eq=False)
class Connection:
    socket: socket.socket
    host: str
    deadline: float = math.inf
    """When the connection is cut. It is finite whenever it is the peer that is waited for."""
    trusted: bool = False
    """Whether a request on it has shown a token or a session."""

    def wait(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds

    def trust(self) -> None:
        self.trusted = True
        self.wait(math.inf)

    def gone(self) -> bool:
        return self.socket.fileno() < 0

    def cut(self) -> None:
        """Shuts the connection down. The event loop sees the end of the stream, and closes it."""
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)


class Listener(socket.socket):
    """A listening socket that keeps track of what it accepts. Only the event loop's thread uses it."""

    def __init__(self, address: str) -> None:
        host, _, port = address.rpartition(":")
        try:
            place = socket.getaddrinfo(host.strip("[]").replace("*", "0.0.0.0"), port, type=socket.SOCK_STREAM)[0]
            super().__init__(fileno=socket.create_server(place[4][:2], family=place[0]).detach())
        except OSError as error:
            raise BadRequestError(f"Cannot serve HTTP at {address}: {error.strerror}.", reason="settings") from None
        self._open: dict[tuple[Any, Any], Connection] = {}

    def accept(self) -> tuple[socket.socket, Any]:
        accepted, peer = super().accept()
        accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection = Connection(accepted, peer[0])
        connection.wait(PATIENCE_SECONDS)
        self._open[peer[:2], accepted.getsockname()[:2]] = connection
        if len(self._open) > MOST_CONNECTIONS:
            self.sweep()
        if len(self._open) > MOST_CONNECTIONS:
            self._open.pop(self._most_dispensable()).cut()
        return accepted, peer

    def connection(self, scope: Scope) -> Connection | None:
        """A request's connection, or None once it has been cut."""
        return self._open.get((scope["client"], scope["server"]))

    def sweep(self) -> None:
        now = time.monotonic()
        for ends, connection in list(self._open.items()):
            if connection.gone() or connection.deadline < now:
                self._open.pop(ends).cut()

    def _most_dispensable(self) -> tuple[Any, Any]:
        """An idle connection of the host that holds most, so that a flood with no token displaces only itself."""
        held = Counter(connection.host for connection in self._open.values() if not connection.trusted)

        def worth(ends: tuple[Any, Any]) -> tuple[bool, int, float]:
            connection = self._open[ends]
            stranger = not connection.trusted and held[connection.host] > 1
            return connection.deadline == math.inf, -held[connection.host] if stranger else 0, connection.deadline

        return min(self._open, key=worth)
