"""The client of a daemon. It imports pyzmq and msgpack, and nothing heavy."""

import os
import sys
import time
import tomllib
import weakref
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import msgpack
import zmq

from edged.api import endpoints
from edged.api.control import control_endpoint
from edged.api.errors import BadRequestError, BusyError, ForbiddenError, UnavailableError
from edged.api.operations import Operations
from edged.api.settings import Settings
from edged.api.wire import Reply, check_size, error_from

REDIAL_SECONDS = 0.05
"""Seconds between tries at a host name, which go to its IPv4 and its IPv6 address in turn."""


@dataclass(frozen=True)
class DeviceKey:
    """The file that `edged keys add` writes for a device. Keys are in Z85."""

    endpoint: str
    server_key: str
    public_key: str
    secret_key: str = field(repr=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(**tomllib.loads(path.read_text(encoding="utf-8")))
        except OSError as error:
            raise BadRequestError(f"Cannot read {path}: {error.strerror}.", reason="key_file") from None
        except (TypeError, ValueError):
            raise BadRequestError(f"{path} is not a file from `edged keys add`.", reason="key_file") from None

    def text(self) -> str:
        return "".join(f'{name} = "{value}"\n' for name, value in asdict(self).items())


class Client(Operations):
    """Calls a daemon. Threads and forked processes may share one client: each call in flight has its own connection.

    `endpoint` defaults to the one in the `key` file, and with no key to the configured gallery's daemon.
    A call ends within `timeout` seconds, or `connect_timeout` if nothing listens. Within that time it is sent up to
    `retries` more times, when the daemon was busy or when the connection broke and a repeat can do no harm.
    A request's `wait_ms` is added to the time.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        *,
        key: str | os.PathLike[str] | None = None,
        timeout: float = 10,
        connect_timeout: float = 3,
        retries: int = 3,
    ) -> None:
        if not (endpoint or key):
            settings = Settings.load()
            key = settings.key
            endpoint = settings.connect or (None if key else control_endpoint(settings.data))
        self._key = DeviceKey.read(Path(key)) if key else None
        self.endpoint = endpoint or (self._key.endpoint if self._key else "")
        try:
            endpoints.checked(self.endpoint)
        except ValueError as error:
            raise BadRequestError(f"The endpoint cannot be {self.endpoint!r}: {error}.", reason="endpoint") from None
        if self.endpoint.startswith("tcp://") and not self._key:
            raise ForbiddenError(f"{self.endpoint} needs a key file from `edged keys add`.", reason="no_key")
        self.timeout = timeout
        self.connect_timeout = connect_timeout
        self.retries = retries
        self._idle: list[_Connection] = []

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def exchange(self, message: dict[str, Any], repeatable: bool = False) -> Reply:
        deadline = time.monotonic() + self.timeout + _waiting_seconds(message)
        for _ in range(self.retries):
            try:
                return self._attempt(message, deadline)
            except BusyError as error:
                pause = error.details.get("retry_after_ms", 0) / 1000
                if time.monotonic() + pause >= deadline:
                    raise
                time.sleep(pause)
            except UnavailableError as error:
                if error.reason != "disconnected" or not repeatable:
                    raise
        return self._attempt(message, deadline)

    def _attempt(self, message: dict[str, Any], deadline: float) -> Reply:
        # Half the time left may be spent in the queue, so that the daemon starts no work that nobody waits for.
        patience_ms = max(1, round(500 * (deadline - time.monotonic())))
        try:
            frame = msgpack.packb({"timeout_ms": patience_ms, **message})
        except (TypeError, ValueError, OverflowError) as error:
            raise BadRequestError(f"The request cannot be sent: {error}.", reason="invalid_field") from None
        check_size(len(frame))
        connection = self._connection()
        try:
            connection.await_handshake(min(deadline, time.monotonic() + self.connect_timeout))
            reply: Reply = msgpack.unpackb(connection.exchange(frame, deadline))
        except BaseException:
            connection.close()  # or a late reply would be taken for the answer to the next request
            raise
        self._idle.append(connection)
        if not reply.pop("ok"):
            raise error_from(reply["error"])
        return reply

    def _connection(self) -> "_Connection":
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return _Connection(self.endpoint, self._key)
            if connection.process == os.getpid() and not connection.events.poll(0):
                return connection
            connection.close()


class _Connection:
    """A socket, and the monitor through which ZeroMQ tells what it would otherwise retry in silence."""

    EVENTS = (
        zmq.EVENT_HANDSHAKE_SUCCEEDED
        | zmq.EVENT_HANDSHAKE_FAILED_AUTH
        | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
        | zmq.EVENT_DISCONNECTED
        | zmq.EVENT_CONNECT_RETRIED
    )

    def __init__(self, endpoint: str, key: DeviceKey | None) -> None:
        self.endpoint = endpoint
        self.key = key
        self.process = os.getpid()
        self.open = False
        self._dial(ipv6=endpoint.startswith("tcp://["))

    def _dial(self, ipv6: bool) -> None:
        endpoint, key = self.endpoint, self.key
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        socket.linger = 0
        socket.ipv6 = ipv6
        self.socket = socket
        self.events = monitor(socket, self.EVENTS)
        self.close = weakref.finalize(self, _close, socket, self.events, self.process)
        self.close.atexit = False
        self.poller = zmq.Poller()
        self.poller.register(socket, zmq.POLLIN)
        self.poller.register(self.events, zmq.POLLIN)
        try:
            if key and endpoint.startswith("tcp://"):
                socket.curve_serverkey = key.server_key.encode()
                socket.curve_publickey = key.public_key.encode()
                socket.curve_secretkey = key.secret_key.encode()
            socket.connect(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise BadRequestError(f"The endpoint {endpoint!r} or its key is malformed: {error}.") from None

    def await_handshake(self, deadline: float) -> None:
        hung_up = False
        while not self.open:
            if time.monotonic() > deadline or not self.events.poll(_milliseconds_until(deadline)):
                if hung_up:
                    message = f"{self.endpoint} hangs up during the handshake. Is the key file from this daemon?"
                    raise UnavailableError(message, reason="handshake")
                raise UnavailableError(f"No daemon answers at {self.endpoint}.", reason="unreachable")
            # pyzmq's own parser of these events would import asyncio.
            event = int.from_bytes(self.events.recv_multipart()[0][:2], sys.byteorder)
            if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
                raise ForbiddenError(f"{self.endpoint} does not list this key.", reason="unknown_key")
            if event != zmq.EVENT_CONNECT_RETRIED:
                self.open = event == zmq.EVENT_HANDSHAKE_SUCCEEDED
                hung_up = True
            elif endpoints.has_host_name(self.endpoint):
                # ZeroMQ tries one address of a name, of the family that it was told.
                ipv6 = not self.socket.ipv6
                self.close()
                time.sleep(REDIAL_SECONDS)
                self._dial(ipv6)

    def exchange(self, frame: bytes, deadline: float) -> bytes:
        self.socket.send(frame, copy=False)
        ready = self.poller.poll(_milliseconds_until(deadline))
        if self.socket.poll(0):
            return self.socket.recv()
        problem, reason = ("hung up", "disconnected") if ready else ("did not answer in time", "timeout")
        raise UnavailableError(f"{self.endpoint} {problem}. The request may still take effect.", reason=reason)


def monitor(socket: zmq.Socket[bytes], events: int) -> zmq.Socket[bytes]:
    """A socket that receives the given events. It has no limit, because ZeroMQ stops all traffic while one is full."""
    address = f"inproc://edged-{os.urandom(8).hex()}"
    socket.monitor(address, events)
    receiver: zmq.Socket[bytes] = socket.context.socket(zmq.PAIR)
    receiver.rcvhwm = 0
    receiver.connect(address)
    return receiver


def _close(socket: zmq.Socket[bytes], events: zmq.Socket[bytes], process: int) -> None:
    """The monitor stops first: an event with nobody to receive it would also stop all traffic."""
    if process != os.getpid():
        return  # after fork() these are still the parent's
    if not socket.closed:
        socket.disable_monitor()
    events.close(0)
    socket.close()


def _waiting_seconds(message: dict[str, Any]) -> float:
    """How long the request asks the daemon to hold its reply. The daemon refuses a value that is out of range."""
    asked = message.get("wait_ms")
    return asked / 1000 if isinstance(asked, int | float) and 0 < asked < 2**30 else 0


def _milliseconds_until(deadline: float) -> int:
    return max(0, round(1000 * (deadline - time.monotonic())))
