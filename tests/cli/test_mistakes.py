"""What a new user gets wrong, and what they are told."""

import pytest


@pytest.fixture
def run(cli, impression, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGED_DATA", str(tmp_path / "gallery"))
    (tmp_path / "ada.png").write_bytes(impression(4))
    (tmp_path / "prints").mkdir()
    return cli


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["identify", "ada.png"], "`edged enroll` makes one"),
        (["enroll", "ada"], "edged enroll SUBJECT FILE"),
        (["enroll", "Ada", "King", "ada.png"], "edged enroll 'Ada King' ada.png"),
        (["enroll", "ada", "prints"], "prints/*"),
        (["enroll", "ada", "ada.png", "--finger", "11"], '"right index"'),
        (["update", "staff.csv"], "--manifest"),
        (["serve", "--listen", "127.0.0.1:9746"], "cannot be '127.0.0.1:9746'"),
        (["serve", "--http", "http://127.0.0.1:9748"], "with no http://"),
        (["keys", "add", "door", "--endpoint", "tcp://0.0.0.0:9746"], "name or address"),
        (["keys", "add", "door", "--group", ""], "groups"),
    ],
)
def test_a_mistake_is_told_with_its_remedy(run, arguments, advice):
    result = run(*arguments)
    assert (result.code, advice in result.err) == (2, True), result.err


def test_a_finger_may_be_named_as_in_a_manifest(run):
    assert run("enroll", "ada", "ada.png", "--finger", "right index", "--json").json["prints"][0]["finger"] == 2
    assert run("remove", "ada", "--finger", "right-index", "--json").json["removed"] == 1


def test_a_slip_in_letter_case_is_named(run):
    run("enroll", "ada", "ada.png", "--group", "staff")
    assert "Letter case" in run("show", "Ada").err
    listed = run("list", "--group", "Staff")
    assert (listed.code, listed.out, "Letter case" in listed.err) == (0, "", True)


def test_a_keys_groups_may_be_listed_with_commas(run):
    assert run("keys", "add", "door", "--group", "lab, office", "--json").json["groups"] == ["lab", "office"]


def test_a_key_that_could_open_nothing_comes_with_the_reason(run, daemon, site):
    run("enroll", "ada", "ada.png", "--group", "staff")
    told = run("keys", "add", "door", "--group", "staf").err
    assert "Nobody is in the group 'staf'" in told
    assert "--listen" in told
    assert "Nobody" not in run("keys", "update", "door", "--group", "staff").err
    assert "--listen" not in run("keys", "add", "heard", "--data", site.data).err
    assert run("keys", "revoke", "heard", "--data", site.data).code == 0
