import math
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from edged.api.errors import (
    BadRequestError,
    DuplicateError,
    EdgedError,
    ExistsError,
    MismatchError,
    NotFoundError,
    PoorQualityError,
    TooLargeError,
)
from edged.engine.enrol import enrolment
from edged.engine.search import holders
from edged.extraction.extractor import extract
from edged.gallery.change import Change
from tests.support.stores import commit


def test_the_same_request_twice_stores_once(engine, impression):
    for mode, prints in (("new", [0, 0, 1]), ("add", [1, 2]), ("replace", [2])):
        request = [impression(1, number) for number in prints]
        assert engine.enroll("ada", request, mode=mode) == engine.enroll("ada", request, mode=mode) == engine.get("ada")
        assert engine.info()["prints"] == {"new": 2, "add": 3, "replace": 1}[mode]
    assert engine.info()["subjects"] == 1


def test_a_typing_slip_neither_merges_nor_makes_a_subject(engine, impression):
    engine.enroll("ada", impression(1))
    with pytest.raises(ExistsError):
        engine.enroll("ada", impression(2))
    for mode in ("add", "replace"):
        with pytest.raises(NotFoundError):
            engine.enroll("aad", impression(2), mode=mode)
    assert engine.info()["prints"] == 1


def test_replace_swaps_every_print(engine, impression):
    engine.enroll("ada", [impression(1), impression(2)])
    engine.enroll("ada", impression(3), mode="replace")
    assert [engine.verify("ada", impression(finger, 1))["verified"] for finger in (1, 2, 3)] == [False, False, True]


def test_all_prints_are_stored_or_none(engine, impression):
    blank = {"data": bytes(90_000), "width": 300, "height": 300}
    with pytest.raises(PoorQualityError):
        engine.enroll("ada", [impression(1), blank])
    assert engine.info()["prints"] == 0


@pytest.mark.parametrize("mode", ["new", "add", "replace"])
def test_a_finger_known_under_another_name_is_refused_at_any_position(engine, impression, mode):
    engine.enroll("ada", {"data": impression(1), "finger": 2})
    if mode != "new":
        engine.enroll("eve", impression(3))
    prints = [impression(2), {"data": impression(1, 1), "finger": 9}]
    with pytest.raises(DuplicateError) as refusal:
        engine.enroll("eve", prints, mode=mode)
    assert refusal.value.details == {"subject": "ada", "print": 1}
    engine.enroll("eve", prints, mode=mode, allow_duplicate=True)
    assert engine.verify("eve", impression(1, 2))["verified"]


def test_own_prints_do_not_hide_a_duplicate(engine, impression):
    engine.enroll("ada", impression(1))
    engine.enroll("eve", impression(1, 1), allow_duplicate=True)
    with pytest.raises(DuplicateError, match="ada"):
        engine.enroll("eve", {"data": impression(1, 1), "dpi": 500}, mode="add")


@pytest.mark.parametrize(
    ("subjects", "fingers", "code"), [(("ada", "eve"), (1, 1), "duplicate"), (("ada", "ada"), (1, 2), "exists")]
)
def test_of_two_racing_requests_one_wins(engine, impression, monkeypatch, subjects, fingers, code):
    both_have_searched = threading.Barrier(2, timeout=30)
    real_search = holders.closest

    def search_then_wait(*arguments, **options):
        found = real_search(*arguments, **options)
        both_have_searched.wait()
        return found

    def enroll(number):
        try:
            return engine.enroll(subjects[number], impression(fingers[number], number)) and "stored"
        except EdgedError as error:
            return error.code

    monkeypatch.setattr(holders, "closest", search_then_wait)
    with ThreadPoolExecutor(2) as threads:
        assert set(threads.map(enroll, (0, 1))) == {"stored", code}
    assert engine.info()["prints"] == 1


def test_two_fingers_at_one_position_are_a_mismatch(engine, impression):
    def at_two(finger, number=0):
        return {"data": impression(finger, number), "finger": 2}

    with pytest.raises(MismatchError, match="right index") as refusal:
        engine.enroll("ada", [at_two(1), at_two(1, 1), at_two(2)])
    assert refusal.value.details["print"] == 2
    engine.enroll("ada", [at_two(1), {"data": impression(2), "finger": 3}])
    with pytest.raises(MismatchError):
        engine.enroll("ada", at_two(2, 1), mode="add")
    assert len(engine.enroll("ada", at_two(1, 1), mode="add")["prints"]) == 3
    assert len(engine.enroll("ada", at_two(2, 1), mode="replace_all")["prints"]) == 1


def test_a_subject_has_a_limited_number_of_prints(engine, impression, monkeypatch):
    monkeypatch.setattr(enrolment, "MOST_ENROLLED", 2)
    engine.enroll("ada", [impression(1), impression(1, 1)])
    with pytest.raises(TooLargeError):
        engine.enroll("ada", impression(1, 2), mode="add")


def test_store_is_enroll_for_prepared_prints(engine, impression, prepared):
    assert engine.call("store", subject="ada", prints=[prepared(1)]) == engine.enroll("ada", impression(1))
    for template in (b"", bytes(4), prepared(2)["template"][:-1]):
        with pytest.raises(BadRequestError):
            engine.call("store", subject="bob", prints=[prepared(2) | {"template": template}])


