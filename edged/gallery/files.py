"""The files of a gallery's folder: their names, locks, checksums and safe replacement."""

import errno
import fcntl
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import lmdb

from edged.api.errors import BusyError, StorageError

ROOT = "gallery.mdb"
SEGMENTS = "segments"
OWNER_LOCK = "lock"
WRITING_LOCK = "writing"
RESERVE = "reserve"
RESTORED = "restored"
DRAFT = ".new"

MAP_BYTES = 2**28
"""Address space for one file: four times a full segment, since one enrolment may overfill it."""
MOST_READERS = 16
LOCK_SECONDS = 10
"""How long a write waits for a backup or check to let go of the files. They hold them for one segment at a time."""
CHECKSUM_BYTES = 4
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def segment_path(folder: Path, number: int) -> Path:
    return folder / SEGMENTS / f"{number:06}.mdb"


def damaged(path: Path, fault: str) -> StorageError:
    return StorageError(f"{path} is damaged: {fault}. Restore a backup.", reason="damaged")


@contextmanager
def storage_errors(path: Path) -> Iterator[None]:
    """Turns what the system and LMDB raise into StorageError."""
    try:
        yield
    except (lmdb.InvalidError, lmdb.CorruptedError, lmdb.PageNotFoundError, lmdb.NotFoundError) as error:
        raise damaged(path, str(error)) from error
    except (OSError, lmdb.Error) as error:
        if isinstance(error, lmdb.DiskError) or getattr(error, "errno", None) in _FULL:
            raise StorageError(f"The disk that holds {path} is full.", reason="disk_full") from error
        raise StorageError(f"Cannot use {path}: {error}.", reason="io") from error


def sealed(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(CHECKSUM_BYTES, "little") + value


def unsealed(stored: bytes | None, path: Path) -> memoryview:
    view = memoryview(stored or b"")
    if len(view) < CHECKSUM_BYTES:
        raise damaged(path, "a value is missing")
    if zlib.crc32(view[CHECKSUM_BYTES:]) != int.from_bytes(view[:CHECKSUM_BYTES], "little"):
        raise damaged(path, "a value fails its checksum")
    return view[CHECKSUM_BYTES:]


def private_file(path: Path) -> BinaryIO:
    """Opens for writing without emptying, and creates the file for its owner alone."""
    return os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0)


def allocate(path: Path, size: int) -> None:
    """Makes the file at least this long, with real blocks, so that writes within it cannot find the disk full."""
    with private_file(path) as file:
        length = os.fstat(file.fileno()).st_size
        if size <= length:
            return
        try:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), length, size - length)
            else:
                os.pwrite(file.fileno(), bytes(size - length), length)
        except OSError:
            file.truncate(length)
            raise


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def open_database(path: Path, *, readonly: bool = False, lock: bool = False, new: bool = False) -> lmdb.Environment:
    """Refuses a truncated file, of which LMDB would make a new database or a bus error."""
    if not new and not path.is_file():
        raise damaged(path, "the file is missing")
    if not new and path.stat().st_size == 0:
        raise damaged(path, "the file is truncated")
    database = lmdb.open(
        str(path),
        subdir=False,
        readonly=readonly,
        lock=lock,
        map_size=MAP_BYTES,
        max_dbs=8,
        max_readers=MOST_READERS,
        mode=0o600,
        readahead=False,
        lib_version=0,
    )
    if path.stat().st_size < 2 * os.sysconf("SC_PAGE_SIZE") or path.stat().st_size < used_bytes(database):
        database.close()
        raise damaged(path, "the file is truncated")
    return database


def used_bytes(database: lmdb.Environment) -> int:
    return int((database.info()["last_pgno"] + 1) * database.stat()["psize"])


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A name to build a file's replacement under. Whatever is left under it is deleted."""
    draft = path.with_name(path.name + DRAFT)
    draft.unlink(missing_ok=True)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def publish(draft: Path, path: Path) -> None:
    """Puts a file that is already synced in the place of another. A crash leaves one or the other."""
    draft.replace(path)
    sync(path.parent)


def own(folder: Path) -> BinaryIO:
    """Takes the lock of the one process that may change the gallery. Closing the file, or dying, lets it go."""
    file = private_file(folder / OWNER_LOCK)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        message = f"Another process is using the gallery in {folder}. Stop its daemon, or let its command finish."
        raise StorageError(message, reason="locked") from None
    return file


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Held by the owner for each change to a file, to keep out those who hold `at_rest`."""
    deadline = time.monotonic() + LOCK_SECONDS
    with private_file(folder / WRITING_LOCK) as file:
        while not _try_lock(file):
            if time.monotonic() > deadline:
                raise BusyError("A backup or check holds the gallery's files.", reason="backup", retry_after_ms=1000)
            time.sleep(0.001)
        yield


def _try_lock(file: BinaryIO) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


@contextmanager
def at_rest(folder: Path) -> Iterator[None]:
    """While this is held no file changes, so any process may read them. A backup has no such lock, nor any writer."""
    if not (folder / WRITING_LOCK).exists():
        yield
        return
    with (folder / WRITING_LOCK).open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield
