"""Restarts, erasure, re-indexing, and files that must be refused."""

import os
import random
import shutil
import tarfile
import time
from dataclasses import replace
from pathlib import Path

import lmdb
import msgpack
import pytest

from edged import Engine
from edged.api.errors import BadRequestError, StorageError
from edged.extraction.model import Model
from edged.gallery import gallery, store
from edged.gallery.checking import check
from edged.index.cascade import Cascade
from edged.index.columns import Columns
from edged.synthetic import Finger
from tools import fixture

pytestmark = pytest.mark.usefixtures("small_segments")


@pytest.fixture
def closed(data, populate):
    with Engine(data) as engine:
        populate(engine, range(1, 11))
    return data


def traces(prepared, finger):
    """The name, and pieces of the template and of the codes."""
    record, row, stages, *_ = msgpack.unpackb(prepared(finger)["template"][4:])
    return (
        f"person-{finger:02}".encode(),
        record[20:60],
        record[-12:],
        Columns.from_bytes(row, stages).codes[0, :4].tobytes(),
    )


def fail_at_second_segment(monkeypatch):
    real = store._indexed
    calls = iter([real])

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(store, "_indexed", interrupted)


def test_a_restart_loses_nothing_and_computes_nothing_again(data, populate, impression, monkeypatch):
    def answers(engine):
        return engine.info(), engine.list(), engine.get("person-07"), engine.identify(impression(7, 1))

    with Engine(data) as engine:
        populate(engine, range(1, 11))
        engine.remove("person-03")
        before = answers(engine)
    monkeypatch.delattr(store, "describe")
    with Engine(data) as engine:
        assert answers(engine) == before


def test_any_run_of_changes_and_restarts_matches_a_dictionary(data, prepared):
    dice = random.Random(0)
    expected = {}
    for _ in range(4):
        with Engine(data) as engine:
            for _ in range(30):
                subject = dice.choice("abcdefgh")
                digests = {f"{dice.getrandbits(128):032x}" for _ in range(dice.randint(1, 2))}
                mode = dice.choice(["add", "replace", "remove"]) if subject in expected else "new"
                if mode == "remove":
                    assert engine.remove(subject)["removed"] == len(expected.pop(subject))
                else:
                    prints = [prepared(1) | {"digest": digest} for digest in digests]
                    engine.call("store", subject=subject, prints=prints, mode=mode, allow_duplicate=True)
                    expected[subject] = digests | (expected[subject] if mode == "add" else set())
                assert engine.list()["subjects"] == sorted(expected)
                assert engine.info()["subjects"] == len(expected)
            assert {name: {p["digest"] for p in engine.get(name)["prints"]} for name in expected} == expected
        report = check(data)
        assert (report.prints, report.unerased, report.problems) == (sum(map(len, expected.values())), 0, [])


def test_a_clean_stop_erases(closed, prepared, holding):
    gone = [*traces(prepared, 2), *traces(prepared, 10)[1:]]
    assert all(holding(closed, trace) for trace in gone)
    with Engine(closed) as engine:
        engine.remove("person-02")
        engine.call("store", subject="person-10", prints=[prepared(11)], mode="replace")
    assert not any(holding(closed, trace) for trace in gone)
    assert all(holding(closed, trace) for trace in traces(prepared, 3))


def test_a_running_gallery_erases_and_searches_meanwhile(closed, prepared, impression, holding, monkeypatch):
    monkeypatch.setattr(gallery, "ERASE_SECONDS", 0.02)
    with Engine(closed) as engine:
        engine.remove("person-02")
        deadline = time.monotonic() + 60
        while engine.unerased and time.monotonic() < deadline:
            assert engine.identify(impression(3, 1))["match"]["subject"] == "person-03"
        assert not any(holding(closed, trace) for trace in traces(prepared, 2))


def test_a_removal_that_a_crash_cut_short_is_erased_later(closed, tmp_path, holding):
    crashed = tmp_path / "crashed"
    with Engine(closed) as engine:
        engine.remove("person-02")
        shutil.copytree(closed, crashed)
    shutil.copy(crashed / "segments/000000.mdb", crashed / "segments/000000.mdb.new")
    with Engine(crashed) as engine:
        assert (engine.unerased, engine.info()["subjects"]) == (1, 9)
    assert not holding(crashed, b"person-02")


def test_erased_room_is_used_again(closed, populate):
    with Engine(closed) as engine:
        for finger in range(1, 5):
            engine.remove(f"person-{finger:02}")
    with Engine(closed) as engine:
        populate(engine, range(11, 15))
    assert len(list(closed.glob("segments/*.mdb"))) == 3


def test_large_prints_fill_a_segment_by_size(data, populate, monkeypatch):
    monkeypatch.setattr(store, "SEGMENT_BYTES", 1)
    with Engine(data) as engine:
        populate(engine, [1, 2])
    assert len(list(data.glob("segments/*.mdb"))) == 2


