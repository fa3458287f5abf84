"""A staff sheet that is run again, by `enroll` and by `update --manifest`."""

from contextlib import contextmanager

import pytest

from edged import Engine
from edged.formats.sheets.manifest import Row
from edged.formats.sheets.person import Person
from edged.gallery.reader import Reader
from edged.gallery.store.schema import State
from edged.jobs.bulk import enroll_people
from tests.support.galleries import Acting
from tests.support.stores import connected, damage_page, pages_of

PAST = "2020-01-01T00:00:00Z"
USUAL = {"groups": "lab", "valid until": "2999-01-01", "suspended": "no", "detail: badge": "7"}
NAMES = ("ada", "bao", "chidi", "dee", "eve")


class Office:
    def __init__(self, cli, folder, data, impression, command):
        self.cli, self.data, self.sheet, self.command = cli, data, folder / "staff.csv", command
        for finger, name in enumerate(NAMES):
            (folder / f"{name}.png").write_bytes(impression(finger))
        self.write()
        assert cli("enroll", self.sheet, "--data", data).code == 0

    def write(self, **changes):
        rows = [[f"{name}.png", name, *(USUAL | changes.get(name, {})).values()] for name in NAMES]
        self.sheet.write_text("\n".join(map(",".join, [["path", "subject", *USUAL], *rows])))

    def run(self, *options):
        return self.cli(*self.command, self.sheet, "--data", self.data, *options)

    @contextmanager
    def by_hand(self):
        with Engine(self.data) as engine:
            yield engine

    def records(self):
        with Engine(self.data) as engine:
            return {
                each["subject"]: (each["groups"], (each["valid_until"] or "never")[:3], each["suspended"])
                for each in engine.list(records=True)["records"]
            }

    def withdraw(self):
        with Engine(self.data) as engine:
            engine.remove("ada")
            engine.update("bao", suspended=True)
            engine.update("chidi", groups=["office"])
            engine.update("dee", valid_until=PAST)


AS_LISTED = (["lab"], "299", False)
WITHDRAWN = {
    "bao": (["lab"], "299", True),
    "chidi": (["office"], "299", False),
    "dee": (["lab"], "202", False),
    "eve": AS_LISTED,
}


@pytest.fixture(params=[["enroll"], ["update", "--manifest"]], ids=["enroll", "update"])
def office(cli, tmp_path, data, impression, request):
    return Office(cli, tmp_path, data, impression, request.param)


def test_what_was_withdrawn_stays_withdrawn_and_is_listed(office):
    office.withdraw()
    again = office.run()
    assert office.records() == WITHDRAWN
    assert (again.code, "'ada' was removed" in again.err) == (2, True)
    assert "chidi: Kept groups: office, though the list has lab." in again.out
    assert "bao: Kept suspended: yes, though the list has no." in again.out
    assert "--reinstate" in again.out
    kept = {each["subject"]: (list(each["kept"]), each["changed"]) for each in office.run("--json").json["differences"]}
    assert kept == {"bao": (["suspended"], {}), "chidi": (["groups"], {}), "dee": (["valid_until"], {})}


def test_nor_does_a_sheet_that_was_edited_since_give_it_back(office):
    office.withdraw()
    for bao in ("yes", "no"):
        office.write(
            bao={"suspended": bao},
            chidi={"groups": "lab;shop" if bao == "no" else "shop"},
            dee={"valid until": "2998-01-01"},
        )
        office.run()
    assert office.records() == WITHDRAWN | {"chidi": (["office", "shop"], "299", False)}


def test_the_operator_can_say_otherwise(office):
    office.withdraw()
    assert office.run("--removed-too").code == 0
    assert office.records() == WITHDRAWN | {"ada": AS_LISTED}
    told = office.run("--reinstate").out
    assert office.records() == dict.fromkeys(NAMES, AS_LISTED) | {"chidi": (["lab", "office"], "299", False)}
    assert "bao: Changed suspended: yes, now no." in told


def test_a_cell_that_has_not_changed_changes_nothing(office):
    office.write(ada={"suspended": "yes"})
    office.run()
    with office.by_hand() as engine:
        engine.update("ada", suspended=False)
        engine.update("bao", groups=["lab", "vault"], valid_until=None, details={"badge": "8"})
        before = engine.list(records=True)
    assert office.run().code == 0
    with office.by_hand() as engine:
        assert engine.list(records=True) == before


