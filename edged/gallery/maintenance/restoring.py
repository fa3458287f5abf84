"""Makes a backup the gallery."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgpack

from edged.api.errors import BadRequestError, EdgedError, ExistsError, StorageError
from edged.core import sqlite
from edged.core.progress import Progress, quietly
from edged.gallery import files
from edged.gallery.contents import Contents
from edged.gallery.folder import exists, keyring_of
from edged.gallery.maintenance.encrypting import opening_key
from edged.gallery.reader import Reader
from edged.gallery.store import locks, replacing
from edged.gallery.store.keyring import MACHINE, RECOVERY, Keyring, make_key
from edged.gallery.store.reserve import Reserve
from edged.gallery.store.schema import random_name


def backup_key(backup: Path, key: Path | None, recovery: Path | None) -> Path | None:
    try:
        return opening_key(backup, (recovery, key))
    except StorageError as error:
        if not recovery and error.reason in ("key_needed", "key_file", "wrong_key"):
            error.message += " On another machine, give --recovery-key."
        raise


def restore(
    backup: Contents,
    folder: Path,
    key: Path | None = None,
    recovery: Path | None = None,
    *,
    overwrite: bool = False,
    also: Callable[[Path], None] = lambda new: None,
    progress: Progress = quietly,
) -> None:
    """Replaces the gallery in `folder`, all or nothing. Other files stay.

    The result is encrypted for `key`, which is made if it is missing.
    `also` may change the new gallery and add files to it, before it arrives in `folder`.
    """
    with files.storage_errors(folder):
        if backup.reader.folder.resolve() == folder.resolve():
            raise BadRequestError("The backup and the gallery are the same folder.")
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with locks.own(folder):
            replacing.settle(folder)
            if exists(folder) and not overwrite:
                raise ExistsError(f"There is a gallery in {folder}. Use --overwrite to replace it.")
            keyring = _keyring(backup.reader.keyring, folder, key, recovery)
            sequence = _add_events(backup, folder, key)
            with replacing.replacement(folder) as new:
                backup.copy(new, keyring, progress, epoch=random_name(), sequence=sequence)
                also(new)
            with suppress(StorageError):
                Reserve(folder).keep()


def _keyring(saved: Keyring, folder: Path, key: Path | None, recovery: Path | None) -> Keyring:
    """A site keeps its present keys, and never loses its encryption. A recovery key that was given goes on working."""
    present = None
    try:
        present = keyring_of(folder, key)
    except EdgedError as error:
        if error.reason == "key_needed":
            raise
    if key is None:
        if saved.encrypted or recovery:
            message = "Set gallery_key to this machine's key file. It is made if it is not there."
            raise StorageError(message, reason="key_needed")
        return saved
    if recovery and saved.encrypted:
        make_key(key)
    if present and present.encrypted:
        keyring = present
    else:
        keyring = saved.wrapped(MACHINE, key) if saved.encrypted else Keyring.new(key)
    if recovery and not keyring.opens_with(recovery):
        keyring = keyring.wrapped(
            f"{RECOVERY} {len(keyring.slots)}" if RECOVERY in keyring.slots else RECOVERY, recovery
        )
    return keyring


def _add_events(backup: Contents, folder: Path, key: Path | None) -> int:
    """The restore's own event arrives with the gallery, so that a kill cannot part them. Returns its sequence.

    After a power cut, the journal may also lack the last changes of the gallery that is being replaced.
    """
    sequence, present = backup.state.sequence, []
    with suppress(EdgedError), Reader(folder, key, accept_loss=True) as reader, reader.reading() as database:
        sequence = max(sequence, reader.state.sequence)  # so that no number means two changes
        present = [events for _, events in sqlite.readable_rows(database, "events", "value")]
    held = [event for events in backup.events.values() for event in msgpack.unpackb(events)]
    later: list[dict[str, Any]] = [
        event for events in present for event in msgpack.unpackb(events) if event not in held
    ]
    later.append({"time": time.time(), "op": "restore", "device": "local", "outcome": "ok"})
    backup.events[sequence + 1] = msgpack.packb(later)
    return sequence + 1
