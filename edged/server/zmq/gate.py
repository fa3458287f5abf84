"""Answers CURVE handshakes, by the ZeroMQ authentication protocol (RFC 27).

ZeroMQ routes a reply by an id that the peer chooses, so one key could take another's id and receive its replies. An
Identity in our answer overrides that choice, with a secret id that belongs to the one connection.
"""

import os
import tempfile
from collections.abc import Callable

import zmq

ROUTE = "X-Route"


class Gate:
    def __init__(self, context: zmq.Context[zmq.Socket[bytes]]) -> None:
        self.socket = context.socket(zmq.REP)
        self.socket.bind("inproc://zeromq.zap.01")
        self._there, self._back = context.socket(zmq.PAIR), context.socket(zmq.PAIR)
        with tempfile.TemporaryDirectory(prefix="edged-") as folder:
            self._back.bind(f"ipc://{folder}/pair")
            self._there.connect(f"ipc://{folder}/pair")
            self._await_handshake_thread()

    def answer(self, is_listed: Callable[[str], bool]) -> None:
        """Answers one handshake. The key becomes each frame's User-Id."""
        version, sequence, _domain, _address, _routing_id, mechanism, *credentials = self.socket.recv_multipart()
        identity = credentials[0].hex() if mechanism == b"CURVE" else ""
        status = b"200" if is_listed(identity) else b"400"
        route = os.urandom(16).hex().encode()
        metadata = _property("Identity", route) + _property(ROUTE, route)
        self._await_handshake_thread()
        self.socket.send_multipart([version, sequence, status, b"", identity.encode(), metadata])

    def _await_handshake_thread(self) -> None:
        """ZeroMQ keeps the id that it reads last, and reads the peer's just after asking us.

        One thread does that and carries this message, so once the message is back, ours will be the last.
        """
        self._there.send(b"")
        self._back.recv()


def is_routed(routing_id: bytes, frame: zmq.Frame) -> bool:
    """Whether the frame's connection has the id that the gate gave it."""
    return routing_id == str(frame.get(ROUTE)).encode()


def _property(name: str, value: bytes) -> bytes:
    return bytes([len(name)]) + name.encode() + len(value).to_bytes(4, "big") + value
