"""Lists the prints of a folder or of a CSV manifest, each with its subject. Imports nothing heavy."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from edged.api.errors import BadRequestError, NotFoundError
from edged.api.files import read_file
from edged.api.wire import LEAST_DPI, MOST_DPI
from edged.formats.positions import FINGERS
from edged.formats.spreadsheet import unescape

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50
"""How many lines of titles and notes may stand above the header."""

_CLUTTER = re.compile(r"[.].*|thumbs\.db|desktop\.ini|__macosx|@eadir|.*\.(csv|txt|json|md|xlsx?)", re.IGNORECASE)
_IMPRESSION_NUMBER = re.compile(r"(.+)_[0-9]+")
_OTHER_NAMES = {"file": "path", "filename": "path", "subjectid": "subject", "resolution": "dpi", "position": "finger"}
_PATTERNS = {"A": "arch", "L": "left loop", "R": "right loop", "T": "tented arch", "W": "whorl"}


@dataclass(frozen=True, slots=True)
class Row:
    """One file. None means that the manifest does not say."""

    path: Path
    subject: str
    dpi: float | None = None
    finger: int | None = None
    width: int | None = None
    height: int | None = None
    mirrored: bool | None = None
    pattern: str | None = None

    def options(self) -> dict[str, Any]:
        """The fields of a request's print that the row sets, which are also keywords of `edged.formats.read`."""
        fields = {name: getattr(self, name) for name in ("dpi", "finger", "width", "height", "mirrored")}
        return {name: value for name, value in fields.items() if value is not None}

    def print(self) -> dict[str, Any]:
        """The print for a request. Raises UnreadableError or TooLargeError for a file that cannot be had."""
        return {"data": read_file(self.path), **self.options()}


def rows(source: Path) -> list[Row]:
    """The prints of a folder or a manifest, at least one. No print is opened."""
    if not source.exists():
        raise NotFoundError(f"There is no folder or manifest at {source}.")
    found = list(_folder_rows(source) if source.is_dir() else _manifest_rows(source))
    if not found:
        raise BadRequestError(f"{source} lists no prints.")
    return found


def _folder_rows(root: Path) -> Iterator[Row]:
    """A subfolder is a subject, however deep its files lie. A file at the top is `subject` or `subject_number`."""

    def refuse(error: OSError) -> None:
        raise error

    for folder, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        place = Path(folder)
        above = {ancestor.resolve() for ancestor in (place, *place.parents)}
        folders[:] = sorted(f for f in folders if not _CLUTTER.fullmatch(f) and (place / f).resolve() not in above)
        subfolders = place.relative_to(root).parts
        for path in (place / name for name in sorted(files) if not _CLUTTER.fullmatch(name)):
            numbered = _IMPRESSION_NUMBER.fullmatch(path.stem)
            yield Row(path, _subject(subfolders[0] if subfolders else numbered[1] if numbered else path.stem))


def _manifest_rows(manifest: Path) -> Iterator[Row]:
    try:
        text = manifest.read_text("utf-8-sig")
        yield from _table_rows(text, manifest)
    except UnicodeDecodeError as error:
        raise BadRequestError(f'{manifest} is not UTF-8 text: save it as "CSV UTF-8".') from error
    except csv.Error as error:
        raise BadRequestError(f"{manifest} is not valid CSV: {error}. Look for a stray quotation mark.") from error


def _table_rows(text: str, manifest: Path) -> Iterator[Row]:
    above, separator, columns = _header(text, manifest)
    table = csv.reader(islice(io.StringIO(text), above + 1, None), delimiter=separator, skipinitialspace=True)
    for cells in table:
        where = f"{manifest}, line {above + 1 + table.line_num}"
        values = [unescape(cell.strip()) for cell in cells]
        if not any(values) or _columns(values) == columns:
            continue
        if any(values[len(columns) :]):
            raise BadRequestError(f"{where} has more cells than the header: quote any that holds {separator!r}.")
        yield _row({name: value for name, value in zip(columns, values, strict=False) if value}, manifest.parent, where)


