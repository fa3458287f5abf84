"""The files of a gallery's folder: their names, their faults, and how they are opened."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

import lmdb
import lmdb.verify

from edged.api.errors import StorageError, TooLargeError

ROOT = "gallery.mdb"
SEGMENTS = "segments"
SPARE_ROOT = f"{SEGMENTS}/root.spare"
WITNESS = f"{SEGMENTS}/witness"
QUARANTINE = f"{SEGMENTS}/quarantine"
WITHDRAWALS = "withdrawals.db"
RESERVE = "reserve"
RESTORED = "restored"
DRAFT = ".new"
SET_ASIDE = ".damaged-"

_ADVISED_BYTES = 2**17
"""Linux heeds no more at a time, on some disks."""
MAP_BYTES = 2**28
"""Address space for one file: four times a full segment, since one change may overfill it."""
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_BROKEN = (
    lmdb.BadDbiError,
    lmdb.BadTxnError,
    lmdb.BadValsizeError,
    lmdb.CorruptedError,
    lmdb.CursorFullError,
    lmdb.IncompatibleError,
    lmdb.InvalidError,
    lmdb.KeyExistsError,
    lmdb.MapResizedError,
    lmdb.NotFoundError,
    lmdb.PageNotFoundError,
    lmdb.VersionMismatchError,
)


def segment_path(folder: Path, number: int) -> Path:
    return folder / SEGMENTS / f"{number:06}.mdb"


def damaged(path: Path, fault: str) -> StorageError:
    message = f"{path} is damaged: {fault}. Run `edged check --repair`, or restore a backup."
    return StorageError(message, reason="damaged")


@contextmanager
def storage_errors(path: Path) -> Iterator[None]:
    """Turns what the system and LMDB raise into StorageError."""
    try:
        yield
    except _BROKEN as error:
        raise damaged(path, str(error)) from error
    except lmdb.MapFullError as error:
        raise TooLargeError("This is too much for one change of the gallery.", reason="change") from error
    except (OSError, lmdb.Error) as error:
        if isinstance(error, lmdb.DiskError) or getattr(error, "errno", None) in _FULL:
            raise StorageError(f"The disk that holds {path} is full.", reason="disk_full") from error
        raise StorageError(f"Cannot use {path}: {error}.", reason="io") from error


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


def open_database(path: Path, *, readonly: bool = False, new: bool = False, sparing: bool = False) -> lmdb.Environment:
    """Refuses a truncated file, of which LMDB would make a new database or a bus error.

    LMDB's own locking is off. Its lock file is a bus error on a full disk, and does not survive a fork.
    A `sparing` one reads from the disk only the pages that are asked for.
    """
    if not new and not path.is_file():
        raise damaged(path, "the file is missing")
    if not new and path.stat().st_size == 0:
        raise damaged(path, "the file is truncated")
    database = lmdb.open(
        str(path),
        subdir=False,
        readonly=readonly,
        lock=False,
        map_size=MAP_BYTES,
        max_dbs=8,
        mode=0o600,
        lib_version=0,
        readahead=not sparing,
    )
    if path.stat().st_size < 2 * os.sysconf("SC_PAGE_SIZE") or path.stat().st_size < used_bytes(database):
        database.close()
        raise damaged(path, "the file is truncated")
    return database


def read_ahead(path: Path) -> None:
    """Has the whole file read into the page cache, without waiting for it."""
    if hasattr(os, "posix_fadvise"):
        with suppress(OSError), path.open("rb") as file:
            for start in range(0, os.fstat(file.fileno()).st_size, _ADVISED_BYTES):
                os.posix_fadvise(file.fileno(), start, _ADVISED_BYTES, os.POSIX_FADV_WILLNEED)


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


def set_aside(path: Path) -> Path:
    """Renames a damaged SQLite file, with its side files. If it is missing, an empty file tells of the loss.

    The new name raises an alert until the operator moves it away.
    """
    names = (path.with_name(f"{path.stem}{SET_ASIDE}{second}") for second in count(int(time.time())))
    kept = next(name for name in names if not name.exists())
    kept.touch(0o600)
    for ending in ("-wal", "-shm", "-journal", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{ending}").replace(f"{kept}{ending}")
    return kept


def losses(folder: Path) -> dict[Path, str]:
    """The files that were set aside, each with what to tell the operator."""
    lost = {
        "journal": "Events may be missing",
        "withdrawals": "Files enrol nobody new meanwhile. `edged check --repair --from BACKUP` recovers the removals "
        "up to that backup. Take later leavers out of your sheets",
    }
    return {
        path: f"The {name} file was damaged or missing, and is set aside as {path.name}. {effect}. "
        f"To end this alert, move {path.name}* out of {folder}."
        for name, effect in lost.items()
        for path in sorted(folder.glob(f"{name}{SET_ASIDE}*[0-9]"))
    }


def page_faults(path: Path) -> list[str]:
    """Walks the trees without LMDB, which trusts them."""
    if not path.is_file():
        raise damaged(path, "the file is missing")
    try:
        faults: list[str] = lmdb.verify.verify(str(path), subdir=False)  # type: ignore[no-untyped-call]
    except lmdb.verify.VerifyError as error:
        raise damaged(path, str(error)) from error
    return faults
