"""Cards, PINs, hours and disclosure at the command line."""

import io
import json
import time

import pytest


@pytest.fixture
def edged(cli, tmp_path, impression, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGED_DATA", "gallery")
    (tmp_path / "ada.png").write_bytes(impression(0))
    assert cli("enroll", "ada", "ada.png", "--group", "lab").code == 0

    def run(*arguments, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        return cli(*arguments)

    return run


def test_cards_and_a_pin_are_given_tried_and_taken_back(edged):
    assert "PIN: set" in edged("update", "ada", "--card", "0042", "--add-card", "7", "--pin", typed="1234\n").out
    assert edged("update", "ada", "--pin").code == edged("update", "ada", "--remove-card", "42").code == 2
    keypad = "admit", "--card", "0042", "--factors", "card+pin,card+finger"
    assert edged(*keypad).out == "Denied: the person must show more: finger or pin.\n"
    assert [edged(*keypad, "--pin", typed=pin).code for pin in ("1234", "4321")] == [0, 1]
    assert edged("list", "--card", "7").out == "ada\n"
    reply = edged("update", "ada", "--remove-card", "7", "--no-pin", "--duress-finger", "left-index", "--json").json
    assert (reply["cards"], reply["has_pin"], reply["duress_finger"]) == (["0042"], False, 7)
    assert "duress finger: none → left index" in edged("events", "--op", "update").out
    assert "record stays" in edged("remove", "ada", "--prints-only").out
    assert edged("list", "--without-prints").out == "ada\n"


def test_hours_are_set_shown_and_explained(edged):
    assert "differs from 'lab'" in edged("keys", "add", "door", "--token", "--group", "Lab").err
    assert edged("keys", "add", "door", "--token", "--group", "lab", "--factors", "finger,pin+card").code == 0
    assert edged("keys", "list", "--json").json["devices"][0]["factors"] == ["finger", "card+pin"]
    assert edged("set-group", "lab").code == 2
    assert edged("set-group", "lab", "--hours", "Mo-Fr 07:00-19:00").out.count("07:00 to") == 5
    assert "Mo-Fr 07:00-19:00" in edged("groups").out
    results = [edged("explain", "ada", "door", "--at", f"2031-01-07 {time}") for time in ("18:59", "19:00")]
    assert [result.code for result in results] == [0, 1]
    assert "'lab' is outside its hours" in results[1].out


def test_times_are_read_and_shown_in_the_sites_zone(edged):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        patch.setenv("EDGED_TIMEZONE", "Asia/Bangkok")
        told = edged("update", "ada", "--valid-until", "2031-01-07 17:00").out
        stored = edged("show", "ada", "--json").json["valid_until"]
    time.tzset()
    assert "2031-01-07 17:00" in told and stored == "2031-01-07T10:00:00Z"


def test_a_disclosure_has_all_of_one_person_and_names_no_other(edged, tmp_path):
    assert edged("enroll", "somebody else", "ada.png", "--allow-duplicate").code == 0
    edged("update", "ada", "--suspend", "--card", "0042")
    edged("verify", "somebody else", "ada.png")
    assert edged("disclose", "ada", "-o", "ada.json").code == 0
    held = json.loads(text := (tmp_path / "ada.json").read_text())
    assert held["record"]["cards"] == ["0042"] and len(held["templates"]) == 1
    assert {"enroll", "update", "verify"} <= {event["op"] for event in held["events"]}
    assert "somebody else" not in text and (tmp_path / "ada.json").stat().st_mode & 0o077 == 0
    assert edged("disclose", "ada", "-o", "ada.json").code == 2


def test_an_export_passes_over_people_without_prints(edged):
    edged("enroll", "worn", "--no-prints")
    assert edged("export", "out", "--per-subject", "--json").json["subjects"] == 1


def test_a_sheet_says_whom_it_frees_of_their_hours(edged, tmp_path):
    edged("set-group", "lab", "--hours", "Mo-Fr 07:00-19:00")
    edged("enroll", "bao", "--no-prints", "--group", "lab", "--group", "gym")
    (tmp_path / "staff.csv").write_text("subject\nada\nbao\n")
    said = edged("update", "--manifest", "staff.csv", "--remove-group", "lab").err
    assert "ada: They are in no group, so no hours hold" in said and "bao" not in said


def test_a_disclosure_has_no_id_of_somebody_who_was_not_merged(edged, tmp_path):
    details = [word for number in range(32) for word in ("--detail", f"{number}=x")]
    other = edged("enroll", "bao", "--no-prints", *details, "--json").json["id"]
    edged("update", "ada", "--detail", "desk=7")
    assert edged("merge", "bao", "--into", "ada").code == 2
    assert edged("events", "--op", "merge", "--json").json["events"][0]["other"] == "bao"
    edged("disclose", "ada", "-o", "ada.json")
    assert other not in (text := (tmp_path / "ada.json").read_text()) and "daemon's log" in text
