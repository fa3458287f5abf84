"""Slow, large and many: what the port does with peers that misbehave. And TLS."""

import http.client
import json
import socket
import ssl
import time
from contextlib import ExitStack, closing, suppress

import httpx
import pytest

from edged.api.errors import BadRequestError
from edged.api.settings import Settings
from edged.server.http.intake import MOST_BODY_BYTES
from edged.server.http.server import Server
from edged.service.supervisor import Supervisor


@pytest.fixture
def connect(web):
    with ExitStack() as stack:

        def open_(sent=b""):
            peer = stack.enter_context(socket.create_connection(("127.0.0.1", web.port), timeout=30))
            peer.sendall(sent)
            return peer

        yield open_


def head(token, length):
    fields = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}"
    return f"POST /v1/info HTTP/1.1\r\n{fields}\r\n\r\n".encode()


def answer(peer):
    response = http.client.HTTPResponse(peer)
    response.begin()
    return response.status, json.load(response).get("error", {}).get("reason")


def is_cut(peer):
    with suppress(ConnectionResetError):
        while peer.recv(1 << 16):
            pass
    return True


def test_slow_peers_are_cut_off(web, connect, monkeypatch):
    for module in ("connections", "guard", "intake"):
        monkeypatch.setattr(f"edged.server.http.{module}.PATIENCE_SECONDS", 0.5)
    silent, dawdling = connect(), connect(b"GET /healthz HTTP/1.1\r\nHo")
    stalled, anonymous = connect(head(web.token(), 100) + b"{"), connect(head("none", 100))
    assert answer(stalled) == (408, "slow")
    assert answer(anonymous) == (401, "unknown_token")
    assert all(map(is_cut, (silent, dawdling, stalled, anonymous)))


def test_a_peer_that_never_reads_is_cut_off(web, connect, monkeypatch):
    monkeypatch.setattr("edged.server.http.guard.IDLE_SECONDS", 0.5)
    request = f"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {web.token()}\r\n\r\n".encode()
    peer = connect()
    with pytest.raises(ConnectionError):
        while True:
            peer.sendall(request * 100)


def test_a_flood_of_connections_displaces_only_itself(web, connect, monkeypatch):
    monkeypatch.setattr("edged.server.http.connections.MOST_CONNECTIONS", 8)
    monkeypatch.setattr("edged.server.http.connections.PATIENCE_SECONDS", 600)
    asking = head(web.token(), 0)
    door = connect(asking)
    assert answer(door) == (200, None)
    flood = [connect() for _ in range(30)]
    assert answer(connect(asking)) == (200, None)
    door.sendall(asking)
    assert answer(door) == (200, None)
    assert all(map(is_cut, flood[:22]))


def test_a_large_body_is_refused_by_its_length_or_as_it_grows(web, connect):
    token = web.token()
    assert answer(connect(head(token, MOST_BODY_BYTES + 1))) == (413, "too_many_bytes")
    assert web.client(token).post("/v1/info", content=(b" " * 2**20 for _ in range(44))).status_code == 413


def test_a_client_that_sends_all_before_it_reads_sees_the_refusal(web):
    with closing(http.client.HTTPConnection("127.0.0.1", web.port)) as connection:
        connection.request("POST", "/v1/identify", b" " * 2**24, {"Connection": "close"})
        assert connection.getresponse().status == 401


def test_one_token_cannot_take_all_the_room(web, connect, monkeypatch, eventually):
    monkeypatch.setattr("edged.server.http.intake.MOST_HELD_BYTES", 2000)
    monkeypatch.setattr("edged.server.http.intake.MOST_AT_ONCE", 2)
    monkeypatch.setattr("edged.server.http.intake.PATIENCE_SECONDS", 600)
    token = web.token()
    greedy, other = web.client(token), web.client(web.token())
    padded = b"{" + b" " * 600 + b"}"

    def admitted():
        """The server asks for the body once the request has its place, which a probe could otherwise take first."""
        peer = connect(head(token, 700)[:-2] + b"Expect: 100-continue\r\n\r\n")
        assert b"100" in peer.recv(100)
        return peer

    holding = [admitted()]
    holding[0].sendall(padded)
    assert web.client().get("/healthz").status_code == 200
    eventually(lambda: greedy.post("/v1/info", content=padded).status_code == 503)
    assert other.post("/v1/info", content=padded).status_code == 200
    holding.append(admitted())
    eventually(lambda: greedy.post("/v1/info").status_code == 429)
    for peer in holding:
        peer.close()
    eventually(lambda: greedy.post("/v1/info", content=padded).status_code == 200)


def test_a_token_revoked_while_its_body_arrives_is_refused(web, connect):
    peer = connect(head(web.token(name="dawdler"), 2)[:-2] + b"Expect: 100-continue\r\n\r\n")
    assert b"100" in peer.recv(100)
    web.call("revoke_key", name="dawdler")
    peer.sendall(b"{}")
    assert answer(peer) == (401, "unknown_token")


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1", 200),
        ("[::1]:80", 200),
        ("10.0.0.5", 200),
        ("evil.example", 403),
        ("localhost.evil.example", 403),
    ],
)
def test_a_foreign_host_is_refused(web, host, status):
    assert web.client().get("/healthz", headers={"Host": host}).status_code == status


def test_beyond_loopback_there_is_only_tls(start_web, tmp_path):
    certificate = tmp_path / "gallery/http/certificate.pem"
    with start_web(http="0.0.0.0:0", http_hosts=("doors.example.org",)) as web:
        assert web.url == f"https://doors.example.org:{web.port}"
        with pytest.raises(httpx.TransportError):
            httpx.get(f"http://127.0.0.1:{web.port}/healthz", trust_env=False)
        context = ssl.create_default_context(cafile=certificate)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        url = f"https://127.0.0.1:{web.port}"
        with httpx.Client(base_url=url, verify=context, trust_env=False) as client:
            assert client.get("/healthz", headers={"Host": "doors.example.org"}).status_code == 200
            cookie = client.post("/sign-in", data={"token": web.token()}, headers={"Origin": url}).headers["set-cookie"]
    assert cookie.startswith("__Host-")
    assert "Secure" in cookie
    assert certificate.with_name("key.pem").stat().st_mode & 0o077 == 0


def test_a_certificate_is_kept_until_it_lacks_a_name_and_a_sites_own_is_used(tmp_path):
    def url(**settings):
        server = Server(Settings(data=tmp_path, **settings), time.time())
        with server.running(None, Supervisor()):
            return server.url

    certificate, key = tmp_path / "http/certificate.pem", tmp_path / "http/key.pem"
    url(http="0.0.0.0:0")
    first = certificate.read_bytes()
    url(http="0.0.0.0:0")
    assert certificate.read_bytes() == first
    url(http="0.0.0.0:0", http_hosts=("10.0.0.5",))
    assert certificate.read_bytes() != first
    assert url(http="127.0.0.1:0", http_certificate=certificate, http_key=key).startswith("https://127.0.0.1:")
    for mistake in ({"http_certificate": certificate}, {"http_key": key}, {"http_certificate": key, "http_key": key}):
        with pytest.raises(BadRequestError, match="certificate"):
            url(http="127.0.0.1:0", **mistake)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(BadRequestError, match="in use"):
        url(http=f"127.0.0.1:{taken.getsockname()[1]}")
