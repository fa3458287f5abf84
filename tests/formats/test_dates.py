import time
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edged.api.errors import BadRequestError
from edged.formats.sheets.dates import is_future, is_relative, moment, order_of, spelled


@pytest.fixture(autouse=True)
def _in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    "text",
    [
        *("2027-03-05", " 2027/3/5 ", "20270305", "2027年3月5日", "5.3.2027", "05.03.27", "5 March 2027"),
        *("5-Mar-27", "March 5th, 2027", "Fri, 05 Mar 2027", "Friday 5/3/2027", "5th of mar. 2027", "2027-Mar-05"),
    ],
)
def test_a_day_runs_from_local_midnight_to_its_last_moment(text):
    assert moment(text) == "2027-03-05T00:00:00+01:00"
    assert moment(text, end=True) == "2027-03-05T23:59:59.999+01:00"


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2027-07-25T17:30:00Z", "2027-07-25T17:30:00+00:00"),
        ("2027-07-25 17:30:00.250-0500", "2027-07-25T17:30:00.250-05:00"),
        ("25/07/2027 17:30", "2027-07-25T17:30:00+02:00"),
        ("7/25/2027 5:30:00\u202fPM", "2027-07-25T17:30:00+02:00"),
        ("25 July 2027 at 12am UTC", "2027-07-25T00:00:00+00:00"),
        ("7/25/27", "2027-07-25T23:59:59.999+02:00"),
        ("4/4/2027", "2027-04-04T23:59:59.999+02:00"),
        ("31.12.9999", "9999-12-31T00:00:00+00:00"),
        ("Never", None),
        (" ", None),
    ],
)
def test_times_and_zones(text, meant):
    assert moment(text, end=True) == meant


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("03/04/2027", r"4 March 2027 \(2027-03-04\) or 3 April 2027"),
        ("25/12/27", "27 December 2025 .* or 25 December 2027"),
        ("46451", "day number"),
        ("Friday", "The next one is"),
        ("Monday 5 March 2027", "not a Monday"),
        ("5 March", "full year"),
        ("12/31/99", "full year"),
        ("31/12/2568", "Buddhist era. Write the year as 2025"),
        ("03/04/๒๕๗๐", "Write the year as 2027"),
        ("2570-01-31 17:00", "Buddhist"),
        ("31/12/68", "full year"),
        ("+6m", "45min"),
        ("+8", "length of time"),
        ("+", "length of time"),
        ("24:30", "does not exist"),
        ("2027-02-30", "not a date"),
        ("2027-25-03", "not a date"),
        ("2027-03-05 17:00 CST", "zone"),
        ("2027-03-05 25:00", "does not exist"),
    ],
)
def test_what_is_unclear_is_refused_by_name(text, fault):
    with pytest.raises(BadRequestError, match=fault):
        moment(text)


@pytest.mark.parametrize(
    ("text", "hours"),
    [("+8h", 8), ("+ 8 Hours", 8), ("+1.5h", 1.5), ("+1h30m", 1.5), ("+45min", 0.75), ("+2d 4h", 52), ("+26w", 4368)],
)
def test_a_length_of_time_counts_from_now_whatever_the_clocks_do(text, hours):
    ahead = datetime.fromisoformat(moment(text, end=True)) - datetime.now(UTC)
    assert ahead.total_seconds() == pytest.approx(3600 * hours, abs=30)


@pytest.mark.parametrize("text", ["17:00", "5pm", "5:00 PM", "17:00:00"])
def test_a_time_alone_is_todays(text):
    assert moment(text, end=True) == moment("today 17:00")


def test_times_that_depend_on_the_day_of_reading_are_known():
    assert all(map(is_relative, ["17:00", "+8h", "Now", "today", "tomorrow 6:00"]))
    assert not any(map(is_relative, ["2027-03-05 17:00", "5 March 2027", "never"]))


def test_future_dates_are_told_from_past_ones_and_other_text():
    assert all(map(is_future, ["2099-03-04", "03/04/2099 17:00", "31/12/2642", "31.12.9999"]))
    assert not any(map(is_future, ["2001-03-04", "31/12/2530", "03/04/45", "2099", "room 2099", "20990304", "9:2999"]))


def test_midnight_is_no_last_day_without_a_zone():
    with pytest.raises(BadRequestError, match="2027-03-05 or 2027-03-04"):
        moment("2027-03-05 00:00:00", end=True)
    assert spelled(moment("2027-03-05T00:00:00+01:00", end=True), end=True) == "2027-03-04"


def test_an_order_settles_a_date_and_is_never_overruled():
    assert moment("03/04/2027", order="dmy").startswith("2027-04-03")
    assert moment("3.4.2027", order="mdy").startswith("2027-03-04")
    assert moment("03/04/27", order="mdy").startswith("2027-03-04")
    assert moment("2027-03-04", order="dmy").startswith("2027-03-04")
    with pytest.raises(BadRequestError, match="not in the order mdy"):
        moment("25/04/2027", order="mdy")
    assert order_of(["03/04/2027", "25/04/2027 9:00", "2027-01-01", "4 May 2027", "rubbish"]) == "dmy"
    assert order_of(["03/04/2027", "4 May 2027"]) is None
    assert order_of(["25/04/2027", "04/25/2027"]) is None


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dates(date(1971, 1, 1), date(2400, 1, 1)), st.booleans())
def test_a_day_is_shown_as_it_was_typed(day, end):
    assert spelled(moment(f"{day:%d %B %Y}", end=end), end=end) == str(day)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"/-.: +tz²", "5", "12", "31", "2027", "9999", "0", "mar", "pm", "h", "w", "9" * 30])))
def test_any_text_gives_a_time_or_a_refusal(pieces):
    try:
        read = moment("".join(pieces))
    except BadRequestError:
        return
    assert read is None or datetime.fromisoformat(read).tzinfo


@pytest.mark.parametrize("zone", ["Africa/Cairo", "America/Havana", "America/Santiago", "Australia/Lord_Howe"])
def test_each_moment_belongs_to_one_day_where_clocks_change_at_midnight(monkeypatch, zone):
    monkeypatch.setenv("TZ", zone)
    time.tzset()
    for day in (date(2027, 1, 1) + timedelta(count) for count in range(365)):
        first, last = (datetime.fromisoformat(moment(str(day), end=end)) for end in (False, True))
        step = timedelta(milliseconds=1)
        around = [each.astimezone(ZoneInfo(zone)).date() for each in (first - step, first, last, last + step)]
        assert around == [day - timedelta(1), day, day, day + timedelta(1)]
        assert spelled(first.isoformat()) == spelled(last.isoformat(), end=True) == str(day)


def test_a_time_that_comes_twice_or_never_is_not_guessed(monkeypatch):
    monkeypatch.setenv("TZ", "Africa/Cairo")
    time.tzset()
    with pytest.raises(BadRequestError, match=r"2027-10-28 23:30\+03:00 or 2027-10-28 23:30\+02:00"):
        moment("2027-10-28 23:30")
    with pytest.raises(BadRequestError, match="does not exist here"):
        moment("2027-04-30 00:30")
    for stated in ("2027-10-28T23:30:00+03:00", "2027-10-28T23:30:00+02:00", "2027-10-28T23:59:59+03:00"):
        assert moment(spelled(stated, end=True), end=True) == stated
