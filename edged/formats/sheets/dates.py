"""Dates as people type them, for options, manifests and the console. Imports nothing heavy.

A date with no zone is in this machine's. One that can be read in two ways is refused, never guessed.
"""

import calendar
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, TypeAlias, get_args

from edged.api.errors import BadRequestError

Order: TypeAlias = Literal["dmy", "mdy", "ymd"]

RECORD_DATES = {"valid_from": False, "valid_until": True, "erase_at": True}
"""A subject's dates, and whether a day with no time means its end."""
LAST_SHORT_YEAR = 49
"""The last two-digit year that means 20xx. A later pair may as well be a past year, or a Thai one, as a far one."""
BUDDHIST_YEARS = range(2501, 2700)
"""The years that are refused, because Thailand's calendar is likelier to be meant than the far future."""
BUDDHIST_LEAD = 543
NO_DATE = ("", "-", "never", "none", "n/a", "null")
LONGEST = 80

_MONTHS = [name.casefold() for name in calendar.month_name]
_WEEKDAYS = [name.casefold() for name in calendar.day_name]
_FILLERS = {"st", "nd", "rd", "th", "of", "the", "年", "月", "日"}
_DAYS_AHEAD = {"yesterday": -1, "today": 0, "tomorrow": 1}
_DURATION = re.compile(
    r"\+(?: ?(?P<weeks>\d{1,3}) ?w(?:eeks?)?)?(?: ?(?P<days>\d{1,4}) ?d(?:ays?)?)?"
    r"(?: ?(?P<hours>\d{1,4}(?:\.\d\d?)?) ?h(?:rs?|ours?)?)?"
    r"(?: ?(?P<minutes>\d{1,4}) ?(?:min(?:ute)?s?|(?(hours)m|(?!))))?"
)
"""A lone `m` is left out: it may be minutes or months."""
_TIME = re.compile(
    r"(?:^|(?<=\d)t|[\s,]+(?:at )?)(?P<hour>\d\d?)(?=:| ?[ap]\.?m\b)(?P<rest>(?::\d\d){0,2}(?:[.,]\d+)?)"
    r" ?(?:(?P<half>[ap])\.?m\b\.?)? ?(?:(?P<utc>z|utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?)?)$"
)


def moment(text: str, *, end: bool = False, order: Order | None = None, name: str = "The date") -> str | None:
    """The RFC 3339 time that `text` names, or None for an empty one or "never".

    A day with no time means its first moment, or with `end` its last, so that "until the 5th" includes the 5th.
    A time with no day is today's, and "+8h" counts from now.
    Raises BadRequestError, which speaks of the text as `name`. Its reason is `ambiguous_date` if `order` would help.
    """
    cleaned = _cleaned(text)
    if cleaned in NO_DATE:
        return None
    try:
        if cleaned == "now" or cleaned.startswith("+"):
            return (datetime.now(UTC) + _duration(cleaned)).astimezone().isoformat(timespec="seconds")
        written, clock = _split(cleaned)
        days = _readings(written, order)
        if order in days:
            days = {order: days[order]}
        elif order and len(days) == 1 and _numeric_order(written) not in (None, "ymd"):
            raise ValueError(f"is not in the order {order}")
        day, *others = sorted(set(days.values()))
        if day.year in BUDDHIST_YEARS:
            raise ValueError(f"seems to be in the Buddhist era. Write the year as {day.year - BUDDHIST_LEAD}")
        if others:
            choices = " or ".join(f"{each.day} {each:%B %Y} ({each})" for each in (day, *others))
            message = f"{name} {text.strip()!r} could be {choices}. Write it in one of those ways."
            raise BadRequestError(message, reason="ambiguous_date")
        if day.year == date.max.year:  # personnel systems write "for ever" so, and no zone can be added to it
            return f"{day}T00:00:00+00:00"
        if end and clock and not clock.tzinfo and clock == time():  # as databases write a day that has no time
            raise ValueError(f"could include that day or not. Write the last day alone: {day} or {day - timedelta(1)}")
        if clock is None:
            aware = _last_moment(day) if end else _first_moment(day)
        else:
            aware = datetime.combine(day, clock) if clock.tzinfo else _only_moment(datetime.combine(day, clock))
        return aware.isoformat(timespec="milliseconds" if aware.microsecond else "seconds")
    except ValueError as error:
        raise BadRequestError(f"{name} {text.strip()[:LONGEST]!r} {error}.", reason="invalid_date") from None


def is_relative(text: str) -> bool:
    """Whether a text that `moment` reads would name another time on another day."""
    cleaned = _cleaned(text)
    return cleaned == "now" or cleaned.startswith("+") or _split(cleaned)[0] in _DAYS_AHEAD


def is_future(text: str) -> bool:
    """Whether the text is a date with a full year that is after today, however it is read."""
    if re.search(r"\b[29]\d{3}(?!\d)", text):
        with suppress(ValueError):
            day = min(_readings(_split(_cleaned(text))[0]).values())
            year = day.year - BUDDHIST_LEAD * (day.year in BUDDHIST_YEARS)
            return (year, day.month, day.day) > date.today().timetuple()[:3]
    return False


def order_of(texts: Iterable[str]) -> Order | None:
    """The order of a file's dates, if all that can be read in only one way, such as 25/12/2027, agree."""
    orders = set()
    for text in set(texts):
        with suppress(ValueError):
            orders.add(_numeric_order(_split(_cleaned(text))[0]))
    orders -= {None, "ymd"}
    return orders.pop() if len(orders) == 1 else None


