"""The program that reads a workbook for `edged.formats.sheets.workbook`: its bytes in, and JSON out.

The library lays out every cell up to the last, so a small file can ask for more memory than the machine has.
"""

import io
import json
import re
import resource
import sys
import zipfile
from contextlib import suppress
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

MOST_MEMORY = 2**30
MOST_UNPACKED = 256 * 2**20
MOST_CELLS = 2_000_000
MOST_LETTERS = 2**26
"""Most letters in all the cells. A workbook stores a repeated text once."""
EXACT_BELOW = 1e15
"""The number from which a spreadsheet has lost the last digits."""

_PART = re.compile(r"(content|styles)\.xml|xl/(styles|worksheets/[^/]+)\.xml")
_UNREADABLE = {
    re.compile(rb'<c (?![^>]*t="str")[^>]*><f[ >][^<]*(</f>)?(<v ?/>|<v></v>)?</c>'): (
        "has formulas that were never calculated. Open it in a spreadsheet program, and save it again"
    ),
    re.compile(
        rb'number-rows-spanned="(?!1")'
    ): "has cells that are merged across rows. Unmerge them, or save it as .xlsx",
    re.compile(rb'formatCode="(&quot;[^&"]*&quot;)?00+[";]|<number:number [^>]*min-integer-digits="([2-9]|\d\d)"'): (
        'shows numbers with leading zeros that its cells do not hold. Save it as "CSV UTF-8", which keeps them'
    ),
}
"""What the library would read otherwise than a spreadsheet shows it, by its mark in the workbook's XML."""


class RefusalError(Exception):
    """The end of a sentence about the workbook."""


def _worksheets(content: bytes) -> dict[str, list[list[str]]]:
    parts = _xml(content)
    for mark, complaint in _UNREADABLE.items():
        if any(map(mark.search, parts.values())):
            raise RefusalError(complaint)
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    is_ods = "content.xml" in parts
    found, cells, letters = {}, 0, 0
    for about in book.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=not is_ods)
            cells += (sheet.end[0] + 1) * (sheet.end[1] + 1) if sheet.end else 0
            if cells > MOST_CELLS:
                raise RefusalError(f"has over {MOST_CELLS:,} cells, counting the empty ones before the last")
            found[about.name] = rows = _rows(sheet, [] if is_ods else sheet.merged_cell_ranges)
            letters += sum(len(cell) for row in rows for cell in row)
            if letters > MOST_LETTERS:
                raise RefusalError(f"has over {MOST_LETTERS:,} letters")
    return found


def _xml(content: bytes) -> dict[str, bytes]:
    """The parts of an .xlsx or .ods file that hold its cells and their formats."""
    if not content.startswith(b"PK"):
        return {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MOST_UNPACKED:
            raise RefusalError(f"unpacks to over {MOST_UNPACKED >> 20} MiB")
        return {name: archive.read(name) for name in archive.namelist() if _PART.fullmatch(name)}


def _rows(sheet: CalamineSheet, merged: list[tuple[tuple[int, int], tuple[int, int]]]) -> list[list[str]]:
    """A cell that is merged across rows counts in each of them."""
    rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _text(cell: Any) -> str:
    """The cell as a CSV file would have it."""
    if isinstance(cell, CellError):
        return "#VALUE!"
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return f"{cell:.15g}" if abs(cell) < EXACT_BELOW else f"{cell:E}"
    return str(cell)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # a lower limit is in force
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    try:
        reply: object = _worksheets(sys.stdin.buffer.read())
    except RefusalError as error:
        reply = str(error)
    except PasswordError:
        reply = "is locked with a password. Save it without one"
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main()
