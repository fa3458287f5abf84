"""Flipped bits and lost files: a right answer or `storage`, and what a restart and `check --repair` make of them."""

import json
import os
import random
import shutil
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pytest

from edged import Engine
from edged.api.errors import StorageError
from edged.gallery import files, indexing, projections
from edged.gallery.change import Change
from edged.gallery.history import name_hash
from edged.gallery.maintenance.backups import back_up
from edged.gallery.maintenance.checking import check
from edged.gallery.record import Record, new_id
from edged.gallery.store import header
from edged.gallery.store.schema import PAGE_BYTES
from edged.service.admission.miss_budgets import ALLOWANCE
from tests.support.galleries import Acting
from tests.support.stores import (
    commit,
    connected,
    damage_page,
    damage_print,
    enrol,
    everything,
    flip,
    opened,
    pages_of,
    prints_for,
)

LOG = f"{files.DATABASE}-wal"
EVENT = {"time": 1.0, "op": "enroll", "device": "local", "outcome": "ok"}


@pytest.fixture
def expected(data):
    """Seven people with a print and a record that takes half a page. One more has left."""
    with opened(data) as gallery:
        for number in range(8):
            details = {"note": str(number) * 400}
            fields = {"groups": ("lab",), "details": details, "valid_until": 5e9, "erase_at": 6e9}
            enrol(gallery, f"person-{number}", events=[EVENT], **fields)
        commit(gallery, Change(gone=[gallery.named("person-7").id]))
        found = everything(gallery)
    (data / files.RESERVE).unlink()
    return found


def outcome(folder, expected):
    """Each subject is read rightly or refused, over two starts, and a change that is answered stays."""
    worst, changed = "right", False
    for _ in range(2):
        try:
            with opened(folder) as gallery:
                assert gallery.snapshot.members(frozenset(["lab"])).prints == len(expected) - changed
                for name, (person, prints) in expected.items():
                    try:
                        found = gallery.named(name), gallery.record(person.id), gallery.prints_of(person.id)[0]
                    except StorageError:
                        worst = "a record"
                        continue
                    if changed and name == "person-1":
                        assert found == (None, None, [])
                    elif person.id in gallery.lost_records:
                        assert (found[0].suspended, found[2]) == (True, prints)
                        worst = "a record"
                    elif found != (person, person, prints):
                        assert found == (person, person, [])
                        assert gallery.damaged_prints(person.id) == [(1, prints[0].digest)]
                        worst = "a print" if worst == "right" else worst
                try:
                    changed = changed or bool(commit(gallery, Change(gone=[expected["person-1"][0].id])))
                except StorageError:
                    assert gallery.faulty
        except StorageError:
            return "refused"
    assert changed or worst == "a record"
    return worst


