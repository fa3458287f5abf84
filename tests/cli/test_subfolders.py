"""`edged enroll` of subfolders whose files may be several people's."""

import pytest


@pytest.fixture
def enroll(cli, impression, tmp_path):
    """Enrols two people's numbered files in `sales`, beside two fingers of ada's, and returns the gallery's names."""
    for finger, name in enumerate(("sales/1041", "sales/1042", "ada/1", "ada/2")):
        file = tmp_path / "prints" / f"{name}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(impression(finger))

    def run(*options):
        result = cli("enroll", tmp_path / "prints", "--data", tmp_path / "gallery", *options)
        return result, cli("list", "--json", "--data", tmp_path / "gallery").json["subjects"]

    return run


def test_a_department_beside_a_person_is_not_taken_for_one(enroll):
    result, names = enroll()
    assert (result.code, names) == (2, ["ada"])
    assert "Refused 2 files of sales" in result.err
    assert "--trust-subfolders" in result.err


def test_an_operator_may_vouch_for_the_subfolders(enroll):
    result, names = enroll("--trust-subfolders")
    assert (result.code, names) == (0, ["ada", "sales"])
