"""No old sheet, backup or other gallery gives back a lost card, an old PIN or wider hours."""

import pytest

from edged import Engine
from edged.gallery import files

OLD, NEW = "1111", "2222"


def opens(gallery, card, pin):
    return bool(gallery.admit(card=card, pin=pin, factors=["card+pin"])["match"])


def hours(gallery):
    return {each["group"]: each["hours"] for each in gallery.groups()["groups"]}


@pytest.fixture
def source(tmp_path):
    with Engine(tmp_path / "north") as north:
        north.set_group("lab", "24/7")
        north.enroll("ada", cards=["A1", "A2"], pin=OLD, groups=["lab"], duress_finger=7)
    return tmp_path / "north"


def test_a_sheet_does_not_give_back_a_lost_card_nor_take_one_that_was_given_here(engine):
    engine.call("store", subject="ada", prints=[], cards=["A1"], from_file=True)
    engine.update("ada", cards=["A2"])
    assert engine.call("update", subject="ada", cards=["A1", "A3"], from_file=True)["cards"] == ["A2", "A3"]
    assert engine.call("update", subject="ada", cards=[], from_file=True)["cards"] == ["A2"]


def test_a_file_frees_nobody_of_their_hours_by_leaving_them_in_no_group(source, cli, data):
    with Engine(source) as north:
        north.update("ada", groups=["gym", "lab"])
    assert cli("import", source, "--data", data).code == 0
    with Engine(data) as south, Engine(source) as north:
        for name in ("bob", "cy"):
            south.call("store", subject=name, prints=[], groups=["gym", "lab"], from_file=True)
        for name, groups in (("ada", ["lab"]), ("bob", ["lab"]), ("cy", [])):
            south.update(name, groups=groups)
        north.update("ada", groups=["gym"])
        replies = [south.call("update", subject=name, groups=["gym"], from_file=True) for name in ("bob", "cy")]
        assert [(reply["groups"], reply["suspended"]) for reply in replies] == [([], True), ([], False)]
    assert cli("import", source, "--data", data).code == 0
    with Engine(data) as south:
        assert [south.get("ada")[field] for field in ("groups", "suspended")] == [[], True]


@pytest.fixture
def restore(source, cli, tmp_path):
    assert cli("backup", tmp_path / "backup", "--data", source).code == 0
    with Engine(source) as north:
        north.update("ada", cards=["A2"], pin=NEW)
        north.set_group("lab", "00:00-24:00")
        north.set_group("vault", "Mo 08:00-09:00; PH off", country="FR")
    return lambda *options: cli("restore", tmp_path / "backup", "--data", source, "--overwrite", *options)


def test_a_restore_keeps_the_present_pin_and_hours_and_leaves_a_lost_card_lost(restore, source):
    assert "vault keeps its present hours" in restore().out
    with Engine(source) as north:
        assert [opens(north, *shown) for shown in (("A1", NEW), ("A2", OLD), ("A2", NEW))] == [False, False, True]
        assert hours(north) == {"lab": "00:00-24:00", "vault": "Mo 08:00-09:00; PH off"}
    assert restore("--reinstate", "--json").json["hours_reverted"] == {"lab": "24/7", "vault": None}
    with Engine(source) as north:
        assert opens(north, "A1", OLD)


def test_a_restore_frees_nobody_of_their_hours_by_leaving_them_in_no_group(source, cli, tmp_path):
    with Engine(source) as north:
        north.enroll("bob", cards=["B1"])
        north.enroll("cy", cards=["C1"], groups=["lab"])
        north.enroll("dee", groups=["yard"])
    assert cli("backup", tmp_path / "backup", "--data", source).code == 0
    with Engine(source) as north:
        north.set_group("cleaners", "off")
        north.merge("dee", "cy")
        for name in ("bob", "cy"):
            north.update(name, groups=["cleaners"])
    assert cli("restore", tmp_path / "backup", "--data", source, "--overwrite").code == 0
    with Engine(source) as north:
        denials = [north.admit(card=card, factors=["card"]).get("denied") for card in ("B1", "C1")]
    assert denials == ["outside_hours", "suspended"]


def test_without_the_gallery_a_restore_takes_the_hours_from_the_journal(restore, source):
    (source / files.DATABASE).write_bytes(b"")
    assert restore("--json").json["in_doubt"] == ["ada"]
    with Engine(source) as north:
        assert north.groups()["groups"][1] == {
            "group": "vault",
            "hours": "Mo 08:00-09:00; PH off",
            "country": "FR",
            "size": 0,
        }