def at(position, data):
    return {"data": data, "finger": position}


def positions(reply):
    return [held["finger"] for held in reply["prints"]]


def test_replacing_one_finger_never_erases_another_unasked(engine, impression, refused):
    engine.enroll("ada", [at(2, impression(1)), at(7, impression(2))])
    for press in (at(2, impression(1, 1)), impression(1, 1)):
        assert refused(engine.enroll, "ada", press, mode="replace") == ("exists", "would_lose")
    before = engine.get("ada")["prints"]
    after = engine.enroll("ada", at(2, impression(3)), mode="replace_fingers")["prints"]
    assert (after[0]["digest"] != before[0]["digest"], after[1:]) == (True, before[1:])
    assert [engine.verify("ada", impression(finger, 1))["verified"] for finger in (1, 2, 3)] == [False, True, True]
    assert positions(engine.enroll("ada", at(2, impression(3)), mode="replace_all")) == [2]


def test_one_finger_at_two_positions_is_refused(engine, impression, refused):
    same_finger = ("mismatch", "same_finger")
    assert refused(engine.enroll, "ada", [at(2, impression(1)), at(7, impression(1, 1))]) == same_finger
    engine.enroll("ada", at(2, impression(1)))
    for mode in ("add", "replace_fingers"):
        assert refused(engine.enroll, "ada", at(7, impression(1, 1)), mode=mode) == same_finger
    assert positions(engine.enroll("ada", at(7, impression(1, 1)), mode="replace_all")) == [7]


@pytest.mark.parametrize("odd", range(3))
def test_a_mismatch_blames_the_odd_press_wherever_it_comes(engine, impression, odd):
    presses = [at(2, impression(1, number)) for number in range(2)]
    presses.insert(odd, at(2, impression(2)))
    with pytest.raises(MismatchError) as refusal:
        engine.enroll("ada", presses)
    assert refusal.value.details["print"] == odd


def test_of_two_presses_that_disagree_neither_is_trusted(engine, impression):
    presses = [at(2, impression(1)), at(2, impression(2))]
    with pytest.raises(MismatchError) as refusal:
        engine.enroll("ada", presses)
    assert (refusal.value.details["prints"], "print" in refusal.value.details) == ([0, 1], False)
    assert all(each["refusal"] for each in engine.assess(presses)["prints"])


@pytest.mark.parametrize("slip", ["ada king ", " ada king", "ada  king", "ada\u00a0king", "\ufeffada king\u200b"])
def test_a_stray_space_makes_no_second_subject(engine, impression, slip, refused):
    assert engine.enroll(slip, impression(1))["subject"] == "ada king"
    assert refused(engine.enroll, slip, impression(2))[0] == "exists"
    assert engine.get(slip)["subject"] == "ada king"
    assert refused(engine.enroll, " \u200b", impression(2))[0] == "bad_request"


def test_a_name_that_was_stored_with_a_stray_space_stays_within_reach(engine, impression, refused):
    gallery = engine.service.gallery
    for finger, name in enumerate(("ada", "old"), 1):
        engine.enroll(name, impression(finger))
    commit(gallery, Change(records=[replace(gallery.named("old"), name="ada ")]))
    assert engine.identify(impression(2, 1))["match"]["subject"] == "ada "
    assert [engine.verify(name, impression(2, 1))["verified"] for name in ("ada", "ada ")] == [False, True]
    engine.remove("ada")
    assert refused(engine.enroll, "ada", impression(3))[0] == "exists"
    assert engine.update("ada ", rename="ada")["subject"] == "ada"


def test_min_quality_refuses_the_print_below_it(engine, impression, refused):
    quality = engine.assess(impression(1))["prints"][0]["quality"]
    assert refused(engine.enroll, "ada", impression(1), min_quality=quality + 1) == (
        "poor_quality",
        "below_min_quality",
    )
    assert engine.enroll("ada", impression(1), min_quality=quality)["prints"][0]["press_again"] is False


def test_assess_judges_each_press_and_stores_nothing(engine, impression):
    blank = {"data": bytes(90_000), "width": 300, "height": 300}
    reply = engine.assess([impression(1), b"not a print", blank])
    assert [each["refusal"] and each["refusal"]["code"] for each in reply["prints"]] == [
        None,
        "unreadable",
        "poor_quality",
    ]
    assert reply["enough"]
    nothing = engine.assess(blank)
    assert (nothing["enough"], nothing["advice"]) == (False, reply["prints"][2]["advice"])
    mixed = engine.assess([at(2, impression(2)), at(2, impression(1)), at(2, impression(1, 1))])
    assert [each["refusal"] and each["refusal"]["code"] for each in mixed["prints"]] == ["mismatch", None, None]
    assert not mixed["enough"]
    assert engine.info()["prints"] == 0


def test_a_minutiae_record_has_no_pattern(engine, impression, model, image):
    found = extract(image(1), model).minutiae
    record = b"".join(b"%d %d %d 50\n" % (x, 500 - y, -math.degrees(angle) % 360) for x, y, angle, *_ in found)
    patterns = [held["pattern"] for held in engine.enroll("ada", [record, impression(2)])["prints"]]
    assert patterns[0] is None
    assert patterns[1] in tuple("ALRTW")
