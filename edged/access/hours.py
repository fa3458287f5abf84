"""A group's hours, in OpenStreetMap's opening_hours form. The library is loaded only by a site that has some."""

import functools
import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from edged.api.errors import BadRequestError

if TYPE_CHECKING:
    from opening_hours import OpeningHours

EXAMPLE = "Mo-Fr 07:00-19:00; PH off"
_MONTHS_DAYS = {"feb": 29, "apr": 30, "jun": 30, "sep": 30, "nov": 30}
_UNCLEAR = {
    r'"': "A comment",
    r"unknown": "`unknown`",
    r"sunrise|sunset|dawn|dusk": "A time of the sun",
    r"\bSH\b": "`SH`, for school holidays,",
    r"\d\d *\+(?! *\d+ *day)": "An open end",
    r":\d\d */": "A repeated time",
    r"\|\|": "A fallback rule",
}
"""What the form allows, but that does not say plainly when a door opens."""


@dataclass(frozen=True)
class Hours:
    text: str
    country: str | None = None
    """The country whose public holidays `PH` means."""

    def include(self, local: datetime) -> bool:
        """Whether the hours are plainly open at a time on the site's wall clock, which has no zone."""
        return _includes(self, local.replace(second=0, microsecond=0))

    def periods(self, start: datetime, days: int) -> list[tuple[datetime, datetime]]:
        """When the hours are open in so many days from a time on the site's wall clock."""
        end = start + timedelta(days)
        changes = {found[0] for each in (self, _until_midnight(self)) for found in _parsed(each).intervals(start, end)}
        runs = [(next(times), is_open) for is_open, times in groupby(sorted(changes), self.include)]
        return [(opens, closes) for (opens, is_open), (closes, _) in pairwise([*runs, (end, False)]) if is_open]


def has_holidays(text: str) -> bool:
    return bool(re.search(r"PH", text, re.IGNORECASE))


def checked(text: str, country: str | None) -> Hours:
    """Raises BadRequestError for hours that cannot be read, or that would not do what they seem to say."""
    for pattern, what in _UNCLEAR.items():
        if re.search(pattern, text, re.IGNORECASE):
            raise _refusal(f"{what} does not say plainly when a door opens")
    for month, day in re.findall(r"([a-z]{3}) ?(\d\d)(?![\d:])", text.lower()):
        if int(day) > _MONTHS_DAYS.get(month, 99):
            raise _refusal(f"{month.title()} has no day {day}")
    if re.match(r"[^;:/]*(PH|\d)[^;:/]*\b(off|closed) *[;,].*\d:\d", text, re.IGNORECASE):
        raise _refusal(f"Put closed days last, as in {EXAMPLE!r}, or the rules after them open those days again")
    if has_holidays(text) and not country:
        raise _refusal("PH needs a country, such as DE, and the site's zone names none. Give `country`")
    hours = Hours(text, country if has_holidays(text) else None)
    _parsed(hours)
    return hours


@functools.lru_cache(maxsize=256)
def _includes(hours: Hours, minute: datetime) -> bool:
    """The library closes a day from midnight to midnight, and would open the morning of the night that it cancels."""
    try:
        if not _is_open(hours, minute):
            return False
        evenings, last_evening = _until_midnight(hours), datetime.combine(minute, time.min) - timedelta(minutes=1)
        return evenings == hours or _is_open(evenings, minute) or _is_open(hours, last_evening)
    except BadRequestError:  # another version of the library took them
        return False


def _is_open(hours: Hours, local: datetime) -> bool:
    return str(_parsed(hours).state(local)[0]) == "open"


@functools.lru_cache(maxsize=1024)
def _until_midnight(hours: Hours) -> Hours:
    """The hours with every night ended at midnight."""

    def ended(span: re.Match[str]) -> str:
        opens, closes = span[1].zfill(5), span[2].zfill(5)
        return span[0] if opens < closes <= "24:00" else f"{opens}-24:00"

    return Hours(re.sub(r"(\d?\d:\d\d) *- *(\d?\d:\d\d)", ended, hours.text), hours.country)


@functools.lru_cache(maxsize=2048)
def _parsed(hours: Hours) -> "OpeningHours":
    import opening_hours

    try:
        return opening_hours.OpeningHours(hours.text, country=hours.country)
    except opening_hours.UnknownCountryError:  # type: ignore[attr-defined]
        message = f"The public holidays of {hours.country} are not known. List them as days, such as `Dec 25 off`"
        raise _refusal(message) from None
    except opening_hours.ParserError:  # type: ignore[attr-defined]
        raise _refusal(f"The text is not in OpenStreetMap's opening_hours form, such as {EXAMPLE!r}") from None


def _refusal(why: str) -> BadRequestError:
    return BadRequestError(f"hours: {why}.", reason="invalid_field")
