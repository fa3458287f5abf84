"""Reads every byte that a gallery relies on, and reports what is wrong."""

from dataclasses import dataclass
from pathlib import Path

import lmdb.verify
import numpy as np

from edged.api.errors import StorageError
from edged.core.progress import Progress, quietly
from edged.gallery import files
from edged.gallery.reader import Reader
from edged.gallery.segment import segment_of
from edged.gallery.snapshot import count_distinct, owner_of
from edged.index.columns import Columns


@dataclass(frozen=True)
class Report:
    subjects: int
    prints: int
    unerased: int
    """Removed prints that are still on disk."""
    problems: list[str]


def check(folder: Path, progress: Progress = quietly) -> Report:
    """Raises if the root cannot be read. Faults in segments are listed, and their prints are not counted."""
    with files.storage_errors(folder), files.at_rest(folder):
        _check_pages(folder / files.ROOT)
    reader = Reader(folder)
    problems = []
    removed: set[int] = set()
    ids = [np.empty(0, np.int64)]
    owners = [np.empty(0, np.uint64)]
    for number in progress(reader.numbers, len(reader.numbers), "Checking"):
        try:
            columns, removals = _checked_segment(reader, number)
        except StorageError as error:
            problems.append(error.message)
            continue
        removed |= removals
        ids.append(columns.ids)
        owners.append(columns.owners)
    live = ~np.isin(np.concatenate(ids), list(removed))
    prints = int(live.sum())
    return Report(count_distinct(np.concatenate(owners)[live]), prints, len(live) - prints, problems)


def _checked_segment(reader: Reader, number: int) -> tuple[Columns, set[int]]:
    path = files.segment_path(reader.folder, number)
    with files.storage_errors(path), files.at_rest(reader.folder):
        _check_pages(path)
    with reader.segment(number) as segment:
        columns = segment.columns()
        prints = segment.fetch(columns.ids.tolist())
        names = list(segment.names())
        removed = segment.removed()
        next_id = segment.header.next_id
    if segment_of(next_id) != number:
        raise files.damaged(path, f"it is segment {segment_of(next_id)} under another name")
    indexed = list(zip(columns.ids.tolist(), columns.owners.tolist(), columns.fingers.tolist(), strict=True))
    if indexed != [(print_id, owner_of(stored.subject), stored.finger) for print_id, stored in prints.items()]:
        raise files.damaged(path, "its columns and its prints differ")
    if names != sorted((stored.subject.encode(), print_id) for print_id, stored in prints.items()):
        raise files.damaged(path, "its names and its prints differ")
    return columns, removed


def _check_pages(path: Path) -> None:
    """Walks the trees without LMDB, which trusts its files and may crash on a damaged one."""
    if not path.exists():
        return  # opening it says what is missing
    try:
        faults = lmdb.verify.verify(str(path), subdir=False)  # type: ignore[no-untyped-call]
    except lmdb.verify.VerifyError as error:
        faults = [str(error)]
    if faults:
        raise files.damaged(path, faults[0])
