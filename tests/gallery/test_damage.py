"""Flipped bits and lost files: a right answer or `storage`, and what `check --repair` makes of them."""

import os
import random
import shutil
import struct
from collections import Counter
from dataclasses import replace

import lmdb
import pytest

from edged import Engine
from edged.api.errors import StorageError
from edged.gallery import files, store
from edged.gallery.backups import back_up
from edged.gallery.change import Change
from edged.gallery.checking import check
from edged.gallery.indexing import stamp_of
from edged.gallery.tables import key_of
from edged.service.admission.miss_budgets import ALLOWANCE
from tests.support.galleries import Acting
from tests.support.stores import commit, damage_print, enrol, everything, flip, opened, prints_for, stored_value

pytestmark = pytest.mark.usefixtures("small_segments")
FIRST, SECOND = "segments/000000.mdb", "segments/000001.mdb"
PAGE = os.sysconf("SC_PAGE_SIZE")
TRANSACTION_ID = 144
"""Its place in a meta page."""


@pytest.fixture
def expected(data):
    """Seven people in two segments."""
    with opened(data) as gallery:
        for number in range(7):
            enrol(gallery, f"person-{number}", events=[{"op": "enroll", "device": "local", "outcome": "ok"}])
        found = everything(gallery)
    (data / files.RESERVE).unlink()
    return found


def roll_back(path):
    """One bit makes LMDB take the older of its two meta pages."""
    numbers = [struct.unpack_from("<Q", path.read_bytes(), page + TRANSACTION_ID)[0] for page in (0, PAGE)]
    flip(path, numbers.index(max(numbers)) * PAGE + TRANSACTION_ID, max(numbers).bit_length() - 1)


def outcome(folder, expected):
    try:
        with opened(folder) as gallery:
            found = everything(gallery)
            assert [person for person, _ in found.values()] == [person for person, _ in expected.values()]
            lacking = [name for name in expected if found[name] != expected[name]]
            assert (len(lacking), [found[name][1] for name in lacking]) == (gallery.quarantined, [[]] * len(lacking))
            commit(gallery, Change(gone=[expected["person-1"][0].id]))
            enrol(gallery, "newcomer")
            changed = everything(gallery)
    except StorageError:
        return "refused"
    with opened(folder) as gallery:
        assert everything(gallery) == changed
        assert "person-1" not in changed
    return "quarantined" if lacking else "right"


