"""The listening sockets. Local and TCP endpoints have a ROUTER each, so that no setting of one can open the other."""

from dataclasses import dataclass
from pathlib import Path

import zmq

from edged.api.control import control_endpoint, is_served
from edged.api.errors import BadRequestError
from edged.api.settings import Settings
from edged.server.zmq.connections import MOST_CONNECTIONS, MOST_FRAME_BYTES, Connection, Connections
from edged.server.zmq.gate import Gate, is_routed
from edged.service.keys import Keys

MOST_ENVELOPE_FRAMES = 8
"""The most frames before a request. A REQ socket adds up to three, and each proxy one more."""
MOST_ENVELOPE_FRAME_BYTES = 255
HANDSHAKE_MS = 10_000
FAREWELL_MS = 1000
"""How long the last replies may take to leave when the daemon stops."""


@dataclass(frozen=True)
class Origin:
    """Where a request came from, and so where its reply goes."""

    router: zmq.Socket[bytes]
    envelope: list[bytes]
    identity: str | None
    """The public key in hexadecimal, or None on a local socket."""
    connection: Connection

    def send(self, frame: bytes) -> None:
        self.connection.replied += len(frame)
        if self.connection.open:
            self.router.send_multipart([*self.envelope, frame])


class Sockets:
    def __init__(self, settings: Settings, keys: Keys) -> None:
        self.context = zmq.Context()
        self.endpoints: list[str] = []
        self.public_key: str | None = None
        self._files: list[Path] = []
        wanted = dict.fromkeys((control_endpoint(settings.data), *settings.listen))
        self._tcp = [endpoint for endpoint in wanted if endpoint.startswith("tcp://")]
        # CURVE admits anyone unless this socket answers for each handshake, so it is bound first.
        self.gate = Gate(self.context)
        self.local = self._router()
        self.network = self._router()
        self.local.router_handover = True  # or a client that comes back under its routing id may never be heard
        self.connections = {
            self.local: Connections(self.local),
            self.network: Connections(self.network, MOST_CONNECTIONS),
        }
        try:
            if self._tcp:
                self._encrypt(keys)
            for endpoint in wanted:
                if endpoint not in self._tcp:
                    self._bind(endpoint)
        except BaseException:
            self.close()
            raise

    def open_network(self) -> None:
        """Binds the TCP endpoints. Call it once warm: a client takes an unanswered handshake for a wrong key."""
        for endpoint in self._tcp:
            self._bind(endpoint)

    def _router(self) -> zmq.Socket[bytes]:
        router: zmq.Socket[bytes] = self.context.socket(zmq.ROUTER)
        router.maxmsgsize = MOST_FRAME_BYTES
        router.rcvhwm = 2  # the backlog does the queueing; ZeroMQ's default would hold 1,000 messages a peer
        router.sndhwm = 10_000
        router.handshake_ivl = HANDSHAKE_MS
        router.tcp_keepalive = 1
        router.tcp_keepalive_idle = 60
        return router

    def _bind(self, endpoint: str) -> None:
        try:
            router = self._bind_network(endpoint) if endpoint in self._tcp else self._bind_local(endpoint)
        except zmq.ZMQError as error:
            raise BadRequestError(f"Cannot listen on {endpoint}: {error}.", reason="settings") from None
        self.endpoints.append(router.getsockopt_string(zmq.LAST_ENDPOINT))

    def _encrypt(self, keys: Keys) -> None:
        public, secret = keys.server_pair()
        self.public_key = public.decode()
        self.network.curve_server = True
        self.network.curve_secretkey = secret
        self.network.zap_domain = b"edged"

    def _bind_network(self, endpoint: str) -> zmq.Socket[bytes]:
        self.network.ipv6 = "[" in endpoint
        self.network.bind(endpoint)
        return self.network

    def _bind_local(self, endpoint: str) -> zmq.Socket[bytes]:
        path = Path(endpoint.removeprefix("ipc://"))
        if is_served(endpoint) or (path.exists() and not path.is_socket()):  # ZeroMQ would delete either
            raise BadRequestError(f"Cannot listen on {endpoint}: that path is in use.", reason="settings")
        self.local.bind(endpoint)
        self._files.append(path)
        path.chmod(0o600)
        return self.local

    def receive(self, router: zmq.Socket[bytes]) -> tuple[Origin, memoryview | None] | None:
        """The next request, or None if a reply could reach another key. Its frame is None if it came in too many."""
        envelope: list[bytes] = []
        well_framed = True
        frame = router.recv(copy=False)
        while frame.more:
            well_framed &= len(envelope) < MOST_ENVELOPE_FRAMES and len(frame) <= MOST_ENVELOPE_FRAME_BYTES
            if well_framed:
                envelope.append(frame.bytes)
            frame = router.recv(copy=False)
        if not well_framed and b"" in envelope:
            del envelope[envelope.index(b"") + 1 :]
        descriptor = int(frame.get(zmq.SRCFD))
        connection = self.connections[router].delivered(descriptor)
        identity = None if router is self.local else str(frame.get("User-Id"))
        if identity is not None and not is_routed(envelope[0], frame):
            if connection.open:
                self.connections[router].cut(descriptor)
            return None
        return Origin(router, envelope, identity, connection), frame.buffer if well_framed else None

    def close(self) -> None:
        for path in self._files:
            path.unlink(missing_ok=True)
        for router in self.connections:
            router.disable_monitor()
        self.context.destroy(FAREWELL_MS)
