"""Which field each column of a sheet holds, by its heading or by the operator's word."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from edged.api.errors import BadRequestError
from edged.api.names import tidied
from edged.formats.sheets.cells import PRINT_CELLS, RECORD_CELLS
from edged.formats.sheets.dates import RECORD_DATES
from edged.formats.sheets.lookalikes import is_secret, status_field

FIELDS = ("subject", *PRINT_CELLS, *RECORD_CELLS, *RECORD_DATES)
DETAIL = "detail: "
"""What the field of a detail's column starts with."""
IGNORED = "ignore"
SECRET = "secret"
LISTS = ("groups", "cards")
"""The fields that may be given several columns."""


def bare(heading: str) -> str:
    return re.sub(r"[\s\x00-/:-@\[-`{-~]", "", tidied(heading)).casefold()


def _table(**headings: str) -> dict[str, str]:
    return {heading: field for field, listed in headings.items() for heading in listed.split()}


HEADINGS = {bare(field): field for field in FIELDS if field != "active"} | _table(
    path="file filename",
    subject="subjectid",
    dpi="resolution",
    finger="position",
    groups="group usergroup",
    cards="card cardno cardnumber csn",
    suspended="suspend",
    valid_from="startdate startdatetime",
    valid_until="validto validtill validthrough until enddate expires expiry expirydate expirationdate expirydatetime",
    erase_at="eraseon eraseafter",
)
"""The field of each bare heading, in any sheet."""
_EXPORTS = (
    _table(subject="userid"),  # BioStar
    _table(  # ZKTeco
        subject="personnelid personnelno acno empcode employeeid",
        groups="department departmentname",
        valid_from="hiredate",
    ),
)
"""Headings that count only in a sheet whose subject is under one of them, and only for a field with no other column."""
_NAMES = ("name", "fullname", "firstname", "lastname", "surname")
"""The headings that are kept as details where the subject is a staff number."""


def choices_of(options: Iterable[str]) -> dict[str, str]:
    """The field for each bare heading, from the texts of `--column FIELD=HEADING`."""
    choices: dict[str, str] = {}
    for option in options:
        name, _, heading = map(tidied, option.partition("="))
        field = {"active": "active", IGNORED: IGNORED, "detail": DETAIL + heading}.get(bare(name)) or _field(name)
        if is_secret(name):
            raise BadRequestError("PINs and passwords are never read from a sheet.", reason="usage")
        if not (field and bare(heading)):
            listed = ", ".join((*FIELDS, "detail", IGNORED))
            raise BadRequestError(f"--column takes FIELD=HEADING. The fields are {listed}.", reason="usage")
        if field != IGNORED and is_secret(heading):
            message = f'"{heading}" looks like PINs or passwords, which are never read from a sheet.'
            raise BadRequestError(f"{message} If it is something else, give it another heading.", reason="usage")
        if field in ("active", "suspended") and status_field(heading) not in (None, field):
            message = f'"{heading}" says the opposite of {field}. Give --column "{status_field(heading)}={heading}".'
            raise BadRequestError(message, reason="usage")
        if choices.setdefault(bare(heading), field) != field:
            raise BadRequestError(f'--column names "{heading}" twice.', reason="usage")
    return choices


def fields_of(headings: Sequence[str], choices: Mapping[str, str]) -> list[str | None]:
    """Each column's field, or None if it is not known. A field that the operator chose a column for has no other."""
    keys = list(map(bare, headings))
    fields = [SECRET if is_secret(heading) else _field(heading) for heading in headings]
    is_numbered = "subject" not in fields
    chosen = {choices[key] for key in keys if key in choices}
    for place, (key, field) in enumerate(zip(keys, fields, strict=True)):
        if field != SECRET:
            fields[place] = choices.get(key, None if field in chosen else field)
    for export in _EXPORTS:
        if "subject" not in fields and any(export.get(key) == "subject" and key not in choices for key in keys):
            for key, field in export.items():
                if key in keys and field not in fields and not fields[keys.index(key)]:
                    fields[keys.index(key)] = field
    for place, key in enumerate(keys):
        if is_numbered and key in _NAMES and not fields[place]:
            fields[place] = DETAIL + tidied(headings[place])
    return fields


def rating(headings: Sequence[str], choices: Mapping[str, str]) -> int:
    """How many of the headings are known, or 0 if none is the subject's."""
    fields = fields_of(headings, choices)
    return len(list(filter(None, fields))) if "subject" in fields else 0


def require_distinct(source: Path, fields: Sequence[str | None], choices: Mapping[str, str]) -> None:
    for field, count in Counter(filter(None, fields)).items():
        if count > 1 and field not in (IGNORED, SECRET) and not (field in LISTS and field in choices.values()):
            raise BadRequestError(f'{source} has more than one {field} column. Choose with --column "{field}=HEADING".')
    if "active" in fields and "suspended" in fields:
        raise BadRequestError(f"{source} has columns for both active and suspended. Keep one of them.")


def _field(heading: str) -> str | None:
    if detail := re.fullmatch(r"details?[ .:_]+(.+)", tidied(heading), re.IGNORECASE):
        return DETAIL + detail[1]
    return HEADINGS.get(re.sub(r"\W", "", bare(heading)))
