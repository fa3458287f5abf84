"""A gallery under a wrong clock."""

import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from edged import Engine
from edged.api.events import Event
from edged.api.fields import DAY
from edged.clock import reading
from edged.service.journal import Kind

YEARS = 3000 * DAY


def in_days(days):
    return datetime.now(UTC) + timedelta(days)


@pytest.fixture
def set_clock(monkeypatch):
    """set_clock(error, waited=0) puts the wall clock out, and lets that many seconds pass."""
    real = reading.read

    def set_(error, waited=0):
        def read():
            boot, uptime, wall = real()
            return reading.Reading(boot, uptime + waited, wall + waited + error)

        monkeypatch.setattr(reading, "read", read)

    return set_


@pytest.fixture
def site(engine, prepared):
    engine.call("store", subject="ada", prints=[prepared(1)], valid_until=in_days(-1))
    engine.call("store", subject="bao", prints=[prepared(2)], valid_until=in_days(300), erase_at=in_days(300))
    engine.call("store", subject="chidi", prints=[prepared(3)], valid_from=in_days(300))
    return engine


def outcomes(engine, impression):
    replies = (engine.identify(impression(finger, 1)) for finger in (1, 2, 3))
    return [reply.get("denied") or reply["match"]["subject"] for reply in replies]


def tidy(engine):
    engine.service.upkeep.tidy()
    engine.service.upkeep.prune(threading.Event())


@pytest.mark.parametrize("lost", [None, "clock"])
def test_a_clock_that_is_set_back_admits_nobody_and_loses_no_event(site, data, set_clock, impression, lost):
    set_clock(-YEARS)
    assert outcomes(site, impression) == ["expired", "bao", "not_yet_valid"]
    site.close()
    if lost:
        (data / lost).unlink()
    with Engine(data) as again:
        assert outcomes(again, impression) == ["expired", "bao", "not_yet_valid"]
        assert again.clock()["jump"] == "behind"
        set_clock(0)
        tidy(again)
        events = again.events(operation="identify", since=in_days(-0.01))["events"]
        assert (len(events), again.clock()["jump"]) == (6, None)


def test_a_jump_ahead_destroys_nothing_and_raises_an_alert_until_it_is_corrected(site, data, set_clock, impression):
    set_clock(YEARS)
    tidy(site)
    assert outcomes(site, impression) == ["expired", "expired", "not_yet_valid"]
    assert [concern["reason"] for concern in site.summary()["attention"]] == ["clock"]
    assert site.service.metrics.registry.get_sample_value("edged_clock_jumped") == 1
    site.close()
    with Engine(data) as again:
        set_clock(0)
        tidy(again)
        assert outcomes(again, impression) == ["expired", "bao", "not_yet_valid"]
        assert len(again.events(operation="store")["events"]) == 3
        assert [event["reason"] for event in again.events(operation="clock")["events"]] == ["ahead", "steady"]
        assert again.summary()["attention"] == []


def test_an_operator_confirms_a_jump(site, data, set_clock, acting, refused, cli):
    set_clock(YEARS)
    assert refused(acting("operator", ["lab"]).confirm_clock) == ("forbidden", "group")
    site.close()
    shown = cli("clock", "--data", data)
    assert (shown.code, "edged clock --confirm" in shown.err, "erases: 1." in shown.out) == (2, True, True)
    assert cli("clock", "--confirm", "--data", data).code == 0
    assert cli("list", "--data", data, "--json").json["subjects"] == ["ada", "chidi"]
    assert cli("clock", "--data", data, "--json").json["jump"] is None


def test_a_subject_is_erased_when_their_time_comes(site, set_clock, eventually):
    set_clock(0, waited=301 * DAY)
    eventually(lambda: "bao" not in site.list()["subjects"])
    (event,) = eventually(lambda: site.events(operation="remove")["events"])
    assert (event["reason"], "subject" in event) == ("erase_at", False)


def test_a_gallery_that_was_made_before_the_clock_was_set_does_not_keep_that_time(data, set_clock, prepared):
    set_clock(YEARS)
    with Engine(data) as engine:
        set_clock(0)
        engine.call("store", subject="ada", prints=[prepared(1)])
        assert engine.clock()["jump"] is None


def test_a_doors_events_stay_though_its_clock_was_years_back(site):
    journal = site.service.journal
    old = Event("identify", "gate", "match", time=time.time() - YEARS, sequence=1)
    journal.absorb("lab", "its journal", [old])
    journal.prune(time.time(), threading.Event())
    assert len(site.events(door="lab")["events"]) == 1
    journal.append(Kind.CHANGE, [Event("later", "gate", time=time.time() + 50 * DAY)], {})
    journal.prune(time.time() + 91 * DAY, threading.Event())
    assert [event["op"] for event in site.events()["events"]] == ["later"]


def test_a_new_board_whose_clock_was_never_set_takes_the_time_of_the_backup(
    site, data, cli, tmp_path, set_clock, impression
):
    cli("backup", tmp_path / "backup", "--data", data)
    set_clock(-YEARS)
    Engine(tmp_path / "board").close()
    assert cli("restore", tmp_path / "backup", "--overwrite", "--data", tmp_path / "board").code == 0
    with Engine(tmp_path / "board") as board:
        assert outcomes(board, impression) == ["expired", "bao", "not_yet_valid"]


def test_an_event_from_the_future_does_not_keep_old_ones(site):
    journal, now = site.service.journal, time.time()
    for kind, days in ((Kind.REFUSAL, 3000), (Kind.DECISION, 1), (Kind.DECISION, 50)):
        journal.append(kind, [Event(f"{days}", "gate", time=now + days * DAY)], {})
    journal.prune(now + 100 * DAY, threading.Event())
    assert [event["op"] for event in site.events()["events"]] == ["3000", "50"]


def test_a_backup_from_during_a_jump_does_not_carry_it_to_another_machine(
    site, data, cli, tmp_path, set_clock, impression
):
    set_clock(YEARS)
    site.identify(impression(1, 1))
    cli("backup", tmp_path / "backup", "--data", data)
    set_clock(0)
    cli("restore", tmp_path / "backup", "--data", tmp_path / "board")
    with Engine(tmp_path / "board") as board:
        assert outcomes(board, impression) == ["expired", "bao", "not_yet_valid"]


def test_a_real_daemon_that_starts_years_back_admits_nobody_who_has_expired(
    site, data, program, start_daemon, impression, eventually
):
    program("faketime")
    site.close()
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    faked = {"LD_PRELOAD": str(library), "FAKETIME": "-3000d", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    daemon = start_daemon(data=data, environment=faked)
    assert outcomes(daemon.client, impression) == ["expired", "bao", "not_yet_valid"]
    assert daemon.client.clock()["jump"] == "behind"
    eventually(lambda: any(line.get("op") == "identify" for line in daemon.events()))
    assert daemon.process.poll() is None
