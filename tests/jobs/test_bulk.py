"""`edged enroll` of a folder or a manifest."""

import pytest

from edged import Engine
from edged.formats.sheets import manifest
from edged.formats.sheets.person import people_of
from edged.jobs import open_executor
from edged.jobs.bulk import enroll_people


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


def test_an_interrupted_run_is_finished_by_the_next(enroll, folder, impression, tmp_path, monkeypatch):
    monkeypatch.setattr("edged.jobs.storing.BATCH_FILES", 2)
    with Engine(tmp_path / "gallery") as gallery, open_executor() as jobs:
        next(enroll_people(gallery, jobs, people_of(manifest.rows(folder)), {}, "new", False))
    assert counts(enroll(folder)) == (4, 2)
    (folder / "101_2.png").write_bytes(impression(4, 2))
    again = enroll(folder)
    assert (again.code, counts(again)) == (0, (1, 6))


def test_a_name_in_use_needs_a_mode(enroll, folder, impression, tmp_path):
    enroll(folder)
    (tmp_path / "new.png").write_bytes(impression(4, 2))
    (tmp_path / "other.png").write_bytes(impression(0))
    listing = tmp_path / "more.csv"
    listing.write_text("path,subject\nnew.png,101\nother.png,007\n")

    assert (refusals(enroll(listing)), held(tmp_path)["101"]) == ({"new.png": "exists"}, 2)
    assert (counts(enroll(listing, "--mode", "add")), held(tmp_path)["101"]) == ((1, 1), 3)
    assert (counts(enroll(listing, "--mode", "replace")), held(tmp_path)["101"]) == ((1, 1), 1)
    assert counts(enroll(listing, "--mode", "replace")) == (0, 2)


def test_two_people_under_one_name_and_position_are_both_refused(enroll, folder):
    listing = folder / "mixed.csv"
    listing.write_text("path,subject,finger\n101_0.png,ada,2\n102_0.png,ada,2\n103_0.png,bao,2\n")
    result = enroll(listing)
    assert refusals(result) == {"101_0.png": "mismatch", "102_0.png": "mismatch"}
    assert counts(result) == (1, 0)


def write(folder, impression, **files):
    """Each keyword is a file's name without its ending, with `__` for a slash, and gives its finger and number."""
    for name, print_ in files.items():
        path = folder / f"{name.replace('__', '/')}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(impression(*print_))
    return folder


def held(tmp_path):
    with Engine(tmp_path / "gallery") as gallery:
        return {subject: len(gallery.get(subject)["prints"]) for subject in gallery.subjects()}


def test_names_alone_never_make_several_people_one(enroll, impression, tmp_path):
    numbered = {"EMP_1041": (0,), "EMP_1042": (1,), "EMP_1043": (2,)}
    department = {"sales__ada": (0,), "sales__bao": (1,)}
    one_stray = {"101_1": (4, 0), "101_2": (4, 1), "101_3": (2,)}
    two_fingers = {"cy__left": (5,), "cy__right": (6,)}
    result = enroll(write(tmp_path / "prints", impression, **numbered, **department, **one_stray, **two_fingers))
    assert held(tmp_path) == {"101": 2, "cy": 2}
    assert set(refusals(result).values()) == {"mismatch"}
    assert ["manifest" in line for line in result.err.splitlines()] == [True] * 3


def test_a_later_numbered_file_must_match_those_enrolled(enroll, impression, tmp_path):
    enroll(write(tmp_path / "prints", impression, EMP_1041=(0,)))
    result = enroll(write(tmp_path / "prints", impression, EMP_1042=(1,), EMP_1043=(1, 1)))
    assert (counts(result), held(tmp_path)) == ((0, 1), {"EMP": 1})


def test_nobody_has_thirteen_fingers(enroll, impression, tmp_path):
    result = enroll(write(tmp_path / "prints", impression, **{f"staff__{n}": (n,) for n in range(13)}))
    assert (held(tmp_path), "13 fingers" in result.err) == ({}, True)


@pytest.mark.parametrize("mode", ["replace", "replace_fingers", "replace_all"])
def test_refused_files_never_cost_the_prints_that_they_were_to_replace(enroll, impression, tmp_path, mode):
    folder = write(tmp_path / "prints", impression, dee__0=(4, 0), dee__1=(4, 1))
    enroll(folder)
    write(folder, impression, dee__0=(4, 2))
    (folder / "dee/1.png").write_bytes(impression(4, 1)[:500])
    assert refusals(enroll(folder, "--mode", mode)) == {"0.png": "exists", "1.png": "unreadable"}
    assert held(tmp_path) == {"dee": 2}
    (folder / "dee/1.png").unlink()
    assert (enroll(folder, "--mode", mode).code, held(tmp_path)) == (0, {"dee": 1})


def test_a_duplicate_is_one_line_for_its_subject(enroll, folder, impression):
    result = enroll(write(folder, impression, twin_1=(4, 0), twin_2=(4, 1), twin_3=(4, 2)))
    (line,) = result.err.splitlines()
    assert (line.startswith("Refused 3 files of twin"), len(refusals(result))) == (True, 3)


def test_a_manifest_sets_records_and_later_changes_them(enroll, folder, cli, tmp_path):
    listing = folder / "staff.csv"
    listing.write_text("path,subject,groups,detail:badge\n101_0.png,ada,lab,7\n102_0.png,bao,,\n")
    enroll(listing, "--group", "guests", "--detail", "site=north")
    listing.write_text("path,subject,DETAIL:BADGE,valid until\n101_0.png,ada,8,2031-01-01T00:00Z\n102_0.png,bao,,\n")
    assert [enroll(listing).json["updated"] for _ in range(2)] == [1, 0]
    ada, bao = (cli("show", name, "--json", "--data", tmp_path / "gallery").json for name in ("ada", "bao"))
    assert (ada["groups"], bao["groups"]) == (["lab"], ["guests"])
    assert (ada["details"], ada["valid_until"]) == ({"badge": "8", "site": "north"}, "2031-01-01T00:00:00Z")


def test_an_enroller_gets_the_same_result_from_the_daemons_cores(site, cli, add_key, impression, tmp_path):
    folder = write(tmp_path / "prints", impression, dee_2=(4, 0), dee_3=(4, 1), dee_4=(5, 0))
    (folder / "dee_1.png").write_bytes(impression(4)[:500])
    result = cli("enroll", folder, "--json", "--removed-too", "--key", add_key("--role", "enroller", "--rate", 1000))
    assert site.client.remove("dee") == {"removed": 2}
    assert refusals(result) == {"dee_1.png": "unreadable", "dee_4.png": "mismatch"}


def test_a_folder_of_sets_is_not_taken_for_people(enroll, tmp_path):
    (tmp_path / "sets/all").mkdir(parents=True)
    for number in range(101):
        (tmp_path / f"sets/all/{number}.png").touch()
    assert set(refusals(enroll(tmp_path / "sets")).values()) == {"too_large"}


def test_a_running_daemon_serves_the_new_subjects_at_once(site, cli, folder, impression):
    result = cli("enroll", folder, "--data", site.data, "--removed-too")  # the site is shared
    assert result.out.endswith("Of 6 files: 6 enrolled, 0 already enrolled, 0 refused.\n")
    assert site.client.identify(impression(5, 2))["match"]["subject"] == "102"
    for subject in ("101", "102", "103"):
        assert site.client.remove(subject) == {"removed": 2}
