"""`edged backup`, `restore` and `check`."""

import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from edged import Engine
from edged.gallery import contents as reading
from edged.gallery import files
from edged.gallery.contents import Contents
from edged.gallery.maintenance import backups
from edged.gallery.maintenance.checking import check
from edged.gallery.maintenance.encrypting import encrypt
from edged.gallery.reader import Reader
from tests.support.stores import damage_print, enrol, everything, moments, opened

pytestmark = pytest.mark.usefixtures("small_parts")

SAVED = [1, 2, 3, 4, 5, 6]


@pytest.fixture
def backup(data, populate, cli, tmp_path):
    """Of person-01 to 06. The gallery has since lost person-02 and gained person-07."""
    with Engine(data) as engine:
        populate(engine, range(1, 7))
        assert cli("backup", tmp_path / "backup", "--data", data).code == 0
        engine.remove("person-02")
        populate(engine, [7])
    return tmp_path / "backup"


def roster(folder):
    with Engine(folder, create=False) as engine:
        return [int(subject[-2:]) for subject in engine.list()["subjects"]]


def contents(folder):
    return {path: path.read_bytes() for path in folder.glob("gallery.db")}


def test_backup_and_check_work_while_serving(daemon, populate, cli, tmp_path):
    populate(daemon.client, [1, 2, 3])
    daemon.client.remove("person-02")
    assert cli("backup", tmp_path / "backup", "--data", daemon.data, "--json").json["subjects"] == 2
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "backup").rglob("*"))
    for folder in (daemon.data, tmp_path / "backup"):
        assert "2 subjects" in cli("check", "--data", folder).out
    assert "Another process" in cli("restore", tmp_path / "backup", "--data", daemon.data, "--overwrite").err


def test_a_backup_is_of_one_moment(engine, data, populate, prepared, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "PRINTS_AT_ONCE", 1)
    populate(engine, range(1, 9))
    before = engine.get("person-01")

    def meddle(steps, total, label):
        for step in steps:
            yield step
            if label == "Copying" and step == 0:
                engine.remove("person-02")
                engine.call("store", subject="person-01", prints=[prepared(9)], mode="replace")
                engine.service.gallery._eraser.erase()

    report = backups.back_up(data, tmp_path / "backup", progress=meddle).report
    assert (report.subjects, report.prints) == (8, 8)
    with Engine(tmp_path / "backup") as copy:
        assert copy.get("person-01") == before != engine.get("person-01")


def test_a_stuck_reader_holds_back_no_change_and_only_puts_erasure_off(engine, data, populate, impression, eventually):
    populate(engine, [1, 2])
    gallery = engine.service.gallery
    with Reader(data) as reader, reader.one_moment():
        assert len(reading.Contents(reader).records) == 2
        engine.remove("person-02")
        gallery._eraser.erase()
        engine.call("update", subject="person-01", suspended=True)
        assert engine.identify(impression(1, 1))["denied"] == "suspended"
        assert gallery.unerased
    eventually(lambda: not gallery.unerased)


def test_a_damaged_gallery_that_changes_is_read_again(data, populate, tmp_path, monkeypatch):
    """After a damaged page the reading is no longer of one moment."""
    monkeypatch.setattr(reading, "PRINTS_AT_ONCE", 1)
    with Engine(data) as engine:
        populate(engine, [1, 2, 3])
    damage_print(data, "person-01")

    def meddle(steps, total, label):
        for step in steps:
            yield step
            if label == "Copying" and engine.service.gallery.named("person-03"):
                engine.remove("person-03")
                engine.service.gallery._eraser.erase()

    with Engine(data) as engine:
        report = backups.back_up(data, tmp_path / "backup", progress=meddle).report
    assert (report.subjects, report.damaged_subjects) == (2, ["person-01"])


def test_backup_never_overwrites_and_prunes_only_its_own(backup, data, cli, tmp_path):
    before = contents(backup)
    assert "exists already" in cli("backup", backup, "--data", data).err
    assert contents(backup) == before
    shelf = tmp_path / "shelf"
    for name in ("20200101T000000Z", "20210101T000000Z", "mine"):
        backups.back_up(data, shelf / name)
    reply = cli("backup", shelf, "--keep", 2, "--data", data, "--json").json
    assert {path.name for path in shelf.iterdir()} == {"20210101T000000Z", "mine", Path(reply["backup"]).name}


def test_restore_names_the_changes_and_waits_to_be_asked(backup, data, cli):
    (data / "keys").mkdir()
    refused = cli("restore", backup, "--data", data)
    assert refused.code == 2
    assert "--overwrite" in refused.err
    assert "It loses 1 subject:\n  person-07\nIt leaves removed 1 subject:\n  person-02" in refused.out
    assert cli("restore", backup, "--data", data, "--overwrite", "--dry-run").code == 0
    assert roster(data) == [1, 3, 4, 5, 6, 7]
    assert cli("restore", backup, "--data", data, "--overwrite", "--removed-too", "--json").json["returning"] == [
        "person-02"
    ]
    assert roster(data) == SAVED
    assert (data / "keys").is_dir()


