"""The daemon on its local sockets: framing, overload, the log, starting and stopping."""

import fcntl
import json
import re
import signal
import socket
import stat
import subprocess
import sys
from collections import Counter
from itertools import dropwhile

import httpx
import msgpack
import pytest
import zmq

from edged.api.client import Client
from edged.api.control import control_endpoint, is_served
from edged.api.errors import BadRequestError, DuplicateError, PoorQualityError
from edged.api.wire import MOST_REQUEST_BYTES


def test_a_req_socket_identifies_and_gets_its_id_back(site, impression):
    with zmq.Context.instance().socket(zmq.REQ) as scanner:
        scanner.req_correlate = True
        scanner.rcvtimeo = 60_000
        scanner.connect(site.endpoint)
        scanner.send(msgpack.packb({"v": 1, "op": "identify", "id": b"7", "prints": [{"data": impression(1, 1)}]}))
        reply = msgpack.unpackb(scanner.recv())
    assert (reply["ok"], reply["id"], reply["match"]["subject"]) == (True, b"7", "bao")


@pytest.mark.parametrize(
    ("frames", "reason"),
    [
        ([b""], "not_msgpack"),
        ([b"\xc1hello"], "not_msgpack"),
        ([b"\x81\xa2op\xa2\xff\xfe"], "not_msgpack"),
        ([msgpack.packb([1, 2])], "not_a_map"),
        ([msgpack.packb({"op": "identfy"})], "unknown_op"),
        ([msgpack.packb({"op": "ping", b"v": 1})], "invalid_field"),
        ([b"x"] * 5000, "too_many_frames"),
        ([b"x" * 1000, msgpack.packb({"op": "ping"})], "too_many_frames"),
        ([bytes(MOST_REQUEST_BYTES + 1)], "too_many_bytes"),
    ],
)
def test_a_bad_message_is_refused_and_the_connection_goes_on(site, wire, frames, reason):
    peer = wire(site.endpoint)
    peer.socket.send_multipart(frames)
    assert peer.receive()["error"]["reason"] == reason
    assert peer.call("ping") == {"ok": True}


def test_an_error_echoes_the_id(site, wire):
    assert wire(site.endpoint).call("get", subjet="ada", id=12)["id"] == 12


def test_work_not_begun_in_time_is_dropped(site, wire, impression):
    reply = wire(site.endpoint).call("enroll", subject="late", prints=[{"data": impression(3)}], timeout_ms=1e-6)
    assert (reply["error"]["code"], reply["error"]["reason"]) == ("busy", "timeout")
    assert "late" not in site.client.list()["subjects"]


def test_each_decision_and_change_is_logged_with_no_name_and_nothing_of_the_finger(site, impression, eventually):
    enrolled = site.client.enroll("logged", impression(3), details={"badge": "B-77"})["id"]
    site.client.identify(impression(3, 1))
    with pytest.raises(DuplicateError):
        site.client.enroll("logged again", impression(3, 1))
    site.client.remove("logged")
    site.client.identify(impression(3, 1))

    def ours():
        events = list(dropwhile(lambda event: event.get("subject_id") != enrolled, site.events()))
        return len(events) >= 5 and events

    events = eventually(ours)
    assert [(event["op"], event["outcome"], event.get("subject_id") or event.get("other_id")) for event in events] == [
        ("enroll", "ok", enrolled),
        ("identify", "match", enrolled),
        ("enroll", "duplicate", enrolled),
        ("remove", "ok", enrolled),
        ("identify", "no_match", None),
    ]
    allowed = {
        "time",
        "event",
        "op",
        "device",
        "outcome",
        "subject_id",
        "other_id",
        "mode",
        "fpir",
        "score",
        "removed",
        "ms",
    }
    assert {name for event in events for name in event} <= allowed
    assert not re.search("logged|B-77", json.dumps(site.events()))


