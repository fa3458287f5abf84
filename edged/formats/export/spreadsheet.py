"""Writes CSV that a spreadsheet shows as it is, without running any of it."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TextIO

_FORMULA = re.compile(r"'*\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
"""The start of a formula, with East Asian full-width signs, and behind apostrophes so that escaping can be undone."""


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """`file` is opened with `newline=""`. All text is quoted, so that no semicolon in it can start a new cell."""
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_escape(cell) for cell in row] for row in chain([columns], rows))


def unescape(cell: str) -> str:
    """The text that `write_csv` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _escape(cell: object) -> object:
    if cell is None or isinstance(cell, int | float):
        return cell
    text = str(cell)
    return f"'{text}" if _FORMULA.match(text) else text