def spelled(rfc3339: str, *, end: bool = False) -> str:
    """A time in this machine's zone, as briefly as `moment` can read it back."""
    when = datetime.fromisoformat(rfc3339)
    if when.year == date.max.year:
        return str(when.date())
    when = when.replace(microsecond=0).astimezone()
    day = when.date()
    if end and when == _first_moment(day):
        return str(day - timedelta(1))
    if when == (_last_moment(day).replace(microsecond=0) if end else _first_moment(day)):
        return str(day)
    is_repeated = len(_moments(when.replace(tzinfo=None))) > 1
    return when.isoformat(" ") if is_repeated else f"{when:%Y-%m-%d %T}"


def _duration(text: str) -> timedelta:
    if text == "now":
        return timedelta()
    found = _DURATION.fullmatch(text)
    if not (found and found.lastgroup):
        raise ValueError("is not a length of time. Write it as +45min, +8h, +3d or +2w")
    return timedelta(**{unit: float(count) for unit, count in found.groupdict("0").items()})


def _moments(local: datetime) -> list[datetime]:
    """The moments when this machine's clocks show a local time: two in an hour they repeat, none in one they skip."""
    found = {datetime.fromtimestamp(local.replace(fold=fold).timestamp(), UTC).astimezone() for fold in (0, 1)}
    return sorted(each for each in found if each.replace(tzinfo=None) == local)


def _only_moment(local: datetime) -> datetime:
    found = _moments(local)
    if not found:
        raise ValueError("does not exist here, because the clocks go forward then")
    if len(found) > 1:
        choices = " or ".join(each.isoformat(" ", "minutes") for each in found)
        raise ValueError(f"comes twice here, because the clocks go back then. Write {choices}")
    return found[0]


def _first_moment(day: date) -> datetime:
    """Where the clocks skip midnight, the day begins with the time that they go to."""
    return datetime.fromtimestamp(datetime.combine(day, time()).timestamp(), UTC).astimezone()


def _last_moment(day: date) -> datetime:
    return (_first_moment(day + timedelta(1)) - timedelta(milliseconds=1)).astimezone()


def _cleaned(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text[: 2 * LONGEST]).casefold().split())


def _split(text: str) -> tuple[str, time | None]:
    """The part that names the day, and the time of day if there is one."""
    found = _TIME.search(text)
    if not found:
        if ":" in text:
            raise ValueError("has a time that cannot be read. Write it as 17:30, with any zone as +01:00")
        return text, None
    hour = int(found["hour"])
    if found["half"] and 1 <= hour <= 12:
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    zone = found["offset"] or ("Z" if found["utc"] else "")
    try:
        return text[: found.start()] or "today", time.fromisoformat(f"{hour:02}{found['rest']}{zone}")
    except ValueError:
        raise ValueError("has a time of day that does not exist") from None


def _numeric_order(written: str) -> Order | None:
    """The only order in which a date such as 25/12/2027 can be read."""
    days = _readings(written)
    return next(iter(days)) if len(days) == 1 and re.fullmatch(r"\d+[/-]\d+[/-]\d+", written) else None


def _readings(written: str, stated: Order | None = None) -> dict[Order, date]:
    """Each day that the text could mean, by the order of its parts. There is at least one."""
    today = date.today()
    if written in _DAYS_AHEAD:
        return {"ymd": today + timedelta(_DAYS_AHEAD[written])}
    if re.fullmatch(r"\d{5}([.,]\d+)?", written):
        raise ValueError("looks like a spreadsheet's day number. Format the column as dates, and save it again")
    written = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", written)
    words = [word for word in re.findall(r"\d+|[^\W\d]+", written) if word not in _FILLERS]
    weekday = _place(words[0], _WEEKDAYS) if words else None
    if weekday is not None and len(words) == 1:
        raise ValueError(f"needs its date. The next one is {today + timedelta((weekday - today.weekday()) % 7)}")
    parts = words if weekday is None else words[1:]
    days: dict[Order, date] = {}
    for order in get_args(Order):
        with suppress(ValueError):
            days[order] = _day(**dict(zip(order, parts, strict=True)))
    # Every country that writes 5.3.2027 puts the day first, and so does a spreadsheet's 5-Mar-27.
    dotted = not stated and re.fullmatch(r"\d+\. ?\d+\. ?\d+\.?", written)
    if "dmy" in days and (dotted or not parts[1].isdigit()):
        days = {"dmy": days["dmy"]}
    if not days:
        raise ValueError(f"is not a date with a day, a month and a full year. Write it as {today} or {today:%d %b %Y}")
    if weekday is not None:
        days = {order: day for order, day in days.items() if day.weekday() == weekday}
        if not days:
            raise ValueError(f"is not a {calendar.day_name[weekday]}")
    return days


def _day(d: str, m: str, y: str) -> date:
    year = int(y) + (2000 if len(y) == 2 and int(y) <= LAST_SHORT_YEAR else 0)
    if not 1900 < year <= date.max.year or len(d) > 2 or (m.isdigit() and len(m) > 2):
        raise ValueError
    return date(year, _place(m, _MONTHS) or int(m), int(d))


def _place(word: str, names: list[str]) -> int | None:
    return next((place for place, name in enumerate(names) if len(word) >= 3 and name.startswith(word)), None)
