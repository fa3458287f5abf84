"""What the journal says of a person."""

import io

import pytest
from PIL import Image

from edged.service.keys import token_identity


@pytest.fixture
def site(engine, prepared):
    engine.call("store", subject="ada", prints=[prepared(1) | {"finger": 2}], groups=["lab"], details={"badge": "1"})
    engine.call("store", subject="bob", prints=[prepared(2)], groups=["gym"])
    return engine


def history(site, subject, *fields):
    return [tuple(map(event.get, fields)) for event in site.events(subject=subject)["events"]][1:]


def test_a_change_is_told_from_what_to_what_and_nothing_personal_is_kept(site, acting):
    site.update("ada", suspended=True, valid_until="2031-01-01T00:00:00Z")
    site.update("ada", suspended=False, groups=["gym", "lab"])
    site.update("ada", rename="ida", details={"badge": "2"}, cards=["A1"])
    assert history(site, "ida", "changes") == [
        ({"suspended": [False, True], "valid_until": [None, "2031-01-01T00:00:00Z"]},),
        ({"suspended": [True, False], "groups": [["lab"], ["gym", "lab"]]},),
        ({"name": None, "details": None, "cards": None},),
    ]
    site.update("ida", groups=["gym"])
    assert acting("operator", ["gym"]).events(latest=True, limit=1)["events"][0]["changes"] == {"groups": [["gym"]] * 2}


def test_a_merge_names_no_wrong_person_and_says_what_it_dropped(site):
    leaving = site.update("bob", details={"badge": "2", "floor": "3"}, valid_until="2031-01-01T00:00:00Z", cards=["B"])
    reply = site.merge("bob", "ada")
    assert reply["dropped"] == {"details": {"badge": "2"}, "valid_until": "2031-01-01T00:00:00Z"}
    assert (reply["details"], reply["cards"]) == ({"badge": "1", "floor": "3"}, ["B"])
    assert history(site, "ada", "op", "other", "other_id")[-1] == ("merge", None, leaving["id"])


def test_a_history_has_views_poor_presses_and_events_of_others(site, acting, impression, refused):
    Image.new("L", (300, 300), 255).save(blank := io.BytesIO(), "PNG")
    acting("enroller", name="desk").get("ada")
    refused(acting("scanner").verify, "ada", blank.getvalue())
    refused(site.enroll, "twin", impression(1, 1))
    site.identify(impression(1, 1))
    assert history(site, "ada", "op", "outcome", "other", "finger") == [
        ("get", "ok", None, None),
        ("verify", "poor_quality", None, None),
        ("enroll", "duplicate", "ada", None),
        ("identify", "match", None, 2),
    ]


def test_somebody_at_another_groups_door_is_named_in_the_journal_alone(site, acting, impression, eventually):
    lab = acting("scanner", ["lab"], name="lab")
    stranger, outsider = lab.identify(impression(7)), lab.identify(impression(2, 1))
    assert outsider.keys() == stranger.keys() and not outsider["match"]
    assert eventually(lambda: history(site, "bob", "op", "device", "reason")) == [("outsider", "lab", "other_group")]
    assert len(site.events(operation="outsider")["events"]) == 1
    assert site.summary()["outcomes"] == {"no_match": 2}
    assert acting("operator", ["lab"]).events(operation="outsider")["events"] == []


def test_a_revoked_device_is_known_by_its_name(site):
    identity = token_identity(site.add_key("gate", token=True)["token"])
    site.revoke_key("gate")
    assert site.service.principal(identity, "token") is None and site.keys()["devices"] == []
    assert [event["reason"] for event in site.events(device="gate")["events"]] == ["revoked"]


def test_a_keys_change_says_from_what_to_what(site):
    site.add_key("gate", token=True, groups=["lab"])
    site.update_key("gate", groups=None, factors=["card"])
    (event,) = site.events(operation="update_key")["events"]
    assert event["note"] == "gate: groups lab → everybody; factors finger → card"