def test_seeded_flips_over_whole_files_never_give_a_wrong_answer(data, expected, tmp_path):
    """Most are in gallery.db. The classifier and the cascade fill most of that, and get a tenth of its flips."""
    dice = random.Random(int(os.environ.get("FLIP_SEED", 0)))
    with connected(data) as database:
        pages = [page for (page,) in database.execute("SELECT pageno FROM dbstat WHERE name != 'fitted'")]
    outcomes = Counter()
    for trial in range(int(os.environ.get("FLIPS", 40))):
        copy = shutil.copytree(data, tmp_path / "copy")
        path = copy / (dice.choice([files.PROJECTIONS, *files.HEADERS]) if trial % 4 == 0 else files.DATABASE)
        place = dice.randrange(path.stat().st_size)
        if path.name == files.PROJECTIONS and trial % 8:
            place = dice.randrange(path.stat().st_size // 4096) * 4096 + dice.randrange(160)
        elif path.name == files.DATABASE and trial % 10 != 1:
            place = (dice.choice(pages) - 1) * PAGE_BYTES + dice.randrange(PAGE_BYTES)
        flip(path, place, dice.randrange(8))
        noticed = bool(check(copy).problems)
        outcomes[found := outcome(copy, expected)] += 1
        assert noticed or found == "right"
        shutil.rmtree(copy)
    print(outcomes)
    assert outcomes["right"]
    assert outcomes["a print"]


DERIVED = ["by_name", "subjects", "by_sequence", "by_groups", "by_erase_at", "prints", "by_subject", "columns_0"]


@pytest.mark.parametrize("table", [*DERIVED, "blocks", "removed", "by_left_at", "given_up", "events", "fitted"])
def test_a_bad_page_of_what_can_be_worked_out_costs_nothing(data, expected, cli, table):
    damage_page(data, pages_of(data, table)[0])
    assert "can be mended" in cli("check", "--data", data).err
    unrepaired = shutil.copytree(data, data.with_name("unrepaired"))
    assert cli("check", "--repair", "--data", data, "--json").json["repair"]["mended"] == 1
    with opened(data) as gallery:
        assert everything(gallery) == expected
        assert gallery.withdrawals.who_gave_up([name_hash("person-7")])
    assert check(data).problems == []
    assert outcome(unrepaired, expected) in ("right", "a record")
    with opened(unrepaired) as gallery:  # a restart has mended whatever was met
        assert everything(gallery) == {name: own for name, own in expected.items() if name != "person-1"}


@pytest.mark.parametrize("fault", ["missing", "truncated", "older", "crashed"])
def test_the_projections_are_built_again_with_no_re_indexing(data, expected, monkeypatch, fault):
    path = data / files.PROJECTIONS
    older = path.read_bytes()
    with opened(data) as gallery:
        commit(gallery, Change(gone=[expected.pop("person-2")[0].id]))
        enrol(gallery, "late", seed=2)
        rows = [(part.ids.tolist(), part.projections.tolist()) for part in gallery.snapshot.parts]
    if fault == "crashed":
        (data / projections.IN_USE).touch()
    else:
        path.unlink() if fault == "missing" else path.write_bytes(older if fault == "older" else older[:9000])
    monkeypatch.delattr(indexing, "describe")
    for _ in range(2):
        with opened(data) as gallery:
            assert [(part.ids.tolist(), part.projections.tolist()) for part in gallery.snapshot.parts] == rows
        monkeypatch.delattr(indexing.Generation, "completed", raising=False)  # the next start needs only LMDB


@pytest.mark.parametrize("side_file", [None, *files.HEADERS, files.PROJECTIONS])
@pytest.mark.parametrize("fault", ["older file", "deleted log", "flipped log"])
def test_a_lost_commit_is_noticed(data, expected, cli, tmp_path, fault, side_file):
    older, crashed = (data / files.DATABASE).read_bytes(), tmp_path / "crashed"
    with opened(data) as gallery:
        commit(gallery, Change(records=[replace(gallery.named("person-1"), suspended=True)]))
        shutil.copytree(data, crashed)
    folder = data if fault == "older file" else crashed
    if fault == "older file":
        (data / files.DATABASE).write_bytes(older)
    else:
        (crashed / LOG).unlink() if fault == "deleted log" else flip(crashed / LOG, 3000)
    if side_file:
        (folder / side_file).unlink()
    for _ in range(2):
        with pytest.raises(StorageError, match="lost a change"), opened(folder):
            pass
    assert "lost a change" in cli("check", "--data", folder).err
    assert "--accept-loss" in cli("check", "--repair", "--data", folder).err
    assert cli("check", "--repair", "--accept-loss", "--data", folder).code == 0
    with opened(folder) as gallery:
        assert everything(gallery) == expected


def test_the_file_from_before_a_restore_is_noticed(data, expected, cli, tmp_path):
    back_up(data, tmp_path / "backup")
    with opened(data) as gallery:
        for number in range(3):
            enrol(gallery, f"later-{number}")
    older = (data / files.DATABASE).read_bytes()
    assert cli("restore", tmp_path / "backup", "--overwrite", "--data", data).code == 0
    (data / files.DATABASE).write_bytes(older)
    with pytest.raises(StorageError, match="lost a change"), opened(data):
        pass


@pytest.mark.parametrize("name", [files.DATABASE, LOG])
def test_no_change_is_answered_once_a_file_is_deleted(data, expected, name):
    with opened(data) as gallery:
        (data / name).unlink()
        with pytest.raises(StorageError, match="deleted or replaced"):
            commit(gallery, Change(gone=[expected["person-1"][0].id]))


@pytest.mark.parametrize("place", [30, header.NOTE_AT + 20])
def test_one_header_mends_the_other(data, expected, cli, place):
    for name in files.HEADERS:
        flip(data / name, place)
        assert f"{name} is damaged" in cli("check", "--data", data).err
        with opened(data) as gallery:
            assert everything(gallery) == expected
        assert check(data).problems == []


@pytest.mark.parametrize("length", [0, 100, 4096, 50_000])
def test_a_truncated_file_is_refused_and_left_alone(data, expected, length):
    path = data / files.DATABASE
    whole = path.read_bytes()
    os.truncate(path, length)
    with pytest.raises(StorageError, match=f"{path.name} is damaged"), opened(data):
        pass
    assert path.read_bytes() == whole[:length]


def test_a_lost_end_or_state_is_given_up_only_when_asked(data, expected, cli, tmp_path):
    stateless = shutil.copytree(data, tmp_path / "stateless")
    damage_page(stateless, pages_of(stateless, "state")[0])
    os.truncate(data / files.DATABASE, (data / files.DATABASE).stat().st_size - 12 * PAGE_BYTES)
    for folder in (stateless, data):
        assert "--accept-loss" in cli("check", "--repair", "--data", folder).err
        assert cli("check", "--repair", "--accept-loss", "--data", folder).code == 0
    with opened(stateless) as gallery:
        assert everything(gallery) == expected
    with opened(data) as gallery:
        assert everything(gallery)["person-0"] == expected["person-0"]


def test_a_newer_format_is_refused(data, expected):
    stored = (data / "header").read_bytes()
    body = json.dumps(json.loads(stored[: header.NOTE_AT - 4]) | {"format": 4}).encode().ljust(header.NOTE_AT - 4)
    (data / "header").write_bytes(body + zlib.crc32(body).to_bytes(4))
    with pytest.raises(StorageError, match=r"format 4.*Upgrade"), opened(data):
        pass


def test_a_new_print_takes_the_place_of_a_quarantined_one(data, expected):
    damage_print(data, "person-0")
    with opened(data) as gallery:
        person = gallery.named("person-0")
        assert gallery.prints_of(person.id)[0] == []
        for finger, left in ((2, 1), (1, 0)):
            commit(gallery, Change(**prints_for(gallery, person.id, [finger])))
            assert (len(gallery.damaged), gallery.snapshot.prints) == (left, 8)


def test_a_bad_page_of_records_costs_those_people_and_lets_none_of_them_in(data, populate, impression, cli, tmp_path):
    with Engine(data) as engine:
        populate(engine, range(1, 7))
        for number in range(1, 7):
            details = {f"note{part}": "x" * 90 for part in range(4)}
            engine.call("update", subject=f"person-0{number}", groups=["lab"], details=details)
        back_up(data, tmp_path / "backup")
        engine.call("update", subject="person-02", valid_until="2001-01-01T00:00:00Z")
        before = engine.get("person-01")
    with connected(data) as database:
        pages = database.serialize("main")
    for page in {pages.index(b"person-0%d\nx" % n) // PAGE_BYTES + 1 for n in (1, 2)}:
        damage_page(data, page)
    lost = cli("check", "--data", data, "--json").json["lost_records"]
    assert {"person-01", "person-02"} <= set(lost)
    spared = min(number for number in range(1, 7) if f"person-0{number}" not in lost)
    with Engine(data) as engine:
        assert engine.identify(impression(spared, 1))["match"]
        with pytest.raises(StorageError, match="damaged"):
            engine.identify(impression(2, 1))
        assert [concern["reason"] for concern in engine.summary()["attention"]] == ["quarantined"]
        assert engine.events()["events"]
    assert cli("backup", tmp_path / "later", "--data", data, "--json").json["lost_records"] == lost
    with Engine(data) as engine:  # a restart mends the file, so that listings and enrolments work again
        assert engine.identify(impression(2, 1))["denied"] == "suspended"
        assert len(engine.list()["subjects"]) == 6
        assert [concern["reason"] for concern in engine.summary()["attention"]] == ["quarantined"]
    assert cli("restore", tmp_path / "later", "--data", tmp_path / "restored").code == 0
    alone = shutil.copytree(data, tmp_path / "alone")
    assert sorted(cli("check", "--repair", "--data", alone, "--json").json["repair"]["suspended"]) == lost
    for folder in (alone, tmp_path / "restored"):
        with Engine(folder) as engine:
            assert engine.identify(impression(1, 1))["denied"] == "suspended"
    for folder in (data, tmp_path / "restored"):
        done = cli("check", "--repair", "--from", tmp_path / "backup", "--data", folder, "--json")
        assert (done.code, done.json["repair"]["suspended"]) == (0, ["person-02"])
        with Engine(folder) as engine:
            assert engine.get("person-01") | {"changed_at": 0} == before | {"changed_at": 0}
            assert engine.identify(impression(2, 1))["denied"] == "suspended"


def crowd(data, count):
    with opened(data) as gallery:
        names = (f"person-{number:04}{'x' * (number % 32)}" for number in range(count))
        commit(gallery, Change(records=[Record(new_id(), name) for name in names]))
        return list(gallery.records())


def test_a_bad_page_holds_back_no_suspension_of_anybody_else(data):
    people = crowd(data, 200)
    damage_page(data, pages_of(data, "records")[-1])
    with opened(data) as gallery:
        for record in people[:64]:
            commit(gallery, Change(records=[replace(record, suspended=True)]))
        assert all(gallery.record(record.id).suspended for record in people[:64])


def test_a_sound_page_between_bad_ones_is_not_lost(data):
    crowd(data, 300)
    pages = pages_of(data, "records")
    with connected(data) as database:
        rows = dict(database.execute("SELECT pageno, ncell FROM dbstat WHERE name = 'records'"))
    for first in range(2, 8):
        bad = [pages[first + step] for step in (0, 1, 2, 4)]
        for page in bad:
            damage_page(data, page)
        assert len(check(data).lost_records) == sum(rows[page] for page in bad)
        for page in bad:
            damage_page(data, page)


def test_a_record_whose_write_the_disk_dropped_lets_nobody_in(data, populate, impression):
    with Engine(data) as engine:
        populate(engine, [1, 2])
        engine.update("person-01", valid_until="2099-01-01T00:00:00Z")
    (page,), older = pages_of(data, "records"), (data / files.DATABASE).read_bytes()
    with Engine(data) as engine:
        engine.update("person-01", valid_until="2001-01-01T00:00:00Z")
    with (data / files.DATABASE).open("r+b") as file:
        os.pwrite(file.fileno(), older[(page - 1) * PAGE_BYTES : page * PAGE_BYTES], (page - 1) * PAGE_BYTES)
    assert check(data).lost_records == ["person-01"]
    with Engine(data) as engine:
        assert engine.identify(impression(2, 1))["match"]
        with pytest.raises(StorageError, match="damaged"):
            engine.identify(impression(1, 1))


def test_a_suspended_subjects_damaged_print_lets_no_second_record_in(data, populate, prepared, impression):
    with Engine(data) as engine:
        populate(engine, [1, 2])
        engine.call("store", subject="twin", prints=[prepared(1, 2)], allow_duplicate=True)
        engine.update("person-01", suspended=True)
    damage_print(data, "person-01")
    with Engine(data) as engine:
        for ask in (lambda: engine.identify(impression(1, 1)), lambda: engine.verify("twin", impression(1, 3))):
            with pytest.raises(StorageError, match="damaged"):
                ask()
        assert engine.identify(impression(2, 1))["match"]


def test_backups_and_restores_pass_on_that_removals_were_lost(data, expected, cli, tmp_path):
    whole = back_up(data, tmp_path / "backups", keep=1).path
    damage_page(data, pages_of(data, "histories")[0])
    with opened(data) as gallery:
        commit(gallery, Change(gone=[expected["person-1"][0].id]))
    opened(data).thing.close()
    lacking = back_up(data, tmp_path / "backups", keep=1).path
    assert whole.exists()
    assert cli("restore", lacking, "--data", tmp_path / "restored").code == 0
    assert files.losses(tmp_path / "restored")


def test_subjects_who_are_lost_without_a_trace_are_counted(data, cli, tmp_path):
    with opened(data) as gallery:
        commit(gallery, Change(records=[Record(new_id(), f"person-{number}") for number in range(5)]))
    for page in (*pages_of(data, "records"), *pages_of(data, "subjects")):
        damage_page(data, page)
    for words in (["check"], ["backup", tmp_path / "backup"], ["check", "--repair"]):
        assert "5 of its subjects are lost" in cli(*words, "--data", data).err


def test_a_bad_page_of_histories_holds_back_no_removal_and_is_told_of(data, expected):
    damage_page(data, pages_of(data, "histories")[0])
    with opened(data) as gallery:
        commit(gallery, Change(gone=[expected.pop("person-1")[0].id]))
        assert files.losses(data)
    with opened(data) as gallery:
        assert (everything(gallery), gallery.mended) == (expected, 1)
        assert files.losses(data)


def test_a_damaged_print_stops_only_its_own_subject(data, populate, prepared, impression, caplog):
    with Engine(data) as engine:
        populate(engine, [1, 2, 3])
    damage_print(data, "person-02", "person-03")
    with Engine(data) as engine:
        assert engine.identify(impression(1, 1), search="exhaustive")["match"]["subject"] == "person-01"
        assert engine.identify(impression(9))["match"] is None
        for ask in (lambda: engine.verify("person-02", impression(2, 1)), lambda: engine.identify(impression(2, 1))):
            with pytest.raises(StorageError, match="damaged"):
                ask()
        door = Acting(engine, "scanner")
        assert door.verify("person-02", impression(9)) == door.verify("nobody", impression(9)) == {"verified": False}
        assert engine.service.miss_budgets.of("device").left == pytest.approx(ALLOWANCE - 2, abs=0.1)
        populate(engine, [4])
    with Engine(data) as engine:
        assert len(engine.service.gallery.damaged) == 2
        engine.remove("person-02")
        engine.call("store", subject="person-03", prints=[prepared(3)], mode="replace")
        assert engine.verify("person-03", impression(3, 1))["verified"]
        assert len(engine.service.gallery.damaged) == 0
    Engine(data).close()  # which mends the pages, and so erases them
    assert check(data).problems == []
    assert "quarantined" in caplog.text
    assert "person-" not in caplog.text


def test_repair_takes_a_print_from_a_backup_or_drops_it(data, expected, cli, tmp_path):
    back_up(data, tmp_path / "backup")
    with opened(data) as gallery:
        late = enrol(gallery, "late", groups=("lab",))
    damage_print(data, "person-2", "late")
    assert cli("check", "--data", data, "--json").json["damaged_subjects"] == ["late", "person-2"]
    partly = cli("check", "--repair", "--from", tmp_path / "backup", "--data", data, "--json")
    assert (partly.code, partly.json["repair"]["restored"], partly.json["damaged_subjects"]) == (
        2,
        ["person-2"],
        ["late"],
    )
    assert cli("check", "--repair", "--data", data, "--json").json["repair"]["dropped"] == ["late"]
    with opened(data) as gallery:
        found = everything(gallery)
    assert found["person-2"][1] == expected["person-2"][1]
    assert (replace(found["late"][0], changed_at=late.changed_at, sequence=late.sequence), found["late"][1]) == (
        late,
        [],
    )
    assert check(data).problems == []


def test_a_suspended_subjects_damaged_print_counts_at_every_position(data, prepared, impression):
    with Engine(data) as engine:
        engine.call("store", subject="ada", prints=[prepared(1) | {"finger": 2}])
        engine.call("store", subject="twin", prints=[prepared(1, 2) | {"finger": 7}], allow_duplicate=True)
        engine.update("ada", suspended=True)
    damage_print(data, "ada")
    with Engine(data) as engine, pytest.raises(StorageError, match="damaged"):
        engine.identify({"data": impression(1, 1), "finger": 7})


def test_a_stand_in_is_not_imported_and_is_mended_even_after_an_edit(data, populate, cli, tmp_path):
    past, other = "2001-01-01T00:00:00Z", tmp_path / "other"
    with Engine(data) as engine:
        populate(engine, [1])
        engine.update("person-01", valid_until=past)
    assert cli("backup", tmp_path / "backup", "--data", data).code == cli("import", data, "--data", other).code == 0
    damage_page(data, pages_of(data, "records")[0])
    with Engine(data) as engine, suppress(StorageError):
        engine.get("person-01")
    with Engine(data) as engine:
        assert engine.update("person-01", details={"note": "asked"})["valid_until"] is None
    assert cli("import", data, "--data", other, "--json").json["clashes"][0]["kind"] == "damaged"
    cli("check", "--repair", "--from", tmp_path / "backup", "--data", data)
    for folder in (data, other):
        with Engine(folder) as engine:
            assert engine.get("person-01")["valid_until"] == past
