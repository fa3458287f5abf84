"""A restore, and what was withdrawn since its backup."""

import shutil
import tarfile
from pathlib import Path

import pytest

from edged import Engine
from edged.gallery import files
from edged.gallery.store import replacing

PAST = "2020-01-01T00:00:00Z"
NAMES = ("ada", "bao", "chidi", "dee", "eve")
AS_SAVED = (["lab"], None, False)
WITHDRAWN = {
    "bao": (["lab"], None, True),
    "chidi": (["office"], None, False),
    "dee": (["lab"], PAST, False),
    "eve": AS_SAVED,
}


@pytest.fixture
def restore(cli, data, tmp_path, prepared):
    with Engine(data) as engine:
        for finger, name in enumerate(NAMES):
            engine.call("store", subject=name, prints=[prepared(finger)], groups=["lab"])
    assert cli("backup", tmp_path / "backup", "--data", data).code == 0
    return lambda *options: cli("restore", tmp_path / "backup", "--data", data, "--overwrite", *options)


def withdraw(data):
    with Engine(data) as engine:
        engine.remove("ada")
        engine.update("bao", suspended=True)
        engine.update("chidi", groups=["office"])
        engine.update("dee", valid_until=PAST)
        engine.update("eve", groups=["lab", "vault"])


def records(data):
    with Engine(data) as engine:
        listed = engine.list(records=True)["records"]
    return {each["subject"]: (each["groups"], each["valid_until"], each["suspended"]) for each in listed}


def test_what_was_withdrawn_stays_withdrawn_and_every_difference_is_listed(restore, data, cli):
    withdraw(data)
    foretold = restore("--dry-run", "--json").json
    told = restore()
    assert records(data) == WITHDRAWN
    assert (foretold["stay_removed"], foretold["returning"], foretold["reverted"]) == (["ada"], [], ["eve"])
    for line in (
        "It leaves removed 1 subject",
        "bao: Kept suspended: yes",
        "eve: Changed groups: lab; vault, now lab.",
    ):
        assert line in told.out
    assert cli("check", "--data", data, "--json").json["unerased"] == 0
    restore()
    assert records(data) == WITHDRAWN


def test_a_mistaken_removal_is_one_option_away(restore, data, impression):
    withdraw(data)
    restore()
    assert restore("--removed-too", "--json").json["returning"] == ["ada"]
    assert records(data) == WITHDRAWN | {"ada": AS_SAVED}
    restore("--reinstate")
    assert records(data) == dict.fromkeys(NAMES, AS_SAVED)
    with Engine(data) as engine:
        assert engine.verify("ada", impression(0, 1))["verified"]


def test_a_print_that_was_replaced_stays_replaced(restore, data, impression):
    with Engine(data) as engine:
        engine.enroll("ada", impression(7), mode="replace_all")
    for options, expected in (((), [False, True]), (["--removed-too"], [True, False])):
        restore(*options)
        with Engine(data) as engine:
            assert [engine.verify("ada", impression(finger, 1))["verified"] for finger in (0, 7)] == expected


def test_a_merge_is_undone_but_not_what_was_withdrawn_after_it(restore, data):
    with Engine(data) as engine:
        engine.merge("ada", "bao")
        engine.update("bao", suspended=True)
        engine.merge("chidi", "dee")
        engine.remove("dee")
    assert restore("--json").json["returning"] == ["ada"]
    assert records(data) == {"ada": WITHDRAWN["bao"], "bao": WITHDRAWN["bao"], "eve": AS_SAVED}


@pytest.mark.parametrize("lost", ["the database", "all but the journal"])
def test_where_the_gallery_cannot_be_read_whoever_was_changed_comes_back_suspended(restore, data, lost):
    withdraw(data)
    with Engine(data) as engine:
        engine.update("eve", groups=["lab"])
    for name in (files.DATABASE, *([] if lost == "the database" else [*files.HEADERS, files.PROJECTIONS])):
        (data / name).unlink()
    told = restore("--json").json
    assert (told["returning"], told["stay_removed"], told["in_doubt"]) == (None, ["ada"], list(NAMES[1:]))
    assert records(data) == dict.fromkeys(NAMES[1:], (["lab"], None, True))


def test_on_another_machine_it_says_what_it_cannot_know(restore, cli, tmp_path):
    told = cli("restore", tmp_path / "backup", "--data", tmp_path / "elsewhere").out
    assert "whoever was removed or suspended after the backup" in told
    assert records(tmp_path / "elsewhere") == dict.fromkeys(NAMES, AS_SAVED)


def test_people_whom_an_older_backup_lacked_return_with_the_newer(restore, data, cli, tmp_path, impression):
    with Engine(data) as engine:
        engine.enroll("fay", impression(6))
    cli("backup", tmp_path / "newer", "--data", data)
    assert restore("--json").json["lost"] == ["fay"]
    assert cli("restore", tmp_path / "newer", "--data", data, "--overwrite", "--json").json["returning"] == ["fay"]


