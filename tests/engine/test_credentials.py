"""Cards and PINs at a door, and people who have no prints."""

import itertools
from dataclasses import replace
from unittest.mock import patch

import apsw
import pytest

from edged import Engine
from edged.access import pin_locks, pins
from edged.access.pins import is_pin
from edged.gallery.change import Change
from edged.gallery.store import cards as card_index
from edged.service.admission.miss_budgets import ALLOWANCE
from edged.service.principal import LOCAL, Principal
from tests.support.stores import damage_print

PIN = "804571"
NOBODY = {"match": None}


@pytest.fixture
def site(engine, prepared, monkeypatch):
    monkeypatch.setattr(pins, "COST", 2)
    engine.call("store", subject="ada", prints=[prepared(1) | {"finger": 2}], cards=["A1"], pin=PIN, groups=["lab"])
    engine.call("store", subject="bob", prints=[prepared(2)], cards=["B2"], groups=["lab"])
    engine.enroll("worn", cards=["C3"], pin=PIN, groups=["lab"])
    engine.enroll("gym rat", cards=["G4"], pin=PIN, groups=["gym"])
    return engine


def who(reply):
    return reply["match"] and reply["match"]["subject"]


def last(site, **filters):
    return site.events(latest=True, limit=1, **filters)["events"][0]


@pytest.mark.parametrize("accepted", ["finger", "card", "card+pin", "card+finger", "finger+pin", "card+finger+pin"])
def test_only_a_whole_and_right_combination_passes(site, acting, impression, accepted):
    door = acting("scanner", ["lab"], factors=(accepted,), exempt=True)
    choices = (None, "A1", "B2", "Z9"), (None, 1, 2, 7), (None, PIN, "0000")
    for card, finger, pin in filter(any, itertools.product(*choices)):
        owners = {{"A1": "ada", "B2": "bob", 1: "ada", 2: "bob"}.get(each) for each in (card, finger) if each}
        owner = owners.pop() if len(owners) == 1 else None
        proved = {"card": card, "finger": finger, "pin": pin == PIN and owner == "ada"}
        expected = owner if all(proved[factor] for factor in accepted.split("+")) else None
        assert who(door.admit(finger and impression(finger, 1), card=card, pin=pin)) == expected, (card, finger, pin)


def test_an_older_door_stays_shut_and_is_told_what_would_do(site, acting, impression):
    vault = acting("scanner", factors=("card+finger", "card+pin"))
    assert vault.verify("ada", impression(1, 1)) == {"verified": False, "denied": "more_needed", "needs": ["card"]}
    assert (who(reply := vault.identify(impression(1, 1))), reply["denied"]) == (None, "more_needed")
    assert vault.admit(card="A1") == {**NOBODY, "denied": "more_needed", "needs": ["finger", "pin"]}


def test_a_scanner_learns_nothing_of_a_card_that_does_not_pass(site, acting, impression):
    site.enroll("leaver", cards=["L5"], pin=PIN, groups=["lab"], suspended=True)
    cards = ("Z9", "G4", "L5", "B2", "C3")
    keypad = acting("scanner", ["lab"], factors=("card+pin", "card+finger"))
    answers = {
        repr(
            [keypad.admit(card=card), keypad.admit(impression(7), card=card)]
            + [keypad.admit(card=card, pin="1") for _ in range(6)]
        )
        for card in cards
    }
    assert len(answers) == 1 and "locked" in answers.pop()
    reader = acting("scanner", ["lab"], factors=("card",))
    assert [reader.admit(card=card) for card in cards[:3]] == [NOBODY] * 3
    reasons = [(event.get("subject"), event["reason"]) for event in site.events(latest=True, limit=3)["events"]]
    assert reasons == [(None, "unknown_card"), ("gym rat", "other_group"), ("leaver", "suspended")]
    assert who(acting("scanner", ["gym"], factors=("card+pin",)).admit(card="G4", pin=PIN)) == "gym rat"


def test_a_scanner_cannot_tell_a_held_card_by_how_long_its_lock_is_kept(site, acting, monkeypatch):
    monkeypatch.setattr(pin_locks, "MOST_CARDS", 3)
    keypad, cards = acting("scanner", ["lab"], factors=("card+pin",)), ("C3", "Z9")
    for card in (*cards * 5, "1", "2", "3"):
        keypad.admit(card=card, pin="0000")
    held, unknown = ([keypad.admit(card=card, pin=PIN) for _ in range(6)] for card in cards)
    assert held == unknown and not any(map(who, held))
    assert {event["reason"] for event in site.events(subject="worn", latest=True, limit=6)["events"]} == {"locked"}


def test_a_scanner_cannot_tell_that_two_cards_have_one_holder(site, acting):
    site.update("worn", cards=["C3", "C4"])
    keypad = acting("scanner", ["lab"], factors=("card+pin",))
    for _ in range(5):
        keypad.admit(card="C3", pin="0000")
    assert keypad.admit(card="C4", pin=PIN) == NOBODY
    assert site.admit(card="C4", pin=PIN, factors=["card+pin"])["denied"] == "locked"


