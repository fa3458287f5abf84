"""One person of a sheet or a folder, and what is stated of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from edged.api.errors import EdgedError
from edged.formats.sheets.dates import RECORD_DATES
from edged.formats.sheets.row import Row


@dataclass
class Person:
    subject: str
    """Empty for a line that names nobody."""
    line: int | None = None
    """The first of their lines in a sheet."""
    rows: list[Row] = field(default_factory=list)
    record: dict[str, Any] = field(default_factory=dict)
    """The fields from all their lines, as the protocol has them. With `faults`, it has at most a suspension."""
    relative: set[str] = field(default_factory=set)
    """The dates in `record` that were written as `+8h` or `today`, and so move with each reading."""
    faults: dict[int, EdgedError] = field(default_factory=dict)
    """What is wrong with each of their bad lines."""

    def refuse(self, fault: EdgedError, line: int) -> None:
        """Notes a bad line. Only a suspension is kept of the record, since that can let nobody in."""
        fault.details["line"] = line
        self.faults.setdefault(line, fault)
        self.record = {"suspended": True} if self.record.get("suspended") else {}
        self.relative.clear()

    def moving_dates(self, held: Mapping[str, Any]) -> set[str]:
        """The relative dates that must not be set: all but one that the `held` record lacks, or an earlier end."""

        def ends_sooner(name: str) -> bool:
            return RECORD_DATES[name] and datetime.fromisoformat(self.record[name]) < datetime.fromisoformat(held[name])

        return {name for name in self.relative if held[name] and not ends_sooner(name)}


def people_of(rows: Iterable[Row]) -> list[Person]:
    """The people of a folder, of whom nothing is stated but their files."""
    people: dict[str, Person] = {}
    for row in rows:
        people.setdefault(row.subject, Person(row.subject)).rows.append(row)
    return list(people.values())
