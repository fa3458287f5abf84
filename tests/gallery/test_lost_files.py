"""A folder that has lost its gallery does not begin again as an empty one."""

import errno

import pytest

from edged import Engine
from edged.api.errors import StorageError
from edged.gallery import files


@pytest.fixture
def backup(data, populate, cli, tmp_path):
    with Engine(data) as engine:
        populate(engine, [0])
    assert cli("backup", tmp_path / "backup", "--data", data).code == 0
    return tmp_path / "backup"


@pytest.mark.parametrize("lost", [["gallery.db"], ["gallery.*"], ["gallery.*", "header*"], ["*.db*", "reserve"]])
def test_a_folder_that_lost_its_gallery_is_refused_until_it_is_restored(data, backup, cli, tmp_path, lost):
    for path in [path for pattern in lost for path in data.glob(pattern)]:
        path.unlink()
    for _ in range(2):
        with pytest.raises(StorageError, match="edged restore") as refusal:
            Engine(data)
        assert refusal.value.reason == "lost"
    for words in (["check"], ["list"], ["encrypt", "--gallery-key", tmp_path / "key"]):
        result = cli(*words, "--data", data)
        assert (result.code, "edged restore" in result.err) == (2, True), result.err
    assert cli("restore", backup, "--data", data).code == 0
    assert cli("list", "--data", data, "--json").json["subjects"] == ["person-00"]


def test_deleting_what_the_refusal_names_begins_again(data, backup):
    (data / files.DATABASE).unlink()
    left = ("header", "header.spare", "gallery.mdb", "reserve")
    with pytest.raises(StorageError, match=f"delete what is left of it there: {', '.join(left)}.$"):
        Engine(data)
    for name in left:
        (data / name).unlink()
    with Engine(data) as engine:
        assert engine.call("list")["subjects"] == []


def test_a_first_start_that_fails_leaves_no_trace_of_a_gallery(data, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("edged.gallery.store.header.replace_file", fail)
        with pytest.raises(StorageError, match="full"):
            Engine(data)
    with Engine(data) as engine:
        assert engine.call("list")["subjects"] == []
