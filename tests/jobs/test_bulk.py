"""`edged enroll` of a folder or a manifest."""

import pytest

from edged import Engine
from edged.formats import manifest
from edged.jobs import open_executor
from edged.jobs.bulk import enroll_rows


@pytest.fixture
def folder(tmp_path, impression):
    """Subjects 101 to 103, with two impressions each."""
    prints = tmp_path / "prints"
    prints.mkdir()
    for finger in (1, 2, 3):
        for number in (0, 1):
            (prints / f"10{finger}_{number}.png").write_bytes(impression(finger + 3, number))
    return prints


@pytest.fixture
def enroll(cli, tmp_path):
    return lambda *arguments: cli("enroll", *arguments, "--data", tmp_path / "gallery", "--json")


def refusals(result):
    return {refused["path"].rpartition("/")[2]: refused["error"]["code"] for refused in result.json["refused"]}


def counts(result):
    return result.json["enrolled"], result.json["already_enrolled"]


def test_refused_files_are_listed_and_the_rest_stored(enroll, folder, impression, tmp_path):
    (folder / "101_2.png").write_bytes(impression(4)[:500])
    (folder / "twin_0.png").write_bytes(impression(5, 2))
    (folder / "bell\a_0.png").write_bytes(impression(0))
    (folder / "gone_0.png").symlink_to("nowhere")
    result = enroll(folder)
    assert (result.code, counts(result)) == (2, (6, 0))
    assert refusals(result) == {
        "101_2.png": "unreadable",
        "twin_0.png": "duplicate",
        "bell\a_0.png": "bad_request",
        "gone_0.png": "unreadable",
    }
    assert len(result.err.splitlines()) == 4
    assert "\a" not in result.err
    with Engine(tmp_path / "gallery") as gallery:
        assert gallery.list()["subjects"] == ["101", "102", "103"]
        assert gallery.identify(impression(6, 2))["match"]["subject"] == "103"


def test_an_interrupted_run_is_finished_by_the_next(enroll, folder, impression, tmp_path):
    with Engine(tmp_path / "gallery") as gallery, open_executor() as jobs:
        next(enroll_rows(gallery, jobs, manifest.rows(folder), {}, "new", False))
    assert counts(enroll(folder)) == (4, 2)
    (folder / "101_2.png").write_bytes(impression(4, 2))
    again = enroll(folder)
    assert (again.code, counts(again)) == (0, (1, 6))


def test_a_name_in_use_needs_a_mode(enroll, folder, impression, tmp_path, cli):
    enroll(folder)
    (tmp_path / "new.png").write_bytes(impression(4, 2))
    (tmp_path / "other.png").write_bytes(impression(0))
    listing = tmp_path / "more.csv"
    listing.write_text("path,subject\nnew.png,101\nother.png,007\n")

    def held():
        return len(cli("show", "101", "--data", tmp_path / "gallery", "--json").json["prints"])

    assert (refusals(enroll(listing)), held()) == ({"new.png": "exists"}, 2)
    assert (counts(enroll(listing, "--mode", "add")), held()) == ((1, 1), 3)
    assert (counts(enroll(listing, "--mode", "replace")), held()) == ((1, 1), 1)
    assert counts(enroll(listing, "--mode", "replace")) == (0, 2)


def test_two_people_under_one_name_and_position_are_both_refused(enroll, folder):
    listing = folder / "mixed.csv"
    listing.write_text("path,subject,finger\n101_0.png,ada,2\n102_0.png,ada,2\n103_0.png,bao,2\n")
    result = enroll(listing)
    assert refusals(result) == {"101_0.png": "mismatch", "102_0.png": "mismatch"}
    assert counts(result) == (1, 0)


def test_a_folder_of_sets_is_not_taken_for_people(enroll, tmp_path):
    (tmp_path / "sets/all").mkdir(parents=True)
    for number in range(101):
        (tmp_path / f"sets/all/{number}.png").touch()
    assert set(refusals(enroll(tmp_path / "sets")).values()) == {"too_large"}


def test_a_running_daemon_serves_the_new_subjects_at_once(site, cli, folder, impression):
    result = cli("enroll", folder, "--data", site.data)
    assert result.out == "Of 6 files: 6 enrolled, 0 already enrolled, 0 refused.\n"
    assert site.client.identify(impression(5, 2))["match"]["subject"] == "102"
    for subject in ("101", "102", "103"):
        assert site.client.remove(subject) == {"removed": 2}
