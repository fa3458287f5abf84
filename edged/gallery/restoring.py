"""Makes a backup the gallery."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from edged.api.errors import BadRequestError, EdgedError, ExistsError, StorageError
from edged.core.progress import Progress, quietly
from edged.gallery import files, format1, locks, replacing
from edged.gallery.encrypting import opening_key
from edged.gallery.reader import Reader
from edged.gallery.root import Root, exists, new_epoch
from edged.gallery.sealing import MACHINE, RECOVERY, Keyring, make_key
from edged.gallery.store import Store
from edged.gallery.tables import Contents, Events
from edged.gallery.transcribing import transcribe


def backup_key(backup: Path, key: Path | None, recovery: Path | None) -> Path | None:
    try:
        return opening_key(backup, (recovery, key))
    except StorageError as error:
        if not recovery and error.reason in ("key_needed", "key_file", "wrong_key"):
            error.message += " On another machine, give --recovery-key."
        raise


def restore(
    backup: Path,
    folder: Path,
    key: Path | None = None,
    recovery: Path | None = None,
    *,
    overwrite: bool = False,
    also: Callable[[Path], None] = lambda new: None,
    progress: Progress = quietly,
) -> None:
    """Replaces the gallery in `folder`, all or nothing. Other files stay.

    Either key may open the backup. The result is encrypted for `key`, which is made if it is missing.
    `also` may change the new gallery and add files to it, before it arrives in `folder`.
    """
    with files.storage_errors(folder):
        if backup.resolve() == folder.resolve():
            raise BadRequestError("The backup and the gallery are the same folder.")
        reader = None if format1.holds(backup) else Reader(backup, backup_key(backup, key, recovery))
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with locks.own(folder), locks.at_rest(backup):
            replacing.settle(folder)
            if exists(folder) and not overwrite:
                raise ExistsError(f"There is a gallery in {folder}. Use --overwrite to replace it.")
            keyring = _keyring(reader.root.keyring if reader else Keyring.new(None), folder, key, recovery)
            with replacing.replacement(folder) as new:
                if reader:
                    transcribe(reader, new, replace(reader.root, keyring=keyring, epoch=new_epoch()), progress)
                else:
                    format1.convert(backup, new, keyring, progress)
                _add_events(folder, new, key)
                also(new)
            with closing(Store(folder, Root.read(folder, key))) as store, suppress(StorageError):
                store.reserve.keep()


def _keyring(saved: Keyring, folder: Path, key: Path | None, recovery: Path | None) -> Keyring:
    """A site keeps its present keys, and never loses its encryption. A recovery key that was given goes on working."""
    present = None
    try:
        present = Root.read(folder, key).keyring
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


def _add_events(folder: Path, new: Path, key: Path | None) -> None:
    """The restore's own event arrives with the gallery, so that a kill cannot part them.

    After a power cut, the journal may also lack the last changes of the gallery that is being replaced.
    """
    changes: dict[int, Events] = {}
    with suppress(EdgedError):
        reader = Reader(folder, key)
        for number in reader.numbers:
            with suppress(StorageError), reader.segment(number, witnessed=False) as segment:
                changes |= segment.changes()
    with closing(Store(new, Root.read(new, key))) as store:
        held = [event for _, events in store.changes(0) for event in events]
        later = [event for sequence in sorted(changes) for event in changes[sequence] if event not in held]
        later.append({"time": time.time(), "op": "restore", "device": "local", "outcome": "ok"})
        segment = store.segments[0] if store.segments else store.add_segment("", Contents())
        store.append(segment, Contents(changes={store.sequence + 1: later}), [], {}, None)
