"""A journal that is deleted, truncated or has a bad page."""

import os
import shutil
import subprocess
import sys
import threading
import time

import pytest

from edged import Engine
from edged.core import sqlite
from edged.gallery.folder import secret_of
from edged.service.journal import Event, Kind
from edged.service.journal.database import FILE, key_of

EVENTS = 3000
PAGE = 4096


def delete(data):
    for path in data.glob(f"{FILE}*"):
        path.unlink()


def spoil_a_page(data):
    """Flips one bit of a page that holds events from the middle."""
    database = sqlite.connect(data / FILE, key_of(secret_of(data, None)))
    pages = database.execute("SELECT pageno FROM dbstat WHERE name = 'events' AND pagetype = 'leaf'").get
    database.close()
    stored = bytearray((data / FILE).read_bytes())
    stored[pages[len(pages) // 2] * PAGE - 100] ^= 1
    (data / FILE).write_bytes(stored)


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
        engine.service.journal.append(Kind.DECISION, [Event(**each) for each in fields], {})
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


def test_a_backup_and_a_repair_keep_the_events_around_a_bad_page(filled, cli, tmp_path):
    spoil_a_page(filled)
    assert "The journal is damaged" in cli("backup", tmp_path / "backup", "--data", filled).err
    assert "is set aside" in cli("check", "--repair", "--data", filled).err
    for folder in (filled, tmp_path / "backup"):
        with Engine(folder) as engine:
            assert EVENTS - 100 < len(engine.events(operation="identify", limit=10_000)["events"]) < EVENTS


def test_a_lost_end_of_the_log_is_noticed(filled, tmp_path, eventually):
    with Engine(filled) as engine:
        engine.service.journal.record(Kind.DECISION, Event("identify", "gate"))
        engine.service.journal.sync()
        copy = shutil.copytree(filled, tmp_path / "copy")
    os.truncate(copy / f"{FILE}-wal", 100)
    with Engine(copy) as engine:
        assert [(event["sequence"], event["op"]) for event in mended(engine, eventually)[EVENTS:]] == [
            (EVENTS + 2, "repair")
        ]


def test_a_journal_that_cannot_be_opened_shuts_no_door(data, impression, eventually):
    with Engine(data) as engine:
        engine.enroll("ada", impression(1))
    (data / FILE).rename(data / "away")
    (data / FILE).mkdir()
    with Engine(data) as engine:
        assert engine.identify(impression(1, 1))["match"]
        assert engine.service.journal.failure
        (data / FILE).rmdir()
        (data / "away").rename(data / FILE)
        eventually(lambda: not engine.service.journal.failure)
        assert "identify" in [event["op"] for event in engine.events()["events"]]


@pytest.fixture
def with_bad_sectors(filled, program):
    """Runs Python with a disk that fails these reads of the journal, which are counted from 1."""

    def run(reads, *arguments):
        faults = ["-P", filled / FILE, "-e", "trace=read,pread64", "-e", f"inject=read,pread64:error=EIO:when={reads}"]
        command = [program("strace"), "-f", "--seccomp-bpf", "-o", os.devnull, *faults, sys.executable, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)

    return run


@pytest.mark.parametrize("reads", ["1+", "20"])
def test_a_sector_that_cannot_be_read_does_not_cost_the_gallery_its_backup(filled, with_bad_sectors, tmp_path, reads):
    done = with_bad_sectors(reads, "-m", "edged", "backup", tmp_path / "backup", "--data", filled)
    assert done.stdout.startswith("Backed up"), done.stderr
    assert ("It is not in the backup" in done.stderr) == (reads == "1+")


def test_a_journal_whose_first_sector_cannot_be_read_is_named_and_set_aside(filled, with_bad_sectors):
    assert "The journal is damaged" in with_bad_sectors("1+", "-m", "edged", "check", "--data", filled).stderr
    with_bad_sectors("1+", "-c", f"import edged; edged.Engine({str(filled)!r}).close()")
    assert list(filled.glob("journal.damaged-*"))
