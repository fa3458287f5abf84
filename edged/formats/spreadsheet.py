"""Writes CSV that a spreadsheet shows as it is, without running any of it."""

import csv
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TextIO

_FORMULA_STARTS = ("=", "+", "-", "@", *(chr(0xFEE0 + ord(sign)) for sign in "=+-@"))
"""With their full-width forms, which Excel accepts in East Asian locales."""


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """`file` is opened with `newline=""`. All text is quoted, so that no semicolon in it can start a new cell."""
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_inert(cell) for cell in row] for row in chain([columns], rows))


def _inert(cell: object) -> object:
    if cell is None or isinstance(cell, int | float):
        return cell
    text = str(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
