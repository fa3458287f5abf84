"""Records, groups, dates and merging."""

from datetime import UTC, datetime, timedelta

import pytest

from edged import Engine
from edged.api.errors import DuplicateError
from edged.engine.search import recognising


def who(reply):
    return reply["match"] and reply["match"]["subject"]


@pytest.fixture
def site(engine, prepared):
    """ada is in the lab, bao in the office, chidi in both and dee in neither. Their fingers are 1 to 4."""
    people = {"ada": ["lab"], "bao": ["office"], "chidi": ["lab", "office"], "dee": []}
    for finger, (name, groups) in enumerate(people.items(), 1):
        engine.call("store", subject=name, prints=[prepared(finger)], groups=groups, details={"badge": f"B-{finger}"})
    return engine


def test_an_update_keeps_what_is_absent_and_clears_what_is_nil(site, data):
    before = site.update("ada", valid_until="2031-01-08t17:00:00+01:00", suspended=True)
    assert (before["valid_until"], before["groups"]) == ("2031-01-08T16:00:00Z", ["lab"])
    after = site.update("ada", rename="ada king", details=None, suspended=None)
    assert after == before | {
        "subject": "ada king",
        "details": {},
        "suspended": False,
        "changed_at": after["changed_at"],
    }
    assert datetime.fromisoformat(after["changed_at"]) > datetime.fromisoformat(before["changed_at"])
    site.close()
    with Engine(data) as again:
        assert again.get("ada king") == after
        assert again.list()["subjects"] == ["ada king", "bao", "chidi", "dee"]


def test_slips_in_a_record_are_refused(site, refused):
    now = datetime.now(UTC)
    assert refused(site.update, "ada", rename="bao ") == ("exists", "name_in_use")
    assert refused(site.update, "ada", erase_at=now - timedelta(1))[0] == "bad_request"
    assert refused(site.update, "ada", valid_from=now, valid_until=now - timedelta(1))[0] == "bad_request"
    assert refused(site.update, "ada", valid_until=datetime.now())[0] == "bad_request"
    assert refused(site.update, "ada", groups="lab")[0] == "bad_request"


def test_enrolling_again_does_not_lift_a_suspension(site, prepared, refused):
    site.update("ada", suspended=True)
    assert site.call("store", subject="ada", prints=[prepared(1)])["suspended"]
    assert refused(site.call, "store", subject="ada", prints=[prepared(1)], suspended=False)[0] == "exists"
    assert site.call("store", subject="ada", prints=[prepared(1, 1)], mode="replace")["suspended"]


@pytest.mark.parametrize(
    ("change", "denied"),
    [
        ({"suspended": True}, "suspended"),
        ({"valid_until": "2020-01-01T00:00:00Z"}, "expired"),
        ({"valid_from": "2999-01-01T00:00:00Z"}, "not_yet_valid"),
    ],
)
def test_a_known_finger_that_is_not_allowed_opens_nothing(site, acting, impression, change, denied):
    site.update("ada", **change)
    door = acting("scanner")
    reply = door.identify(impression(1, 1))
    assert reply == {"match": None, "denied": denied, "quality": reply["quality"]}
    assert door.verify("ada", impression(1, 1)) == {"verified": False, "denied": denied}
    assert door.verify("ada", impression(2, 1)) == {"verified": False}  # a stranger does not learn of her state
    last = site.events(subject="ada", outcome="denied")["events"]
    assert [(event["op"], event["reason"]) for event in last] == [("identify", denied), ("verify", denied)]


def test_a_second_record_does_not_get_round_a_suspension(site, acting, impression):
    site.enroll("ada again", impression(1, 1), allow_duplicate=True)
    site.update("ada", suspended=True)
    assert acting("scanner").identify(impression(1, 1))["denied"] == "suspended"


@pytest.mark.parametrize("search", ["cascade", "exhaustive"])
def test_nor_do_more_records_than_a_search_lists(site, impression, search):
    for number in range(12):
        site.enroll(f"ada {number}", impression(1, 1), allow_duplicate=True)
    site.update("ada", suspended=True)
    reply = site.identify(impression(1, 1), search=search, limit=3)
    assert (reply["match"], reply["denied"], len(reply["candidates"])) == (None, "suspended", 3)


def test_every_subject_with_the_finger_is_reported_wherever_the_filters_put_them(site, impression):
    for number in range(1, 4):
        site.enroll(f"ada {number}", impression(1, number), allow_duplicate=True)
    for number in range(4, 8):
        default, thorough = (site.identify(impression(1, number), search=way) for way in ("cascade", "exhaustive"))
        assert default["candidates"][:4] == thorough["candidates"][:4]


def test_prints_of_two_people_are_refused(site, impression, refused):
    for options in ({}, {"search": "exhaustive"}, {"limit": 1}):
        assert refused(site.identify, [impression(1, 1), impression(2, 1)], **options) == ("mismatch", "several_people")
    assert who(site.identify([impression(1, 1), impression(9)])) == "ada"
    site.enroll("twin", [impression(1, 2), impression(9, 1)], allow_duplicate=True)
    assert who(site.identify([impression(1, 1), impression(9)])) == "twin"


def test_a_change_during_a_search_is_heeded(site, impression, monkeypatch):
    def search_then(change):
        def search(*arguments):
            monkeypatch.undo()
            found = recognising.search(*arguments)
            site.update("ada", **change)
            return found

        monkeypatch.setattr(recognising, "search", search)
        return site.identify(impression(1, 1), groups=["lab"])

    assert search_then({"suspended": True})["denied"] == "suspended"
    assert who(search_then({"suspended": False, "groups": ["office"]})) is None