def _header(text: str, manifest: Path) -> tuple[int, str, list[str]]:
    """The first line that names both required columns: how many lines are above it, its separator and its columns."""
    for above, line in enumerate(islice(io.StringIO(text), HEADER_WITHIN)):
        for separator in SEPARATORS:
            columns = _columns(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            if "path" in columns and "subject" in columns:
                if twice := [name for name in _CELLS if columns.count(name) > 1]:
                    raise BadRequestError(f"{manifest} has more than one {twice[0]} column.")
                return above, separator, columns
    raise BadRequestError(f'{manifest} needs a header row with the columns "path" and "subject".')


def _columns(cells: list[str]) -> list[str]:
    names = (re.sub(r"[\W_]", "", cell).casefold() for cell in cells)
    return [_OTHER_NAMES.get(name, name) for name in names]


def _row(cells: dict[str, str], folder: Path, where: str) -> Row:
    fields = {}
    for name, (convert, expected) in _CELLS.items():
        if name in cells:
            try:
                fields[name] = convert(cells[name])
            except (ValueError, KeyError):
                raise BadRequestError(f"{where}: {name} is {cells[name][:80]!r}, but must be {expected}.") from None
        elif name in ("path", "subject"):
            raise BadRequestError(f"{where} has no {name}.")
    return Row(_locate(folder, fields.pop("path")), **fields)


def _locate(folder: Path, written: str) -> Path:
    """Windows and macOS find a file under another letter case or composition, so their manifests may spell it so."""
    path = folder / written.replace("\\", "/")
    if os.path.lexists(path):
        return path
    spellings = (path.with_suffix(path.suffix.swapcase()) if path.name else path, *_compositions(path))
    return next((spelling for spelling in spellings if os.path.lexists(spelling)), path)


def _compositions(path: Path) -> tuple[Path, Path]:
    return Path(unicodedata.normalize("NFC", str(path))), Path(unicodedata.normalize("NFD", str(path)))


def _subject(text: str) -> str:
    """A no-break space, which pasting leaves behind, would make a second subject that looks like the first."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def _one_line(text: str) -> str:
    if "\n" in text or "\0" in text:
        raise ValueError
    return text


def _dpi(text: str) -> float:
    """A decimal comma is read. Three digits after a mark are not, as `1,000` could be one or a thousand."""
    number = re.sub(r"\s|[dp]pi$", "", text.casefold()).replace(",", ".")
    if re.search(r"\.\d{3}$", number) or not LEAST_DPI <= float(number) <= MOST_DPI:
        raise ValueError
    return float(number)


def _whole(text: str) -> int:
    return int(re.sub(r"[.,]0{1,2}$", "", text))


def _finger(text: str) -> int:
    name = re.sub(r"[\s_-]+", " ", text).casefold()
    for position, finger in enumerate(FINGERS):
        if name in (finger, finger.removesuffix(" finger")):
            return position
    return range(len(FINGERS)).index(_whole(text))


def _pattern(text: str) -> str:
    letters = {name: letter for letter, word in _PATTERNS.items() for name in (word, letter.lower())}
    return letters[text.casefold()]


def _yes(text: str) -> bool:
    return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}[text.casefold()]


_CELLS: dict[str, tuple[Callable[[str], Any], str]] = {
    "path": (_one_line, "one line: look for a stray quotation mark"),
    "subject": (lambda text: _subject(_one_line(text)), "one line: look for a stray quotation mark"),
    "dpi": (_dpi, f"a number from {LEAST_DPI} to {MOST_DPI}, with no thousands separator"),
    "finger": (_finger, 'a position from 0 to 10, or a name such as "right index"'),
    "width": (_whole, "a whole number"),
    "height": (_whole, "a whole number"),
    "mirrored": (_yes, "true or false"),
    "pattern": (_pattern, "A, L, R, T or W"),
}
