"""The lines of a CSV file as spreadsheets save it, with each cell under its column's proper name."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from edged.api.errors import BadRequestError
from edged.api.names import tidied
from edged.formats.export.spreadsheet import unescape
from edged.formats.sheets.cells import PRINT_CELLS, RECORD_CELLS, Cell
from edged.formats.sheets.dates import RECORD_DATES

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50
"""How many lines of titles and notes may stand above the header."""
DETAIL = "detail: "
"""What the proper name of a detail's column starts with."""

_SPOILT = re.compile(r"[0-9]([.,][0-9]+)?E\+[0-9]+|#(N/A|REF!|VALUE!|NAME\?|DIV/0!|#+)")
"""What a spreadsheet makes of a long number or a failed look-up. Many people would share it."""
_OTHER_NAMES = {
    "path": "file filename",
    "subject": "subjectid",
    "dpi": "resolution",
    "finger": "position",
    "groups": "group",
    "suspended": "suspend",
    "valid_from": "startdate",
    "valid_until": "validto validtill validthrough until enddate expires expiry expirydate expirationdate",
    "erase_at": "eraseon eraseafter",
}
HEADINGS = {
    heading: name
    for name in (*PRINT_CELLS, *RECORD_CELLS, *RECORD_DATES)
    for heading in (name.replace("_", ""), *_OTHER_NAMES.get(name, "").split())
}
"""The proper name for each heading, which is in lower case and has only letters."""


@dataclass(frozen=True)
class Line:
    source: Path
    number: int
    cells: dict[str, str]
    """The line's cells that are not empty."""

    @property
    def where(self) -> str:
        return f"{self.source}, line {self.number}"

    def read(self, columns: Mapping[str, Cell]) -> dict[str, Any]:
        fields = {}
        for name, (convert, expected) in columns.items():
            if text := self.cells.get(name):
                found = f"{self.where}: {name} is {text[:80]!r}"
                try:
                    fields[name] = convert(text)
                except (ValueError, KeyError):
                    raise BadRequestError(f"{found}, but must be {expected}.") from None
                if not isinstance(fields[name], float) and _SPOILT.fullmatch(text):
                    raise BadRequestError(f"{found}, which a spreadsheet has spoilt: format the column as text.")
        return fields


def read_table(source: Path, content: bytes, required: Sequence[str]) -> list[Line]:
    """`source` only names the file in messages. Every line has a cell in each of the `required` columns."""
    if content.startswith(b"PK\3\4"):
        raise BadRequestError(f'{source} is a workbook: save it as "CSV UTF-8".')
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
        return list(_lines(source, text, required))
    except UnicodeDecodeError as error:
        raise BadRequestError(f'{source} is not UTF-8 text: save it as "CSV UTF-8".') from error
    except csv.Error as error:
        raise BadRequestError(f"{source} is not valid CSV: {error}. Look for a stray quotation mark.") from error


def _lines(source: Path, text: str, required: Sequence[str]) -> Iterator[Line]:
    above, separator, headings = _header(source, text, required)
    columns = list(map(_column, headings))
    for name, count in Counter(columns).items():
        if count > 1 and (name in HEADINGS.values() or name.startswith(DETAIL)):
            raise BadRequestError(f"{source} has more than one {name} column.")
    table = csv.reader(islice(io.StringIO(text), above + 1, None), delimiter=separator, skipinitialspace=True)
    for cells in table:
        values = [unescape(cell.strip()) for cell in cells]
        filled = {name: value for name, value in zip(columns, values, strict=False) if value}
        line = Line(source, above + 1 + table.line_num, filled)
        if not any(values) or all(_column(filled.get(name, "")) == name for name in required):
            continue
        if any(values[len(columns) :]):
            raise BadRequestError(f"{line.where} has more cells than the header: quote any that holds {separator!r}.")
        if lacking := [name for name in required if name not in filled]:
            raise BadRequestError(f"{line.where} has no {lacking[0]}.")
        yield line


def _header(source: Path, text: str, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The first line that names the required columns: how many lines are above it, its separator and its cells."""
    for above, line in enumerate(islice(io.StringIO(text), HEADER_WITHIN)):
        for separator in SEPARATORS:
            headings = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if set(required) <= set(map(_column, headings)):
                return above, separator, headings
    names = " and ".join(f'"{name}"' for name in required)
    raise BadRequestError(f"{source} needs a header row with the column{'s' * (len(required) > 1)} {names}.")


def bare(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).casefold()


def _column(heading: str) -> str:
    """A column's proper name, or else the heading as it is."""
    if detail := re.fullmatch(r"details?[ .:_]+(.+)", tidied(heading), re.IGNORECASE):
        return DETAIL + detail[1]
    return HEADINGS.get(bare(heading), tidied(heading))
