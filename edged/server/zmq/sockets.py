"""The listening sockets. Local and TCP endpoints have a ROUTER each, so that no setting of one can open the other."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import zmq

from edged.api.control import control_endpoint, is_served
from edged.api.errors import BadRequestError
from edged.api.settings import Settings
from edged.server.zmq.connections import MOST_FRAME_BYTES, Connections, Traffic
from edged.service.keys import Keys

MOST_ENVELOPE_FRAMES = 8
"""A REQ socket adds up to three frames before the request, and each proxy one more."""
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
    traffic: Traffic

    def send(self, frame: bytes) -> None:
        self.traffic.replied += len(frame)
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
        self.gate: zmq.Socket[bytes] = self.context.socket(zmq.REP)
        self.gate.bind("inproc://zeromq.zap.01")
        self.local = self._router()
        self.network = self._router()
        self.connections = Connections(self.network)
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
        """Call it once warm: a handshake that nobody answers times out, which a client takes for a wrong key."""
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

    def answer_handshake(self, is_listed: Callable[[str], bool]) -> None:
        """One exchange of the ZeroMQ authentication protocol (RFC 27). The key becomes each frame's User-Id."""
        version, sequence, _domain, _address, _routing_id, mechanism, *credentials = self.gate.recv_multipart()
        identity = credentials[0].hex() if mechanism == b"CURVE" else ""
        status = b"200" if is_listed(identity) else b"400"
        self.gate.send_multipart([version, sequence, status, b"", identity.encode(), b""])

    def receive(self, router: zmq.Socket[bytes]) -> tuple[Origin, memoryview | None]:
        """The next message. Its request is None if it came in too many frames."""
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
        if router is self.local:
            origin = Origin(router, envelope, None, Traffic())
        else:
            traffic = self.connections.delivered(int(frame.get(zmq.SRCFD)))
            origin = Origin(router, envelope, str(frame.get("User-Id")), traffic)
        return origin, frame.buffer if well_framed else None

    def close(self) -> None:
        for path in self._files:
            path.unlink(missing_ok=True)
        self.network.disable_monitor()
        self.context.destroy(FAREWELL_MS)
