"""A stolen scanner key's chances, and an honest door's freedom from the guard against it."""

import random

from edged import Engine
from edged.api.fields import DAY
from edged.api.wire import DEFAULT_FPIR, DEFAULT_RATE
from edged.service.admission.miss_budgets import ALLOWANCE, MissBudget
from tests.support.galleries import Acting


def false_matches_in_a_day(pause, own_finger=False):
    budget = MissBudget()
    expected = 0
    for _ in range(round(DAY / pause)):
        expected += DEFAULT_FPIR * budget.strictness
        budget.miss()
        if own_finger:
            budget.match(1)
        budget.rest(pause)
    return expected


def test_a_thief_expects_less_than_one_false_match_a_day_at_any_pace():
    assert false_matches_in_a_day(1 / DEFAULT_RATE) < 0.31
    assert max(false_matches_in_a_day(pause) for pause in (5, 60, 300)) < 0.31
    assert false_matches_in_a_day(5, own_finger=True) < 0.71


def test_a_door_that_misses_one_press_in_twenty_is_never_tightened():
    dice, budget = random.Random(0), MissBudget()
    for _ in range(100_000):
        budget.miss() if dice.random() < 0.05 else budget.match(dice.randrange(50))
        assert budget.strictness == 1


def thresholds(engine, device):
    return [event["threshold"] for event in engine.events(device=device)["events"] if "threshold" in event]


def test_misses_raise_one_keys_threshold_across_a_restart(engine, acting, data, impression):
    engine.enroll("ada", impression(1))
    for device in (acting("scanner", name="stolen"), acting("scanner", name="visitors", exempt=True)):
        for _ in range(40):
            assert device.identify(impression(2))["match"] is None
    stolen = thresholds(engine, "stolen")
    assert set(stolen[:30]) == set(thresholds(engine, "visitors")) == {stolen[0]}
    assert stolen[-1] > stolen[0] + 1
    engine.close()
    with Engine(data) as again:
        assert Acting(again, "scanner", name="stolen").identify(impression(1, 1))["match"]["subject"] == "ada"
        assert thresholds(again, "stolen")[-1] > stolen[0] + 1


def test_a_strangers_print_beside_an_enrolled_one_counts_as_a_miss(engine, acting, impression, monkeypatch):
    monkeypatch.setattr("edged.service.admission.miss_budgets.REFUNDS_A_DAY", 0)
    engine.enroll("ada", impression(1))
    door = acting("scanner")
    door.identify([impression(1, 1), impression(1, 2)])
    assert engine.service.miss_budgets.of("device").left == ALLOWANCE
    door.identify([impression(1, 1), impression(2)])
    assert engine.service.miss_budgets.of("device").left < ALLOWANCE - 0.9
