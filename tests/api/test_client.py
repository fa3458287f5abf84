"""The client against a scripted peer, which can misbehave in ways that the daemon does not."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import msgpack
import pytest
import zmq

from edged import Client
from edged.api.errors import BadRequestError, BusyError, DuplicateError, TooLargeError, UnavailableError
from edged.api.wire import MOST_REQUEST_BYTES

BUSY = {"ok": False, "error": {"code": "busy", "message": "Later.", "retry_after_ms": 1}}
HANG_UP = "hang up"
ANSWER_LATE = "answer late"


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


def test_a_broken_connection_repeats_an_enrolment_and_never_a_removal(scripted):
    client, arrived = scripted(HANG_UP, {"ok": True, "subject": "ada"}, HANG_UP)
    with client:
        assert client.enroll("ada", b"print") == {"subject": "ada"}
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