def test_a_hangup_is_logged_and_shuts_no_door(site, eventually):
    site.process.send_signal(signal.SIGHUP)
    eventually(lambda: any(event["event"] == "hangup" for event in site.events()))
    assert site.client.info()["subjects"] == 3


def test_requests_are_answered_when_nobody_reads_the_log(tmp_path):
    command = [sys.executable, "-m", "edged", "serve", "--data", tmp_path, "--metrics", "off"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as daemon:
        try:
            fcntl.fcntl(daemon.stderr, fcntl.F_SETPIPE_SZ, 4096)
            next(line for line in daemon.stderr if b'"ready"' in line)
            with Client(control_endpoint(tmp_path), timeout=60) as client:
                assert all(client.list()["subjects"] == [] for _ in range(200))
            daemon.terminate()
            assert daemon.wait(60) == 0
        finally:
            daemon.kill()


def test_metrics_count_outcomes_stages_and_the_gallery(site, impression, scrape):
    before = scrape(site.metrics)
    site.client.identify(impression(0, 1))
    with pytest.raises(PoorQualityError):
        site.client.identify({"data": bytes(300 * 300), "width": 300, "height": 300})
    after = scrape(site.metrics)

    def rise(name, **labels):
        return after(name, **labels) - before(name, **labels)

    assert rise("edged_requests_total", op="identify", outcome="match") == 1
    assert rise("edged_requests_total", op="identify", outcome="poor_quality") == 1
    assert rise("edged_request_duration_seconds_count", op="identify") == 2
    assert rise("edged_stage_duration_seconds_count", stage="extract") == 2
    assert rise("edged_stage_duration_seconds_count", stage="match") == 1
    assert rise("edged_print_quality_count") == rise("edged_penetration_ratio_count", stage="windows") == 1
    assert after("edged_gallery_prints") == 3


def test_everything_in_the_gallery_is_private(site):
    assert [path for path in (site.data, *site.data.rglob("*")) if path.stat().st_mode & 0o077] == []


def test_under_a_flood_others_are_served_and_a_stop_answers_everything(
    start_daemon, wire, impression, free_port, scrape
):
    metrics = f"127.0.0.1:{free_port()}"
    daemon = start_daemon("--workers", 1, "--metrics", metrics, environment={"EDGED_QUEUE": "20"})
    slow = {"prints": [{"data": impression(0, number)} for number in range(10)], "timeout_ms": 600_000}
    greedy, modest = wire(daemon.endpoint), wire(daemon.endpoint)
    for number in range(60):
        greedy.send("identify", id=number, **slow)
    greedy.send("ping", id="ping")
    replies = list(iter(greedy.receive, {"ok": True, "id": "ping"}))
    assert any(reply.get("error", {}).get("reason") == "queue_full" for reply in replies)

    assert modest.call("classify", print={"data": impression(1)})["ok"]
    assert 0 < scrape(metrics)("edged_queue_depth") <= 20  # so the modest client did not wait for the flood to end

    assert daemon.stop() == 0
    replies += [greedy.receive() for _ in range(60 - len(replies))]
    assert sorted(reply["id"] for reply in replies) == list(range(60))
    outcomes = Counter(reply.get("error", {}).get("reason", "done") for reply in replies)
    assert outcomes.keys() == {"done", "queue_full", "stopping"}
    assert not (daemon.data / "control.sock").exists()


def test_systemd_hears_ready_the_watchdog_and_stopping(start_daemon, tmp_path_factory, cli):
    address = str(tmp_path_factory.mktemp("run") / "notify")
    deep = tmp_path_factory.mktemp("deep") / ("long" * 30)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address)
        systemd.settimeout(60)
        daemon = start_daemon(data=deep, environment={"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "600000"})
        assert [systemd.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        assert cli("info", "--data", deep).code == 0  # a path too long for a socket's address is still found
        daemon.process.terminate()
        assert next(state for state in iter(lambda: systemd.recv(100), None) if state != b"WATCHDOG=1") == b"STOPPING=1"


def dying(place, trigger):
    """A daemon in which a method raises for as long as a file exists."""
    module, kind, method = place.rsplit(".", 2)
    script = f"""
import os
from edged.cli import main
from edged.service import supervisor
from {module} import {kind}

def broken(*arguments, real={kind}.{method}):
    return 1 / 0 if os.path.exists({str(trigger)!r}) else real(*arguments)

{kind}.{method} = broken
supervisor.RESTART_SECONDS, supervisor.RECOVERY_SECONDS = 0.01, 3600
main()
"""
    return sys.executable, "-c", script


def test_the_watchdog_starves_while_the_http_thread_is_dead(start_daemon, tmp_path_factory, eventually):
    folder = tmp_path_factory.mktemp("run")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(folder / "notify"))
        systemd.settimeout(60)
        daemon = start_daemon(
            *("--http", "127.0.0.1:0"),
            environment={"NOTIFY_SOCKET": str(folder / "notify"), "WATCHDOG_USEC": "600000"},
            program=dying("edged.server.http.connections.Listener.sweep", folder / "broken"),
        )
        assert [systemd.recv(100) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
        (folder / "broken").touch()
        eventually(lambda: any("thread http died" in event.get("message", "") for event in daemon.events()))
        (folder / "broken").unlink()
        assert httpx.get(f"{daemon.ready['http']}/healthz", timeout=60, trust_env=False).status_code == 200
        assert "thread" in [concern["reason"] for concern in daemon.client.summary()["attention"]]
        systemd.settimeout(1)
        with pytest.raises(TimeoutError):  # after those that were sent before the death
            [systemd.recv(100) for _ in range(50)]
        assert daemon.stop() == 0


def test_the_daemon_ends_if_the_socket_thread_dies(start_daemon, tmp_path):
    daemon = start_daemon(program=dying("edged.server.zmq.transport.Transport._cut_hoarders", tmp_path / "broken"))
    (tmp_path / "broken").touch()
    assert daemon.process.wait(60) != 0
    assert any("thread sockets died" in event.get("message", "") for event in daemon.events())


def test_a_client_carries_on_through_a_kill_and_a_restart(start_daemon, impression, cli):
    first = start_daemon()
    with Client(first.endpoint, timeout=60) as client:
        client.enroll("ada", impression(0))
        first.process.kill()
        first.process.wait()
        assert stat.S_ISSOCK((first.data / "control.sock").stat().st_mode)
        assert cli("list", "--data", first.data).out == "ada\n"
        start_daemon()
        assert client.identify(impression(0, 1))["match"]["subject"] == "ada"


def test_tcp_opens_only_once_the_daemon_can_answer_a_handshake(start_daemon, free_port):
    port = free_port()
    script = f"""
import socket
from edged.cli import main
from edged.service.service import Service

def warm_up(engine):
    assert socket.socket().connect_ex(("127.0.0.1", {port})), "TCP is open during the warm-up"

Service.warm_up = warm_up
main()
"""
    start_daemon("--listen", f"tcp://127.0.0.1:{port}", program=(sys.executable, "-c", script))
    socket.create_connection(("127.0.0.1", port)).close()


@pytest.mark.parametrize("occupant", ["file", "daemon"])
def test_a_path_in_use_is_not_taken_over(site, tmp_path, occupant):
    from edged.api.settings import Settings
    from edged.server.zmq.sockets import Sockets
    from edged.service.keys import Keys

    notes = tmp_path / "notes"
    notes.write_text("keep")
    endpoint = site.endpoint if occupant == "daemon" else f"ipc://{notes}"
    with pytest.raises(BadRequestError, match="in use"):
        Sockets(Settings(data=tmp_path, listen=(endpoint,)), Keys(tmp_path))
    assert notes.read_text() == "keep"
    assert is_served(site.endpoint)
    assert list(tmp_path.iterdir()) == [notes]