def test_restore_makes_a_new_gallery_or_mends_a_damaged_one(backup, data, cli, tmp_path):
    assert cli("restore", backup, "--data", tmp_path / "new").code == 0
    os.truncate(data / files.DATABASE, 5000)
    assert "damaged" in cli("restore", backup, "--data", data, "--overwrite", "--removed-too").out
    assert roster(data) == roster(tmp_path / "new") == SAVED


def test_a_damaged_backup_is_not_restored(backup, data, cli):
    before = contents(data)
    os.truncate(backup / files.DATABASE, 20_000)
    result = cli("restore", backup, "--data", data, "--overwrite")
    assert result.code == 2
    assert "gallery.db is damaged" in result.err
    assert contents(data) == before


def test_a_killed_restore_leaves_the_old_gallery_or_the_new_and_nothing_else(backup, data, cli, monkeypatch):
    with moments(data, monkeypatch) as killed:
        assert cli("restore", backup, "--data", data, "--overwrite", "--removed-too").code == 0
    assert any((folder / "restored.unfinished/gallery.db").exists() for folder in killed)
    rosters = []
    for folder in killed:
        with opened(folder) as gallery:
            rosters.append([int(name[-2:]) for name in everything(gallery)])
        assert not list(folder.glob("restored*"))
    old = rosters.count([1, 3, 4, 5, 6, 7])
    assert 0 < old < len(killed)
    assert rosters[old:] == [SAVED] * (len(killed) - old)


def test_a_clock_that_was_set_back_does_not_choose_what_is_deleted(backup, data, tmp_path, monkeypatch):
    made = []
    for now in (4e9, 4e9, 1e9, 1e9 - 100, 2e9):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda now=now: now)
            made.append(backups.back_up(data, tmp_path / "shelf", keep=2).path)
        assert set((tmp_path / "shelf").iterdir()) == set(made[-2:])


@pytest.mark.parametrize("keep", [None, 5])
def test_two_backups_to_one_folder_take_turns(backup, data, tmp_path, keep):
    copying, second_began = threading.Event(), threading.Event()

    def slowly(steps, total, label):
        copying.set()
        second_began.wait(0.3)  # it cannot begin, if they take turns
        return iter(steps)

    def second(steps, total, label):
        second_began.set()
        return iter(steps)

    with ThreadPoolExecutor() as threads:
        one = threads.submit(backups.back_up, data, tmp_path / "shelf", keep=keep, progress=slowly)
        copying.wait()
        other = threads.submit(backups.back_up, data, tmp_path / "shelf", keep=keep, progress=second)
    assert check(one.result().path).subjects == 6
    if keep:
        assert check(other.result().path).subjects == 6
        assert other.result().path != one.result().path
    else:
        assert other.exception().code == "exists"


def test_a_damaged_print_does_not_stop_backups_or_push_out_the_last_whole_one(backup, data, cli, tmp_path):
    shelf = tmp_path / "shelf"
    whole = backups.back_up(data, shelf, keep=1).path
    damage_print(data, "person-01")
    for _ in range(2):
        result = cli("backup", shelf, "--keep", 1, "--data", data, "--json")
    assert (result.code, result.json["damaged_subjects"]) == (0, ["person-01"])
    assert "is damaged" in result.err
    assert "person-01" not in result.err
    assert set(shelf.iterdir()) == {whole, Path(result.json["backup"])}
    assert "damaged print of 1 subject" in cli("restore", result.json["backup"], "--data", tmp_path / "new").out


def test_the_journal_neither_skips_nor_repeats_a_change_across_a_restore(backup, data, cli, populate, tmp_path):
    def history(folder):
        with Engine(folder) as engine:
            return [event["op"] for event in engine.call("events")["events"]]

    before = history(data)
    assert before[6:] == ["backup", "remove", before[0]]
    saved = [shutil.copy(data / name, tmp_path) for name in ("journal.db", "last-event")]
    with Engine(data) as engine:
        engine.call("update", subject="person-01", suspended=True)
        epoch = engine.service.gallery.epoch
    for path in saved:  # a power cut took the journal's last event
        shutil.copy(path, data)
    assert cli("restore", backup, "--data", data, "--overwrite", "--reinstate", "--json").json["reverted"] == [
        "person-01"
    ]
    with Engine(data) as engine:
        assert engine.service.gallery.epoch != epoch
        populate(engine, [8])
    assert history(data) == [*before, "update", "restore", before[0]]
    Engine(tmp_path / "installed").close()
    for site in ("bare", "installed"):
        cli("restore", backup, "--data", tmp_path / site, "--overwrite")
        assert history(tmp_path / site) == [*before[:6], "restore"]


def test_a_mistyped_folder_is_an_error(cli, tmp_path):
    for command in (["check"], ["backup", tmp_path / "backup"], ["dedupe"]):
        assert "no gallery" in cli(*command, "--data", tmp_path / "misspelt").err
    assert list(tmp_path.iterdir()) == []


def test_a_gallery_that_was_just_written_opens_while_a_backup_reads_it(data, tmp_path):
    encrypt(data, tmp_path / "key")
    with Reader(data, tmp_path / "key") as reader, reader.one_moment():
        Contents(reader)
        with opened(data, key=tmp_path / "key") as gallery:
            assert enrol(gallery, "ada")
