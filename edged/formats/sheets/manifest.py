"""Lists the people of a sheet, or the prints of a folder or a manifest. Imports nothing heavy."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from edged.api.errors import BadRequestError, NotFoundError, TooLargeError
from edged.formats.sheets import personnel
from edged.formats.sheets.cells import PRINT_CELLS
from edged.formats.sheets.folders import files_in, rows_of_paths
from edged.formats.sheets.person import Person
from edged.formats.sheets.row import Row
from edged.formats.sheets.table import Hints, Line, read_table
from edged.formats.sheets.unread import Notice

__all__ = ["Row", "content_of", "people", "rows", "rows_of_paths"]

MOST_SHEET_BYTES = 256 * 2**20

Exists = Callable[[Path], bool]


def rows(source: Path) -> list[Row]:
    """The prints of a folder or a manifest, at least one, for a job that needs them all. No print is opened."""
    if not source.exists():
        raise NotFoundError(f"There is no folder or manifest at {source}.")
    if source.is_dir():
        found = rows_of_paths(files_in(source), source)
    else:
        found = []
        for line in read_table(source, content_of(source), Hints(), None):
            row = _row(source, personnel.subject_of(line), line, os.path.lexists)
            if line.faults or not row:
                fault = line.faults[0].message if line.faults else "It has no path."
                raise BadRequestError(f"{source}, line {line.number}: {fault}")
            found.append(row)
    if not found:
        raise BadRequestError(f"{source} lists no prints.")
    return found


def content_of(sheet: Path) -> bytes:
    with sheet.open("rb") as file:
        content = file.read(MOST_SHEET_BYTES + 1)
    if len(content) > MOST_SHEET_BYTES:
        raise TooLargeError(f"{sheet} is over {MOST_SHEET_BYTES >> 20} MiB. Split it into several sheets.")
    return content


def people(sheet: Path, content: bytes, hints: Hints, notice: Notice, exists: Exists | None) -> list[Person]:
    """The people of a sheet, at least one, and its bad lines. It touches no disk.

    `exists` finds their files. Without it, the columns about prints are not read.
    """
    named = [(personnel.subject_of(line), line) for line in read_table(sheet, content, hints, notice)]
    if not named:
        raise BadRequestError(f"{sheet} lists nobody.")
    files = defaultdict(list)
    for subject, line in named:
        if exists and subject and (row := _row(sheet, subject, line, exists)):
            files[subject].append(row)
    found = personnel.people(named, hints.order)
    for person in found:
        person.rows = files.get(person.subject, [])
    return found


def _row(manifest: Path, subject: str, line: Line, exists: Exists) -> Row | None:
    fields = line.read(PRINT_CELLS) if "path" in line.cells else {}
    if "path" not in fields:
        return None
    return Row(_locate(manifest.parent, fields.pop("path"), exists), subject, **fields, line=line.number)


def _locate(folder: Path, written: str, exists: Exists) -> Path:
    """Windows and macOS find a file under another letter case or composition, so their manifests may spell it so."""
    path = folder / written.replace("\\", "/")
    if exists(path):
        return path
    spellings = (path.with_suffix(path.suffix.swapcase()) if path.name else path, *_compositions(path))
    return next(filter(exists, spellings), path)


def _compositions(path: Path) -> tuple[Path, Path]:
    return Path(unicodedata.normalize("NFC", str(path))), Path(unicodedata.normalize("NFD", str(path)))