def test_an_import_brings_credentials_and_hours_and_follows_their_withdrawal(source, cli, data, impression):
    assert cli("import", source, "--data", data).code == 0
    with Engine(data) as south, Engine(source) as north:
        assert opens(south, "A1", OLD) and hours(south) == {"lab": "24/7"} and south.get("ada")["duress_finger"] == 7
        south.update("ada", cards=["A2"], pin=NEW)
        north.enroll("ada", impression(1), mode="add")
    assert cli("import", source, "--data", data).code == 0
    with Engine(data) as south, Engine(source) as north:
        assert south.get("ada")["cards"] == ["A2"] and opens(south, "A2", NEW) and south.get("ada")["prints"]
        north.remove("ada", prints_only=True)
        north.update("ada", cards=[], pin=None)
        north.set_group("lab", "off")
    assert "lab keeps its hours: 24/7. The source has: off." in cli("import", source, "--data", data).out
    with Engine(data) as south:
        assert [south.get("ada")[field] for field in ("cards", "has_pin", "prints")] == [[], False, []]


def test_an_import_says_that_it_changes_a_pin_or_a_duress_finger(source, cli, data):
    assert cli("import", source, "--data", data).code == 0
    with Engine(source) as north:
        north.update("ada", pin=NEW, duress_finger=None)
    said = cli("import", source, "--data", data).out
    assert "Changed PIN: set, now another." in said and "Changed duress finger: left index finger, now none." in said
    assert "PIN" not in cli("import", source, "--data", data).out


def test_a_clash_in_an_import_holds_back_no_suspension(source, cli, data):
    with Engine(data) as south:
        south.enroll("bob", cards=["A1", "B1"], groups=["yard"])
    assert "The card 'A1' is left out: 'bob' holds it." in cli("import", source, "--data", data).err
    with Engine(source) as north:
        north.update("ada", cards=["A1", "A2", "B1"], groups=["Yard"], suspended=True)
        north.enroll("cy", groups=["Yard"])
    assert cli("import", source, "--data", data, "--json").json["left_out"] == 2
    with Engine(data) as south:
        assert [south.get("ada")[field] for field in ("cards", "groups", "suspended")] == [["A2"], ["lab"], True]
        south.remove("bob")
    assert cli("import", source, "--data", data).code == 0
    with Engine(data) as south:
        assert [south.get("ada")[field] for field in ("cards", "groups")] == [["A1", "A2", "B1"], ["Yard"]]


def test_a_restore_that_undoes_a_merge_lends_no_pin_and_names_whom_it_loses(source, cli, tmp_path):
    with Engine(source) as north:
        north.enroll("bob", cards=["B1"])
    assert cli("backup", tmp_path / "backup", "--data", source).code == 0
    with Engine(source) as north:
        north.enroll("ada2", groups=["lab"])
        north.enroll("bob2", pin=NEW)
        north.merge("ada", "ada2")
        north.merge("bob2", "bob")
    told = cli("restore", tmp_path / "backup", "--data", source, "--overwrite", "--json").json
    assert (told["returning"], told["lost"]) == (["ada"], ["ada2"])
    with Engine(source) as north:
        assert opens(north, "A1", OLD) and not opens(north, "B1", NEW)


def test_somebody_who_is_brought_back_into_no_group_is_suspended(source, cli, data):
    assert cli("import", source, "--data", data).code == 0
    with Engine(data) as south:
        south.update("ada", groups=["cleaners"])
        south.remove("ada")
    assert cli("import", source, "--data", data, "--removed-too").code == 0
    with Engine(data) as south:
        assert [south.get("ada")[field] for field in ("groups", "suspended")] == [[], True]


def test_a_restore_that_undoes_a_merge_keeps_later_hours_and_a_later_duress_finger(source, cli, tmp_path):
    with Engine(source) as north:
        north.enroll("bob", cards=["B1"])
        north.enroll("cy")
    assert cli("backup", tmp_path / "backup", "--data", source).code == 0
    with Engine(source) as north:
        north.update("bob", groups=["lab"], duress_finger=2)
        north.enroll("bob2")
        north.merge("bob2", "bob")
        north.merge("ada", "cy")
    told = cli("restore", tmp_path / "backup", "--data", source, "--overwrite")
    assert "bob: Changed suspended: no, now yes." in told.out
    with Engine(source) as north:
        found = [[north.get(name)[field] for field in ("suspended", "duress_finger")] for name in ("ada", "bob", "cy")]
    assert found == [[False, 7], [True, 2], [False, None]]
