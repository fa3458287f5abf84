"""`edged encrypt`, keys, and restoring where only the recovery key is left."""

import base64
import os
import shutil

import pytest

from edged.api.errors import StorageError
from edged.gallery.folder import secret_of
from edged.gallery.maintenance.encrypting import encrypt
from edged.gallery.store.keyring import make_key, read_key
from tests.support.stores import damage_page, enrol, everything, moments, opened, pages_of

pytestmark = pytest.mark.usefixtures("small_parts")


@pytest.fixture
def expected(data, tmp_path, monkeypatch):
    """A gallery with no key yet. Commands are set to use machine.key."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGED_GALLERY_KEY", "machine.key")
    monkeypatch.setenv("EDGED_DATA", str(data))
    with opened(data) as gallery:
        for number in range(5):
            enrol(gallery, f"person-{number}", groups=("laboratory",), details={"badge": "B-70714"})
        return everything(gallery)


def read(folder, key):
    with opened(folder, key=key, create=False) as gallery:
        return everything(gallery)


def refusal(folder, key):
    with pytest.raises(StorageError) as refused:
        read(folder, key)
    return refused.value.reason


def test_nothing_in_a_gallery_or_backup_tells_anything(data, expected, cli, tmp_path, holding):
    bare = secret_of(data, None)
    assert holding(data, bare.hex().encode())
    assert refusal(data, tmp_path / "machine.key") == "not_encrypted"
    assert "edged encrypt" in cli("backup", "backup").err
    assert cli("encrypt", "--recovery-key", "recovery.key", "--json").json["made"] == ["machine.key", "recovery.key"]
    assert cli("backup", "backup", "--json").json["encrypted"]
    with opened(data, key=tmp_path / "machine.key") as gallery:
        (stored,), columns = gallery.prints_of(gallery.named("person-1").id)
    keys = [bare, secret_of(data, tmp_path / "machine.key"), read_key(tmp_path / "machine.key")]
    assert keys[0] != keys[1]
    secrets = [b"person-", b"laboratory", b"B-70714", stored.template[20:40], columns.to_bytes()[16:80], *keys]
    secrets += [key.hex().encode() for key in keys]
    for folder in (data, tmp_path / "backup"):
        assert [secret for secret in secrets if holding(folder, secret)] == []
        assert read(folder, tmp_path / "machine.key") == read(folder, tmp_path / "recovery.key") == expected
    assert (tmp_path / "recovery.key").stat().st_mode & 0o077 == 0


def test_every_command_that_reads_the_files_says_what_is_wrong_with_the_key(data, expected, cli, tmp_path, monkeypatch):
    cli("encrypt")
    cli("backup", "backup")
    make_key(tmp_path / "other.key")
    (tmp_path / "notes.txt").write_text("correct horse battery staple")
    commands = (["check"], ["backup", "again"], ["restore", "backup", "--overwrite"], ["list"], ["dedupe"])
    messages = {
        "other.key": "is not a key of",
        "": "is encrypted",
        "absent.key": "Cannot read",
        "notes.txt": "not a key file",
    }
    for key, message in messages.items():
        monkeypatch.setenv("EDGED_GALLERY_KEY", key)
        for command in (*commands, ["encrypt"]) if key else commands:
            result = cli(*command)
            assert (result.code, message in result.err) == (2, True), (command, result.err)
    assert not (tmp_path / "absent.key").exists()
    assert read(data, tmp_path / "machine.key") == expected


def test_a_change_of_keys_shuts_out_the_old_ones(data, expected, cli, tmp_path, monkeypatch):
    cli("encrypt", "--recovery-key", "recovery.key")
    monkeypatch.setenv("EDGED_GALLERY_KEY", "new.key")
    assert "--old-key" in cli("encrypt").err
    assert "would no longer open" in cli("encrypt", "--old-key", "machine.key").err
    assert "same as" in cli("encrypt", "--old-key", "machine.key", "--recovery-key", "new.key").err
    for _ in range(2):  # as after a kill
        assert cli("encrypt", "--old-key", "machine.key", "--recovery-key", "new-recovery.key").code == 0
    assert refusal(data, tmp_path / "machine.key") == refusal(data, tmp_path / "recovery.key") == "wrong_key"
    assert read(data, tmp_path / "new.key") == read(data, tmp_path / "new-recovery.key") == expected


def test_a_backup_from_before_a_change_of_keys_mends_the_gallery(data, expected, cli, tmp_path, monkeypatch):
    cli("encrypt", "--recovery-key", "recovery.key")
    cli("backup", "backup")
    monkeypatch.setenv("EDGED_GALLERY_KEY", "new.key")
    cli("encrypt", "--old-key", "machine.key", "--recovery-key", "new-recovery.key")
    damage_page(data, pages_of(data, "records", tmp_path / "new.key")[0])
    assert "--recovery-key" in cli("check", "--repair", "--from", "backup").err
    assert "goes with --from" in cli("check", "--repair", "--recovery-key", "recovery.key").err
    done = cli("check", "--repair", "--from", "backup", "--recovery-key", "recovery.key", "--json")
    assert (done.code, sorted(done.json["repair"]["records_restored"])) == (0, sorted(expected))
    assert refusal(data, tmp_path / "recovery.key") == "wrong_key"


def test_encrypting_survives_a_kill_at_any_point(data, expected, tmp_path, monkeypatch, holding):
    key = tmp_path / "machine.key"
    bare = secret_of(data, None)
    with moments(data, monkeypatch) as killed:
        encrypt(data, key)
    assert len(killed) > 8
    for folder in killed:
        encrypt(folder, key)
        assert read(folder, key) == expected
        assert not holding(folder, bare.hex().encode())


@pytest.mark.parametrize("installed", [False, True])
def test_a_bare_machine_needs_only_a_backup_and_the_recovery_key(data, expected, cli, tmp_path, installed):
    cli("encrypt", "--recovery-key", "recovery.key")
    cli("backup", "backup")
    shutil.rmtree(data)
    (tmp_path / "machine.key").unlink()
    if installed:
        assert cli("encrypt", "--recovery-key", "another.key", "--json").json["new_gallery"]
    assert "--recovery-key" in cli("restore", "backup", "--overwrite").err
    assert cli("restore", "backup", "--overwrite", "--recovery-key", "recovery.key").code == 0
    assert cli("backup", "later").code == 0
    for key in ("machine.key", "recovery.key", *["another.key"] * installed):
        assert read(data, tmp_path / key) == read(tmp_path / "later", tmp_path / key) == expected


def test_a_restore_never_takes_the_encryption_off(data, expected, cli, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delenv("EDGED_GALLERY_KEY")
        cli("backup", "bare")
        encrypt(data, tmp_path / "machine.key", tmp_path / "recovery.key")
        assert "is encrypted" in cli("restore", "bare", "--overwrite").err
    assert cli("restore", "bare", "--overwrite").code == 0
    assert refusal(data, None) == "key_needed"
    assert read(data, tmp_path / "recovery.key") == expected


def test_a_key_is_read_however_it_was_saved(tmp_path):
    key = b"\xff\xfe" + os.urandom(30)
    typed = f"# front gate\r\n{key[:16].hex(' ', 2).upper()}\r\n{key[16:].hex('-', 4)}\r\n"
    for saved in (key, base64.b64encode(key) + b"\n", *map(typed.encode, ("utf-8", "utf-8-sig", "utf-16"))):
        (tmp_path / "key").write_bytes(saved)
        assert read_key(tmp_path / "key") == key
    for saved in (b"", key.hex()[1:].encode(), b"a password of thirty-two letters"):
        (tmp_path / "key").write_bytes(saved)
        with pytest.raises(StorageError, match="64 hex digits"):
            read_key(tmp_path / "key")
