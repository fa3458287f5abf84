"""Staff sheets at the command line: people with no prints, bad rows and dry runs."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from edged import Engine
from edged.gallery.legacy.converting import earlier_format
from tests.support.stores import unpack_fixture
from tests.support.workbooks import xlsx


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """run(text, *options) enrols the text as a sheet, or gives it to another `command`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGED_DATA", "gallery")

    def call(text, *options, command=("enroll",)):
        Path("staff.csv").write_text(text)
        return cli(*command, "staff.csv", *options)

    return call


both_commands = pytest.mark.parametrize("command", [["enroll"], ["update", "--manifest"]], ids=["enroll", "update"])


def held(field):
    with Engine("gallery") as gallery:
        return {each["subject"]: each[field] for each in gallery.list(records=True)["records"]}


def refusals(result):
    return [(each["line"], each["subject"], each["error"].get("reason")) for each in result.json["refused"]]


def test_the_staff_is_loaded_first_and_their_fingers_later(run, cli, impression):
    Path("hr.xlsx").write_bytes(xlsx([["No.", "Team", "Card"], ["007", "lab", "0099"], [8, "lab"], [9, "shop"]]))
    loaded = cli("enroll", "hr.xlsx", "--column", "subject=No.", "--column", "groups=Team")
    assert loaded.out == "Of 3 people listed with no file: 3 added, 0 updated, 0 unchanged, 0 refused.\n"
    Path("prints").mkdir()
    Path("prints/007_1.png").write_bytes(impression(0))
    Path("8.png").write_bytes(impression(1))
    assert cli("enroll", "prints").code == 0
    assert run("subject,path\n8,8.png\n9,\n10,\n", "--json").json["added"] == ["10"]
    assert held("fingers") == {"007": [0], "8": [0], "9": [], "10": []}
    assert (held("cards")["007"], held("groups")["8"]) == (["0099"], ["lab"])
    Path("8.png").write_bytes(impression(2))
    assert refusals(run("subject,path\n8,8.png\n", "--json")) == [(2, "8", "name_in_use")]


BAD_ROWS = """subject,groups,card,valid until
ada,Lab,,
bao,lab,1,
cy,lab,,31/12/2568
dee,lab,1,
eve,Shop,,
,lab,,
fay,shop,7,
gus,shop,,
hal,shop,,2031-01-01
"""
REFUSED = [
    (2, "ada", "similar_group"),
    (4, "cy", "invalid_date"),
    (5, "dee", "card"),
    (6, "eve", "similar_group"),
    (7, "", "invalid_cell"),
    (8, "fay", "card"),
]


@both_commands
def test_all_bad_rows_are_reported_and_cost_only_themselves(run, command):
    run("subject,groups,card\nzed,lab,7\n")
    if "update" in command:
        run("subject\nada\nbao\ncy\ndee\neve\nfay\ngus\nhal")
    result = run(BAD_ROWS, "--json", command=command)
    assert (result.code, refusals(result)) == (2, REFUSED)
    assert {name for name, groups in held("groups").items() if groups} == {"zed", "bao", "gus", "hal"}
    assert "Refused line 4 (cy): valid_until '31/12/2568' seems to be in the Buddhist era" in result.err


@both_commands
def test_a_bad_row_still_suspends_or_else_says_that_access_is_kept(run, command):
    run("subject,groups\nada,lab\nbao,lab\ncy,lab\nzed,lab\n")
    result = run(
        "subject,suspended,groups,expires\nada,yes,vault,soon\nbao,,vault,soon\ncy,yes,LAB,\n", command=command
    )
    assert held("suspended") == {"ada": True, "bao": False, "cy": True, "zed": False}
    assert set(map(tuple, held("groups").values())) == {("lab",)}
    assert [line.split()[0] for line in result.err.splitlines() if "keeps the access" in line] == ["bao"]


@both_commands
def test_a_row_that_the_key_may_not_store_stops_nothing(run, cli, start_daemon, free_port, command):
    run("subject,groups\nada,gym\nbao,gym\ncy,gym\n")
    start_daemon("--listen", tcp := f"tcp://127.0.0.1:{free_port()}")
    for role in ("enroller", "scanner"):
        cli("keys", "add", role, "--role", role, "--group", "gym", "--rate", 1000, "--endpoint", tcp, "-o", role)
    sheet = "subject,groups,erase at,suspended\nada,gym,2999-01-01,\nbao,vault,,\ncy,gym,,yes\n"
    result = run(sheet, "--json", "--key", "enroller", command=command)
    assert (refusals(result), result.json["updated"]) == ([(2, "ada", "role"), (3, "bao", "group")], 1)
    assert run(sheet, "--json", "--key", "scanner", command=command).json["error"]["reason"] == "role"
    assert len(run(sheet, "--json", "--key", "enroller", "--dry-run").json["unknown"]) == 2