def test_groups_confine_every_comparison_and_set_the_threshold(site, impression, refused):
    for search in ("cascade", "exhaustive"):
        assert who(site.identify(impression(1, 1), groups=["lab"], search=search)) == "ada"
        reply = site.identify(impression(1, 1), groups=["office"], search=search, fpir=0.001)
        assert {candidate["subject"] for candidate in reply["candidates"]} == {"bao", "chidi"}
        assert (reply["match"], reply["kept"]["gallery"], reply["threshold"]) == (None, 2, pytest.approx(33, abs=0.1))
    listed = site.candidates(impression(1, 1), hit_rate=1.0, groups=["office"])["candidates"]
    assert {candidate["subject"] for candidate in listed} == {"bao", "chidi"}
    assert site.identify(impression(1, 1), groups=["no such group"])["candidates"] == []
    assert refused(site.verify, "ada", impression(1, 1), groups=["office"])[0] == "not_found"
    assert site.list(group="lab")["subjects"] == ["ada", "chidi"]
    assert site.list(search="b-2")["subjects"] == ["bao"]


def test_nobody_outside_its_groups_exists_for_a_confined_key(site, acting, impression, refused):
    lab = acting("operator", ["lab"])
    assert (lab.info()["subjects"], lab.list()["subjects"]) == (2, ["ada", "chidi"])
    assert who(lab.identify(impression(2, 1))) is None
    for name in ("bao", "dee"):
        attempts = [
            refused(lab.get, name),
            refused(lab.update, name, groups=["lab"]),
            refused(lab.remove, name),
            refused(lab.merge, name, "ada"),
            refused(lab.merge, "ada", name),
            refused(lab.verify, name, impression(2, 1)),
            refused(lab.enroll, name, impression(9), mode="add"),
            refused(lab.events, subject=name),
            refused(lab.call, "templates", subject=name),
        ]
        assert set(attempts) == {("not_found", "no_subject")}
    assert refused(lab.identify, impression(2, 1), groups=["office"]) == ("forbidden", "group")
    assert refused(lab.list, group="office") == refused(lab.add_key, "mine", token=True) == ("forbidden", "group")
    assert {event.get("subject") for event in lab.events()["events"]} == {"ada", None}
    assert acting("scanner", ["lab"]).verify("bao", impression(2, 1)) == {"verified": False}


def test_an_enroller_works_within_its_groups(site, acting, impression, refused):
    desk = acting("enroller", ["lab"])
    assert desk.enroll("eve", impression(5))["groups"] == ["lab"]
    assert refused(desk.enroll, "fay", impression(6), groups=["office"]) == ("forbidden", "group")
    assert refused(acting("enroller", ["lab", "shop"]).enroll, "fay", impression(6)) == ("bad_request", "no_group")
    with pytest.raises(DuplicateError) as elsewhere:
        desk.enroll("fay", impression(2, 1))
    assert "bao" not in f"{elsewhere.value.message} {elsewhere.value.details}"
    with pytest.raises(DuplicateError, match="ada"):
        desk.enroll("fay", impression(1, 1))
    assert desk.update("chidi", groups=[])["groups"] == []
    assert site.get("chidi")["groups"] == ["office"]
    forbidden = [
        refused(desk.remove, "ada"),
        refused(desk.merge, "eve", "ada"),
        refused(desk.update, "ada", erase_at="2999-01-01T00:00:00Z"),
        refused(desk.enroll, "fay", impression(2, 1), allow_duplicate=True),
        refused(desk.identify, impression(1, 1)),
        refused(desk.call, "templates", subject="ada"),
    ]
    assert set(forbidden) == {("forbidden", "role")}


def test_a_merge_joins_prints_groups_and_history(site, impression, refused):
    site.identify(impression(2, 1))
    site.update("bao", suspended=True, details={"badge": "old", "desk": "7"})
    site.merge("dee", "bao")
    merged = site.merge("bao", "ada")
    assert (merged["groups"], merged["suspended"]) == (["lab", "office"], True)
    assert (merged["details"], len(merged["prints"])) == ({"badge": "B-1", "desk": "7"}, 3)
    assert site.list()["subjects"] == ["ada", "chidi"]
    assert site.identify(impression(4, 1))["candidates"][0]["subject"] == "ada"
    history = site.events(subject="ada")["events"]
    assert [event["op"] for event in history] == ["store"] * 3 + ["identify", "update", "merge", "merge", "identify"]
    assert {event["subject"] for event in history} == {"ada"}
    assert refused(site.merge, "ada", "ada ")[0] == "bad_request"


def test_two_people_with_one_position_are_not_merged(engine, impression, refused):
    for finger, name in enumerate(("ada", "bao"), 1):
        engine.enroll(name, {"data": impression(finger), "finger": 2})
    assert refused(engine.merge, "bao", "ada") == ("mismatch", "different_fingers")
    assert engine.info()["subjects"] == 2


def test_a_name_of_marks_alone_is_found_whatever_its_record_fills(engine, prepared):
    engine.call("store", subject="\u0301", prints=[prepared(1)])
    for letters in range(1, 40):
        assert engine.update("\u0301", groups=["g" * letters])["groups"] == engine.get("\u0301")["groups"]
