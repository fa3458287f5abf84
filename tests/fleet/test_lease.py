"""A lease under every way of setting the clock."""

import json

import pytest

from edged.api.fields import DAY
from edged.api.fleet import door_folder
from edged.clock import reading
from edged.clock.reading import Reading
from edged.fleet.replica import lease
from edged.fleet.replica.lease import Lease


class Machine:
    def __init__(self, data):
        door_folder(data).mkdir()
        self.data = data
        self.now = Reading("first", 100.0, 1.8e9)

    def start(self, epoch="epoch"):
        self.lease = Lease(self.data, "door", epoch, 7 * DAY)

    def run(self, days):
        self.now = Reading(self.now.boot, self.now.uptime + days * DAY, self.now.wall + days * DAY)
        self.lease.save()

    def set_clock(self, days):
        self.now = self.now._replace(wall=self.now.wall + days * DAY)

    def power_cut(self, clock_days):
        self.now = Reading(self.now.boot + "'", 20.0, self.now.wall + clock_days * DAY)
        self.start()
        self.lease.save()

    @property
    def decides(self):
        record = self.lease.stored()
        return bool(record) and not self.lease.has_lapsed(record)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = Machine(tmp_path)
    monkeypatch.setattr(reading, "read", lambda: machine.now)
    machine.start()
    assert not machine.decides
    machine.lease.renew(machine.now, None, None)
    machine.lease.save()
    return machine


RESTARTS = [lambda m: None, Machine.start, lambda m: m.power_cut(0)]


@pytest.mark.parametrize("restart", RESTARTS)
def test_setting_the_clock_back_gains_nothing(machine, restart):
    for _ in range(6):
        machine.set_clock(-30)
        machine.run(1.1)
        restart(machine)
        assert machine.decides
    machine.set_clock(-30)
    machine.run(0.5)
    restart(machine)
    assert not machine.decides


def test_time_switched_off_counts_and_a_lapse_is_not_undone(machine):
    machine.power_cut(6)
    assert machine.decides
    machine.power_cut(2)
    assert not machine.decides
    machine.set_clock(-8)
    machine.start()
    assert not machine.decides
    machine.lease.renew(machine.now, None, None)
    assert machine.decides


def test_a_clock_that_wakes_in_the_past_is_not_believed_until_it_is_put_right(machine):
    machine.power_cut(-0.03)
    assert machine.decides
    machine.power_cut(-10_000)
    machine.power_cut(0)
    assert not machine.decides
    machine.set_clock(10_001)
    assert machine.decides
    machine.run(6.1)
    assert not machine.decides


def test_a_lease_runs_from_the_question(machine):
    asked = machine.now
    machine.run(6)
    machine.lease.renew(asked, None, None)
    machine.run(1.1)
    assert not machine.decides


def test_a_restored_gallery_or_a_damaged_lease_must_be_proved_again(machine):
    saved = lease.LeaseRecord.path(machine.data).read_text()
    machine.start("another")
    assert not machine.decides
    lease.LeaseRecord.path(machine.data).write_text(saved[:-20])
    machine.start()
    assert not machine.decides


def lapses_after(machine, days):
    machine.run(days - 0.1)
    decided = machine.decides
    machine.run(0.2)
    return decided and not machine.decides


@pytest.mark.parametrize("jump", [3000, -9000, -30])
@pytest.mark.parametrize("before", RESTARTS)
@pytest.mark.parametrize("during", RESTARTS)
@pytest.mark.parametrize("after", RESTARTS)
def test_a_jump_that_is_corrected_leaves_the_lease_as_it_was(machine, jump, before, during, after):
    machine.run(2)
    before(machine)
    machine.set_clock(jump)
    machine.run(0.5)
    during(machine)
    machine.run(0.5)
    machine.set_clock(-jump)
    machine.lease.save(at_once=True)
    after(machine)
    assert lapses_after(machine, 4)


@pytest.mark.parametrize("before", RESTARTS)
def test_a_power_cut_may_be_what_corrects_the_clock(machine, before):
    before(machine)
    machine.set_clock(3000)
    machine.run(1)
    machine.power_cut(-3000 + 2)
    assert lapses_after(machine, 4)


def test_a_clock_that_wakes_years_ahead_is_not_believed_until_it_is_put_right(machine):
    machine.power_cut(3002)
    machine.power_cut(0)
    assert not machine.decides
    machine.set_clock(-3000)
    assert lapses_after(machine, 5)


@pytest.mark.parametrize("error", [3000, -9000])
@pytest.mark.parametrize("after", RESTARTS)
def test_a_proof_under_a_wrong_clock_outlasts_the_correction(machine, error, after):
    machine.set_clock(error)
    machine.lease.renew(machine.now, None, None)
    machine.set_clock(-error)
    machine.run(1)
    after(machine)
    assert lapses_after(machine, 6)


def test_uptime_overrules_a_step_ahead_only_once_the_clock_takes_it_back(machine):
    machine.set_clock(30)
    assert not machine.decides  # a virtual machine's uptime stands still while it is paused
    machine.set_clock(-30)
    assert lapses_after(machine, 7)


def test_time_switched_off_that_the_clock_learns_late_is_not_taken_back(machine):
    machine.power_cut(0)
    machine.set_clock(8)
    assert not machine.decides
    machine.set_clock(-8)
    assert not machine.decides


def test_a_clock_that_was_set_back_still_counts_time_switched_off(machine):
    machine.set_clock(-3)
    machine.run(1)
    machine.power_cut(4)
    assert lapses_after(machine, 2)


@pytest.mark.parametrize(("days", "decides"), [(0, True), (-9000, False)])
def test_a_lease_of_an_earlier_version_holds_if_the_clock_fits_it(machine, days, decides):
    machine.set_clock(days)
    saved = {"door": "door", "epoch": "epoch", "at": machine.now, "age": 0, "proved": 1.8e9, "not_before": 0}
    lease.LeaseRecord.path(machine.data).write_text(json.dumps(saved))
    machine.start()
    assert machine.decides == decides
