"""`edged import`."""

import os
import shutil
import tarfile
from pathlib import Path

import pytest

from edged import Engine
from edged.api.settings import Settings
from edged.engine.importing import adoption
from edged.service.principal import LOCAL


@pytest.fixture
def join(cli, tmp_path):
    return lambda *options: cli("import", tmp_path / "north", "--data", tmp_path / "south", "--json", *options)


def contents(data):
    with Engine(data) as gallery:
        return {
            name: (gallery.get(name) | {"changed_at": None}, gallery.call("templates", subject=name))
            for name in gallery.subjects()
        }


def clashes(result):
    return [(clash["subject"], clash["kind"], clash["other"], clash["imported_as"]) for clash in result.json["clashes"]]


def test_an_encrypted_site_arrives_whole_and_once(join, tmp_path, impression):
    key = tmp_path / "north.key"
    key.write_text(os.urandom(32).hex())
    settings = Settings(data=tmp_path / "north", gallery_key=key)
    with Engine(settings) as north:
        record = {"groups": ["lab"], "details": {"badge": "7"}, "suspended": True, "erase_at": "2099-01-01T00:00:00Z"}
        north.enroll("ada", [{"data": impression(0), "finger": 2}, impression(1)], **record)
        north.enroll("bao", impression(2))
        north.enroll("bao's twin", impression(2, 1), allow_duplicate=True)
    assert "--source-key" in join().err
    assert join("--source-key", key, "--dry-run").json["imported"] == 3
    assert not (tmp_path / "south").exists()
    assert join("--source-key", key).json["imported"] == 3
    assert contents(tmp_path / "south") == contents(settings)
    again = join("--source-key", key)
    assert (again.code, again.json["already_here"]) == (0, 3)

    with Engine(settings) as north:
        north.update("bao", suspended=True)
    assert join("--source-key", key).json["differences"][0]["changed"] == {"suspended": [False, True]}


def test_clashes_are_told_apart_and_settled_only_when_asked(join, tmp_path, impression):
    with Engine(tmp_path / "south") as south, Engine(tmp_path / "north") as north:
        for finger, name in enumerate(("ada", "bao", "chidi")):
            south.enroll(name, impression(finger))
        for name, print_ in {"ada": (0, 1), "bao": (4, 0), "c. okafor": (2, 1), "dee": (5, 0)}.items():
            north.enroll(name, impression(*print_))
    found = [("ada", "person", "ada", None), ("bao", "name", "bao", None), ("c. okafor", "finger", "chidi", None)]
    assert sorted(clashes(join("--dry-run"))) == found
    assert len(contents(tmp_path / "south")) == 3
    first = join("--add-group", "north")
    assert (first.code, first.json["imported"], sorted(clashes(first))) == (2, 1, found)
    assert join("--suffix", " (north)").json["left_out"] == 2
    assert join("--suffix", " (north)", "--allow-duplicate").code == 0
    joined = contents(tmp_path / "south")
    assert list(joined) == ["ada", "ada (north)", "bao", "bao (north)", "c. okafor", "chidi", "dee"]
    assert joined["dee"][0]["groups"] == ["north"]


