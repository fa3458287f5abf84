"""The people of a sheet and their records, from its lines. A bad line costs only its own person."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from edged.api.errors import BadRequestError
from edged.api.names import tidied
from edged.formats.sheets.cells import RECORD_CELLS, SUBJECT_CELL
from edged.formats.sheets.dates import RECORD_DATES, Order, is_relative, moment, order_of
from edged.formats.sheets.headings import DETAIL
from edged.formats.sheets.lookalikes import is_secret
from edged.formats.sheets.person import Person
from edged.formats.sheets.table import Line

Stated = tuple[Line, dict[str, Any]]
"""A line and its fields, with each detail as a field of its own."""

_FOOTER = re.compile(
    r"(?i)((grand |sub)?totals?|page \d+|(exported|generated|printed) (on|by|at|from))($|[ :].*)|[-=_*`~#]+"
)


def subject_of(line: Line) -> str:
    """The name on a line, or "" with a fault."""
    if "subject" not in line.cells and not line.faults:
        line.refuse("It has no subject.")
    subject: str = line.read({"subject": SUBJECT_CELL}).get("subject", "")
    if "path" not in line.cells and _FOOTER.fullmatch(subject):
        line.refuse("It looks like a total or a note, and not a person.", "invalid_row")
    if "path" not in line.cells and re.fullmatch(r"\d+[.,]0", subject):
        line.refuse(f"subject is {subject!r}, which a program has made of {subject[:-2]}: save the column as text.")
    return subject


def people(named: Sequence[tuple[str, Line]], order: Order | None) -> list[Person]:
    """A person for each name, and for each line that has none. An empty cell sets nothing."""
    order = order or order_of(line.cells[name] for _, line in named for name in RECORD_DATES if name in line.cells)

    @cache  # which also gives every `+8h` one meaning
    def date(name: str, text: str) -> str | None:
        return moment(text, end=RECORD_DATES[name], order=order, name=name)

    stated: dict[str | int, list[Stated]] = defaultdict(list)
    for subject, line in named:
        stated[subject or line.number].append((line, _fields(line, date)))
    return [_person(key if isinstance(key, str) else "", own) for key, own in stated.items()]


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


def _fields(line: Line, date: Callable[[str, str], str | None]) -> dict[str, Any]:
    fields = line.read(RECORD_CELLS)
    if "active" in fields:
        fields["suspended"] = not fields.pop("active")
    details = fields.pop("details", {})
    if any(map(is_secret, details)):
        line.refuse("details holds a PIN or a password. Take it out.")
    fields |= {DETAIL + name: value for name, value in details.items()}
    for name, text in line.cells.items():
        if name.startswith(DETAIL):
            fields |= line.read({name: (tidied, "text")})
        elif name in RECORD_DATES:
            try:
                fields[name] = date(name, text)
            except BadRequestError as error:
                line.faults.append(error)
    return fields


def _person(subject: str, stated: Sequence[Stated]) -> Person:
    person = Person(subject, stated[0][0].number)
    first: dict[str, tuple[Any, int]] = {}
    for line, fields in stated:
        for name, value in fields.items():
            earlier, number = first.setdefault(name, (value, line.number))
            if value != earlier:
                line.refuse(
                    f"It has another value for {name} than line {number}. "
                    "Make the lines agree or, if these are two people, give each a name of their own.",
                    "conflict",
                )
            if name in RECORD_DATES and is_relative(line.cells[name]):
                person.relative.add(name)
    person.record = _nested({name: value for name, (value, _) in first.items()})
    if any(fields.get("suspended") for _, fields in stated):
        person.record["suspended"] = True
    for line, _ in stated:
        if line.faults:
            message = " ".join(fault.message for fault in line.faults)
            person.refuse(BadRequestError(message, reason=line.faults[0].reason), line.number)
    return person


def _nested(fields: dict[str, Any]) -> dict[str, Any]:
    details = {name.removeprefix(DETAIL): fields.pop(name) for name in list(fields) if name.startswith(DETAIL)}
    return fields | {"details": details} if details else fields