def test_changes_at_the_source_are_carried_over_and_yesterdays_sheet_does_not_undo_them(office):
    office.write(
        ada={"suspended": "yes"},
        bao={"groups": "office"},
        chidi={"valid until": "2021-01-01"},
        dee={"valid until": "never", "groups": "lab;shop"},
        eve={"detail: badge": "9"},
    )
    told = office.run("--json").json["differences"]
    assert told[1] == {"subject": "bao", "changed": {"groups": [["lab"], ["office"]]}, "kept": {}}
    assert told[4]["changed"] == {"detail: badge": ["7", "9"]}
    assert office.records()["dee"] == (["lab", "shop"], "nev", False)
    office.write()
    office.run()
    narrowed = {"ada": (["lab"], "299", True), "bao": ([], "299", False), "chidi": (["lab"], "202", False)}
    assert office.records() == narrowed | {"dee": AS_LISTED, "eve": AS_LISTED}


def test_a_contract_that_a_sheet_gave_its_first_end_can_be_renewed_by_one(cli, tmp_path, data, impression, monkeypatch):
    monkeypatch.setitem(USUAL, "valid until", "")
    office = Office(cli, tmp_path, data, impression, ["update", "--manifest"])
    for until, held in (("2801-01-01", "280"), ("2901-01-01", "290"), ("never", "290")):
        office.write(ada={"valid until": until})
        office.run()
        assert office.records()["ada"][1] == held


def test_a_rename_or_a_merge_is_not_undone_whatever_the_spelling(office, cli, data):
    with office.by_hand() as engine:
        engine.update("ada", rename="Ada King")
        engine.merge("bao", "chidi")
        engine.remove("dee")
    office.sheet.write_text("path,subject\nada.png,ada\nbao.png,bao\ndee.png,Dee Okafor\neve.png,DÉE")
    refused = cli("enroll", office.sheet, "--data", data, "--allow-duplicate", "--json").json["refused"]
    assert [each["error"]["reason"] for each in refused] == ["removed"] * 4
    assert refused[0]["error"]["message"].startswith("'ada' is now 'Ada King' here")


def test_a_print_that_was_removed_does_not_come_back_with_its_folder(cli, tmp_path, data, impression):
    folder = tmp_path / "prints/ada"
    folder.mkdir(parents=True)
    for finger in (1, 2):
        (folder / f"{finger}.png").write_bytes(impression(finger))
    cli("enroll", folder.parent, "--data", data)
    cli("enroll", "ada", folder / "1.png", "--mode", "replace_all", "--data", data)
    (folder / "3.png").write_bytes(impression(3))
    again = cli("enroll", folder.parent, "--data", data, "--json").json
    assert (again["enrolled"], [each["path"][-5:] for each in again["refused"]]) == (1, ["2.png"])
    assert cli("enroll", folder.parent, "--data", data, "--removed-too", "--json").json["enrolled"] == 1


def test_withdrawals_outlast_the_journal_and_a_new_key_and_name_nobody(office, cli, data, tmp_path):
    office.withdraw()
    for path in (*data.glob("journal.db*"), data / "last-event"):
        path.unlink()
    assert cli("encrypt", "--data", data, "--gallery-key", tmp_path / "key").code == 0
    with Reader(data, tmp_path / "key") as reader:
        histories = reader.histories()
    assert (len(histories), [word for word in (*NAMES, "lab", "badge") if f"'{word}'" in repr(histories)]) == (5, [])
    refused = office.run("--gallery-key", tmp_path / "key", "--json").json["refused"]
    assert [each["subject"] for each in refused] == ["ada"]


def test_damaged_withdrawals_are_named_and_mended_from_a_backup(office, cli, data, tmp_path, impression):
    office.withdraw()
    cli("backup", tmp_path / "backup", "--data", data)
    for page in pages_of(data, "histories"):
        damage_page(data, page)
    assert "its record of removals cannot be read" in cli("check", "--data", data).err
    with office.by_hand() as engine:
        assert engine.update("eve", suspended=True)["suspended"]
        assert "withdrawals" in [concern["reason"] for concern in engine.summary()["attention"]]
    cli("check", "--repair", "--from", tmp_path / "backup", "--data", data)
    (tmp_path / "fay.png").write_bytes(impression(7))
    (tmp_path / "new.csv").write_text("path,subject\nfay.png,fay")
    assert "may be a leaver" in cli("enroll", tmp_path / "new.csv", "--data", data).err
    for aside in data.glob("withdrawals.damaged-*"):
        aside.unlink()
    office.run()
    assert office.records() == WITHDRAWN | {"eve": (["lab"], "299", True)}
    assert cli("enroll", tmp_path / "new.csv", "--data", data).code == 0


def test_a_record_that_was_edited_before_withdrawals_were_kept_is_not_widened(office, data):
    office.withdraw()
    with connected(data) as database:
        database.execute("DELETE FROM histories WHERE left_at IS NULL")
        State.read(database).with_histories_lost().write(database)
    office.write(eve={"groups": "lab;shop"})
    office.run()
    assert office.records() == WITHDRAWN | {"chidi": ([], "299", False), "eve": (["lab", "shop"], "299", False)}


