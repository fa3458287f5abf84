"""Two records of one finger, and the threshold of a small site."""

from dataclasses import replace

import pytest

from edged import Engine
from edged.api.settings import Settings
from edged.engine.search import holders
from edged.index.policy import POLICY


@pytest.fixture(params=["all matched", "searched"])
def site(engine, prepared, monkeypatch, request):
    """bob of the vault is robert at the gym, where he has a second finger too."""
    if request.param == "searched":
        monkeypatch.setattr(holders, "POLICY", replace(POLICY, most_matched_unsearched=0))
    engine.call("store", subject="bob", prints=[prepared(1) | {"finger": 2}], groups=["vault"])
    roberts = [prepared(1, 2) | {"finger": 3}, prepared(2) | {"finger": 7}]
    engine.call("store", subject="robert", prints=roberts, groups=["gym"], allow_duplicate=True)
    engine.call("store", subject="ada", prints=[prepared(3)], groups=["gym"])
    engine.call("store", subject="somebody else", prints=[prepared(4)], suspended=True)
    return engine


def test_a_suspension_follows_the_finger_to_every_door(site, acting, impression):
    gym = acting("scanner", ["gym"])
    presses = [{"data": impression(1, 1), "finger": 3}, impression(2, 1)]
    assert [gym.identify(press)["match"]["subject"] for press in presses] == ["robert"] * 2
    site.update("bob", suspended=True)
    for press in presses:
        assert (gym.identify(press)["match"], gym.identify(press)["denied"]) == (None, "suspended")
        assert gym.verify("robert", press) == {"verified": False, "denied": "suspended"}
    assert gym.identify(impression(3, 1))["match"]["subject"] == "ada"
    event = site.events(outcome="denied", latest=True, limit=1)["events"][0]
    assert (event["subject"], event["other"], event["reason"]) == ("robert", "bob", "suspended")
    assert site.verify("robert", presses[1])["denied_as"] == "bob"
    assert acting("examiner", ["gym"]).verify("robert", presses[1])["denied_as"] is None
    site.update("bob", suspended=False)
    assert gym.verify("robert", presses[0]) == {"verified": True}


def test_the_suspended_are_known_after_a_restart(site, data, impression):
    site.update("bob", suspended=True)
    site.close()
    with Engine(data) as again:
        assert again.verify("robert", impression(1, 1))["denied"] == "suspended"
        assert again.list(records=True)["groups"] == {"gym": 2, "vault": 1}


def test_a_press_of_the_suspended_finger_is_denied_though_the_two_records_are_unlike(site, impression):
    site.update("bob", suspended=True)
    assert site.verify("ada", [impression(3, 1), impression(1, 1)])["denied"] == "suspended"


def test_somebody_who_was_settled_to_be_another_person_is_not_denied(site, impression):
    site.update("bob", suspended=True)
    site.call("settle", subject="bob", other="robert")
    assert site.verify("robert", impression(1, 1))["verified"]


@pytest.mark.parametrize("dates", [{"valid_until": "2020-01-01T00:00:00Z"}, {"valid_from": "2999-01-01T00:00:00Z"}])
def test_a_record_that_is_out_of_date_does_not_lock_out_a_valid_one(site, impression, dates):
    site.update("bob", **dates)
    assert site.identify(impression(1))["match"]["subject"] == "robert"
    assert site.identify(impression(1), groups=["vault"])["match"] is None
    site.call("settle", subject="bob", other="robert")
    assert site.identify(impression(1))["match"] is None  # bob does not get in as his look-alike


def test_identify_accepts_no_less_than_verify_unless_an_operator_states_a_rate(engine, data, acting, impression):
    engine.enroll("ada", impression(1))
    press = impression(1, 1)
    assert engine.identify(press)["threshold"] == engine.verify("ada", press)["threshold"] == pytest.approx(50)
    assert engine.identify(press, fpir=0.001)["threshold"] == pytest.approx(30)
    assert acting("examiner").identify(press, fpir=0.001)["threshold"] == pytest.approx(50)
    assert acting("examiner").identify(press, fpir=1e-7)["threshold"] == pytest.approx(70)
    engine.close()
    for setting, least in (({"fpir": 0.01}, 20), ({"fpir": 0.0001}, 50), ({"fmr": 1e-6}, 60)):
        with Engine(Settings(data, **setting)) as again:
            assert again.identify(press)["threshold"] == pytest.approx(least)
