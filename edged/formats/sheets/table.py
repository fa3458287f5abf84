"""The lines of a sheet, with each cell under its field."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from edged.api.errors import BadRequestError
from edged.formats.sheets import headings
from edged.formats.sheets.cells import PRINT_CELLS, Cell, unwrapped
from edged.formats.sheets.dates import Order
from edged.formats.sheets.grid import Cells, Grid, read_grid
from edged.formats.sheets.headings import HEADINGS, IGNORED, SECRET, bare
from edged.formats.sheets.unread import Notice, account_for_columns, quoted

_SPOILT = re.compile(r"[0-9]([.,][0-9]+)?[Ee]\+[0-9]+|#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|#+)")
"""What a spreadsheet makes of a long number or a failed look-up. Many people would share it."""


@dataclass(frozen=True)
class Hints:
    """What the operator says about how to read a sheet."""

    columns: Sequence[str] = ()
    """Each as FIELD=HEADING."""
    worksheet: str | None = None
    order: Order | None = None


@dataclass(frozen=True)
class Line:
    number: int
    cells: dict[str, str]
    """The line's cells that are not empty."""
    faults: list[BadRequestError] = field(default_factory=list)

    def refuse(self, sentence: str, reason: str = "invalid_cell") -> None:
        self.faults.append(BadRequestError(sentence, reason=reason))

    def read(self, columns: Mapping[str, Cell]) -> dict[str, Any]:
        """The values of those cells that can be read. The others become faults."""
        values = {}
        for name, (convert, expected) in columns.items():
            if text := self.cells.get(name):
                found = f"{name} is {text[:80]!r}" if name != "details" else "details is wrong"  # it may hold a PIN
                if name != "dpi" and _SPOILT.fullmatch(text):
                    self.refuse(f"{found}, which a spreadsheet has spoilt: format the column as text.")
                    continue
                try:
                    values[name] = convert(text)
                except (ValueError, KeyError):
                    self.refuse(f"{found}, but must be {expected}.")
        return values


def read_table(source: Path, content: bytes, hints: Hints, notice: Notice | None) -> list[Line]:
    """`source` only names the file in messages. Without `notice`, columns that are not known are of no concern."""
    choices = headings.choices_of(hints.columns)
    grid = read_grid(source, content, partial(headings.rating, choices=choices), hints.worksheet)
    if not grid:
        message = f'{source} needs a header row with a column "subject".'
        raise BadRequestError(message + ' Head a column so, or give --column "subject=HEADING".' * bool(notice))
    for option in hints.columns:
        if bare(heading := option.partition("=")[2]) not in map(bare, grid.headings):
            raise BadRequestError(f'{source} has no column "{heading}". It has {quoted(grid.headings)}.')
    fields = headings.fields_of(grid.headings, choices)
    if "path" not in fields:  # a position is then a job, and a height a person's
        fields = [None if name in PRINT_CELLS else name for name in fields]
    headings.require_distinct(source, fields, choices)
    grid = grid._replace(lines=_body(source, grid, fields))
    if notice:
        account_for_columns(source, grid, fields, choices, notice)
    return [_line(cells, fields) for cells in grid.lines]


def _body(source: Path, grid: Grid, fields: Sequence[str | None]) -> list[Cells]:
    """The lines with their cells unwrapped, and without blank ones and repeats of the header."""
    header = [heading.strip().casefold() for heading in grid.headings]
    subject = header[fields.index("subject")]
    body = []
    for line in grid.lines:
        texts = list(map(unwrapped, line.texts))
        folded = [text.casefold() for text in texts]
        if subject in folded and list(filter(None, folded)) == list(filter(None, header)):
            continue
        if subject in folded and (
            sum(text in header or bare(text) in HEADINGS for text in folded if text) > 1
            or ("path" not in fields and folded.index(subject) == fields.index("subject"))  # merged over two rows
        ):
            raise BadRequestError(f"{source} has a second header on line {line.number}. Give it one table.")
        if any(texts) or line.fault:
            body.append(line._replace(texts=texts))
    return body


def _line(cells: Cells, fields: Sequence[str | None]) -> Line:
    filled: dict[str, str] = {}
    for name, text in zip(fields, cells.texts, strict=False):
        if text and name and name not in (IGNORED, SECRET):
            filled[name] = f"{filled[name]};{text}" if name in filled else text
    fault = cells.fault
    if SECRET in fields and len(cells.texts) != len(fields):
        fault = fault or "It has not as many cells as the header, so a PIN or a password may be in the wrong column."
    if not fault:
        line = Line(cells.number, filled)
        if "active" in fields and "active" not in filled:
            line.refuse("It does not say whether the person is active.")
        return line
    # Its cells may have slid into other columns. The subject's is kept to name the line, unless it could be a secret.
    is_named = "subject" in filled and (SECRET not in fields or fields[0] == "subject")
    line = Line(cells.number, {"subject": filled["subject"]} if is_named else {})
    line.refuse(fault, "invalid_row")
    return line