def test_a_row_that_a_confined_key_may_not_change_costs_only_itself(engine, acting, impression, tmp_path):
    engine.enroll("ada", impression(1), groups=["gym", "vault"])
    record = {"groups": ["gym"], "suspended": True}
    people = [
        Person(name, rows=[Row(tmp_path / name, name, data=impression(finger))], record=record)
        for finger, name in enumerate(("ada", "bao"), 1)
    ]
    applicants = enroll_people(acting("enroller", ["gym"]), None, people, {}, "new", False)
    assert [[error.code for error in each.refusals()] for each in applicants] == [["forbidden"], []]
    list(enroll_people(engine, None, people, {}, "new", False))
    assert engine.get("ada")["suspended"]


@pytest.mark.parametrize("how", ["enrolled", "renamed", "renamed back", "as if returning"])
def test_a_leavers_row_gives_nothing_to_whoever_takes_their_name(cli, tmp_path, data, impression, how):
    office = Office(cli, tmp_path, data, impression, ["update", "--manifest"])
    with office.by_hand() as engine:
        engine.remove("ada")
        gym = Acting(engine, "enroller", ["gym"])
        terms = {"from_file": True, "removed_too": True} if how == "as if returning" else {}
        gym.enroll("outsider" if how == "renamed" else "ada", impression(7), **terms)
        if how == "renamed back":
            gym.update("ada", rename="outsider")
        if "renamed" in how:
            gym.update("outsider", rename="ada")
    for groups in ("lab", "lab;vault"):
        office.write(ada={"groups": groups})
        office.run()
        assert office.records()["ada"] == (["gym"], "nev", False)
    refused = cli("enroll", office.sheet, "--removed-too", "--mode", "add", "--data", data, "--json").json["refused"]
    assert [each["error"]["reason"] for each in refused] == ["anothers"]
    office.run("--reinstate")
    office.write(ada={"groups": "lab;shop"})
    office.run()
    assert office.records()["ada"][0] == ["gym", "lab", "shop"]


def test_somebody_who_was_brought_back_does_not_regain_a_group_by_an_older_sheet(office):
    office.write(ada={"groups": "shop"})
    office.run()
    with office.by_hand() as engine:
        engine.remove("ada")
    office.run("--removed-too")
    office.write(ada={"groups": "lab;office;shop"})
    office.run()
    assert office.records()["ada"][0] == ["office", "shop"]


def test_a_row_whose_finger_is_somebody_elses_gives_nothing(cli, tmp_path, data, impression):
    office = Office(cli, tmp_path, data, impression, ["enroll"])
    (tmp_path / "ada.png").write_bytes(impression(1, 1))
    office.write(ada={"groups": "vault", "suspended": "yes"})
    assert office.run("--mode", "add").code == 2
    assert office.records()["ada"] == (["lab"], "299", True)


def test_an_end_that_was_cleared_and_set_again_is_not_reopened(office):
    for until in ("never", "2021-01-01", "2999-01-01"):
        office.write(ada={"valid until": until})
        office.run()
    assert office.records()["ada"][1] == "202"


def test_a_suspension_is_carried_over_though_the_rows_print_was_replaced(office, impression):
    with office.by_hand() as engine:
        engine.enroll("ada", impression(7), mode="replace_all")
    office.write(ada={"suspended": "yes"})
    assert "ada: Changed suspended: no, now yes." in office.run().out
    with office.by_hand() as engine:
        assert (engine.get("ada")["suspended"], len(engine.get("ada")["prints"])) == (True, 1)


def test_bringing_somebody_back_ends_no_suspension_and_returns_no_group(office):
    office.withdraw()
    with office.by_hand() as engine:
        for name in ("bao", "chidi", "dee"):
            engine.remove(name)
    told = office.run("--removed-too", "--json").json
    assert told["returned"] == ["ada", "bao", "chidi", "dee"]
    assert {each["subject"] for each in told["differences"]} == {"bao", "chidi", "dee"}
    shut_out = (["lab"], "299", True)
    assert office.records() == {
        "ada": AS_LISTED,
        "bao": shut_out,
        "chidi": ([], "299", True),
        "dee": shut_out,
        "eve": AS_LISTED,
    }


def test_yesterdays_sheet_does_not_bring_erasure_forward(office, monkeypatch):
    for erase_at in ("2801-01-01", "2901-01-01", "2801-01-01"):
        monkeypatch.setitem(USUAL, "erase at", erase_at)
        office.write()
        office.run()
    with office.by_hand() as engine:
        assert engine.get("ada")["erase_at"].startswith("290")


def test_the_option_to_suspend_holds_a_second_time(office, monkeypatch):
    monkeypatch.delitem(USUAL, "suspended")
    office.write()
    for _ in range(2):
        office.run("--suspend")
        with office.by_hand() as engine:
            assert engine.get("ada")["suspended"]
            engine.update("ada", suspended=False)
