"""Making what was written survive a power cut."""

import io
import os
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgpack

NOTE_BYTES = 512
"""One sector, which a disk writes whole or not at all."""


def sync(path: Path) -> None:
    """Flushes a file's contents, or a folder's list of names."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish(draft: Path, path: Path) -> None:
    """Puts a file that is already synced in the place of another. A crash leaves one or the other."""
    draft.replace(path)
    sync(path.parent)


def replace_file(path: Path, contents: bytes) -> None:
    """Writes a private file, whole or not at all."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(descriptor)
        hand_over(draft)
        publish(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def hand_over(path: Path) -> None:
    """Gives what root has made to the folder's owner, the daemon's user."""
    if os.geteuid() == 0:
        owner = path.parent.stat()
        os.lchown(path, owner.st_uid, owner.st_gid)


def write_note(path: Path, value: object, *, synced: bool = True) -> None:
    """Overwrites a small file in place, which needs no room on a full disk and wears flash less than a new file."""
    body = msgpack.packb(value).ljust(NOTE_BYTES - 4, b"\0")
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb", buffering=0) as file:
        file.write(zlib.crc32(body).to_bytes(4, "little") + body)
        if synced:
            os.fdatasync(file.fileno())


def read_note(path: Path) -> Any:
    """What `write_note` stored, or None if the file is missing or damaged."""
    with suppress(OSError):
        stored = path.read_bytes()
        if len(stored) == NOTE_BYTES and zlib.crc32(stored[4:]) == int.from_bytes(stored[:4], "little"):
            return next(msgpack.Unpacker(io.BytesIO(stored[4:])))
    return None
