"""A sheet's header and the lines below it, as text, from a CSV file or a workbook."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import multimode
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


class _Split(NamedTuple):
    """The cells of a line of text, and of those that a quoted cell runs on into."""

    texts: list[str]
    separator: str
    end: int
    """The index of the next line."""
    is_broken: bool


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
    splits = list(_possible_headers(lines, bounded))
    above = _header([split.texts for split in splits], rating)
    if above is None:
        return None
    header = splits[above]
    return Grid(header.texts, list(_records(lines, header.end, header.separator, len(header.texts))))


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


def _possible_headers(lines: list[str], rating: Rating) -> Iterator[_Split]:
    """Each of the first lines, split by the separator that would make the best header of it."""
    start = 0
    while start < min(len(lines), HEADER_WITHIN):
        splits = (_split(lines, start, separator) for separator in SEPARATORS)
        best = max(splits, key=lambda split: (rating(split.texts), len(split.texts)))
        yield best
        start = best.end if rating(best.texts) else start + 1


def _split(lines: list[str], start: int, separator: str) -> _Split:
    """A quoted cell may run over several lines. A stray quotation mark costs its own line, and swallows no other."""
    try:
        texts = next(csv.reader([lines[start]], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return _Split([], separator, start + 1, is_broken=True)
    if is_open := bool(texts) and texts[-1].endswith("\n"):
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        with suppress(csv.Error):
            return _Split(next(reader), separator, start + reader.line_num, is_broken=False)
    return _Split(texts, separator, start + 1, is_open)


def _records(lines: list[str], start: int, separator: str, width: int) -> Iterator[Cells]:
    """Some programs end every line with a separator. A line that is longer than most may hold an unquoted one."""
    splits = {}
    while start < len(lines):
        splits[start] = _split(lines, start, separator)
        start = splits[start].end
    usual = min(multimode(len(each.texts) for each in splits.values() if any(each.texts)), default=0)
    for start, (texts, _, end, is_broken) in splits.items():
        fault = None
        if is_broken:
            texts, fault = texts[:-1], "It has a stray quotation mark, or far too long a cell."
        elif any(text.count(separator) == text.count("\n") * (width - 1) > 0 for text in texts):
            # Two stray marks in one column, as ditto marks are, enclose a whole line's separators.
            fault = f"Lines {start + 1} to {end} are quoted as one. Look for a stray quotation mark."
        elif any(text.strip() for text in texts[width:]) or (len(texts) > max(width, usual) and _has_gap(texts)):
            fault = f"It has more cells than the header: quote any that holds {separator!r}."
        yield Cells(start + 1, texts, fault)


def _has_gap(texts: list[str]) -> bool:
    """Whether an empty cell comes before a filled one, and so may stand where a limit has slid from."""
    return any(after and not before for before, after in pairwise(texts))
