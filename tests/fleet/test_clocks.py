"""A wrong clock hides no silent door, loses no event, and outranks no later head."""

import json
import time
from contextlib import contextmanager

import pytest

from edged.api.fields import DAY
from edged.api.fleet import recovery_key
from edged.fleet.admin import broker, heads, members
from edged.fleet.head import door_status
from edged.fleet.protocol import topics
from edged.fleet.protocol.charter import RecoveryKey
from edged.service.journal import Event, Kind


@pytest.fixture
def clock_off_by(monkeypatch):
    """clock_off_by(days) is a context in which this process's wall clock is wrong."""
    true_time = time.time

    @contextmanager
    def context(days):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: true_time() + days * DAY)
            yield

    return context


def year_heard(row):
    return int((row["last_heard"] or "0000")[:4])


def test_a_door_last_heard_while_the_clock_was_ahead_counts_as_silent(fleet, clock_off_by, eventually):
    door = fleet.door("lab", "lab")
    with clock_off_by(3000):
        eventually(lambda: year_heard(fleet.row("lab")) == time.gmtime(time.time()).tm_year)
        door.stop()
        fleet.head.stop()
    fleet.head.start()
    assert fleet.row("lab")["state"] == "silent"
    registry = fleet.head.engine.service.metrics.registry
    assert registry.get_sample_value("edged_fleet_door_silence_seconds", {"door": "lab"}) > door_status.SILENT_SECONDS


@pytest.mark.parametrize("days", [3000, -9000])
def test_a_door_that_is_cut_off_is_ready_once_its_clock_is_corrected(fleet, clock_off_by, days):
    with clock_off_by(days):
        door = fleet.door("lab", "lab")
        fleet.broker.kill()
    described = door("fleet")
    (row,) = described["doors"]
    assert (described["ready"], year_heard(row)) == (True, time.gmtime().tm_year)
    assert row["state"] != "lapsed"


@pytest.mark.parametrize(("days", "sent"), [(3000, True), (8, False)])
def test_only_a_certain_age_keeps_an_event_from_subscribers(fleet, clock_off_by, days, sent):
    fleet.enrol("ada", "lab")
    journal = fleet.head.engine.service.journal
    journal.prune = lambda *_: None
    with clock_off_by(days):
        if not sent:
            fleet.head("confirm_clock")
        members.add_subscriber(fleet.head.data, "payroll", fleet.folder / "payroll.fleet")
        journal.record(Kind.CHANGE, Event("remove", "local"))
        fleet.await_stream()
        with fleet.client() as client:
            first = client.run(client.jetstream().get_msg(topics.EVENT_STREAM, 1))
        assert (json.loads(first.data)["op"] == "store") == sent


def test_a_later_promotion_prevails_over_those_under_a_clock_ahead(lay_out, free_port, clock_off_by):
    with clock_off_by(3000):
        fleet = lay_out(broker.own_broker(f"127.0.0.1:{free_port()}"))
    first, second = fleet.add("first").start(), fleet.add("second").start()
    fleet.broker.start()
    fleet.head.start()
    fleet.eventually(lambda: first("fleet")["ready"] and second("fleet")["ready"])
    first.stop()
    second.stop()
    recovery = RecoveryKey.read(recovery_key(fleet.head.data), "a key")
    with clock_off_by(3000):
        earlier = heads.promote(first.data, recovery).term
    with clock_off_by(1):
        assert heads.promote(second.data, recovery).term > earlier


def test_a_door_whose_clock_was_never_set_goes_by_its_heads_time(fleet, clock_off_by, eventually):
    fleet.enrol("ada", "lab")
    with clock_off_by(3000):
        fleet.head("confirm_clock")
    door = fleet.door("lab", "lab")
    assert (door("clock")["jump"], door("clock")["passed"][:7]) == ("behind", fleet.head("clock")["passed"][:7])
    fleet.head("confirm_clock")
    eventually(lambda: door("clock")["jump"] is None)
