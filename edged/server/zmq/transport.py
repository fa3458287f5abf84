"""The socket loop: frames to `Service.call`, and its answers back. Only the loop touches the sockets."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

import msgpack
import zmq

from edged.api.errors import BadRequestError, EdgedError
from edged.api.wire import Reply, echo_of, error_fields
from edged.server.zmq.decoding import decode
from edged.server.zmq.sockets import Origin, Sockets
from edged.service.call import Delivery
from edged.service.principal import LOCAL
from edged.service.reporting.log import Log
from edged.service.scheduling.lanes import Lanes
from edged.service.service import Service

TICK_SECONDS = 0.05
"""How often the loop looks for expired requests, hoarding connections and a signal to stop."""


class Transport:
    def __init__(self, service: Service, lanes: Lanes, sockets: Sockets, log: Log) -> None:
        self.ticked = time.monotonic()
        """When the loop last went round."""
        self._lanes = lanes
        self._service = service
        self._sockets = sockets
        self._log = log
        self._finished: deque[tuple[Origin, bytes]] = deque()
        self._bell, self._clapper = os.pipe()
        for end in (self._bell, self._clapper):
            os.set_blocking(end, False)

    def run(self, stop: threading.Event) -> None:
        sockets = self._sockets
        handlers: dict[object, Callable[[], None]] = {
            **{connections.events: connections.follow_events for connections in sockets.connections.values()},
            self._bell: self._send_finished,
            sockets.gate.socket: lambda: sockets.gate.answer(lambda key: self._service.principal(key) is not None),
            sockets.local: lambda: self._accept(sockets.local),
            sockets.network: lambda: self._accept(sockets.network),
        }
        poller = zmq.Poller()
        for source in handlers:
            poller.register(source, zmq.POLLIN)
        next_tick = 0.0
        while not stop.is_set():
            for source, _ in poller.poll(round(1000 * TICK_SECONDS)):
                handlers[source]()
            if (now := time.monotonic()) >= next_tick:
                next_tick = now + TICK_SECONDS
                self.ticked = now
                self._lanes.expire()
                self._cut_hoarders()

    def _send_finished(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._bell, 4096)
        while self._finished:
            origin, frame = self._finished.popleft()
            origin.send(frame)

    def close(self) -> None:
        """Sends the last replies. Call it once the loop has ended, and no thread is left to ring the bell."""
        self._send_finished()
        os.close(self._bell)
        os.close(self._clapper)

    def _cut_hoarders(self) -> None:
        if cut := self._sockets.connections[self._sockets.network].cut_hoarders():
            self._service.metrics.cut.inc(cut)
            self._log("connections_cut", count=cut)

    def _accept(self, router: zmq.Socket[bytes]) -> None:
        if not (received := self._sockets.receive(router)):
            return
        origin, frame = received
        principal = LOCAL if origin.identity is None else self._service.principal(origin.identity)
        message: dict[str, Any] = {}
        try:
            if frame is None:
                raise BadRequestError("A request is one frame.", reason="too_many_frames")
            message = decode(frame)
            if principal is None:
                raise EdgedError("This key has been revoked.")
        except EdgedError as error:
            answer = self._service.refuse(principal, error)
        else:
            delivery = Delivery(len(frame), lambda: not origin.connection.open, origin.connection)
            answer = self._service.call(principal, message, delivery)
        answer.add_done_callback(partial(self._finish, origin, echo_of(message)))

    def _finish(self, origin: Origin, echo: Reply, answer: Future[Reply]) -> None:
        """Hands a reply to the loop, from whichever thread did the work."""
        error = answer.exception()
        reply = _failure(error) if isinstance(error, EdgedError) else {"ok": True, **answer.result()}
        self._finished.append((origin, _packed(reply | echo)))
        with suppress(BlockingIOError):
            os.write(self._clapper, b"!")


def _failure(error: EdgedError) -> Reply:
    return {"ok": False, "error": error_fields(error)}


def _packed(reply: Reply) -> bytes:
    frame: bytes = msgpack.packb(reply, unicode_errors="replace")
    return frame
