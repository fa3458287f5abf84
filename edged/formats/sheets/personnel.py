"""Subjects' groups, details, dates and suspension, from the columns of a manifest."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from edged.api.errors import BadRequestError
from edged.api.names import tidied
from edged.formats.sheets.cells import PRINT_CELLS, RECORD_CELLS
from edged.formats.sheets.dates import RECORD_DATES, Order, moment, order_of
from edged.formats.sheets.table import DETAIL, HEADINGS, Line, bare

MISSPELT = 0.85
"""How like a known heading one must be to be refused: `valid_untill` is, and `valid_id` is not."""


def records(lines: Sequence[Line], order: Order | None, notice: Callable[[str], None]) -> dict[str, dict[str, Any]]:
    """Each subject's fields, as the protocol has them. An empty cell sets nothing."""
    _mention_unused(lines, notice)
    order = order or order_of(line.cells[name] for line in lines for name in RECORD_DATES if name in line.cells)
    stated: dict[str, dict[str, tuple[Any, Line]]] = {}
    groups: dict[str, tuple[str, Line]] = {}
    for line in lines:
        subject = line.read({"subject": PRINT_CELLS["subject"]})["subject"]
        own = stated.setdefault(subject, {})
        fields = _fields(line, order)
        _require_one_spelling(fields.get("groups", ()), line, groups)
        for name, value in fields.items():
            earlier, first = own.setdefault(name, (value, line))
            if value != earlier:
                raise BadRequestError(
                    f"{line.where}: {subject} has another value for {name} on line {first.number}. "
                    "Make the lines agree or, if these are two people, give each a name of their own."
                )
    return {subject: _nested({name: value for name, (value, _) in own.items()}) for subject, own in stated.items()}


def filled(record: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """A manifest's record, with the command's options in its gaps."""
    details = {**defaults.get("details", {}), **record.get("details", {})}
    return {**defaults, **record} | ({"details": details} if details else {})


def laid_over(held: Mapping[str, Any], record: Mapping[str, Any]) -> dict[str, Any]:
    """`record` for a request, whose `details` replace them all: the held ones stay, and an empty one goes."""
    if "details" not in record:
        return dict(record)
    details = dict(held.get("details", {}))
    spellings = {name.casefold(): name for name in details}
    for name, value in record["details"].items():
        details[name if name in details else spellings.get(name.casefold(), name)] = value
    return {**record, "details": {name: value for name, value in details.items() if value}}


def _fields(line: Line, order: Order | None) -> dict[str, Any]:
    """A line's fields, with each detail as a field of its own."""
    fields = line.read(RECORD_CELLS)
    fields |= {DETAIL + name: value for name, value in fields.pop("details", {}).items()}
    for name, text in line.cells.items():
        if name in RECORD_DATES:
            fields[name] = moment(text, end=RECORD_DATES[name], order=order, name=f"{line.where}: {name}")
        elif name.startswith(DETAIL):
            fields |= line.read({name: (tidied, "text")})
    return fields


def _require_one_spelling(groups: Sequence[str], line: Line, seen: dict[str, tuple[str, Line]]) -> None:
    """`Lab` beside `lab` would be a second group, whose members no door knows."""
    for group in groups:
        spelling, first = seen.setdefault(unicodedata.normalize("NFKC", group).casefold().rstrip("."), (group, line))
        if spelling != group:
            message = f"{line.where} has the group {group!r}, and line {first.number} {spelling!r}. Spell them alike."
            raise BadRequestError(message)


def _nested(fields: dict[str, Any]) -> dict[str, Any]:
    details = {name.removeprefix(DETAIL): fields.pop(name) for name in list(fields) if name.startswith(DETAIL)}
    return fields | {"details": details} if details else fields


def _mention_unused(lines: Sequence[Line], notice: Callable[[str], None]) -> None:
    """A last day that is passed over in silence would leave a door open."""
    filled = dict.fromkeys(name for line in lines for name in line.cells)
    unused = [name for name in filled if name not in HEADINGS.values() and not name.startswith(DETAIL)]
    for heading in unused:
        for close in get_close_matches(bare(heading), HEADINGS, 1, MISSPELT):
            if (meant := HEADINGS[close]) not in PRINT_CELLS and meant not in filled:
                raise BadRequestError(
                    f'{lines[0].source} has a column "{heading}". If it means {meant}, head it so, and otherwise '
                    f'"{DETAIL}{heading}".'
                )
    if unused:
        listed = ", ".join(f'"{heading}"' for heading in unused)
        notice(f'Columns not used: {listed}. To keep one with each subject, head it "{DETAIL}{unused[0]}".')
