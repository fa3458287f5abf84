"""`edged backup`, `restore` and `check`."""

import os
import random
from pathlib import Path

import pytest

from edged import Engine
from edged.api.errors import BusyError
from edged.gallery import backups, files
from edged.gallery.checking import check

pytestmark = pytest.mark.usefixtures("small_segments")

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
    return {path: path.read_bytes() for path in folder.rglob("*.mdb")}


def test_backup_and_check_work_while_serving(daemon, populate, cli, tmp_path, holding):
    populate(daemon.client, [1, 2, 3])
    daemon.client.remove("person-02")
    assert cli("backup", tmp_path / "backup", "--data", daemon.data, "--json").json["subjects"] == 2
    assert not holding(tmp_path / "backup", b"person-02")
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "backup").rglob("*"))
    for folder in (daemon.data, tmp_path / "backup"):
        assert "2 subjects" in cli("check", "--data", folder).out
    assert "Another process" in cli("restore", tmp_path / "backup", "--data", daemon.data, "--overwrite").err


def test_a_backup_is_of_one_moment(engine, data, populate, prepared, tmp_path):
    populate(engine, range(1, 9))

    def meddle(steps, total, label):
        for step in steps:
            yield step
            if label == "Copying" and step == 0:
                engine.remove("person-02")
                engine.call("store", subject="person-01", prints=[prepared(9)], mode="replace")

    report = backups.back_up(data, tmp_path / "backup", meddle)
    assert (report.subjects, report.prints) == (7, 7)
    with Engine(tmp_path / "backup") as copy:
        assert copy.get("person-01") == engine.get("person-01")


def test_a_stuck_reader_makes_changes_busy_and_not_searches(engine, data, populate, impression, monkeypatch):
    monkeypatch.setattr(files, "LOCK_SECONDS", 0.01)
    populate(engine, [1])
    with files.at_rest(data):
        with pytest.raises(BusyError):
            engine.remove("person-01")
        assert engine.identify(impression(1, 1))["match"]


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
    assert "brings back 1 subject:\n  person-02\nIt loses 1 subject:\n  person-07" in refused.out
    assert cli("restore", backup, "--data", data, "--overwrite", "--dry-run").code == 0
    assert roster(data) == [1, 3, 4, 5, 6, 7]
    assert cli("restore", backup, "--data", data, "--overwrite", "--json").json["returning"] == ["person-02"]
    assert roster(data) == SAVED
    assert (data / "keys").is_dir()


def test_restore_makes_a_new_gallery_or_mends_a_damaged_one(backup, data, cli, tmp_path):
    assert cli("restore", backup, "--data", tmp_path / "new").code == 0
    os.truncate(data / "gallery.mdb", 5000)
    assert "too damaged" in cli("restore", backup, "--data", data, "--overwrite").out
    assert roster(data) == roster(tmp_path / "new") == SAVED


def test_a_damaged_backup_is_not_restored(backup, data, cli):
    before = contents(data)
    os.truncate(backup / "segments/000001.mdb", 20_000)
    result = cli("restore", backup, "--data", data, "--overwrite")
    assert result.code == 2
    assert "000001.mdb is damaged" in result.err
    assert contents(data) == before


@pytest.mark.parametrize(("renames", "expected"), [(0, [1, 3, 4, 5, 6, 7]), (1, SAVED), (2, SAVED)])
def test_an_interrupted_restore_leaves_the_old_gallery_or_the_new(backup, data, monkeypatch, renames, expected):
    allowed = iter([files.publish] * renames)

    def interrupt(*paths):
        raise KeyboardInterrupt

    def publish(*paths):
        next(allowed, interrupt)(*paths)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(files, "publish", publish)
        backups.restore(backup, data, overwrite=True)
    assert roster(data) == expected


def test_check_notices_every_changed_byte_that_matters(backup, cli, impression):
    def answers():
        with Engine(backup) as engine:
            return engine.list(), engine.identify(impression(1, 1), search="exhaustive")

    expected = answers()
    path = backup / "segments/000000.mdb"
    sound = path.read_bytes()
    places = [place for place, byte in enumerate(sound) if byte]
    noticed = 0
    for place in random.Random(0).sample(places, 25):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 0x10]) + sound[place + 1 :])
        if check(backup).problems:
            noticed += 1
            assert cli("check", "--data", backup).code == 2
        else:
            assert answers() == expected
    assert noticed > 10


def test_a_mistyped_folder_is_an_error(cli, tmp_path):
    for command in (["check"], ["backup", tmp_path / "backup"], ["dedupe"]):
        assert "no gallery" in cli(*command, "--data", tmp_path / "misspelt").err
    assert list(tmp_path.iterdir()) == []