def test_a_dry_run_foretells_the_suspension_of_somebody_who_is_left_in_no_group(run, cli):
    run("subject,groups\nada,gym;lab\n")
    cli("update", "ada", "--group", "lab")
    cli("set-group", "lab", "--hours", "off")
    assert "suspended" in run("subject,groups\nada,gym\n", "--dry-run").out


def test_a_dry_run_changes_nothing_and_foretells_the_real_one(run, cli):
    assert run("subject\nada\n", "--dry-run").out.endswith("nothing was changed.\n")
    assert not Path("gallery").exists()
    run("subject,groups,card\nzed,lab,7\ngus,lab,\nhal,shop,\nivy,lab,\n")
    cli("update", "hal", "--group", "office")
    cli("remove", "ivy")
    sheet, before = BAD_ROWS + "ivy,lab,,\n", held("changed_at")
    told, foretold = run(sheet, "--dry-run"), run(sheet, "--dry-run", "--json")
    assert held("changed_at") == before
    assert "gus: Would change groups: lab, then shop." in told.out
    assert "hal: Would keep groups: office, though the list has shop." in told.out
    assert ("Changed" in told.out, "Refused" in told.err, told.code) == (False, False, 2)
    real = run(sheet, "--json")
    assert refusals(foretold) == refusals(real) == [*REFUSED, (11, "ivy", "removed")]
    assert [foretold.json[name] == real.json[name] for name in ("added", "updated", "differences")] == [True] * 3


def test_an_update_reads_a_chosen_worksheet_and_columns_and_is_foretold(run, cli):
    run("subject,groups,card\nada,lab,1\nbao,lab,2\n")
    staff = [["No.", "Team", "Fob"], ["ada", "shop", "3"], ["bao", None, "3"], ["cy", "lab"]]
    Path("hr.xlsx").write_bytes(xlsx([["No.", "Team", "Fob"], ["bao", "vault"]], Staff=staff))
    command = ["update", "--manifest", "hr.xlsx", "--worksheet", "Staff", "--add-group", "canteen", "--json"]
    command += ["--column", "subject=No.", "--column", "groups=Team", "--column", "card=Fob"]
    foretold = cli(*command, "--dry-run")
    assert (held("groups"), held("cards")) == ({"ada": ["lab"], "bao": ["lab"]}, {"ada": ["1"], "bao": ["2"]})
    real = cli(*command)
    assert (held("groups"), held("cards")["ada"]) == ({"ada": ["canteen", "shop"], "bao": ["lab"]}, ["3"])
    assert refusals(foretold) == refusals(real)
    assert [subject for _, subject, _ in refusals(real)] == ["bao", "cy"]
    assert (foretold.code, foretold.json["differences"]) == (2, real.json["differences"])
    for option in (["--dry-run"], ["--column", "subject=No."], ["--worksheet", "Staff"]):
        assert cli("update", "ada", "--suspend", *option).code == 2
    assert not held("suspended")["ada"]


@pytest.mark.parametrize("dry_run", [[], ["--dry-run"]], ids=["real", "dry"])
@pytest.mark.parametrize(
    ("command", "option"),
    [(["enroll"], "--group"), (["update", "--manifest"], "--group"), (["update", "--manifest"], "--add-group")],
)
def test_a_misspelt_group_in_an_option_is_one_error_and_changes_nothing(run, command, option, dry_run):
    run("subject,groups\nada,lab\n")
    result = run("subject,expires\nada,2031-01-01\n", option, "Lab", "--json", *dry_run, command=command)
    assert (result.code, result.json["error"]["reason"]) == (2, "similar_group")
    assert held("valid_until") == {"ada": None}


@both_commands
def test_a_dry_run_does_not_convert_an_earlier_releases_gallery(run, tmp_path, command):
    old = unpack_fixture("format-2", tmp_path)
    result = run("subject,groups\nada,lab\n", "--dry-run", "--data", old, command=command)
    assert (result.code, earlier_format(old)) == (2, 2)
    assert "convert" in result.err


def test_an_imports_dry_run_converts_no_gallery(cli, tmp_path):
    old, source = (unpack_fixture("format-2", tmp_path / name) for name in ("south", "north"))
    assert "convert" in cli("import", source, "--data", old, "--dry-run").err
    assert earlier_format(old) == 2


