"""The header, kept in two files: the format, the gallery's key, and how far the gallery has come.

SQLite undoes commits in silence when the end of its log is lost, and cannot tell an older copy of its file. The last
commit is therefore noted beside the key, where the note cannot be deleted without making the gallery unreadable.
"""

import json
import os
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edged.api.durable import replace_file
from edged.api.errors import StorageError
from edged.core.cipher import decrypt, encrypt
from edged.gallery import files
from edged.gallery.store.keyring import Keyring
from edged.gallery.store.schema import State

NOTE_AT = 4096
"""The note has a disk block to itself, so that overwriting it puts the key at no risk."""
_PURPOSE = b"last commit"


@dataclass(frozen=True)
class Header:
    keyring: Keyring
    notes: list[tuple[str, int]]
    """The epoch and the sequence that each sound copy notes. A note is not synced, so it may be behind."""
    unsound: list[Path]

    @classmethod
    def read(cls, folder: Path, key: Path | None) -> "Header":
        copies = {path: _parsed(path) for path in (folder / name for name in files.HEADERS)}
        slots = next((copy[0] for copy in copies.values() if copy), None)
        if slots is None:
            message = (
                f"Both copies of {folder / files.HEADERS[0]}, which holds the gallery's key, are damaged or missing."
            )
            raise StorageError(f"{message} Restore a backup.", reason="damaged")
        keyring = Keyring.unlock(slots, key, folder)
        notes = {
            path: note for path, copy in copies.items() if copy and (note := decrypt(keyring.secret, copy[1], _PURPOSE))
        }
        unsound = [path for path, copy in copies.items() if path not in notes or not copy or copy[0] != slots]
        return cls(keyring, [(note[8:].decode(), int.from_bytes(note[:8])) for note in notes.values()], unsound)

    def require(self, state: State, path: Path) -> None:
        """`state` must have been read after the header was."""
        if any(epoch != state.epoch or sequence > state.sequence for epoch, sequence in self.notes):
            raise files.damaged(path, "it has lost a change that was stored")


def write(folder: Path, keyring: Keyring, state: State) -> None:
    stated = json.dumps({"format": files.FORMAT, "keys": {slot: value.hex() for slot, value in keyring.slots.items()}})
    body = f"{stated}\n".encode().ljust(NOTE_AT - 4)
    for name in files.HEADERS:
        replace_file(folder / name, body + zlib.crc32(body).to_bytes(4) + _note(keyring, state))


def note_commit(folder: Path, keyring: Keyring, state: State) -> None:
    """The commit stands whether or not this succeeds."""
    note = _note(keyring, state)
    for name in files.HEADERS:
        with suppress(OSError), (folder / name).open("r+b", buffering=0) as file:
            os.pwrite(file.fileno(), note, NOTE_AT)


def _note(keyring: Keyring, state: State) -> bytes:
    return encrypt(keyring.secret, state.sequence.to_bytes(8) + state.epoch.encode(), _PURPOSE)


def _parsed(path: Path) -> tuple[dict[str, bytes], bytes] | None:
    """The key's slots and the note, or None if the file is missing or damaged."""
    with files.storage_errors(path):
        stored = path.read_bytes() if path.exists() else b""
    body, checksum = stored[: NOTE_AT - 4], stored[NOTE_AT - 4 : NOTE_AT]
    if zlib.crc32(body).to_bytes(4) != checksum:
        return None
    stated = json.loads(body)
    if stated["format"] > files.FORMAT:
        message = f"{path} has format {stated['format']}, and this edged reads format {files.FORMAT}. Upgrade edged."
        raise StorageError(message, reason="newer_format")
    return {slot: bytes.fromhex(value) for slot, value in stated["keys"].items()}, stored[NOTE_AT:]
