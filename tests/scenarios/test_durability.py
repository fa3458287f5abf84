"""kill -9, the order of sync and reply, and a full disk."""

import re
import shutil
import sys
from contextlib import suppress
from dataclasses import replace

import pytest

from edged import Engine
from edged.api.errors import StorageError
from edged.gallery.change import Change
from edged.gallery.maintenance.checking import check
from edged.gallery.record import Record, new_id
from tests.support.stores import commit, enrol, left_on_disk, opened, unpack_fixture
from tools.crash import crash


def test_nothing_acknowledged_is_lost_to_a_kill(data):
    tally = crash(data, rounds=3, seed=0)
    assert tally["acknowledged"] > 0
    assert (tally["wrong"], tally["damaged"], tally["misjournalled"]) == (0, 0, 0)


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_sync_comes_before_the_reply(start_daemon, prepared, tmp_path):
    trace = tmp_path / "trace"
    strace = ["strace", "-D", "-f", "--seccomp-bpf", "-y", "-z", "-s", "400", "-o", str(trace)]
    calls = "trace=fsync,fdatasync,pwrite64,writev,pwritev,sendto"
    daemon = start_daemon(program=[*strace, "-e", calls, sys.executable, "-m", "edged"])
    daemon.client.call("store", subject="ada", prints=[prepared(1)])
    daemon.client.call("update", subject="ada", suspended=True)
    daemon.client.remove("ada")
    daemon.stop()
    lines = trace.read_text().splitlines()
    steps = ""
    for line in lines:
        if re.search(r"write\w*\(\d+<[^>]*gallery\.db-wal>", line):
            steps += "w"
        elif re.search(r"sync\(\d+<[^>]*gallery\.db-wal>", line):
            steps += "S"
        elif "sendto(" in line and ("pattern" in line or "removed" in line):
            steps += "R"
    assert steps.count("R") == len(re.findall("wS+R", steps)) == 3


def fill_up(disk):
    with (disk / "filler").open("ab", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(4096))


def test_a_full_disk_refuses_enrolment_but_searches_and_erases(small_disk, populate, prepared, impression):
    data = small_disk / "gallery"
    with Engine(data) as engine:
        populate(engine, [1, 2, 3])
        fill_up(small_disk)
        stored = 3
        with pytest.raises(StorageError) as refusal:
            for stored in range(3, 100):  # the file has a few spare pages
                engine.call("store", subject=f"copy-{stored}", prints=[prepared(4)], allow_duplicate=True)
        assert refusal.value.details["reason"] == "disk_full"
        assert engine.info()["prints"] == stored
        assert engine.identify(impression(2, 1))["match"]["subject"] == "person-02"
        assert b"person-02" in left_on_disk(data)
        engine.remove("person-02")
    assert b"person-02" not in left_on_disk(data)
    fill_up(small_disk)
    assert check(data).problems == []
    with Engine(data) as engine:
        engine.remove("person-01")
        assert engine.identify(impression(3, 1))["match"]["subject"] == "person-03"
    assert b"person-01" not in left_on_disk(data)
    (small_disk / "filler").unlink()
    with Engine(data) as engine:
        populate(engine, [5])
    report = check(data)
    assert (report.prints, report.problems) == (stored - 1, [])


def test_updates_on_a_full_disk_leave_room_for_removals(small_disk):
    people = [Record(new_id(), f"person-{number}") for number in range(3000)]
    details = {f"note{part}": "x" * 200 for part in range(8)}
    with opened(small_disk / "gallery") as gallery:
        commit(gallery, Change(records=people))
        enrol(gallery, "ada")
        fill_up(small_disk)

        def update_everybody():
            for start in range(10, len(people), 10):
                commit(gallery, Change(records=[replace(each, details=details) for each in people[start : start + 10]]))
                gallery._eraser.erase()

        with pytest.raises(StorageError, match="full"):
            update_everybody()
        commit(gallery, Change(records=[replace(people[0], suspended=True)]))
        commit(gallery, Change(gone=[people[1].id]))
        gallery._eraser.erase()
        assert gallery.unerased == 0
    with opened(small_disk / "gallery") as gallery:
        commit(gallery, Change(gone=[people[2].id]))


def test_a_restored_gallery_opens_and_removes_on_a_full_disk(small_disk, data, populate, impression, cli, tmp_path):
    with Engine(data) as engine:
        populate(engine, [1, 2])
    cli("backup", tmp_path / "backup", "--data", data)
    assert cli("restore", tmp_path / "backup", "--data", small_disk / "gallery").code == 0
    fill_up(small_disk)
    with Engine(small_disk / "gallery") as engine:
        engine.remove("person-01")
        assert engine.identify(impression(2, 1))["match"]["subject"] == "person-02"


def test_a_conversion_that_finds_the_disk_full_says_so_and_loses_nothing(small_disk):
    data = unpack_fixture("format-1", small_disk)
    before = {path: path.read_bytes() for path in data.rglob("*.mdb")}
    fill_up(small_disk)
    with pytest.raises(StorageError, match="make room"):
        Engine(data)
    assert {path: path.read_bytes() for path in data.rglob("*.mdb")} == before
    (small_disk / "filler").unlink()
    with Engine(data) as engine:
        assert engine.info()["prints"] == 4