@pytest.mark.parametrize("release", ["format-1", "format-2"])
def test_a_backup_of_an_earlier_release_brings_nobody_back(cli, tmp_path, data, release):
    with tarfile.open(Path(__file__).parents[1] / f"fixtures/{release}.tar.xz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    shutil.copytree(tmp_path / "old/gallery", data)
    keys = list((tmp_path / "old").glob("*.key"))[:1]
    options = ["--data", data, *(["--gallery-key", *keys] if keys else [])]
    first, second, *others = cli("list", "--json", *options).json["subjects"]
    assert cli("remove", first, *options).code == cli("update", second, "--suspend", *options).code == 0
    assert cli("restore", tmp_path / "old/gallery", "--overwrite", "--json", *options).json["stay_removed"] == [first]
    assert cli("list", "--json", *options).json["subjects"] == [second, *others]
    assert cli("show", second, "--json", *options).json["suspended"]


def test_a_restore_that_is_killed_once_it_has_taken_effect_still_has_its_event(restore, data, monkeypatch):
    def killed(folder, settle=replacing.settle):
        if (folder / files.RESTORED).exists():
            raise KeyboardInterrupt
        settle(folder)

    withdraw(data)
    with monkeypatch.context() as patch:
        patch.setattr(replacing, "settle", killed)
        assert restore().code == 2
    for _ in range(2):
        with Engine(data) as engine:
            assert len(engine.events(operation="restore")["events"]) == 1
    assert records(data) == WITHDRAWN


def lose_the_gallery(data):
    for path in data.glob("gallery.*"):
        path.unlink()


def test_changes_from_before_the_backup_put_nobody_in_doubt(restore, data, cli, tmp_path):
    withdraw(data)
    restore("--removed-too")
    with Engine(data) as engine:
        engine.update("eve", valid_until="2999-01-01T00:00:00Z")
    cli("backup", tmp_path / "newer", "--data", data)
    with Engine(data) as engine:
        engine.update("chidi", groups=[])
    lose_the_gallery(data)
    told = cli("restore", tmp_path / "newer", "--data", data, "--overwrite", "--json").json
    assert (told["in_doubt"], told["stay_removed"]) == (["chidi"], [])


@pytest.mark.parametrize("is_lost", [False, True])
def test_those_who_came_and_were_shut_out_after_the_backup_do_not_return_by_a_sheet(
    restore, data, impression, refused, is_lost
):
    with Engine(data) as engine:
        for finger, name in enumerate(("fay", "gus", "hal"), 6):
            engine.enroll(name, impression(finger))
        engine.remove("fay")
        engine.update("gus", suspended=True)
    if is_lost:
        lose_the_gallery(data)
    assert restore().code == 0
    with Engine(data) as engine:
        for name in ("fay", "gus"):
            assert refused(engine.enroll, name, impression(9), from_file=True) == ("exists", "removed")
        for note in files.losses(data):  # with the gallery lost, the operator must vouch for the sheets
            assert is_lost
            note.unlink()
        assert engine.enroll("hal", impression(8), from_file=True)


def test_undoing_a_merge_gives_nobody_the_others_groups(restore, data):
    with Engine(data) as engine:
        engine.merge("ada", "bao")
        engine.update("bao", groups=["vault"])
    restore()
    assert [records(data)[name][0] for name in ("ada", "bao")] == [[], []]


@pytest.mark.parametrize("command", ["restore", "import"])
def test_bringing_somebody_back_ends_no_suspension(restore, data, cli, tmp_path, command):
    with Engine(data) as engine:
        engine.update("ada", suspended=True)
        for name in ("ada", "bao"):
            engine.remove(name)
    words = ["--overwrite"] * (command == "restore")
    told = cli(command, tmp_path / "backup", "--data", data, "--removed-too", *words).out
    assert "It brings back 2 subjects" in told
    assert "ada: Kept suspended: yes" in told
    assert [records(data)[name][2] for name in ("ada", "bao")] == [True, False]


def test_a_restore_neither_cancels_an_erasure_nor_brings_one_forward(restore, data, cli, tmp_path):
    soon = "2801-01-01T00:00:00Z"
    with Engine(data) as engine:
        for name in ("ada", "chidi"):
            engine.update(name, erase_at=soon)
        cli("backup", tmp_path / "newer", "--data", data)
        engine.merge("ada", "bao")
        engine.update("chidi", erase_at=None)
    cli("restore", tmp_path / "newer", "--data", data, "--overwrite", "--reinstate")
    with Engine(data) as engine:
        assert [engine.get(name)["erase_at"] for name in ("ada", "chidi")] == [soon, None]


def test_a_date_that_was_cut_short_after_the_backup_keeps_out_whoever_is_brought_back(restore, data, cli, tmp_path):
    with Engine(data) as engine:
        for name in ("ada", "bao"):
            engine.update(name, valid_until="2999-01-01T00:00:00Z")
        cli("backup", tmp_path / "newer", "--data", data)
        engine.update("ada", valid_until=PAST)
        for name in ("ada", "bao"):
            engine.remove(name)
    cli("restore", tmp_path / "newer", "--data", data, "--overwrite", "--removed-too")
    assert [records(data)[name][2] for name in ("ada", "bao")] == [True, False]
