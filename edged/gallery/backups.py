"""A backup is a folder in the gallery's own format, as of one moment, with nothing in it that had been removed."""

import re
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from edged.api.errors import BadRequestError, ExistsError, StorageError
from edged.core.progress import Progress, quietly
from edged.gallery import files
from edged.gallery.checking import Report, check
from edged.gallery.reader import Reader
from edged.gallery.root import Root, exists, finish_restore
from edged.gallery.segment import by_segment
from edged.gallery.store import Store

UNFINISHED = ".unfinished"
_DATED = re.compile(r"\d{8}T\d{6}Z")
_META_BYTES = 2**17
"""Covers LMDB's two meta pages at any page size. Every commit changes one."""


@dataclass(frozen=True)
class Differences:
    """What a restore does to the roster. Both are None if the gallery is too damaged to list."""

    returning: list[str] | None
    """In the backup and not in the gallery: removed since, perhaps at their own request."""
    lost: list[str] | None


def back_up(folder: Path, destination: Path, progress: Progress = quietly) -> Report:
    """Copies the gallery, which may be in use, to a new folder. That appears only once it has passed its check."""
    with files.storage_errors(destination):
        if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
            raise ExistsError(f"{destination} exists already. Name a new folder, or use --keep for dated backups.")
        reader = Reader(folder)
        destination.parent.mkdir(0o700, parents=True, exist_ok=True)
        with _staging(destination.absolute()) as staging:
            _copy(reader, staging, progress)
            report = verified(staging, progress, origin=folder)
            if report.unerased:
                _erase_removed(staging)
    return Report(report.subjects, report.prints, 0, [])


def dated(shelf: Path) -> Path:
    return shelf / time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())


def prune(shelf: Path, keep: int) -> list[Path]:
    """Deletes all but the newest dated backups, and whatever interrupted ones left."""
    backups = sorted(path for path in shelf.iterdir() if _DATED.fullmatch(path.name) and exists(path))
    leftovers = [path for path in shelf.glob(f"*{UNFINISHED}") if _DATED.fullmatch(path.stem)]
    for path in (*backups[:-keep], *leftovers):
        shutil.rmtree(path)
    return backups[:-keep]


def verified(folder: Path, progress: Progress = quietly, origin: Path | None = None) -> Report:
    """Raises the first problem. If `folder` is a fresh copy, the message names its `origin`."""
    report = check(folder, progress)
    if report.problems:
        raise StorageError(report.problems[0].replace(str(folder), str(origin or folder)), reason="damaged")
    return report


def differences(backup: Path, folder: Path) -> Differences:
    saved = Reader(backup).subjects()
    try:
        current = Reader(folder).subjects() if exists(folder) else set()
    except StorageError:
        return Differences(None, None)
    return Differences(sorted(saved - current), sorted(current - saved))


def restore(backup: Path, folder: Path, *, overwrite: bool = False, progress: Progress = quietly) -> Report:
    """Replaces the gallery in `folder`, all or nothing, with a copy that has passed its check. Other files stay."""
    with files.storage_errors(folder):
        if backup.resolve() == folder.resolve():
            raise BadRequestError("The backup and the gallery are the same folder.")
        reader = Reader(backup)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with files.own(folder):
            finish_restore(folder)
            if exists(folder) and not overwrite:
                raise ExistsError(f"There is a gallery in {folder}. Use --overwrite to replace it.")
            with _staging(folder / files.RESTORED) as staging:
                _copy(reader, staging, progress)
                report = verified(staging, progress, origin=backup)
            finish_restore(folder)
    return report


@contextmanager
def _staging(destination: Path) -> Iterator[Path]:
    staging = destination.with_name(destination.name + UNFINISHED)
    if staging.exists():
        shutil.rmtree(staging)
    staging.mkdir(0o700)
    try:
        (staging / files.SEGMENTS).mkdir(0o700)
        yield staging
        for path in (*staging.rglob("*"), staging):
            files.sync(path)
        files.publish(staging, destination)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _copy(reader: Reader, destination: Path, progress: Progress) -> None:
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
            with files.at_rest(folder):
                contents = read_if_changed(files.segment_path(folder, number))
            write(contents)
    with files.at_rest(folder):
        contents = read_if_changed(folder / files.ROOT)
        for number in range(Root.read(folder).segments):
            contents |= read_if_changed(files.segment_path(folder, number))
    write(contents)


def _erase_removed(folder: Path) -> None:
    with closing(Store(folder, Root.read(folder))) as store:
        for ids in by_segment(store.unerased).values():
            store.erase(frozenset(ids))
    for extra in (*(folder / files.SEGMENTS).glob("*-lock"), folder / files.WRITING_LOCK, folder / files.RESERVE):
        extra.unlink(missing_ok=True)
