"""A sheet's header and the lines below it, as text, from a CSV file or a workbook."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edged.api.errors import BadRequestError, TooLargeError
from edged.formats.sheets import workbook

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50
"""How many lines of titles and notes may stand above the header."""
MOST_COLUMNS = 1000

Rating = Callable[[Sequence[str]], int]
"""How many of a line's cells are known headings, or 0 if none is the subject's."""


class Cells(NamedTuple):
    number: int
    texts: list[str]
    fault: str | None = None
    """Why the texts may not be under their own headings."""


class Grid(NamedTuple):
    headings: list[str]
    lines: list[Cells]
    unread: Sequence[str] = ()
    """The names of the workbook's other worksheets that have cells."""


def read_grid(source: Path, content: bytes, rating: Rating, worksheet: str | None) -> Grid | None:
    """None if there is no header. `source` only names the file in messages."""

    def bounded(row: Sequence[str]) -> int:
        if len(row) > MOST_COLUMNS:
            raise TooLargeError(f"{source} has over {MOST_COLUMNS:,} columns. Look for a cell far from the others.")
        return rating(row)

    if workbook.is_workbook(content):
        return _of_workbook(source, content, bounded, worksheet)
    if worksheet is not None:
        raise BadRequestError(f"{source} is text, and has no worksheets.")
    try:
        lines = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").readlines()
    except UnicodeDecodeError:
        raise BadRequestError(f'{source} is not UTF-8 text: save it as "CSV UTF-8".') from None
    splits = [_best_split(line, bounded) for line in lines[:HEADER_WITHIN]]
    above = _header([texts for texts, _ in splits], rating)
    if above is None:
        return None
    headings, separator = splits[above]
    return Grid(headings, list(_records(lines, above + 1, separator, len(headings))))


def _of_workbook(source: Path, content: bytes, rating: Rating, worksheet: str | None) -> Grid | None:
    """The one worksheet with a header. Of two neither is preferred, since one may list leavers."""
    sheets = {name: rows for name, rows in workbook.worksheets(source, content).items() if any(map(any, rows))}
    if worksheet is not None:
        if worksheet not in sheets:
            raise BadRequestError(f"{source} has no worksheet {worksheet!r}. It has {', '.join(map(repr, sheets))}.")
        sheets = {worksheet: sheets[worksheet]}
    headers = {name: above for name, rows in sheets.items() if (above := _header(rows, rating)) is not None}
    if len(headers) > 1:
        raise BadRequestError(f"{source} lists people in {', '.join(map(repr, headers))}. Choose one with --worksheet.")
    for name, above in headers.items():
        headings, *rows = sheets.pop(name)[above:]
        return Grid(headings, [Cells(number, row) for number, row in enumerate(rows, above + 2)], list(sheets))
    return None


def _header(rows: Sequence[Sequence[str]], rating: Rating) -> int | None:
    """The first row with several known headings, or else with one: a title may be `User ID, admin`."""
    ratings = [min(rating(row), 2) for row in rows[:HEADER_WITHIN]]
    return ratings.index(max(ratings)) if any(ratings) else None


def _best_split(line: str, rating: Rating) -> tuple[list[str], str]:
    """A line's cells and their separator, if it is the header."""
    splits = [(_split(line, separator), separator) for separator in SEPARATORS]
    return max(splits, key=lambda split: (rating(split[0]), len(split[0])))


def _split(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return []


def _records(lines: list[str], start: int, separator: str, width: int) -> Iterator[Cells]:
    """A quoted cell may run over several lines. A stray quotation mark costs its own line, and swallows no other."""
    while start < len(lines):
        texts, count = _split(lines[start], separator), 1
        is_open = bool(texts) and texts[-1].endswith("\n")
        if is_open:
            rest = map(lines.__getitem__, range(start, len(lines)))
            reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
            with suppress(csv.Error):
                texts, count, is_open = next(reader), reader.line_num, False
        fault = None
        if is_open or (lines[start].strip() and not texts):
            texts, fault = texts[:-1], "It has a stray quotation mark, or far too long a cell."
        elif any(text.count(separator) == text.count("\n") * (width - 1) > 0 for text in texts):
            # Two stray marks in one column, as ditto marks are, enclose a whole line's separators.
            fault = f"Lines {start + 1} to {start + count} are quoted as one. Look for a stray quotation mark."
        elif any(text.strip() for text in texts[width:]):
            fault = f"It has more cells than the header: quote any that holds {separator!r}."
        yield Cells(start + 1, texts, fault)
        start += count
