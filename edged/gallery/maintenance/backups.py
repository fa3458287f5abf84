"""A backup is a folder in the gallery's own format, as of one moment, with nothing in it that had been removed."""

import re
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from edged.api.errors import ExistsError
from edged.core.progress import Progress, quietly
from edged.gallery import files
from edged.gallery.contents import Contents, at_one_moment
from edged.gallery.folder import exists, not_encrypted
from edged.gallery.legacy.format2 import QUARANTINE
from edged.gallery.maintenance.checking import Report, report_of, verified
from edged.gallery.reader import Reader
from edged.gallery.store import locks
from edged.gallery.store.replacing import UNFINISHED, staging

ORDER = "order"
"""A file in a dated backup, which numbers it among the others. A clock can be wrong."""
INCOMPLETE = "incomplete"
"""An empty file in a backup that lacks something because the gallery was damaged."""
_DATED = re.compile(r"\d{8}T\d{6}Z")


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
    parent = destination if keep else destination.absolute().parent
    with Reader(folder, key, progress) as reader, files.storage_errors(destination):
        if key and not reader.keyring.encrypted:
            raise not_encrypted(folder)
        parent.mkdir(0o700, parents=True, exist_ok=True)
        with locks.in_turn(parent):
            path = _dated(parent) if keep else destination
            if path.exists() and (not path.is_dir() or any(path.iterdir())):
                raise ExistsError(f"{path} exists already. Name a new folder, or use --keep for dated backups.")
            if keep:
                _delete_unfinished(parent)
            with staging(path.absolute()) as copy:
                report = at_one_moment(reader, lambda contents: _fill(copy, contents, key, progress))
                also(copy)
                if keep:
                    (copy / ORDER).touch(0o600)
                    (copy / ORDER).write_text(f"{max(map(_order, _dated_in(parent)), default=0) + 1}\n")
            return Backup(path, report, _prune(parent, keep) if keep else [])


def _fill(copy: Path, contents: Contents, key: Path | None, progress: Progress) -> Report:
    for earlier in copy.iterdir():
        earlier.unlink()
    contents.require_whole()
    contents.copy(copy, contents.reader.keyring, progress)
    contents.reader.end_moment()
    report = report_of(contents)
    with Reader(copy, key) as written:
        found = verified(Contents(written), progress)
    if found.has_bad_pages or (found.subjects, found.damaged) != (report.subjects, report.damaged):
        raise files.damaged(copy, "it does not read back as it was written")
    if len(report.problems) > report.mendable or files.lost_withdrawals(copy):
        (copy / INCOMPLETE).touch(0o600)
    return report


def _dated(parent: Path) -> Path:
    paths = (parent / time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(second)) for second in count(int(time.time())))
    return next(path for path in paths if not path.exists())


def _dated_in(parent: Path) -> list[Path]:
    """The dated backups, in the order in which they were made."""
    found = sorted(path for path in parent.iterdir() if _DATED.fullmatch(path.name) and exists(path))
    return sorted(found, key=_order)


def _order(backup: Path) -> int:
    stated = (backup / ORDER).read_bytes().strip() if (backup / ORDER).exists() else b""
    return int(stated) if stated.isdigit() else 0


def _prune(parent: Path, keep: int) -> list[Path]:
    """The last backup of a sound gallery always stays, since a repair takes prints and records from it."""
    backups = _dated_in(parent)
    whole = [path for path in backups if not (path / INCOMPLETE).exists() and not (path / QUARANTINE).exists()]
    old = [path for path in backups[:-keep] if path not in whole[-1:]]
    for path in old:
        path.rename(path.with_name(path.name + UNFINISHED))  # so that half of one is never taken for a backup
    _delete_unfinished(parent)
    return old


def _delete_unfinished(parent: Path) -> None:
    for path in parent.glob(f"*{UNFINISHED}"):
        if _DATED.fullmatch(path.stem):
            shutil.rmtree(path)
