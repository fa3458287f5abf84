"""Follows the connections of a socket, and bounds the memory that TCP peers can hold inside ZeroMQ.

ZeroMQ limits the size of a frame and the number of messages, but it buffers all the frames of an unfinished message
out of our sight. The kernel counts each connection's bytes, so what came in without becoming a request, and what we
sent that never left, can be told from outside. A connection that holds too much is shut down, which frees it all.
"""

import math
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import zmq
from zmq.utils.monitor import parse_monitor_message

from edged.api.client import monitor
from edged.api.wire import MOST_REQUEST_BYTES

MOST_FRAME_BYTES = MOST_REQUEST_BYTES * 3 // 2
"""The longest frame on which ZeroMQ does not hang up. Between the two limits we can answer `too_large`."""
MOST_HELD_BY_ONE = 2 * MOST_REQUEST_BYTES
MOST_HELD_BY_ALL = 4 * MOST_REQUEST_BYTES
MOST_CONNECTIONS = 512
"""The most TCP connections. Each takes a file descriptor, which the gallery needs too."""

TCP_INFO = struct.Struct("=120xQQ")
"""Linux's `struct tcp_info`, up to tcpi_bytes_acked and tcpi_bytes_received."""


@dataclass(eq=False)
class Connection:
    open: bool = True
    accounted: int = 0
    """The kernel's count of bytes received, when the latest request had come out."""
    delivered: bool = False
    replied: int = 0


class Connections:
    def __init__(self, router: zmq.Socket[bytes], most: float = math.inf) -> None:
        self.events = monitor(router, zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        self._most = most
        self._open: dict[int, Connection] = {}

    def follow_events(self) -> None:
        while self.events.poll(0):
            event = parse_monitor_message(self.events.recv_multipart())
            descriptor = int(event["value"])
            self._open.pop(descriptor, Connection()).open = False
            if event["event"] == zmq.EVENT_ACCEPTED:
                self._open[descriptor] = Connection()
                if len(self._open) > self._most:
                    self.cut(descriptor)

    def delivered(self, descriptor: int) -> Connection:
        """Notes that a whole message came from a connection, which may have closed since."""
        self.follow_events()
        connection = self._open.get(descriptor) or Connection(open=False)
        connection.delivered = True
        return connection

    def cut_hoarders(self) -> int:
        self.follow_events()
        held = {descriptor: self._held(descriptor, traffic) for descriptor, traffic in self._open.items()}
        total = sum(held.values())
        cut = 0
        for descriptor in sorted(held, key=held.__getitem__, reverse=True):
            if held[descriptor] <= MOST_HELD_BY_ONE and total <= MOST_HELD_BY_ALL:
                break
            self.cut(descriptor)
            total -= held[descriptor]
            cut += 1
        return cut

    def _held(self, descriptor: int, traffic: Connection) -> int:
        if sys.platform == "linux":
            with suppress(OSError, struct.error), _borrowed(descriptor) as connection:
                sent, received = TCP_INFO.unpack(connection.getsockopt(socket.SOL_TCP, socket.TCP_INFO, TCP_INFO.size))
                if traffic.delivered:
                    traffic.accounted = received
                    traffic.delivered = False
                return int(received - traffic.accounted + max(0, traffic.replied - sent))
        return 0

    def cut(self, descriptor: int) -> None:
        self._open.pop(descriptor).open = False
        with suppress(OSError), _borrowed(descriptor) as connection:
            connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def _borrowed(descriptor: int) -> Iterator[socket.socket]:
    """ZeroMQ's own descriptor, which ZeroMQ will close."""
    connection = socket.socket(fileno=descriptor)
    try:
        yield connection
    finally:
        connection.detach()
