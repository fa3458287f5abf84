"""LMDB holds megabytes for each file that it may write, so only one segment is open for writing."""

import errno
from pathlib import Path

import pytest

from edged.api.errors import StorageError
from edged.gallery import files
from edged.gallery.change import Change
from tests.support.stores import commit, enrol, everything, opened

pytestmark = pytest.mark.usefixtures("small_segments")


def written(folder):
    """The segments that this process has open for writing."""
    links = (link for link in Path("/proc/self/fd").iterdir() if link.exists() and link.lstat().st_mode & 0o200)
    return {link.resolve() for link in links} & set((folder / files.SEGMENTS).glob("*.mdb"))


def test_only_the_last_segment_that_changed_is_open_for_writing(tmp_path, eventually):
    with opened(tmp_path) as gallery:
        people = [enrol(gallery, f"person-{number}") for number in range(20)]
        segments = sorted((tmp_path / files.SEGMENTS).glob("*.mdb"))
        assert len(segments) > 2
        assert written(tmp_path) == {segments[-1]}
        commit(gallery, Change(gone=[people[0].id]))
        eventually(lambda: not gallery.unerased)
        assert len(written(tmp_path)) <= 1
        assert len(everything(gallery)) == 19
    with opened(tmp_path) as gallery:
        assert not written(tmp_path)


def test_a_file_that_can_no_longer_be_written_is_still_read(tmp_path, monkeypatch):
    with opened(tmp_path) as gallery:
        enrol(gallery, "ada")
    open_database = files.open_database

    def for_reading_only(path, **options):
        if not options["readonly"]:
            raise OSError(errno.EROFS, "Read-only file system")
        return open_database(path, **options)

    with opened(tmp_path) as gallery:
        with monkeypatch.context() as patched:
            patched.setattr(files, "open_database", for_reading_only)
            with pytest.raises(StorageError, match="Read-only"):
                enrol(gallery, "bao")
            assert len(everything(gallery)["ada"][1]) == 1
        enrol(gallery, "bao")
        assert list(everything(gallery)) == ["ada", "bao"]
