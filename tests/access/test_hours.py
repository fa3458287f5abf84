"""A group's hours, against a plain statement of what they say."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from edged.access.hours import checked
from edged.access.timetable import Timetable, country_of
from edged.access.verdict import Door, verdict
from edged.api.errors import BadRequestError
from edged.clock import Timeline
from edged.clock.reading import Reading
from edged.gallery.record import Record

DAYS = ("Mo", "Tu", "We", "Th", "Fr", "Sa", "Su")
FINGER = frozenset(["finger"])


def at(moment):
    return Timeline.trusting(Reading("", 0, datetime.fromisoformat(moment).timestamp()))


def passes(text, moment, zone="Europe/Berlin"):
    timetable = Timetable({"lab": checked(text, country_of(zone))}, zone)
    return not verdict(Record(1, "ada", ("lab",)), Door(), FINGER, at(moment), timetable).denied


@pytest.mark.parametrize(
    ("text", "moment", "expected"),
    [
        ("Mo-Fr 07:00-19:00", "2027-01-05T05:59:59Z", False),
        ("Mo-Fr 07:00-19:00", "2027-01-05T06:00:00Z", True),
        ("Mo-Fr 07:00-19:00", "2027-01-05T18:00:00Z", False),
        ("Mo-Fr 07:00-19:00", "2027-07-06T05:00:00Z", True),
        ("Fr 22:00-06:00", "2027-01-09T04:59:00Z", True),
        ("Fr 22:00-06:00", "2027-01-08T04:59:00Z", False),
        ("Mo-Fr 07:00-19:00; PH off", "2027-01-01T10:00:00Z", False),
        ("Mo-Fr 07:00-19:00; PH off", "2027-03-26T10:00:00Z", False),  # Good Friday
        ("Mo-Fr 07:00-19:00; PH off", "2027-03-25T10:00:00Z", True),
        # A night that did not begin has no morning, but a morning that is stated stands.
        ("Mo-Fr 22:00-06:00; PH off", "2027-03-27T02:00:00Z", False),
        ("Mo-Fr 22:00-06:00; PH off", "2027-03-20T02:00:00Z", True),
        ("Mo-Fr 22:00-30:00; 2027 Mar 24 off", "2027-03-25T02:00:00Z", False),
        ("Mo-Fr 07:00-07:00; 2027 Mar 24 off", "2027-03-25T05:59:00Z", False),
        ("Mo-Fr 07:00-07:00; 2027 Mar 24 off", "2027-03-25T06:00:00Z", True),
        ("Mo-Fr 22:00-06:00, Sa 00:00-04:00; PH off", "2027-03-27T02:00:00Z", True),
        ("24/7; 2027 Dec 24 off", "2027-12-23T23:00:00Z", False),
        ("24/7; 2027 Dec 24 off", "2028-12-24T10:00:00Z", True),
        # The night in which the clocks go forward has seven hours, and the one in which they go back has nine.
        ("Sa 22:00-06:00", "2027-03-28T03:59:00Z", True),
        ("Sa 22:00-06:00", "2027-03-28T04:00:00Z", False),
        ("Sa 22:00-06:00", "2027-10-31T04:59:00Z", True),
        ("Sa 22:00-06:00", "2027-10-31T05:00:00Z", False),
        ("Su 02:00-02:30", "2027-10-31T00:15:00Z", True),
        ("Su 02:00-02:30", "2027-10-31T01:15:00Z", True),
        ("off", "2027-01-05T10:00:00Z", False),
    ],
)
def test_hours_hold_on_the_sites_wall_clock(text, moment, expected):
    assert passes(text, moment) == expected


def test_the_week_that_is_shown_has_no_morning_of_a_night_that_did_not_begin():
    week = checked("Tu-Th 22:00-06:00, Th 05:00-08:00; 2027 Mar 24 off", None).periods(datetime(2027, 3, 22), 7)
    assert [f"{opens:%a %H}-{closes:%a %H}" for opens, closes in week] == [
        "Tue 22-Wed 00",
        "Thu 05-Thu 08",
        "Thu 22-Fri 06",
    ]


def test_closed_days_that_a_later_rule_would_open_again_are_refused():
    for text in ("PH off; Mo-Fr 07:00-19:00", "2027 Dec 24 closed, Mo-Fr 07:00-19:00"):
        with pytest.raises(BadRequestError, match="Put closed days last"):
            checked(text, "DE")


def test_shifts_agree_with_a_plain_statement():
    dice = random.Random(0)
    for _ in range(200):
        days, start, length = dice.sample(range(7), dice.randint(1, 5)), dice.randrange(1440), dice.randrange(1, 1440)
        end = (start + length) % 1440
        text = f"{','.join(DAYS[day] for day in days)} {start // 60:02}:{start % 60:02}-{end // 60:02}:{end % 60:02}"
        for _ in range(10):
            moment = datetime(2027, 1, 4, tzinfo=UTC) + timedelta(minutes=(minute := dice.randrange(7 * 1440)))
            expected = any((minute - 1440 * day - start) % (7 * 1440) < length for day in days)
            assert passes(text, moment.isoformat(), "UTC") == expected, (text, moment)


@pytest.mark.parametrize(
    "text",
    [
        "sometimes",
        "Mo-Fr 7-19 please",
        'Mo-Fr 07:00-19:00 "by appointment"',
        "Mo-Fr 07:00-19:00 unknown",
        "sunrise-sunset",
        "Mo-Fr 07:00+",
        "Mo 07:00-19:00/01:30",
        "Mo-Fr 07:00-19:00 || 24/7",
        "Mo-Fr 07:00-19:00; SH off",
        "24/7; Feb 30 off",
        "24/7; PH off",
    ],
)
def test_hours_that_do_not_say_plainly_when_a_door_opens_are_refused(text):
    with pytest.raises(BadRequestError, match=r"^hours: "):
        checked(text, None)


def test_any_text_is_refused_or_can_be_asked():
    dice, taken = random.Random(1), 0
    words = [*DAYS, "PH", "Jan", "Feb 29", "Dec 31", "2027", "9999", "week 53", "easter", "-1 day", "+2 days", "[1]"]
    words += ["[-1]", "00:00", "24:00", "48:00", "22:00-06:00", "off", "open", "24/7", *"-,;: "]
    for _ in range(3000):
        try:
            hours = checked(dice.choice(["", " "]).join(dice.choices(words, k=dice.randint(1, 5))), "DE")
        except BadRequestError:
            continue
        taken += 1
        for opens, closes in hours.periods(datetime(2027, 12, 27), 7):
            assert hours.include(opens) and opens < closes, hours
    assert taken > 100


def test_only_groups_shared_with_the_door_count():
    timetable = Timetable({"days": checked("07:00-19:00", None), "nights": checked("22:00-06:00", None)}, "UTC")

    def denied(groups, door):
        found = verdict(Record(1, "ada", groups), Door(door), FINGER, at("2027-01-05T12:00:00Z"), timetable)
        return found.denied if found else "nobody"

    assert denied(("days", "nights"), frozenset(["nights"])) == "outside_hours"
    assert denied(("gym", "nights"), frozenset(["days", "nights"])) == "outside_hours"
    assert denied(("nights",), None) == "outside_hours"
    assert denied(("days", "nights"), None) is denied(("gym", "nights"), None) is denied((), None) is None
    assert denied((), frozenset(["days"])) == "nobody"


def test_a_clock_in_doubt_closes_only_groups_with_hours():
    noon, timetable = at("2027-01-05T12:00:00Z"), Timetable({"days": checked("07:00-19:00", None)}, "UTC")
    jumped = noon._replace(passed=noon.passed - 40_000, believed=noon.believed - 40_000)
    assert verdict(Record(1, "ada", ("days",)), Door(), FINGER, jumped, timetable).denied == "outside_hours"
    assert verdict(Record(1, "ada", ("guards",)), Door(), FINGER, jumped, timetable).denied is None