def test_seeded_flips_over_whole_files_never_give_a_wrong_answer(data, expected, tmp_path):
    """Half are anywhere. The others are in LMDB's own pages, which are a small part of a file."""
    dice = random.Random(int(os.environ.get("FLIP_SEED", 0)))
    paths = [path.relative_to(data) for path in sorted(data.rglob("*")) if path.is_file() and path.stat().st_size]
    outcomes = Counter()
    for trial in range(int(os.environ.get("FLIPS", 40))):
        copy = shutil.copytree(data, tmp_path / "copy")
        path = copy / (dice.choice(paths) if trial % 4 == 0 else dice.choice([FIRST, SECOND]))
        sound = path.read_bytes()
        pages = range(0, len(sound), PAGE)
        if trial % 2:
            pages = [page for page in pages if sound[page + 10] in (1, 2, 8) and sound[page] == page // PAGE % 256]
        page = dice.choice([page for page in pages if any(sound[page : page + PAGE])])
        places = [page + place for place, byte in enumerate(sound[page : page + PAGE]) if byte]
        flip(path, dice.choice(places[:12] if trial % 4 == 3 else places), dice.randrange(8))
        try:
            noticed = bool(check(copy).problems)
        except StorageError:
            noticed = True
        outcomes[found := outcome(copy, expected)] += 1
        assert noticed or found == "right"
        shutil.rmtree(copy)
    print(outcomes)
    assert outcomes["right"]
    assert outcomes["quarantined"]


@pytest.mark.parametrize("walked_at_start", [16, 0])
def test_a_length_that_would_crash_lmdb_costs_one_print(data, expected, monkeypatch, walked_at_start):
    monkeypatch.setattr(store, "WALKED_SEGMENTS", walked_at_start)
    (data / "lock").write_bytes(b"" if walked_at_start else b"x")  # as a crash leaves it
    sound = (data / FIRST).read_bytes()
    node = struct.pack("<HH", 1, 9) + key_of(4) + b"\0"  # a value on pages of its own, and its key
    for place in [place for place in range(len(sound)) if sound.startswith(node, place)]:
        flip(data / FIRST, place - 1, 4)
    assert check(data).damaged_subjects == ["person-2"]
    assert outcome(data, expected) == "quarantined"
    assert check(data).flawed == set()


@pytest.mark.parametrize("name", [FIRST, SECOND])
def test_a_rolled_back_commit_is_noticed(data, expected, cli, name):
    roll_back(data / name)
    with pytest.raises(StorageError, match="lost a change"), opened(data):
        pass
    assert "lost a change" in cli("check", "--data", data).err
    assert "--accept-loss" in cli("check", "--repair", "--data", data).err
    assert cli("check", "--repair", "--accept-loss", "--data", data).code == 0
    del expected["person-3" if name == FIRST else "person-6"]
    with opened(data) as gallery:
        assert everything(gallery) == expected


def test_an_older_file_cannot_bring_somebody_back(data, expected):
    older = (data / FIRST).read_bytes()
    with opened(data) as gallery:
        commit(gallery, Change(gone=[gallery.named("person-1").id]))
    (data / FIRST).write_bytes(older)
    with pytest.raises(StorageError, match="lost a change"), opened(data):
        pass


def test_an_older_root_cannot_hide_a_segment(data, expected):
    older = (data / files.ROOT).read_bytes()
    with opened(data) as gallery:
        enrol(gallery, "late", fingers=(1, 2))
    (data / files.ROOT).write_bytes(older)
    with opened(data) as gallery:
        assert gallery.named("late")


def test_an_earlier_state_of_a_block_cannot_undo_a_suspension(data, expected):
    """Such states lie in LMDB's free pages, where a flipped page number may lead."""
    key = b"cards" + key_of(0)
    earlier = stored_value(data / SECOND, b"ledger", key)
    with opened(data) as gallery:
        commit(gallery, Change(people=[replace(gallery.named("person-5"), suspended=True)]))
    with lmdb.open(str(data / SECOND), subdir=False, lock=False, max_dbs=8) as database:
        ledger = database.open_db(b"ledger")
        with database.begin(ledger, write=True) as writing:
            writing.put(key, earlier)
    with opened(data) as gallery:
        assert gallery.named("person-5").suspended


def test_a_new_print_takes_the_place_of_a_quarantined_one(data, expected):
    damage_print(data, 0)
    with opened(data) as gallery:
        person = gallery.named("person-0")
        assert gallery.prints_of(person.id)[0] == []
        for finger, left in ((2, 1), (1, 0)):
            commit(gallery, Change(**prints_for(gallery, person.id, [finger])))
            assert (gallery.quarantined, gallery.snapshot.prints) == (left, 8)


def test_a_lost_file_leaves_nobody_half_there(data, expected, cli):
    with opened(data) as gallery:
        commit(gallery, Change(**prints_for(gallery, gallery.named("person-0").id, [2, 3, 4])))
        epoch = gallery.epoch
    (data / "segments/000002.mdb").unlink()  # it has person-0's card, and the first segment their first print
    assert cli("check", "--repair", "--accept-loss", "--data", data, "--json").json["prints"] == 6
    del expected["person-0"]
    with opened(data) as gallery:
        assert everything(gallery) == expected
        assert gallery.epoch != epoch


@pytest.mark.parametrize("part", ["root", "spare root", "witness", "header", "cards", "spare cards", "columns"])
def test_what_is_kept_twice_or_can_be_worked_out_is_mended(data, expected, cli, part):
    if path := {"root": files.ROOT, "spare root": files.SPARE_ROOT, "witness": files.WITNESS}.get(part):
        flip(data / path, 40 if part == "witness" else 50_000)
    else:
        with opened(data) as gallery:
            stamp = stamp_of(gallery.snapshot.basis).encode()
        table, key = (b"columns", stamp) if part == "columns" else (b"ledger", part.split()[-1].encode())
        value = stored_value(data / FIRST, table, key if part == "header" else key + key_of(0))
        with lmdb.open(str(data / FIRST), subdir=False, lock=False, max_dbs=8) as database:
            changed = database.open_db(b"spare" if part == "spare cards" else table)
            with database.begin(changed, write=True) as writing:
                writing.put(key if part == "header" else key + key_of(0), value[:-1] + bytes([value[-1] ^ 1]))
    assert cli("check", "--data", data).code == 2
    unrepaired = shutil.copytree(data, data.with_name("unrepaired"))
    assert cli("check", "--repair", "--data", data, "--json").json["repair"]["mended"] == 1
    for folder in (data, unrepaired):
        with opened(folder) as gallery:
            assert everything(gallery) == expected
    assert check(data).problems == []


@pytest.mark.parametrize("length", [None, 0, 100, 4096, 12288, 50_000])
def test_a_missing_or_truncated_segment_is_refused_and_left_alone(data, expected, length):
    path = data / SECOND
    whole = path.read_bytes()
    path.unlink() if length is None else os.truncate(path, length)
    with pytest.raises(StorageError, match=f"{path.name} is damaged"), opened(data):
        pass
    assert not path.exists() if length is None else path.read_bytes() == whole[:length]


def test_a_newer_format_is_refused(data, expected):
    with lmdb.open(str(data / files.ROOT), subdir=False, lock=False) as root, root.begin(write=True) as writing:
        writing.put(b"format", b"3")
    with pytest.raises(StorageError, match=r"format 3.*Upgrade"), opened(data):
        pass


def test_a_damaged_print_stops_only_its_own_subject(data, populate, prepared, impression, caplog):
    with Engine(data) as engine:
        populate(engine, [1, 2, 3])
    for print_id in (2, 4):
        damage_print(data, print_id)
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
        assert engine.service.gallery.quarantined == 2
        engine.remove("person-02")
        engine.call("store", subject="person-03", prints=[prepared(3)], mode="replace")
        assert engine.verify("person-03", impression(3, 1))["verified"]
        assert engine.service.gallery.quarantined == 0
    assert check(data).problems == []
    assert "quarantined" in caplog.text
    assert "person-" not in caplog.text


def test_repair_takes_a_print_from_a_backup_or_drops_it(data, expected, cli, tmp_path):
    back_up(data, tmp_path / "backup")
    with opened(data) as gallery:
        late = enrol(gallery, "late", groups=("lab",))
        ids = [gallery.prints_of(gallery.named(name).id)[1].ids[0] for name in ("person-2", "late")]
    for print_id in ids:
        damage_print(data, int(print_id))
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
