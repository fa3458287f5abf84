"""The client against a scripted peer, which can misbehave in ways that the daemon does not."""

import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import msgpack
import pytest
import zmq

from edged import Client
from edged.api.client import DeviceKey
from edged.api.errors import BadRequestError, BusyError, DuplicateError, TooLargeError, UnavailableError
from edged.api.wire import MOST_REQUEST_BYTES

BUSY = {"ok": False, "error": {"code": "busy", "message": "Later.", "retry_after_ms": 1}}
HANG_UP = "hang up"
ANSWER_LATE = "answer late"
PAUSE = "answer after two seconds"


@pytest.fixture
def scripted(tmp_path):
    """scripted(*steps) is a client whose requests meet those steps in turn, and the list of requests that arrived."""
    endpoint = f"ipc://{tmp_path}/peer"
    threads = []

    def play(steps, arrived):
        steps = iter(steps)
        hung_up = True
        while hung_up:
            with zmq.Context() as context, context.socket(zmq.ROUTER) as router:
                router.rcvtimeo = 30_000
                router.bind(endpoint)
                hung_up = answer(router, steps, arrived)

    def answer(router, steps, arrived):
        held = []
        for step in steps:
            peer, frame = router.recv_multipart()
            arrived.append(msgpack.unpackb(frame))
            if step == HANG_UP:
                return True
            if step == PAUSE:
                time.sleep(2)
                step = {"ok": True}
            held.append([peer, msgpack.packb({"ok": True, "late": True} if step == ANSWER_LATE else step)])
            while held and step != ANSWER_LATE:
                router.send_multipart(held.pop(0))
        return False

    def start(*steps, **options):
        arrived = []
        threads.append(threading.Thread(target=play, args=(steps, arrived)))
        threads[-1].start()
        return Client(endpoint, **options), arrived

    yield start
    for thread in threads:
        thread.join()


def test_busy_is_retried_a_bounded_number_of_times(scripted):
    client, arrived = scripted(BUSY, BUSY, {"ok": True, "removed": 1}, BUSY, BUSY, BUSY, retries=2)
    with client:
        assert client.remove("ada") == {"removed": 1}
        with pytest.raises(BusyError):
            client.remove("ada")
    assert len(arrived) == 6


def test_a_broken_connection_repeats_only_what_is_harmless_to_repeat(scripted):
    client, arrived = scripted(HANG_UP, {"ok": True, "subject": "ada"}, HANG_UP)
    with client:
        assert client.exchange({"op": "enroll"}, repeatable=True) == {"subject": "ada"}
        with pytest.raises(UnavailableError, match="may still take effect"):
            client.remove("ada")
    assert [request["op"] for request in arrived] == ["enroll", "enroll", "remove"]


def test_a_late_answer_is_not_taken_for_the_next_one(scripted):
    client, _ = scripted(ANSWER_LATE, {"ok": True, "late": False}, timeout=1)
    with client:
        with pytest.raises(UnavailableError, match="in time"):
            client.info()
        client.timeout = 30
        assert client.info() == {"late": False}


def test_a_request_that_asks_to_wait_is_given_that_time(scripted):
    client, _ = scripted(PAUSE, timeout=1)
    with client:
        assert client.call("events", wait_ms=30_000) == {}


def test_a_used_client_works_on_both_sides_of_a_fork(site):
    script = """if True:
        import os, signal, sys, edged
        client = edged.Client(sys.argv[1], timeout=30)
        client.get("ada")
        child = os.fork()
        signal.alarm(60)
        name = "bao" if child else "chidi"
        assert {client.get(name)["subject"] for _ in range(20)} == {name}
        if child:
            assert os.wait()[1] == 0
            client.get("ada")
        client.close()
    """
    subprocess.run([sys.executable, "-c", script, site.endpoint], check=True)


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_host_name_is_reached_at_either_kind_of_address(address, tmp_path):
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    server_public, server_secret = zmq.curve_keypair()
    with zmq.Context() as context, context.socket(zmq.ROUTER) as router, ThreadPoolExecutor(1) as thread:
        router.curve_secretkey = server_secret
        router.curve_server = True
        router.rcvtimeo = 30_000
        router.ipv6 = ":" in address
        try:
            port = router.bind_to_random_port(f"tcp://[{address}]" if router.ipv6 else f"tcp://{address}")
            name = socket.gethostbyaddr(address)[0]
            socket.getaddrinfo(name, port, family)
        except (zmq.ZMQError, OSError):
            pytest.skip(f"this machine has no name for {address}")
        keys = (key.decode() for key in (server_public, *zmq.curve_keypair()))
        (tmp_path / "key").write_text(DeviceKey(f"tcp://{name}:{port}", *keys).text())
        thread.submit(lambda: router.send_multipart([router.recv_multipart()[0], msgpack.packb({"ok": True})]))
        with Client(key=tmp_path / "key", timeout=30, connect_timeout=30) as client:
            assert client.ping() == {}


@pytest.mark.parametrize(
    ("endpoint", "fault"),
    [
        ("tcp://localhost:85348", "1 to 65535"),
        ("tcp://localhost:0", "1 to 65535"),
        ("tcp://localhost:97x", "1 to 65535"),
        ("tcp://localhost", "HOST:PORT"),
        ("tcp://::1:9746", "brackets"),
        ("tcp://local host:9746", "host"),
        ("localhost:9746", "tcp://HOST:PORT"),
    ],
)
def test_a_malformed_endpoint_is_refused_before_any_connection(endpoint, fault):
    with pytest.raises(BadRequestError, match=fault):
        Client(endpoint)


def test_an_error_keeps_its_class_and_details(scripted):
    client, _ = scripted({"ok": False, "error": {"code": "duplicate", "message": "Known.", "subject": "bao"}})
    with client, pytest.raises(DuplicateError, match="Known") as caught:
        client.enroll("ada", b"print")
    assert caught.value.details == {"subject": "bao"}


def test_an_absent_daemon_is_an_error(tmp_path):
    with Client(f"ipc://{tmp_path}/none", connect_timeout=0.1) as client:
        with pytest.raises(UnavailableError, match="No daemon answers"):
            client.ping()
        with pytest.raises(TooLargeError):
            client.classify(bytes(MOST_REQUEST_BYTES))
        with pytest.raises(BadRequestError):
            client.get(object())


def test_threads_that_share_a_client_get_their_own_answers(site):
    names = ["ada", "bao", "chidi"] * 30
    with ThreadPoolExecutor(6) as threads:
        assert [reply["subject"] for reply in threads.map(site.client.get, names)] == names


def test_the_client_and_a_command_that_uses_it_import_nothing_heavy(site, impression, tmp_path):
    (tmp_path / "probe.png").write_bytes(impression(0, 1))
    script = (
        "import sys, edged.cli; edged.Client; status = edged.cli.run(sys.argv[1:]);"
        "print(status, sorted({'numpy', 'numba', 'cv2', 'PIL', 'pydantic', 'lmdb'} & sys.modules.keys()))"
    )
    command = [sys.executable, "-c", script, "identify", tmp_path / "probe.png", "--data", site.data]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == "0 []"
