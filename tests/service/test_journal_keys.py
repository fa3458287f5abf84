"""The journal's encryption: new keys, commands without the key, and the plaintext journal of release 0.2.1.

That release wrote the fixture: two merges (7 into 8, 8 into 9), then decisions up to 1000, the last ten in the WAL.
"""

import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import closing, suppress
from pathlib import Path

import pytest

from edged import Engine
from edged.service.journal import Event, Journal, Kind, damage, note, notes, queries
from edged.service.journal.bounds import Bounds
from edged.service.journal.database import FILE

SECRET = bytes(32)
BOUNDS = Bounds(days=36_500, megabytes=100)
PAGE = 4096


def put_plaintext(folder):
    for path in (*folder.glob(f"{FILE}*"), *folder.glob("last-event")):
        path.unlink()
    with tarfile.open(Path(__file__).parents[1] / "fixtures/journal-0.2.1.tar.xz") as archive:
        archive.extractall(folder, filter="data")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def has_plaintext(folder):
    return any(b"gate-" in stored for stored in contents(folder).values())


def events_in(folder, secret=SECRET):
    with closing(Journal(folder, secret, BOUNDS)) as journal:
        return journal.read(0, 10_000)


def ops(folder, key=None):
    with Engine(folder, gallery_key=key) as engine:
        return [event["op"] for event in engine.events(limit=10_000)["events"]]


def test_a_plaintext_journal_converts_whole(tmp_path):
    put_plaintext(tmp_path)
    assert damage.fault(tmp_path, []) is None
    with closing(Journal(tmp_path, SECRET, BOUNDS)) as journal:
        events = journal.read(0, 10_000)
        assert [event.sequence for event in events] == list(range(1, 1001))
        assert (events[-2].device, events[-2].door, events[-2].score) == ("gate-999", "läb", 52.5)
        assert journal.identity == "0123456789abcdef"
        with journal.reading() as database:
            assert queries.merges(database) == {7: 8, 8: 9}
        assert not has_plaintext(tmp_path)
    assert not list(tmp_path.glob("journal.damaged-*"))