@both_commands
def test_reading_a_sheet_again_leaves_no_event(run, command):
    run(sheet := "subject,groups\nada,lab\nbao,lab\n")
    assert (run(sheet, command=command).code, run(sheet, "--dry-run").code) == (0, 0)
    with Engine("gallery") as gallery:
        assert [event["op"] for event in gallery.events()["events"]] == ["store", "store"]


@pytest.mark.parametrize("dry_run", [[], ["--dry-run"]], ids=["real", "dry"])
def test_newcomers_and_their_cards_are_not_looked_up_one_by_one(run, monkeypatch, dry_run):
    run("subject,card\nada,1\n")
    sent, exchange = [], Engine.exchange
    monkeypatch.setattr(
        Engine, "exchange", lambda self, message, *rest: sent.append(message["op"]) or exchange(self, message, *rest)
    )
    result = run("subject,card\nbao,2\ncy,3\ndee,4\neve,1\n", "--json", *dry_run)
    assert (result.json["added"], refusals(result)) == (["bao", "cy", "dee"], [(5, "eve", "card")])
    assert (sent.count("get"), sent.count("list")) == (0, 1 + len(dry_run))


def test_a_dry_run_says_that_it_looks_at_no_finger(run, impression):
    Path("a.png").write_bytes(impression(0))
    result = run("subject,path\nada,a.png\ntwin,a.png\nbao,lost.png\n", "--dry-run")
    assert "a real run would leave: 2 enrolled, 0 already enrolled, 1 refused" in result.out
    assert "duplicates" in result.out


def test_a_visitors_end_is_not_put_off_by_reading_the_sheet_again(run, cli):
    run("subject,valid until\nada,+8h\nbao,17:00\n")
    cli("enroll", "cy", "--no-prints", "--valid-until", "+8h")
    ends = held("valid_until")
    for name in ("ada", "cy"):
        assert timedelta(hours=7.9) < datetime.fromisoformat(ends[name]) - datetime.now(UTC) <= timedelta(hours=8)
    assert f"{datetime.fromisoformat(ends['bao']).astimezone():%F %R}" == f"{date.today()} 17:00"
    assert "Kept valid until" in run("subject,valid until\nada,+9h\n").out
    assert held("valid_until") == ends


@both_commands
def test_an_old_sheet_brings_back_no_leaver_and_no_lost_card(run, command):
    run(sheet := "subject,card\nada,1\nbao,2\n")
    with Engine("gallery") as gallery:
        gallery.remove("ada")
        gallery.update("bao", cards=["3"])
    assert (run(sheet, command=command).code, held("cards")) == (2, {"bao": ["3"]})
    assert run(sheet, "--removed-too", "--json", command=command).json["returned"] == ["ada"]
    assert held("cards")["bao"] == ["3"]


def test_one_person_is_stored_with_no_prints_only_when_that_is_said(run, cli):
    assert cli("enroll", "ada", "--no-prints", "--card", "007", "--card", "8").code == 0
    Path("staff.csv").write_text("subject\nbao\n")
    for slip in (
        ["bao"],
        ["Bao", "King", "--no-prints"],
        ["staff.csv", "--no-prints"],
        ["staff.csv", "--card", "9"],
        ["bao", "--no-prints", "--dry-run"],
        ["bao", "--no-prints", "--card", "007"],
    ):
        assert cli("enroll", *slip).code == 2, slip
    assert held("cards") == {"ada": ["007", "8"]}


def test_a_confined_keys_dry_run_takes_out_somebody_who_has_other_groups(run, cli, start_daemon, free_port):
    run("subject,groups,card\nbao,lab;gym,2\n")
    cli("set-group", "lab", "--hours", "off")
    start_daemon("--listen", tcp := f"tcp://127.0.0.1:{free_port()}")
    cli("keys", "add", "desk", "--role", "enroller", "--group", "lab", "--rate", 1000, "--endpoint", tcp, "-o", "desk")
    options = "--remove-group", "lab", "--key", "desk", "--dry-run"
    result = run("subject\nbao\n", *options, command=["update", "--manifest"])
    assert result.code == 0 and "bao: Would change groups: lab, then none." in result.out
    assert "bao: Would change cards" not in result.out and "no group" not in result.err


def test_a_dry_run_says_whom_it_would_free_of_their_hours(run, cli):
    run("subject,groups\nada,lab\n")
    cli("set-group", "lab", "--hours", "off")
    result = run("subject\nada\n", "--remove-group", "lab", "--dry-run", command=["update", "--manifest"])
    assert "ada: They would be in no group" in result.err
