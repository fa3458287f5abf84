"""Groups' hours at a door, their explanation, and groups' names."""

from datetime import UTC, datetime, timedelta

import pytest

from edged import Engine
from edged.api.settings import Settings


@pytest.fixture
def engine(data):
    with Engine(Settings(data, timezone="Europe/Berlin")) as engine:
        yield engine


@pytest.fixture
def site(engine, prepared):
    engine.call("store", subject="ada", prints=[prepared(1)], groups=["lab"], cards=["A1"])
    engine.call("store", subject="bob", prints=[prepared(2)], groups=["gym", "lab"])
    engine.add_key("lab-door", token=True, groups=["lab"])
    return engine


def test_every_way_in_obeys_the_hours_also_after_a_restart(site, acting, data, impression):
    site.set_group("lab", "off")
    door = acting("scanner", ["lab"], factors=("finger", "card"))
    press = impression(2, 1)
    assert {each["denied"] for each in (door.identify(press), door.verify("bob", press), door.admit(press))} == {
        "outside_hours"
    }
    assert door.admit(card="A1") == {"match": None}
    assert acting("scanner").identify(press)["match"]["subject"] == "bob"
    site.close()
    with Engine(data) as again:
        assert again.identify(impression(1, 1))["denied"] == "outside_hours"
        again.set_group("lab", None)
        assert again.identify(impression(1, 1))["match"]
        told = [(event["note"], event["changes"]) for event in again.events(operation="set_group")["events"]]
    assert told == [("lab", {"hours": [None, "off"]}), ("lab", {"hours": ["off", None]})]


def test_a_record_outside_its_hours_does_not_lock_out_another_of_the_same_finger(site, prepared, impression):
    site.call("store", subject="ada at the gym", prints=[prepared(1, 2)], groups=["gym"], allow_duplicate=True)
    site.set_group("lab", "off")
    assert site.identify(impression(1))["match"]["subject"] == "ada at the gym"


def test_the_reply_shows_the_week_and_bad_hours_change_nothing(site, refused):
    reply = site.set_group("lab", "22:00-06:00; PH 22:00-06:00")
    assert (reply["zone"], reply["country"], reply["size"]) == ("Europe/Berlin", "DE", 2)
    assert {(opens[11:], closes[11:]) for opens, closes in reply["week"]} >= {("22:00", "06:00"), ("00:00", "06:00")}
    attempts = refused(site.set_group, "lab", "sometimes"), refused(site.call, "set_group", group="lab")
    assert {*attempts, refused(site.set_group, "lab", "PH off", country="XX")} == {("bad_request", "invalid_field")}
    assert [(each["group"], each["hours"]) for each in site.groups()["groups"]] == [
        ("gym", None),
        ("lab", reply["hours"]),
    ]


def test_leaving_the_last_group_says_that_no_hours_hold(site):
    site.set_group("lab", "off")
    assert "no hours hold" in site.update("ada", groups=[])["notices"][0]


def test_explain_names_the_rule(site, refused):
    def explained(subject="ada", device="lab-door", at="2031-01-07T10:00:00+01:00"):
        reply = site.explain(subject, device, at=at)
        return reply["passes"], reply["denied"], reply["rule"]

    assert explained() == (True, None, "They are in 'lab', which has no hours.")
    site.set_group("lab", "Mo-Fr 07:00-19:00")
    assert explained() == (True, None, "'lab' is within its hours, Mo-Fr 07:00-19:00.")
    assert explained(at="2031-01-07T18:00:00Z") == (
        False,
        "outside_hours",
        "'lab' is outside its hours, Mo-Fr 07:00-19:00.",
    )
    site.add_key("gym-door", token=True, groups=["gym"], factors=["card+finger"])
    assert explained(device="gym-door") == (False, None, "They are in none of the key's groups: gym.")
    assert explained("bob", "gym-door") == (False, "more_needed", "The key accepts card+finger, and they have no card.")
    site.update("ada", valid_until="2030-01-01T00:00:00Z")
    assert explained() == (False, "expired", "Their record ends at 2030-01-01 01:00.")
    assert refused(site.explain, "ada", "no-door") == ("not_found", "no_device")


def test_explain_knows_a_locked_pin(site):
    site.enroll("worn", cards=["C3"], pin="1234")
    site.add_key("pad", token=True, factors=["card+pin"])
    for _ in range(5):
        site.admit(card="C3", pin="0000", factors=["card+pin"])
    assert site.explain("worn", "pad")["denied"] == "locked"
    assert site.explain("worn", "pad", at=datetime.now(UTC) + timedelta(hours=1))["passes"]


def test_a_look_alike_of_a_group_is_refused_everywhere(site, refused, impression):
    site.set_group("night-shift", "22:00-06:00")
    site.add_key("stores", token=True, groups=["stores"])
    attempts = [
        refused(site.enroll, "cy", groups=["Lab"]),
        refused(site.enroll, "cy", groups=["Stores"]),
        refused(site.enroll, "cy", groups=["new", "New"]),
        refused(site.update, "ada", groups=["Night shift"]),
        refused(site.set_group, "LAB", "off"),
        refused(site.add_key, "door", token=True, groups=["lab."]),
        refused(site.update_key, "lab-door", groups=["Gym"]),
        refused(site.identify, impression(1, 1), groups=["Lab"]),
    ]
    assert set(attempts) == {("bad_request", "similar_group")}
    batch = [{"subject": name, "prints": [], "groups": [name]} for name in ("yard", "Yard")]
    assert site.call("store_many", subjects=batch) == {"stored": 1}
    assert site.update_key("stores", groups=["Stores"])["groups"] == ["Stores"]
    assert site.enroll("cy", groups=["C", "C++"])["groups"] == ["C", "C++"]


def test_a_confined_key_frees_nobody_of_their_hours(site, acting, refused):
    site.set_group("lab", "off")
    foreman = acting("enroller", ["lab"])
    assert refused(foreman.update, "ada", groups=[]) == ("forbidden", "group")
    foreman.update("ada", groups=[], suspended=True)
    foreman.update("bob", groups=[])
    assert [site.get(name)["groups"] for name in ("ada", "bob")] == [[], ["gym"]]