def test_a_scanner_cannot_tell_a_card_whose_record_is_damaged(site, acting, refused, impression, monkeypatch):
    def holders(database, card):
        if card == "A1":
            raise apsw.CorruptError("A record is not the one that was last stored.")
        return []

    monkeypatch.setattr(card_index, "holders", holders)
    for factors in (("card",), ("card+pin", "card+finger")):
        door = acting("scanner", ["lab"], factors=factors)
        for shown in ({}, {"pin": PIN}, {"prints": impression(1, 1)}):
            assert door.admit(card="Z9", **shown) == door.admit(card="A1", **shown)
            assert last(site)["reason"] in ("damaged", "more_needed")
    assert refused(site.admit, card="A1", factors=["card"]) == ("storage", "damaged")


def test_a_card_does_not_get_round_a_suspension_whose_print_is_damaged(site, data, prepared, refused):
    site.call("store", subject="robert", prints=[prepared(2, 2)], allow_duplicate=True, suspended=True)
    site.close()
    damage_print(data, "robert")
    with Engine(data) as again:
        assert refused(again.admit, card="B2", factors=["card"]) == ("storage", "damaged")
        reader = Principal("reader", "scanner", factors=("card",))
        answers = [again.service.call(reader, {"op": "admit", "card": card}).result() for card in ("B2", "A1")]
        assert list(map(who, answers)) == [None, "ada"]


def test_a_lock_outlasts_a_restart_spares_the_finger_and_can_be_lifted(site, data, impression):
    terms = {"card": "A1", "factors": ["finger", "card+pin"]}
    for guess in range(5):
        assert site.admit(pin=f"{guess:04}", **terms) == NOBODY
    site.close()
    with Engine(data) as again:
        assert again.admit(pin=PIN, **terms) == {**NOBODY, "denied": "locked"}
        assert "pin_locked_until" in again.get("ada")
        assert who(again.admit(impression(1, 1), pin="0000", **terms)) == "ada"
        assert "pin_locked_until" not in again.unlock_pin("ada")
        assert who(again.admit(pin=PIN, **terms)) == "ada"


def test_a_pin_is_in_no_reply_or_event_and_a_card_in_no_event(site, refused):
    replies = [
        site.update("bob", pin=PIN),
        site.list(records=True),
        site.admit(card="B2", pin=PIN, factors=["card+pin"]),
    ]
    assert replies[0]["has_pin"] and not site.update("bob", pin=None)["has_pin"]
    for bad in (f"{PIN}x", "123", PIN * 3, int(PIN)):
        with pytest.raises(Exception, match=r"^pin: ") as caught:
            site.update("bob", pin=bad)
        replies.append(caught.value.message)
    events = [event | {"time": "", "subject_id": ""} for event in site.events()["events"]]
    assert PIN not in repr([replies, events]) and "B2" not in repr(events)
    assert last(site, operation="update", outcome="ok")["changes"] == {"pin": None}
    assert refused(site.add_key, "pad", token=True, factors=["pin"]) == ("bad_request", "invalid_field")


def test_a_change_made_while_a_pin_is_checked_counts(site, monkeypatch):
    def slowly(pin, pin_hash):
        site.update("worn", cards=[])
        return is_pin(pin, pin_hash)

    monkeypatch.setattr(pin_locks, "is_pin", slowly)
    assert site.admit(card="C3", pin=PIN, factors=["card+pin"]) == NOBODY


def test_a_device_cannot_choose_its_terms(site, acting, refused, impression):
    door = acting("scanner")
    assert refused(door.admit, card="A1", factors=["card"]) == ("forbidden", "role")
    assert refused(door.call, "admit", card="A1", prints=[{"data": impression(7)}], fmr=0.5) == (
        "forbidden",
        "threshold",
    )


def test_a_card_has_one_holder(site, acting, refused, prepared):
    assert (
        refused(site.update, "bob", cards=[" A1"]) == refused(site.enroll, "cy", cards=["A1"]) == ("duplicate", "card")
    )
    batch = [{"subject": name, "prints": [], "cards": [card]} for name, card in (("d", "1"), ("e", "2"), ("f", "1"))]
    assert site.call("store_many", subjects=batch) == {"stored": 2}
    assert site.call("store_many", subjects=batch[2:]) == {"stored": 0}
    with pytest.raises(Exception, match="held in another group"):
        acting("enroller", ["gym"]).update("gym rat", cards=["A1"])
    site.remove("ada")
    site.update("bob", cards=["A1"])
    assert [site.list(card=card)["subjects"] for card in ("A1", "B2")] == [["bob"], []]


def test_a_card_opens_nothing_for_two_holders_nor_for_one_whom_only_the_index_names(site):
    gallery = site.service.gallery
    with gallery.transaction() as transaction:  # as on a fleet's door, while a card changes hands
        transaction.commit(Change(records=[replace(gallery.named("bob"), cards=("A1", "B2"))]))
    assert site.admit(card="A1", factors=["card"]) == NOBODY
    with patch.object(card_index, "change"):
        site.update("worn", cards=[])
    assert site.admit(card="C3", factors=["card"]) == NOBODY