def overwrite(path, old, new, *, page=False):
    stored = path.read_bytes()
    with path.open("r+b") as file:
        file.seek(stored.index(old) // PAGE * PAGE if page else stored.index(old))
        file.write(new)


PLAINTEXT_DAMAGES = {
    "a changed value": (lambda path: overwrite(path, b"gate-500", b"gate-499"), 999),
    "text that is not UTF-8": (lambda path: overwrite(path, b"gate-500", b"\xff"), 999),
    "a bad page": (lambda path: overwrite(path, b"gate-500", b"\xff" * PAGE, page=True), 900),
    "cut in half": (lambda path: os.truncate(path, path.stat().st_size // 2), 300),
}


@pytest.mark.parametrize("harm", PLAINTEXT_DAMAGES)
def test_a_damaged_plaintext_journal_converts_as_far_as_it_is_sound(tmp_path, harm):
    spoil, least_kept = PLAINTEXT_DAMAGES[harm]
    put_plaintext(tmp_path)
    spoil(tmp_path / FILE)
    assert damage.fault(tmp_path, [])
    *kept, repair = events_in(tmp_path)
    assert least_kept <= len(kept) < 1000
    assert all(event.device == f"gate-{event.sequence}" for event in kept[2:])
    assert (repair.op, repair.sequence) == ("repair", 1001)
    assert not has_plaintext(tmp_path)
    assert list(tmp_path.glob("journal.damaged-*"))


@pytest.mark.parametrize("spoilt", [b"SQLite format", b"CREATE TABLE events", b"\4" + bytes(11) + b"\1"])
def test_a_plaintext_journal_of_which_nothing_can_be_read_is_kept(tmp_path, spoilt):
    """The third is the header's number of the schema format."""
    put_plaintext(tmp_path)
    (tmp_path / f"{FILE}-wal").unlink()
    overwrite(tmp_path / FILE, spoilt, b"X")
    stored = (tmp_path / FILE).read_bytes()
    assert [event.op for event in events_in(tmp_path)] == ["repair"]
    assert [path.read_bytes() for path in tmp_path.glob("journal.damaged-*[0-9]")] == [stored]


@pytest.mark.parametrize("step", ["salvage", "sync", "delete_side_files", "publish"])
def test_a_kill_during_the_conversion_leaves_the_old_or_the_new(tmp_path, step):
    put_plaintext(tmp_path)
    script = f"""
import os, pathlib
from edged.service.journal import damage
real = damage.{step}
damage.{step} = lambda *arguments: (real(*arguments), os._exit(9))
damage.rebuild(pathlib.Path({str(tmp_path)!r}), {damage.sqlite.key_for(SECRET, "journal")!r})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert [event.sequence for event in events_in(tmp_path)] == list(range(1, 1001))
    assert not has_plaintext(tmp_path)


def test_with_no_room_for_a_copy_the_plaintext_journal_waits_and_so_do_events(small_disk):
    put_plaintext(small_disk)
    with suppress(OSError), (small_disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(PAGE))
    with closing(Journal(small_disk, SECRET, BOUNDS)) as journal:
        journal.record(Kind.DECISION, Event("verify", "gate"))
        assert journal.failure
        (small_disk / "filler").unlink()
        journal.tidy()
        assert [(event.sequence, event.op) for event in journal.read(999, 10)] == [(1000, "identify"), (1001, "verify")]


def test_an_old_backups_journal_is_restored_and_the_backup_stays_as_it_is(data, cli, tmp_path):
    Engine(data).close()
    backup = tmp_path / "backup"
    cli("backup", backup, "--data", data)
    put_plaintext(backup)
    (backup / f"{FILE}-wal").unlink()
    before = contents(backup)
    assert cli("import", backup, "--data", data).code == 0
    assert cli("restore", backup, "--data", tmp_path / "new").code == 0
    assert not has_plaintext(tmp_path / "new")
    assert ops(tmp_path / "new") == ["merge"] * 2 + ["identify"] * 988 + ["restore"]
    assert contents(backup) == before


def test_a_journal_with_another_key_is_set_aside_whole(tmp_path):
    with closing(Journal(tmp_path, SECRET, BOUNDS)) as journal:
        journal.record(Kind.DECISION, Event("identify", "gate-1"))
    stored = (tmp_path / FILE).read_bytes()
    assert [(event.sequence, event.op) for event in events_in(tmp_path, b"another" * 4)] == [(2, "repair")]
    assert [path.read_bytes() for path in tmp_path.glob("journal.damaged-*[0-9]")] == [stored]


def test_the_journal_goes_along_with_each_new_key(start_daemon, cli, impression, tmp_path):
    daemon = start_daemon()
    data, first, second = daemon.data, tmp_path / "first.key", tmp_path / "second.key"
    daemon.client.enroll("ada", impression(1))
    cli("backup", tmp_path / "backup", "--data", data)
    daemon.client.identify(impression(1, 1))
    daemon.process.kill()  # which leaves a WAL
    daemon.process.wait()
    assert cli("encrypt", "--data", data, "--gallery-key", first).code == 0
    assert cli("encrypt", "--data", data, "--gallery-key", second, "--old-key", first).code == 0
    assert cli("keys", "add", "payroll", "--token", "--data", data).code == 0
    assert cli("restore", tmp_path / "backup", "--overwrite", "--data", data, "--gallery-key", second).code == 0
    assert sorted(ops(data, second)) == ["add_key", "backup", "encrypt", "encrypt", "enroll", "identify", "restore"]
    assert cli("check", "--data", data, "--gallery-key", second).code == 0


def test_a_restore_of_another_sites_backup_keeps_the_journal(data, cli, impression, tmp_path):
    Engine(tmp_path / "south").close()
    cli("backup", tmp_path / "backup", "--data", tmp_path / "south")
    with Engine(data) as engine:
        engine.identify(impression(1))
    assert cli("restore", tmp_path / "backup", "--overwrite", "--data", data).code == 0
    assert ops(data) == ["identify", "restore"]


def test_a_note_is_taken_once_though_a_crash_left_its_file(tmp_path):
    note(tmp_path, "revoke_key", note="gate")
    (path,) = notes.waiting(tmp_path)
    shutil.copy(path, tmp_path / "saved")
    assert [event.note for event in events_in(tmp_path)] == ["gate"]
    (tmp_path / "saved").rename(path)
    assert [event.note for event in events_in(tmp_path)] == ["gate"]
    assert not path.exists()


def test_a_note_tells_of_no_subject_and_a_damaged_one_says_so(tmp_path):
    note(tmp_path, "adopt", subject=7, outcome="match")
    (tmp_path / f"{notes.PREFIX}torn").write_bytes(b'{"op": "add')
    found = {(event.op, event.outcome, event.subject) for event in events_in(tmp_path)}
    assert found == {("adopt", "ok", None), ("unknown", "damaged", None)}
