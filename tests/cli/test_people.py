"""Records, groups and the journal at the command line."""

import csv
import json
import signal
import subprocess
import sys
from datetime import date

import pytest

from edged import Engine


@pytest.fixture
def edged(cli, tmp_path, impression, monkeypatch):
    """A gallery with ada in the lab and bao in the office. FINGER-NUMBER.png are at hand."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGED_DATA", "gallery")
    for finger, number in ((0, 0), (0, 1), (1, 0), (1, 1)):
        (tmp_path / f"{finger}-{number}.png").write_bytes(impression(finger, number))
    assert cli("enroll", "ada", "0-0.png", "--group", "lab", "--detail", "badge=B-7", "--detail", "floor=2").code == 0
    assert cli("enroll", "bao", "1-0.png", "--group", "office").code == 0
    return cli


def test_groups_confine_searches_and_lists(edged):
    assert edged("list", "--group", "lab").out == edged("list", "--search", "b-7").out == "ada\n"
    assert [edged("identify", "0-1.png", "--group", group).code for group in ("lab", "office")] == [0, 1]
    assert edged("verify", "ada", "0-1.png", "--group", "office").code != 0
    assert "ada" not in edged("candidates", "0-1.png", "--hit-rate", 1, "--group", "office").out


def test_an_update_keeps_what_it_does_not_mention(edged):
    def update(*options):
        reply = edged("update", "ada", "--json", *options).json
        return reply["groups"], reply["details"]

    assert update("--add-group", "office, gym", "--detail", "floor=") == (["gym", "lab", "office"], {"badge": "B-7"})
    assert update("--remove-group", "gym", "--detail", "a=b=c") == (["lab", "office"], {"badge": "B-7", "a": "b=c"})
    assert "Their groups: lab, office" in edged("update", "ada", "--remove-group", "Lab").err
    assert update("--group", "", "--rename", "ada king")[0] == []
    assert "  badge: B-7\n" in edged("show", "ada king").out


def test_a_last_day_counts_whole_and_a_denial_says_why(edged):
    shown = edged("update", "ada", "--valid-until", "today").out
    assert edged("identify", "0-1.png").code == 0 or f"valid until: {date.today()}" not in shown
    edged("update", "ada", "--valid-until", "yesterday")
    denied = edged("identify", "0-1.png")
    assert (denied.code, "but ada is no longer valid." in denied.out) == (1, True)
    edged("update", "ada", "--valid-until", "never", "--suspend")
    assert "ada is suspended" in edged("verify", "ada", "0-1.png").out
    edged("update", "ada", "--reinstate")
    assert edged("verify", "ada", "0-1.png").code == 0


def test_a_manifest_updates_without_prints(edged, tmp_path):
    (tmp_path / "staff.csv").write_text("subject;expires;detail:desk\nada;3/4/2031;9\nbao;\ncy;3/4/2031\n")
    result = edged("update", "--manifest", "staff.csv", "--date-order", "dmy", "--detail", "floor=")
    assert (result.code, result.out.splitlines()[-1]) == (2, "Of 3 subjects: 1 updated, 1 unchanged, 1 refused.")
    assert result.out.startswith("ada: Changed valid until: never, now 2031-04-03.\n")
    assert "valid until: 2031-04-03\n  badge: B-7\n  desk: 9\n" in edged("show", "ada").out


def test_merge(edged):
    assert edged("merge", "bao", "--into", "ada", "--json").json["groups"] == ["lab", "office"]
    assert edged("identify", "1-1.png").out.startswith("Match: ada")


def test_assess_says_whether_to_enrol(edged, tmp_path):
    (tmp_path / "cut.png").write_bytes((tmp_path / "0-0.png").read_bytes()[:500])
    assert edged("assess", "0-0.png", "--data", "none").code == 0
    poor = edged("assess", "cut.png")
    assert (poor.code, "refused" in poor.out) == (1, True)
    assert edged("assess", "0-0.png", "--min-quality", 100).code == 1
    assert edged("enroll", "cy", "0-1.png", "--min-quality", 100, "--json").json["error"]["code"] == "poor_quality"


def test_events_are_filtered_paged_and_exported(edged, tmp_path, monkeypatch):
    monkeypatch.setattr("edged.cli.site.events.PAGE", 2)
    with Engine("gallery") as gallery:
        gallery.update("ada", rename="=1+1")
        for probe in ("0-1.png", "1-1.png", "0-1.png"):
            gallery.identify(probe)

    def ops(*options):
        return [event["op"] for event in edged("events", "--json", *options).json["events"]]

    everything = ["enroll", "enroll", "update", "identify", "identify", "identify"]
    assert ops() == everything
    assert ops("--limit", 5) == everything[1:]
    assert ops("--limit", 3, "--since", "yesterday") == everything[:3]
    assert ops("--subject", "bao") == ["enroll", "identify"]
    assert ops("--until", "2020-01-01") == []
    assert edged("events", "--outcome", "match").out.count("=1+1") == 2

    assert edged("events", "--output", "all.csv", "--json").json["events"] == len(everything)
    assert edged("events", "--output", "all.csv", "--subject", "nobody").code == 2
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text("utf-8-sig").splitlines()))
    assert ([row["op"] for row in rows], rows[-1]["subject"]) == (everything, "'=1+1")


def test_a_follower_gets_each_new_event_once(site, impression):
    start = site.client.events(latest=True, limit=1)["last"]
    command = ["events", "--follow", "--json", "--op", "verify", "--after", str(start), "--data", site.data]
    with subprocess.Popen([sys.executable, "-m", "edged", *command], stdout=subprocess.PIPE) as follower:
        try:
            for finger, name in enumerate(("ada", "bao")):
                site.client.verify(name, impression(finger, 1))
                assert json.loads(follower.stdout.readline())["subject"] == name
        finally:
            follower.send_signal(signal.SIGINT)
        assert (follower.wait(60), follower.stdout.read()) == (0, b"")
