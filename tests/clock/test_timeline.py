"""The rules of time, on made-up readings."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edged.api.fields import DAY
from edged.clock import Timeline
from edged.clock.reading import Reading
from edged.clock.timeline import HOUR, SAVE_SECONDS, TOLERANCE

START = 1_800_000_000.0
YEAR = 365 * DAY


class Board:
    """A machine whose clock is out by `error`. It has been up for a day."""

    def __init__(self):
        self.true, self.error, self.uptime, self.boots = START, 0.0, DAY, 0
        self.timeline = Timeline.trusting(Reading("0", DAY, START))

    def run(self, seconds, error=None):
        self.true, self.uptime = self.true + seconds, self.uptime + seconds
        self.error = self.error if error is None else error
        self.timeline = self.timeline.advanced(Reading(str(self.boots), self.uptime, self.true + self.error))
        return self.timeline

    def reboot(self, off, error=None):
        self.true, self.uptime, self.boots = self.true + off, 0.0, self.boots + 1
        return self.run(30, error)


def test_a_clock_that_is_set_back_is_counted_past_also_after_a_reboot():
    board = Board()
    back = board.run(10, error=-20 * YEAR)
    assert (back.jump, back.now, back.earliest) == ("behind", START + 10, START + 10)
    assert board.run(30 * DAY).now == board.true
    before = board.true
    assert board.reboot(off=DAY).now == before + SAVE_SECONDS
    assert (board.run(5, error=0).jump, board.timeline.now) == (None, board.true)


def test_a_short_jump_ahead_leaves_nothing_behind():
    board = Board()
    ahead = board.run(1, error=8 * YEAR)
    assert (ahead.jump, ahead.now, ahead.earliest) == ("ahead", board.true + 8 * YEAR, board.true)
    assert board.run(6 * DAY).certain == board.true
    after = board.run(1, error=0)
    assert (after.jump, after.now, after.certain) == (None, board.true, board.true)


@pytest.mark.parametrize(("size", "lasting"), [(HOUR, HOUR), (10 * DAY, DAY), (8 * YEAR, 7 * DAY)])
def test_a_jump_is_accepted_once_it_has_lasted_and_can_still_be_corrected(size, lasting):
    board = Board()
    board.run(1, error=size)
    assert (board.run(lasting - 1).jump, board.timeline.certain) == ("ahead", board.true)
    assert (board.run(2).jump, board.timeline.certain) == (None, board.true + size)
    assert (board.run(DAY, error=0).jump, board.timeline.now) == (None, board.true)


def test_a_further_jump_does_not_profit_from_the_time_that_the_first_has_lasted():
    board = Board()
    board.run(1, error=HOUR)
    board.run(HOUR - 5)
    assert (board.run(10, error=8 * YEAR).jump, board.timeline.certain) == ("ahead", board.true + HOUR)


@pytest.mark.parametrize("has_battery", [True, False])
def test_a_weekend_switched_off_raises_no_alert_and_only_delays_erasure(has_battery):
    board = Board()
    board.reboot(off=60 * HOUR, error=0 if has_battery else -60 * HOUR)
    monday = board.run(60, error=0)
    assert (monday.jump, monday.earliest) == (None, board.true)
    assert monday.certain < START + HOUR
    assert board.run(6 * HOUR + 60).certain == board.true


def test_a_boot_into_the_far_future_is_doubted():
    board = Board()
    woken = board.reboot(off=60, error=8 * YEAR)
    assert (woken.jump, woken.certain, woken.earliest) == ("ahead", START, START)


def test_a_gallery_that_is_opened_for_a_moment_at_each_boot_still_gets_on():
    board = Board()
    for _ in range(10):
        board.reboot(off=DAY)
    assert board.true - board.timeline.certain < 3 * DAY


def test_a_small_step_back_is_waited_out():
    board = Board()
    times = [board.run(1, error=-100).now for _ in range(300)]
    assert times == sorted(set(times))
    assert (board.timeline.jump, times[-1]) == (None, board.true - 100)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.booleans(), st.floats(0, 100), st.sampled_from([0, -HOUR, -YEAR, YEAR, 9 * YEAR])), max_size=12
    )
)
def test_whatever_the_clock_does_for_minutes_time_neither_runs_back_nor_ahead(steps):
    board, reached, margin = Board(), START, TOLERANCE
    for reboots, seconds, error in steps:
        timeline = board.reboot(seconds, error) if reboots else board.run(seconds, error)
        margin += SAVE_SECONDS * reboots
        assert reached <= timeline.passed <= timeline.now
        assert max(timeline.certain, timeline.earliest) <= board.true + margin
        reached = timeline.passed


def test_a_wrong_time_from_the_boot_can_be_corrected_after_it_has_lasted():
    board = Board()
    board.reboot(off=2 * HOUR, error=8 * HOUR)
    assert board.run(2 * HOUR).certain == board.true + 8 * HOUR
    assert (board.run(1, error=0).jump, board.timeline.now) == (None, board.true)


@pytest.mark.parametrize("reboots", [True, False])
def test_a_correction_of_long_ago_is_not_taken_back(reboots):
    board = Board()
    board.run(1, error=60 * DAY)
    board.run(7 * DAY)
    reached = board.run(DAY if reboots else 8 * DAY).now
    back = board.reboot(off=1, error=0) if reboots else board.run(1, error=0)
    assert (back.jump, back.now > reached) == ("behind", True)


def test_another_machines_word_raises_the_time_or_confirms_the_clock():
    behind = Timeline.trusting(Reading("0", DAY, START - YEAR)).told(START)
    assert (behind.jump, behind.now, behind.told(START - YEAR).jump) == ("behind", START, None)
    set_back = Board().run(0, error=-3 * DAY).told(START - 3 * DAY)
    assert (set_back.jump, set_back.now) == ("behind", START)
    ahead = Board().run(0, error=YEAR)
    assert (ahead.told(START).jump, ahead.told(START + YEAR).certain) == ("ahead", START + YEAR)


def test_a_fortnight_switched_off_is_not_taken_back():
    board = Board()
    board.reboot(off=14 * DAY)
    board.run(3 * DAY)
    assert (board.run(1, error=-10 * DAY).jump, board.timeline.now) == ("behind", board.true)