def test_a_gallery_of_format_1_is_read_as_it_lies(cli, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    old = tmp_path / "old/gallery"
    before = {path: path.read_bytes() for path in old.rglob("*.mdb")}
    first, second = (cli("import", old, "--data", tmp_path / "new", "--json").json for _ in range(2))
    assert first["imported"] == second["already_here"] > 0
    assert first["left_out"] == second["left_out"] == second["imported"] == 0
    assert {path: path.read_bytes() for path in before} == before


def test_a_second_run_brings_back_nobody_who_was_removed_here(join, tmp_path, impression):
    with Engine(tmp_path / "north") as north:
        for finger, name in enumerate(("ada", "bao", "chidi")):
            north.enroll(name, impression(finger))
    join()
    with Engine(tmp_path / "south") as south:
        south.remove("ada")
        south.enroll("B. Ling", impression(4))
        south.merge("bao", into="B. Ling")
        south.remove("B. Ling")
    assert sorted(clashes(join())) == [("ada", "removed", None, None), ("bao", "removed", None, None)]
    assert list(contents(tmp_path / "south")) == ["chidi"]
    assert join("--removed-too").json["imported"] == 2


@pytest.fixture
def sites(join, tmp_path, impression):
    """Opens the north and the south, once ada, bao, chidi and dee have been imported."""
    with Engine(tmp_path / "north") as north:
        for finger, name in enumerate(("ada", "bao", "chidi", "dee")):
            north.enroll(name, impression(finger), groups=["lab"], details={"badge": "7", "desk": "1"})
    assert join("--add-group", "north").json["imported"] == 4
    return lambda side: Engine(tmp_path / side)


def test_edits_at_the_source_are_carried_over_and_listed(sites, join, impression):
    with sites("north") as north:
        north.update("ada", rename="Ada King", groups=["shop"], details={"badge": "8"})
        north.update("bao", valid_until="2020-01-01T00:00:00Z")
        north.enroll("chidi", impression(5), mode="replace_all")
    assert len(join("--dry-run", "--add-group", "north").json["differences"]) == 3
    told = {each["subject"]: each for each in join("--add-group", "north").json["differences"]}
    assert {name: (sorted(each["changed"]), each["kept"]) for name, each in told.items()} == {
        "Ada King": (["detail: badge", "detail: desk", "groups", "subject"], {}),
        "bao": (["valid_until"], {}),
        "chidi": (["prints"], {}),
    }
    with sites("south") as south:
        assert (south.get("Ada King")["groups"], south.get("Ada King")["details"]) == (
            ["north", "shop"],
            {"badge": "8"},
        )
        assert south.verify("bao", impression(1, 1))["denied"] == "expired"
        assert [south.verify("chidi", impression(finger, 1))["verified"] for finger in (2, 5)] == [False, True]
    assert join("--add-group", "north").json["differences"] == []


def test_what_was_withdrawn_here_stays_though_the_source_changes_too(sites, join, tmp_path, impression):
    with sites("south") as south, sites("north") as north:
        south.update("ada", suspended=True)
        south.update("bao", groups=["north"])
        south.enroll("chidi", impression(5), mode="replace_all")
        south.remove("dee")
        for name in ("ada", "bao", "chidi", "dee"):
            north.update(name, details={"badge": "8"})
    for path in (*(tmp_path / "south").glob("journal.db*"), tmp_path / "south/last-event"):
        path.unlink()
    again = join("--add-group", "north")
    assert sorted(name for each in again.json["differences"] for name in each["kept"]) == [
        "groups",
        "prints",
        "suspended",
    ]
    assert clashes(again) == [("dee", "removed", None, None)]
    with sites("south") as south:
        assert [bool(south.identify(impression(finger, 1), groups=["lab"])["match"]) for finger in range(4)] == [
            False
        ] * 4
    assert join("--removed-too", "--reinstate").code == 0
    with sites("south") as south:
        assert all(south.identify(impression(finger, 1), groups=["lab"])["match"] for finger in range(4))


def test_removals_and_merges_at_the_source_are_carried_over(sites, join, impression):
    with sites("south") as south, sites("north") as north:
        south.enroll("our own", impression(5))
        south.merge("dee", into="our own")
        north.remove("ada")
        north.merge("bao", into="chidi")
        north.remove("dee")
    foretold = join("--dry-run").json["departed"]
    done = join().json["departed"]
    assert foretold == done
    assert {each["subject"]: each["done"] for each in done} == {
        "ada": "removed",
        "bao": "merged",
        "our own": "suspended",
    }
    with sites("south") as south, sites("north") as north:
        assert south.list()["subjects"] == ["chidi", "our own"]
        assert south.update("our own", suspended=False)
        north.remove("chidi")
    assert join().json["departed"] == [{"subject": "chidi", "done": "removed"}]


def test_a_merge_here_is_not_undone_and_still_follows_the_source(sites, join, impression):
    with sites("south") as south, sites("north") as north:
        south.enroll("our own", impression(0, 2), allow_duplicate=True)
        south.merge("ada", into="our own")
        north.update("ada", suspended=True)
    assert join("--allow-duplicate", "--removed-too").json["imported"] == 0
    with sites("south") as south:
        assert (south.list()["subjects"], south.get("our own")["suspended"]) == (
            ["bao", "chidi", "dee", "our own"],
            True,
        )


def test_an_older_backup_of_the_source_changes_nothing(sites, join, cli, tmp_path, impression):
    cli("backup", tmp_path / "monday", "--data", tmp_path / "north")
    with sites("north") as north:
        north.enroll("ada", impression(5), mode="replace_all", groups=["shop"], details={"badge": "8"})
        north.remove("bao")
    join()
    before = contents(tmp_path / "south")
    assert cli("import", tmp_path / "monday", "--data", tmp_path / "south", "--json").json["left_out"] == 1
    assert contents(tmp_path / "south") == before


def test_neither_a_merge_nor_a_new_record_at_the_source_ends_a_withdrawal_here(sites, join, impression):
    with sites("south") as south, sites("north") as north:
        south.update("ada", valid_until="2020-01-01T00:00:00Z")
        north.merge("ada", into="bao")
        south.update("chidi", suspended=True)
        south.remove("dee")
        for finger, name in ((2, "chidi"), (3, "dee")):
            north.remove(name)
            north.enroll(name, impression(finger, 2))
    join()
    with sites("south") as south:
        assert [south.identify(impression(finger, 1))["match"] for finger in range(4)] == [None] * 4


def test_a_sites_own_backup_brings_back_the_removed_and_touches_nobody_else(cli, tmp_path, data, impression):
    with Engine(data) as engine:
        engine.enroll("ada", impression(1))
        engine.enroll("bao", impression(2), suspended=True, groups=["lab"])
        engine.update("bao", details={"badge": "7"})
        cli("backup", tmp_path / "backup", "--data", data)
        engine.remove("ada")
        bao = engine.enroll("bao", impression(3), mode="replace_all", suspended=False, groups=["office"])
    for imported in (1, 0):
        assert (
            cli("import", tmp_path / "backup", "--removed-too", "--data", data, "--json").json["imported"] == imported
        )
    with Engine(data) as engine:
        assert engine.get("bao") == bao


def test_a_promoted_door_tells_of_its_removals_and_another_door_of_none(sites, join, tmp_path):
    with sites("north") as north:
        north.remove("ada")
    for folder, departed in (("door", []), ("fleet", ["ada"])):
        (tmp_path / "north" / folder).mkdir()
        assert [each["subject"] for each in join().json["departed"]] == departed


def test_an_edit_here_does_not_hide_a_withdrawal_at_a_source_that_was_never_read(cli, join, tmp_path, impression):
    with Engine(tmp_path / "north") as north:
        north.enroll("ada", impression(1), groups=["lab", "vault"])
    shutil.copytree(tmp_path / "north", tmp_path / "south")
    with Engine(tmp_path / "south") as south, Engine(tmp_path / "north") as north:
        north.update("ada", suspended=True, groups=["lab"])
        south.update("ada", details={"badge": "7"})
    assert join().json["differences"][0]["changed"] == {"suspended": [False, True]}
    with Engine(tmp_path / "north") as north:
        north.update("ada", details={"desk": "1"})
    assert join().json["differences"][0]["changed"]["groups"] == [["lab", "vault"], ["lab"]]


def test_a_finger_that_is_enrolled_during_the_search_is_still_a_duplicate(tmp_path, join, prepared, monkeypatch):
    with Engine(tmp_path / "north") as north:
        north.call("store", subject="ada", prints=[prepared(1)])

    def enrol_meanwhile(record, probes, context):
        context.site.call(LOCAL, {"op": "store", "subject": "twin", "prints": [prepared(1, 1)]}).result()

    monkeypatch.setattr(adoption, "require_unique", enrol_meanwhile)
    assert clashes(join()) == [("ada", "finger", "twin", None)]
