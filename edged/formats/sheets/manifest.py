"""Lists the prints of a folder or of a CSV manifest, each with its subject. Imports nothing heavy."""

import os
import unicodedata
from collections.abc import Callable
from pathlib import Path

from edged.api.errors import BadRequestError, NotFoundError
from edged.formats.sheets import personnel
from edged.formats.sheets.cells import PRINT_CELLS
from edged.formats.sheets.dates import Order
from edged.formats.sheets.folders import files_in, rows_of_paths
from edged.formats.sheets.row import Row
from edged.formats.sheets.table import read_table

__all__ = ["Row", "rows", "rows_of_manifest", "rows_of_paths"]


def _unheard(notice: str) -> None:
    pass


def rows(
    source: Path, *, records: bool = False, order: Order | None = None, notice: Callable[[str], None] = _unheard
) -> list[Row]:
    """The prints of a folder or a manifest, at least one. No print is opened."""
    if not source.exists():
        raise NotFoundError(f"There is no folder or manifest at {source}.")
    if not source.is_dir():
        content = source.read_bytes()
        return rows_of_manifest(source, content, os.path.lexists, records=records, order=order, notice=notice)
    return _some(rows_of_paths(files_in(source), source), source)


def rows_of_manifest(
    manifest: Path,
    content: bytes,
    exists: Callable[[Path], bool],
    *,
    records: bool = True,
    order: Order | None = None,
    notice: Callable[[str], None] = _unheard,
) -> list[Row]:
    """Touches no disk. The columns about people are read only with `records`, and `notice` is told of unused ones."""
    lines = read_table(manifest, content, ("path", "subject"))
    people = personnel.records(lines, order, notice) if records else {}
    found = []
    for line in lines:
        fields = line.read(PRINT_CELLS)
        path = _locate(manifest.parent, fields.pop("path"), exists)
        found.append(Row(path, **fields, record=people.get(fields["subject"], {})))
    return _some(found, manifest)


def _some(found: list[Row], source: Path) -> list[Row]:
    if not found:
        raise BadRequestError(f"{source} lists no prints.")
    return found


def _locate(folder: Path, written: str, exists: Callable[[Path], bool]) -> Path:
    """Windows and macOS find a file under another letter case or composition, so their manifests may spell it so."""
    path = folder / written.replace("\\", "/")
    if exists(path):
        return path
    spellings = (path.with_suffix(path.suffix.swapcase()) if path.name else path, *_compositions(path))
    return next(filter(exists, spellings), path)


def _compositions(path: Path) -> tuple[Path, Path]:
    return Path(unicodedata.normalize("NFC", str(path))), Path(unicodedata.normalize("NFD", str(path)))
