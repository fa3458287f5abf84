import csv
import json

import pytest

from edged import Engine
from edged.jobs.dedupe import job
from edged.jobs.dedupe.checkpoints import Checkpoints

pytestmark = pytest.mark.usefixtures("small_parts")

HOSTILE = '=cmd|<script>alert("x")</script>'
PLANTED = {(HOSTILE, "person-01"), ("alias", "person-09"), ("alias", "twin"), ("person-09", "twin")}


@pytest.fixture
def planted(data, populate, prepared, tmp_path, monkeypatch):
    """Ten people in four segments. One has a second name, one has three, and one had a second that was removed."""
    monkeypatch.chdir(tmp_path)
    with Engine(data) as engine:
        populate(engine, range(1, 11))
        engine.call("store", subject="person-01", prints=[prepared(1, 1)], mode="add")
        for subject, finger, number in ((HOSTILE, 1, 2), ("alias", 9, 1), ("twin", 9, 2), ("gone", 3, 1)):
            engine.call("store", subject=subject, prints=[prepared(finger, number)], allow_duplicate=True)
        engine.remove("gone")
    return data


def subjects(result):
    return {(pair["subject"], pair["other_subject"]) for pair in result["pairs"]}


def test_finds_who_shares_a_finger_and_changes_nothing(planted, cli, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and "-shm" not in path.name}
    result = cli("dedupe", "--data", planted, "--json").json
    assert subjects(result) == PLANTED
    assert (result["prints"], result["comparisons"]) == (14, 91)
    assert result["threshold"] == pytest.approx(39.6, abs=0.1)
    assert [pair["matches"] for pair in result["pairs"] if pair["subject"] == HOSTILE] == [2]
    assert {
        path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and "-shm" not in path.name
    } == before


def test_a_settled_pair_is_not_raised_again_even_after_a_merge(planted, cli):
    with Engine(planted) as engine:
        engine.call("settle", subject=HOSTILE, other="person-01")
        engine.merge("person-01", "person-02")
    assert subjects(cli("dedupe", "--data", planted, "--json").json) == PLANTED - {(HOSTILE, "person-01")}


def test_names_stay_text_in_every_output(planted, cli, tmp_path):
    assert cli("dedupe", "--data", planted, "--output", "pairs.csv", "--html", "pairs.html").code == 0
    rows = list(csv.DictReader((tmp_path / "pairs.csv").read_text().splitlines()))
    assert {row["subject"] for row in rows} == {f"'{HOSTILE}", "alias", "person-09"}
    page = (tmp_path / "pairs.html").read_text()
    assert page.count("<svg") == page.count("data:image/jpeg") == 2 * len(PLANTED)
    assert "<script" not in page
    cli("dedupe", "--data", planted, "--output", "pairs.json")
    assert subjects(json.loads((tmp_path / "pairs.json").read_text())) == PLANTED


def test_goes_on_after_an_interruption(planted, cli, tmp_path, monkeypatch):
    whole = cli("dedupe", "--data", planted, "--json").json
    monkeypatch.setattr(job, "CROWD_PRINTS", 1)
    real = Checkpoints.record
    recorded = []

    def record(checkpoints, key, matches):
        recorded.append(key)
        if len(recorded) == 6:
            with checkpoints.path.open("a") as file:
                file.write('["half a li')
            raise OSError("interrupted")
        real(checkpoints, key, matches)

    monkeypatch.setattr(Checkpoints, "record", record)
    assert cli("dedupe", "--data", planted).code == 2
    assert cli("dedupe", "--data", planted, "--json").json == whole
    assert len(recorded) == 10 + 1
    assert not (tmp_path / "edged-dedupe.progress").exists()


def test_matching_goes_on_while_suspects_pass(data, prepared, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "FEWEST_MISSES", 1)
    monkeypatch.setattr(job, "MISSES_A_PRINT", 0)
    with Engine(data) as engine:
        for number in range(6):
            engine.call("store", subject=f"name-{number}", prints=[prepared(1)], allow_duplicate=True)
    assert len(cli("dedupe", "--data", data, "--resume", tmp_path / "progress", "--json").json["pairs"]) == 15


def test_works_while_the_gallery_is_served(planted, start_daemon, cli):
    start_daemon(data=planted).client.remove("twin")
    assert subjects(cli("dedupe", "--data", planted, "--json").json) == {pair for pair in PLANTED if "twin" not in pair}


@pytest.mark.parametrize(
    "options", [("--fpir", 0), ("--output", "pairs.xlsx"), ("--html", "absent/page.html"), ("--resume", "notes")]
)
def test_bad_options_are_refused_before_the_work(data, cli, tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    Engine(data).close()
    (tmp_path / "notes").write_text("mine")
    assert cli("dedupe", "--data", data, *options).code == 2
    assert (tmp_path / "notes").read_text() == "mine"
    assert cli("dedupe", "--data", data, "--json").json["pairs"] == []
