"""A group's hours, in OpenStreetMap's opening_hours form. The library is loaded only by a site that has some."""

import functools
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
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
        try:
            return str(_parsed(self).state(local)[0]) == "open"
        except BadRequestError:  # another version of the library took them
            return False

    def periods(self, start: datetime, days: int) -> list[tuple[datetime, datetime]]:
        """When the hours are open in so many days from a time on the site's wall clock."""
        found = _parsed(self).intervals(start, end := start + timedelta(days))
        return [(opens, closes or end) for opens, closes, state, _ in found if str(state) == "open"]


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
    if has_holidays(text) and not country:
        raise _refusal("PH needs a country, such as DE, and the site's zone names none. Give `country`")
    hours = Hours(text, country if has_holidays(text) else None)
    _parsed(hours)
    return hours


@functools.lru_cache(maxsize=1024)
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