def test_files_are_private_whatever_the_umask(data, populate):
    previous = os.umask(0)
    try:
        with Engine(data) as engine:
            populate(engine, [1, 2])
            engine.remove("person-01")
    finally:
        os.umask(previous)
    assert [path for path in (data, *data.rglob("*")) if path.stat().st_mode & 0o077] == []


def test_a_second_owner_is_refused(engine, data):
    with pytest.raises(StorageError, match="Another process") as refusal:
        Engine(data)
    assert refusal.value.details["reason"] == "locked"
    assert engine.info()["prints"] == 0


@pytest.mark.parametrize("name", ["gallery.mdb", "segments/000001.mdb"])
@pytest.mark.parametrize("length", [None, 0, 100, 4096, 5000, 12288, 50_000])
def test_a_missing_or_truncated_file_is_refused_and_left_alone(closed, name, length):
    path = closed / name
    whole = path.read_bytes()
    path.unlink() if length is None else os.truncate(path, length)
    with pytest.raises(StorageError, match=f"{path.name} is damaged"):
        Engine(closed)
    assert not path.exists() if length is None else path.read_bytes() == whole[:length]
    path.write_bytes(whole)
    with Engine(closed) as engine:
        assert engine.info()["prints"] == 10


def test_a_newer_format_is_refused(closed):
    with lmdb.open(str(closed / "gallery.mdb"), subdir=False, lock=False) as root, root.begin(write=True) as writing:
        writing.put(b"format", b"2")
    with pytest.raises(StorageError, match=r"format 2.*Upgrade"):
        Engine(closed)


def test_a_damaged_template_is_never_matched(closed, prepared, impression):
    path = closed / "segments/000000.mdb"
    piece = traces(prepared, 2)[1]
    path.write_bytes(path.read_bytes().replace(piece, piece[::-1]))
    assert "checksum" in check(closed).problems[0]
    with Engine(closed) as engine, pytest.raises(StorageError, match="checksum"):
        engine.verify("person-02", impression(2, 1))


def test_another_model_re_indexes_even_after_an_interruption(closed, impression, prepared, monkeypatch):
    model = Model.default()
    other = replace(model, name="other", describer=replace(model.describer, projections=-model.describer.projections))
    with Engine(closed) as engine:
        before = engine.candidates(impression(9, 1), hit_rate=1.0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        fail_at_second_segment(patch)
        Engine(closed, model=other)
    for current in (other, model, other):
        with Engine(closed, model=current) as engine:
            assert engine.info()["model"] == current.name
            assert engine.candidates(impression(9, 1), hit_rate=1.0) == before
    with Engine(closed, model=other) as engine:
        engine.call("store", subject="prepared by the first model", prints=[prepared(11)])
        assert engine.candidates(impression(11, 1), hit_rate=1.0)["candidates"][0]["subject"].startswith("prepared")


def test_an_install_happens_whole_or_not_at_all(closed, impression, populate, monkeypatch):
    shipped = Cascade.default()
    site = replace(shipped, lines=-shipped.lines).stopped(3).to_bytes()
    with Engine(closed) as engine:
        before = engine.candidates(impression(1, 1))
        with pytest.raises(BadRequestError):
            engine.call("install", cascade=site[:-20])
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            fail_at_second_segment(patch)
            engine.call("install", cascade=site)
        assert engine.candidates(impression(1, 1)) == before
        engine.remove("person-02")
        populate(engine, [2])
    with Engine(closed) as engine:
        assert engine.call("fitted")["cascade"] == shipped.to_bytes()
        assert engine.candidates(impression(1, 1)) == before
        assert engine.call("install", cascade=site) == {"prints": 10}
        populate(engine, [11])
        after = engine.candidates(impression(1, 1))
    with Engine(closed) as engine:
        assert engine.call("fitted")["cascade"] == site
        assert engine.candidates(impression(1, 1)) == after
        for finger in (1, 9, 11):
            assert engine.candidates(impression(finger))["candidates"][0]["subject"] == f"person-{finger:02}"


def test_a_cascade_for_other_vectors_is_not_installed(engine):
    shipped = Cascade.default()
    other = replace(shipped, mean=shipped.mean[:3], lines=shipped.lines[:3])
    with pytest.raises(BadRequestError, match="another model"):
        engine.call("install", cascade=other.to_bytes())


def test_the_fixture_of_format_1_still_opens(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert check(tmp_path / "gallery").problems == []
    with Engine(tmp_path / "gallery", create=False) as engine:
        assert engine.list()["subjects"] == sorted(fixture.SUBJECTS)
        for subject, seeds in fixture.SUBJECTS.items():
            for finger, seed in seeds.items():
                match = engine.identify(Finger(seed).impression(1))["match"]
                assert (match["subject"], match["finger"]) == (subject, finger)
