"""The files of a gallery's folder: their names and their faults."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

import apsw
import lmdb

from edged.api.errors import StorageError
from edged.core import sqlite

FORMAT = 3
DATABASE = "gallery.db"
HEADERS = ("header", "header.spare")
PROJECTIONS = "gallery.mdb"
QUARANTINE = "quarantine"
FAULT = "fault"
RESERVE = "reserve"
RESTORED = "restored"
DRAFT = ".new"
SET_ASIDE = ".damaged-"
WITHDRAWALS = "withdrawals"
"""No file has this name. One that is set aside under it says that withdrawals were lost."""

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def damaged(path: Path, fault: str) -> StorageError:
    message = f"{path} is damaged: {fault}. Run `edged check --repair`, or restore a backup."
    return StorageError(message, reason="damaged")


@contextmanager
def storage_errors(path: Path) -> Iterator[None]:
    """Turns what the system, SQLite and LMDB raise into StorageError."""
    try:
        yield
    except (OSError, apsw.Error, lmdb.Error) as error:
        raise storage_error(path, error) from error


def storage_error(path: Path, error: Exception) -> StorageError:
    if isinstance(error, sqlite.DAMAGE):
        return damaged(path, "one of its pages cannot be read")
    if (
        isinstance(error, apsw.FullError | lmdb.DiskError)
        or getattr(error, "errno", None) in _FULL
        or getattr(error, "extendedresult", None) == apsw.SQLITE_IOERR_SHMSIZE
    ):
        return StorageError(f"The disk that holds {path} is full.", reason="disk_full")
    return StorageError(f"Cannot use {path}: {error}.", reason="io")


def private_file(path: Path) -> BinaryIO:
    """Opens for writing without emptying, and creates the file for its owner alone."""
    return os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0)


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


def lost_withdrawals(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{WITHDRAWALS}{SET_ASIDE}*"))


def losses(folder: Path) -> dict[Path, str]:
    """The files that tell of a loss, each with what to tell the operator."""
    lost = {
        "journal": "The journal file was damaged or missing, and is set aside as {}. Events may be missing",
        WITHDRAWALS: "Damage has cost part of the record of removals, as {} notes. Files enrol nobody new meanwhile. "
        "`edged check --repair --from BACKUP` recovers the removals up to that backup. "
        "Take later leavers out of your sheets",
    }
    return {
        path: f"{effect.format(path.name)}. To end this alert, move {path.name}* out of {folder}."
        for name, effect in lost.items()
        for path in sorted(folder.glob(f"{name}{SET_ASIDE}*[0-9]"))
    }