def test_a_finger_shown_with_an_unknown_card_is_a_miss(site, acting, impression):
    acting("scanner", name="front", factors=("card+finger",)).admit(impression(7), card="Z9")
    assert site.service.miss_budgets.of("front").left < ALLOWANCE - 0.5


def test_a_scanner_that_is_lent_for_enrolment_still_takes_cards(site, acting, refused, impression):
    door = acting("scanner", name="front", factors=("card", "finger"))
    site.service.loans.lend("front", LOCAL)
    assert who(door.admit(card="A1")) == "ada"
    assert refused(door.admit, impression(1, 1)) == ("forbidden", "enrolling")


def test_a_confined_key_neither_reads_nor_sets_what_opens_other_doors(site, acting, refused):
    site.update("ada", groups=["gym", "lab"])
    boss = acting("operator", ["gym"])
    assert "cards" not in boss.get("ada") and boss.list(card="A1")["subjects"] == []
    attempts = [refused(boss.update, "ada", **each) for each in ({"cards": ["A1"]}, {"pin": PIN}, {"duress_finger": 2})]
    assert {*attempts, refused(boss.unlock_pin, "ada"), refused(boss.set_group, "lab", None)} == {
        ("forbidden", "group")
    }


def test_a_card_does_not_get_round_the_suspension_of_a_second_record(site, prepared):
    site.call("store", subject="robert", prints=[prepared(2, 2)], allow_duplicate=True, suspended=True)
    assert site.admit(card="B2", factors=["card"])["denied"] == "suspended"


def test_a_duress_finger_opens_the_door_as_usual_and_raises_an_alert(site, acting, prepared, impression):
    assert "raises no alert yet" in site.update("ada", duress_finger=7)["notices"][0]
    site.call("store", subject="ada", mode="add", prints=[prepared(3) | {"finger": 7}, prepared(3, 2)])
    door = acting("scanner", name="front")
    usual = door.admit(impression(1, 1))
    assert "duress" not in last(site) and site.summary()["attention"] == []
    for number in (0, 2):  # the second matches the print that has no position
        assert door.admit(impression(3, number)).keys() == usual.keys()
        assert (last(site)["outcome"], last(site)["duress"], last(site)["factors"]) == ("match", True, ["finger"])
    assert door.verify("ada", impression(3, 1)) == {"verified": True}
    assert site.service.journal.duress_presses == 3
    assert site.summary()["attention"][0]["message"].startswith("ada pressed their duress finger at front")
    site.merge("ada", "worn")
    assert site.summary()["attention"][0]["message"].startswith("worn pressed")


def test_a_duress_finger_raises_the_alert_at_another_groups_door(site, acting, prepared, impression, eventually):
    site.call("store", subject="ada", mode="add", duress_finger=7, prints=[prepared(3) | {"finger": 7}])
    door = acting("scanner", ["vault"])
    assert not any(door.identify(impression(finger, 1))["match"] for finger in (1, 3))
    assert eventually(lambda: len(site.events(operation="outsider")["events"]) == 2)
    assert [event.get("duress") for event in site.events(operation="outsider")["events"]] == [None, True]


def test_a_duress_finger_counts_beside_a_finger_that_matches_better(site, acting, prepared, impression):
    site.call("store", subject="ada", mode="add", duress_finger=7, prints=[prepared(3) | {"finger": 7}])
    door, both = acting("scanner"), [impression(1, 0), impression(3, 1)]
    assert door.admit(both)["match"]["finger"] == 2 and last(site).get("duress")
    assert site.verify("ada", both)["verified"] and last(site).get("duress")
    assert who(door.admit([impression(1, 1), impression(1, 2)])) == "ada" and "duress" not in last(site)


def test_prints_come_later_and_go_earlier_than_the_record(site, impression, refused):
    assert site.list(without_prints=True)["subjects"] == ["gym rat", "worn"]
    assert refused(site.enroll, "worn", impression(4)) == ("exists", "name_in_use")
    assert (
        refused(site.enroll, "cy", [])
        == refused(site.enroll, "bob", mode="replace_all")
        == ("bad_request", "invalid_field")
    )
    site.enroll("worn", impression(4), mode="add")
    assert who(site.identify(impression(4, 1))) == "worn"
    assert site.remove("worn", prints_only=True) == site.remove("ada", finger=2) == {"removed": 1}
    assert len(site.service.shared.recent_presses) == 0
    assert who(site.identify(impression(4, 2))) is None
    assert site.list(without_prints=True, group="lab")["subjects"] == ["ada", "worn"]
    assert who(site.admit(card="C3", pin=PIN, factors=["card+pin"])) == "worn"
    assert len(site.events(subject="worn", operation="enroll", outcome="ok")["events"]) == 2


def test_a_gallery_of_people_without_prints_knows_no_finger(engine, impression):
    engine.enroll("worn", groups=["lab"])
    assert who(engine.identify(impression(1))) is who(engine.admit(impression(1), groups=["lab"])) is None
    assert not engine.verify("worn", impression(1))["verified"]
