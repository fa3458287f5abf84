"""`edged import`."""

import os
import tarfile
from pathlib import Path

import pytest

from edged import Engine
from edged.api.settings import Settings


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
    assert clashes(join("--source-key", key)) == [("bao", "record", "bao", None)]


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
