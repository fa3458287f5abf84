"""Galleries that earlier versions stored."""

import os
import zlib
from dataclasses import replace

import lmdb
import msgpack
import pytest

from edged import Engine
from edged.api.errors import StorageError
from edged.extraction.model import Model
from edged.gallery import files
from edged.gallery.legacy import format1
from edged.gallery.legacy.format2 import read_root
from edged.gallery.legacy.old import ROOT, key_of, segment_path
from edged.gallery.maintenance.checking import check
from edged.gallery.reader import Reader
from edged.index.cascade import Cascade
from edged.synthetic import Finger
from tests.support.stores import everything, flip, moments, opened, unpack_fixture
from tools import fixture

FINGERS = {name: sorted(seeds) for name, seeds in fixture.SUBJECTS.items()}


@pytest.fixture
def old(tmp_path):
    return unpack_fixture("format-1", tmp_path)


def sealed(value):
    return zlib.crc32(value).to_bytes(4, "little") + value


def fingers(folder, key=None):
    with opened(folder, create=False, key=key) as gallery:
        return {name: [stored.finger for stored in prints] for name, (_, prints) in everything(gallery).items()}


@pytest.mark.parametrize("number", [1, 2, 3])
def test_each_formats_fixture_opens_whole_and_matches(tmp_path, number):
    folder = unpack_fixture(f"format-{number}", tmp_path)
    key = tmp_path / "gallery.key" if number > 1 else None
    assert check(folder, key).problems == []
    with Reader(folder, key) as reader:
        count, people = reader.state.subjects, list(reader.everybody())
    assert (count, {one.record.name: sorted(stored.finger for stored in one.prints) for one in people}) == (3, FINGERS)
    with Engine(folder, create=False, gallery_key=key) as engine:
        assert engine.list()["subjects"] == sorted(fixture.SUBJECTS)
        for subject, seeds in fixture.SUBJECTS.items():
            for finger, seed in seeds.items():
                match = engine.identify(Finger(seed).impression(1))["match"]
                assert (match["subject"], match["finger"]) == (subject, finger)
        if number > 1:
            assert fixture.RECORD.items() <= engine.get("ada").items()
    assert check(folder, key).problems == []


@pytest.mark.parametrize("number", [1, 2])
def test_conversion_survives_a_kill_at_any_point(tmp_path, monkeypatch, holding, number):
    old = unpack_fixture(f"format-{number}", tmp_path)
    key = tmp_path / "gallery.key" if number > 1 else None
    with moments(old, monkeypatch) as killed:
        assert fingers(old, key) == FINGERS
    assert len(killed) > 8
    for folder in killed:
        assert fingers(folder, key) == FINGERS
        assert not holding(folder, "Zoë/李".encode())
        assert not (folder / "segments").exists()


def test_format_2_keeps_its_key_and_its_place_for_the_journal_and_the_doors(tmp_path):
    old, key = unpack_fixture("format-2", tmp_path), tmp_path / "gallery.key"
    keyring, root = read_root(old, key)
    with opened(old, key=key) as gallery:
        assert (gallery.secret, gallery.epoch, gallery.sequence) == (keyring.secret, root["epoch"], 4)


@pytest.mark.parametrize("fault", ["missing", "truncated"])
def test_a_damaged_gallery_of_format_2_is_left_as_it_is(tmp_path, fault):
    old = unpack_fixture("format-2", tmp_path)
    segment_path(old, 0).unlink() if fault == "missing" else os.truncate(segment_path(old, 0), 20_000)
    before = {path: path.read_bytes() for path in old.rglob("*.mdb")}
    with pytest.raises(StorageError, match=r"000000\.mdb is damaged.*release that wrote it"):
        fingers(old, tmp_path / "gallery.key")
    assert {path: path.read_bytes() for path in old.rglob("*.mdb")} == before
    assert not (old / files.DATABASE).exists()


def test_odd_names_removals_and_a_damaged_print_are_carried_over(old):
    with lmdb.open(str(old / "segments/000000.mdb"), subdir=False, lock=False, max_dbs=8, map_size=2**24) as database:
        prints, names, removed = (database.open_db(name) for name in (b"prints", b"names", b"removed"))
        with database.begin(write=True) as writing:
            zoe = writing.get(key_of(2) + b"\0", db=prints)
            pieces = [writing.get(key_of(3) + piece, db=prints) for piece in (b"\0", b"\1")]
            _, *fields = msgpack.unpackb(b"".join(pieces)[4:])
            value = sealed(msgpack.packb(["ada ", *fields]))
            writing.put(key_of(3) + b"\0", value[:100], db=prints)
            writing.put(key_of(3) + b"\1", value[100:], db=prints)
            assert writing.delete(b"007\0" + key_of(3), db=names)
            writing.put(b"ada \0" + key_of(3), b"", db=names)
            writing.put(key_of(1), sealed(key_of(1)), db=removed)
    flip(path := segment_path(old, 0), path.read_bytes().index(zoe) + 500)
    assert fingers(old) == {"ada": [2], "ada ": [1], "Zoë/李": []}
    assert check(old).damaged_subjects == ["Zoë/李"]


def test_an_old_backup_is_restored_and_an_old_gallery_backed_up_or_encrypted(old, cli, tmp_path, monkeypatch):
    before = {path: path.read_bytes() for path in old.rglob("*.mdb")}
    assert cli("restore", old, "--data", tmp_path / "restored").code == 0
    again = cli("restore", old, "--data", tmp_path / "restored", "--dry-run", "--json").json
    assert again["returning"] == again["lost"] == again["reverted"] == []
    assert cli("backup", tmp_path / "backup", "--data", old).code == 0
    assert {path: path.read_bytes() for path in old.rglob("*.mdb")} == before
    monkeypatch.setenv("EDGED_GALLERY_KEY", str(tmp_path / "key"))
    assert "edged encrypt" in cli("list", "--data", old).err
    assert cli("encrypt", "--data", old).code == 0
    assert fingers(tmp_path / "restored") == fingers(tmp_path / "backup") == fingers(old, tmp_path / "key") == FINGERS


def test_what_a_site_trained_is_kept_and_what_a_reset_pinned_is_not(old):
    with lmdb.open(str(old / ROOT), subdir=False, lock=False) as database, database.begin(write=True) as writing:
        root = msgpack.unpackb(writing.get(b"root")[4:])
        root |= {"site_classifier": True, "cascade": Cascade.default().stopped(3).to_bytes()}
        writing.put(b"root", sealed(msgpack.packb(root)))
    with opened(old, replace(Model.default(), name=format1.MODEL)) as gallery:
        assert gallery.snapshot.basis.cascade.stages == 3
    with Reader(old) as reader:
        assert not reader.state.site_classifier
