"""A backup is a folder in the gallery's own format, as of one moment, with nothing in it that had been removed."""

import re
import shutil
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from edged.api.errors import ExistsError, StorageError
from edged.core.progress import Progress, quietly
from edged.gallery import files, format1, locks
from edged.gallery.checking import Report, verified
from edged.gallery.history_file import HistoryFile
from edged.gallery.opening import not_encrypted
from edged.gallery.reader import Reader
from edged.gallery.replacing import UNFINISHED, staging
from edged.gallery.root import Root, exists
from edged.gallery.sealing import Keyring
from edged.gallery.segment import by_segment
from edged.gallery.store import Store

ORDER = "order"
"""A file in a dated backup, which numbers it among the others. A clock can be wrong."""
_DATED = re.compile(r"\d{8}T\d{6}Z")
_META_BYTES = 2**17
"""Covers LMDB's two meta pages at any page size. Every commit changes one."""


@dataclass(frozen=True)
class Backup:
    path: Path
    report: Report
    """What was found in the gallery."""
    deleted: list[Path] = field(default_factory=list)


def back_up(
    folder: Path,
    destination: Path,
    key: Path | None = None,
    *,
    keep: int | None = None,
    also: Callable[[Path], None] = lambda copy: None,
    progress: Progress = quietly,
) -> Backup:
    """Copies the gallery, which may be in use, to a new folder. That appears only once it has passed its check.

    With `keep`, the new folder is a dated one inside `destination`. `also` may add files before it is complete.
    """
    reader = None if format1.holds(folder) else Reader(folder, key)
    if key and not (reader and reader.root.keyring.encrypted):
        raise not_encrypted(folder)
    shelf = destination if keep else destination.absolute().parent
    with files.storage_errors(destination):
        shelf.mkdir(0o700, parents=True, exist_ok=True)
        with locks.in_turn(shelf):
            path = _dated(shelf) if keep else destination
            if path.exists() and (not path.is_dir() or any(path.iterdir())):
                raise ExistsError(f"{path} exists already. Name a new folder, or use --keep for dated backups.")
            if keep:
                _delete_unfinished(shelf)
            with staging(path.absolute()) as copy:
                report = _fill(copy, folder, reader, key, progress)
                also(copy)
                if keep:
                    (copy / ORDER).touch(0o600)
                    (copy / ORDER).write_text(f"{max(map(_order, _shelved(shelf)), default=0) + 1}\n")
            return Backup(path, report, _prune(shelf, keep) if keep else [])


def _fill(copy: Path, folder: Path, reader: Reader | None, key: Path | None, progress: Progress) -> Report:
    if reader is None:
        with locks.at_rest(folder):
            format1.convert(folder, copy, Keyring.new(None), progress)
    else:
        _copy(reader, copy, key, progress)
    report = verified(copy, key, progress, origin=folder)
    with closing(Store(copy, Root.read(copy, key), crashed=bool(report.flawed))) as store:
        store.quarantine.add(report.damaged)
        for number in report.flawed.union(by_segment(store.unerased)):
            store.rewrite(store.segments[number])
    return report


def _dated(shelf: Path) -> Path:
    paths = (shelf / time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(second)) for second in count(int(time.time())))
    return next(path for path in paths if not path.exists())


def _shelved(shelf: Path) -> list[Path]:
    """The dated backups, in the order in which they were made."""
    found = sorted(path for path in shelf.iterdir() if _DATED.fullmatch(path.name) and exists(path))
    return sorted(found, key=_order)


def _order(backup: Path) -> int:
    stated = (backup / ORDER).read_bytes().strip() if (backup / ORDER).exists() else b""
    return int(stated) if stated.isdigit() else 0


def _prune(shelf: Path, keep: int) -> list[Path]:
    """The last backup with no damaged print always stays, since a repair takes prints from it."""
    backups = _shelved(shelf)
    whole = [path for path in backups if not (path / files.QUARANTINE).exists()]
    old = [path for path in backups[:-keep] if path not in whole[-1:]]
    for path in old:
        path.rename(path.with_name(path.name + UNFINISHED))  # so that half of one is never taken for a backup
    _delete_unfinished(shelf)
    return old


def _delete_unfinished(shelf: Path) -> None:
    for path in shelf.glob(f"*{UNFINISHED}"):
        if _DATED.fullmatch(path.stem):
            shutil.rmtree(path)


def _copy(reader: Reader, destination: Path, key: Path | None, progress: Progress) -> None:
    """Copies a file at a time, so that the owner hardly waits, and then at one moment those that changed meanwhile."""
    folder = reader.folder
    copied: dict[Path, object] = {}

    def read_if_changed(path: Path) -> dict[Path, bytes]:
        if not path.exists():
            raise files.damaged(path, "the file is missing")
        with path.open("rb") as file:
            status = path.stat()
            version = (status.st_ino, status.st_mtime_ns, hash(file.read(_META_BYTES)))
        if copied.get(path) == version:
            return {}
        copied[path] = version
        return {path: path.read_bytes()}

    def write(contents: dict[Path, bytes]) -> None:
        for path, data in contents.items():
            copy = destination / path.relative_to(folder)
            copy.touch(0o600)
            copy.write_bytes(data)

    for numbers in (progress(reader.numbers, len(reader.numbers), "Copying"), reader.numbers):
        for number in numbers:
            with locks.at_rest(folder):
                contents = read_if_changed(files.segment_path(folder, number))
            write(contents)
    with locks.at_rest(folder):
        root = Root.read(folder, key)
        contents = read_if_changed(reader.witness.path) if reader.witness.path.exists() else {}
        for number in range(root.segments):
            contents |= read_if_changed(files.segment_path(folder, number))
    write(contents)
    root.write(destination)
    # It is copied last, so that it knows of every withdrawal that the segments show.
    try:
        HistoryFile(folder, reader.seal).copy_to(HistoryFile(destination, reader.seal))
    except StorageError as error:
        if error.reason != "damaged":
            raise
        (destination / files.WITHDRAWALS).unlink()  # the check of the copy reports it
