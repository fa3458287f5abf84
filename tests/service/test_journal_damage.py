"""A journal that is deleted, truncated or has a bad page."""

import os
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from edged import Engine
from edged.service.journal import Kind
from edged.service.journal.database import FILE, new_event

EVENTS = 3000
PAGE = 4096


def delete(data):
    for path in data.glob(f"{FILE}*"):
        path.unlink()


def spoil_a_page(data):
    """One that holds events from the middle."""
    with (data / FILE).open("r+b") as file:
        file.seek(file.read().index(b"gate-1500") // PAGE * PAGE)
        file.write(b"\xff" * PAGE)


DAMAGES = {
    "deleted": (delete, 0),
    "emptied": (lambda data: os.truncate(data / FILE, 0), 0),
    "cut in half": (lambda data: os.truncate(data / FILE, (data / FILE).stat().st_size // 2), EVENTS // 3),
    "a bad page": (spoil_a_page, EVENTS - 100),
}


@pytest.fixture
def filled(data):
    with Engine(data) as engine:
        fields = ({"op": "identify", "device": f"gate-{number}", "outcome": "no_match"} for number in range(EVENTS))
        engine.service.journal.append(Kind.DECISION, list(map(new_event, fields)), {})
    return data


def alerts(engine):
    gauge = engine.service.metrics.registry.get_sample_value("edged_set_aside_files")
    return gauge, [concern["reason"] for concern in engine.summary()["attention"]]


def mended(engine, eventually):
    engine.service.journal.prune(time.time(), threading.Event())
    eventually(lambda: list(engine.service.settings.data.glob("journal.damaged-*")))
    return engine.events(limit=10_000)["events"]


@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_is_named_by_check_and_costs_only_what_cannot_be_read(filled, cli, impression, eventually, damage):
    spoil, least_kept = DAMAGES[damage]
    assert cli("check", "--data", filled).code == 0
    spoil(filled)
    checked = cli("check", "--data", filled)
    assert (checked.code, "The journal is damaged" in checked.err) == (2, True)
    with Engine(filled) as engine:
        engine.identify(impression(1))
        events = mended(engine, eventually)
        assert least_kept <= sum(event["device"].startswith("gate-") for event in events) < EVENTS
        # A follower who had read them all misses nothing new.
        assert sorted(event["op"] for event in events if event["sequence"] > EVENTS) == ["identify", "repair"]
        assert alerts(engine) == (1, ["journal"])
    assert cli("check", "--data", filled).code == 2
    for path in filled.glob("journal.damaged-*"):
        path.unlink()
    assert cli("check", "--data", filled).code == 0
    with Engine(filled) as engine:
        assert alerts(engine) == (0, [])


def test_a_journal_that_is_deleted_under_the_daemon_loses_nothing(filled, impression, eventually):
    with Engine(filled) as engine:
        engine.identify(impression(1))
        delete(filled)
        engine.identify(impression(1))
        assert len(mended(engine, eventually)) == EVENTS + 3
        assert alerts(engine) == (1, ["journal"])
    with Engine(filled) as engine:
        assert len(engine.events(limit=10_000)["events"]) == EVENTS + 3


def test_a_search_that_meets_a_bad_page_fails_once(filled, refused):
    spoil_a_page(filled)
    with Engine(filled) as engine:
        assert refused(engine.events, limit=10_000) == ("storage", "damaged")
        assert len(engine.events(limit=10_000)["events"]) > EVENTS - 100


def test_repair_drops_an_event_that_was_changed(filled, cli):
    with closing(sqlite3.connect(filled / FILE)) as database, database:
        database.execute("UPDATE events SET outcome = 'match' WHERE sequence = 7")
    assert "1 of its events fail their checksum" in cli("check", "--data", filled).err
    assert "is set aside" in cli("check", "--repair", "--data", filled).err
    with Engine(filled) as engine:
        assert [event["sequence"] for event in engine.events(after=5, limit=2)["events"]] == [6, 8]
