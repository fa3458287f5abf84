"""What a press leaves on a device's sensor opens no door, and honest presses still do."""

import cv2
import numpy as np
import pytest

from edged.api.errors import PoorQualityError
from edged.engine.prints import residue
from tests.support.glass import TIP, frame, ink, left_by, raw
from tools.glass import Sensor, touch

RESIDUE = ("poor_quality", "residue")
BLANK = raw(np.full((200, 200), 255, np.uint8))
PRESS = raw(frame(ink(1, 1)))
GHOST = raw(frame(left_by(ink(1, 1), 0.4), seed=1))


@pytest.fixture
def door(engine, populate):
    """Fingers 1 and 2 are enrolled."""
    populate(engine, (1, 2))
    return engine


@pytest.fixture
def recent(engine):
    return engine.service.shared.recent_presses


def named(door, prints):
    """Or the reason of the refusal."""
    try:
        return (door.identify(prints)["match"] or {}).get("subject")
    except PoorQualityError as refusal:
        return refusal.reason


def strangers(count):
    return [raw(frame(ink(3, 0, (7 * step - 60, 0)))) for step in range(count)]


def test_residue_is_refused_only_where_its_press_was_seen(door, acting, refused):
    assert named(door, PRESS) == "person-01"
    assert refused(door.identify, GHOST) == refused(door.verify, "person-01", GHOST) == RESIDUE
    assert named(acting("scanner"), GHOST) == "person-01"
    assert named(door, raw(frame(ink(1, 2)))) == "person-01"


def test_a_press_that_matched_nobody_counts_too(door):
    assert not door.verify("person-02", PRESS)["verified"]
    assert named(door, GHOST) == "residue"


@pytest.mark.parametrize(
    "leftover",
    [
        lambda pressed: np.roll(0.5 * pressed, (2, -2), (0, 1)),
        lambda pressed: 0.3 - 0.3 * pressed,
        lambda pressed: cv2.GaussianBlur(pressed, None, 1.6),
        lambda pressed: pressed + cv2.GaussianBlur(np.random.default_rng(0).normal(0, 1.1, pressed.shape), None, 1),
        lambda pressed: pressed * (np.arange(352) < 165)[:, None],
        lambda pressed: touch(ink(3), 0.5 * pressed, **TIP),
    ],
    ids=["shifted", "reversed", "blurred", "noisy", "partial", "beside a stranger"],
)
def test_each_kind_of_residue_would_match_but_for_its_press(door, acting, leftover):
    ghost = raw(frame(leftover(ink(1, 1)), seed=1))
    assert named(acting("scanner"), ghost) == named(door, PRESS) == "person-01"
    assert named(door, ghost) == "residue"


@pytest.mark.parametrize("side", [128, 160])
def test_residue_on_a_small_sensor_with_light_ridges(door, side):
    sensor = Sensor((side, side), light_ridges=True)
    pressed = ink(1, 1, sensor=sensor)
    assert door.verify("person-01", raw(frame(pressed, sensor)))["verified"]
    assert named(door, raw(frame(0.4 * pressed, sensor, 1))) == "residue"


def test_residue_of_a_finger_that_is_read_at_another_scale(door):
    large = cv2.resize(ink(1, 1), None, fx=1.7, fy=1.7)
    assert named(door, raw(frame(large))) != "residue"
    assert named(door, raw(frame(0.4 * large, seed=1))) == "residue"


def test_residue_of_a_slap(door):
    thumbs = np.hstack((ink(1, 1), np.zeros((352, 40)), ink(3)))
    assert named(door, raw(frame(thumbs))) == "person-01"
    assert named(door, raw(frame(np.hstack((0.4 * thumbs[:, :300], thumbs[:, 300:])), seed=1))) is None
    assert named(door, raw(frame(0.4 * thumbs * (np.arange(352) > 60)[:, None], seed=2))) == "residue"


def test_resting_retried_and_dry_fingers_match(door, recent):
    resting = [raw(frame(firmness * ink(1, 1), seed=seed)) for seed, firmness in enumerate((0.7, 1, 0.9, 1))]
    assert [named(door, each) for each in (*resting, resting[-1])] == ["person-01"] * 5
    assert len(recent) == 1
    assert named(door, raw(frame(0.65 * ink(1, 1), seed=9))) == "residue"
    assert named(door, raw(frame(0.3 * ink(1, 1, (6, -5))))) == "person-01"


def test_a_retried_request_is_no_residue_of_itself(door):
    burst = [raw(frame(0.5 * ink(1, 1), seed=1)), PRESS]
    assert named(door, burst) == named(door, burst) == "person-01"


def test_a_copy_in_other_tones_is_no_residue_unless_the_ground_stays(door):
    image = frame(ink(1, 1))
    named(door, raw(image))
    assert named(door, raw(100 + image // 4)) == "person-01"
    assert named(door, raw(image.max() - (image.max() - image) // 4)) == "residue"
    assert named(door, raw(frame(ink(1, 1) / 4, Sensor(ground=160), seed=1))) == "residue"


def test_the_next_person_gets_in_on_top_of_strong_residue(door):
    named(door, PRESS)
    reply = door.identify(raw(frame(touch(ink(2, 1), 0.55 * ink(1, 1), (144, 90), 135), seed=1)), limit=2)
    assert reply["match"]["subject"] == "person-02"
    assert all(each["score"] < 30 for each in reply["candidates"][1:])


def test_a_small_mark_does_not_keep_out_whoever_presses_beside_it(door):
    mark = touch(ink(1, 1), 0 * ink(1, 1), (144, 290), 62)
    assert named(door, raw(frame(mark))) in (None, "person-01")
    beside = ink(2, 1) * (np.arange(352) < 225)[:, None]
    assert named(door, raw(frame(np.maximum(beside, 0.5 * mark), seed=1))) == "person-02"


def test_a_slow_fade_is_held_against_the_firm_press(door):
    fading = [named(door, raw(frame(0.9**step * ink(1, 1), seed=step))) for step in range(12)]
    assert fading == ["person-01"] * 3 + ["residue"] * 9


def test_residue_outlasts_other_presses_and_its_own_refusals(door, recent):
    named(door, PRESS)
    for number, stranger in enumerate(strangers(residue.MOST_PRESSES + 3), 2):
        assert named(door, stranger) is None
        if number % residue.MOST_PRESSES < 3:
            assert [named(door, GHOST) for _ in range(residue.MOST_PRESSES + 1)][-1] == "residue"
        assert len(recent) == min(number, residue.MOST_PRESSES)


def test_residue_among_several_prints_is_named(door):
    named(door, PRESS)
    with pytest.raises(PoorQualityError) as caught:
        door.identify([raw(frame(ink(2, 1))), GHOST])
    assert (caught.value.reason, caught.value.details["print"]) == ("residue", 1)
    assert named(door, raw(frame(0.4 * ink(2, 1), seed=1))) == "residue"


def test_a_press_counts_though_another_print_spoils_its_request(door):
    assert named(door, [PRESS, BLANK]) == "no_ridges"
    assert named(door, GHOST) == "residue"


def test_presses_go_with_their_subject_and_with_no_other_change(door, recent, prepared):
    door.call("store", subject="twin", prints=[prepared(4)])
    for press in (PRESS, raw(frame(ink(2, 1))), *strangers(1)):
        named(door, press)
    door.call("store", subject="person-01", prints=[prepared(1, 2)], mode="replace")
    door.merge("person-01", "twin")
    door.remove("person-02")
    assert (len(recent), named(door, GHOST)) == (2, "residue")
    door.remove("twin")
    assert len(recent) == 1


def test_presses_grow_old_though_their_residue_is_seen(door, recent, monkeypatch, eventually):
    monkeypatch.setattr(recent, "_clock", lambda: 0)
    named(door, PRESS)
    monkeypatch.setattr(recent, "_clock", lambda: residue.MOST_SECONDS - 1)
    assert named(door, GHOST) == "residue"
    monkeypatch.setattr(recent, "_clock", lambda: residue.MOST_SECONDS + 1)
    eventually(lambda: len(recent) == 0, 10)


def test_bytes_are_bounded_for_each_device_and_for_all(door, recent, acting, monkeypatch):
    named(door, PRESS)
    size = recent._bytes
    monkeypatch.setattr(residue, "MOST_DEVICE_BYTES", 2.6 * size)
    monkeypatch.setattr(residue, "MOST_BYTES", 3.6 * size)
    for stranger in strangers(12)[6:]:
        named(acting("scanner", name="busy"), stranger)
    assert len(recent) == 3
    assert named(door, GHOST) == "residue"
    named(acting("scanner", name="new"), PRESS)
    assert len(recent) == 2


def test_enrolment_takes_no_residue(door, refused):
    faint = raw(frame(0.04 * ink(4), Sensor(noise=1)))
    assert door.assess(faint)["prints"][0]["refusal"] == {"code": "poor_quality", "reason": "residue"}
    assert refused(door.enroll, "nobody", faint) == RESIDUE
    door.enroll("newcomer", raw(frame(touch(ink(3), left_by(ink(1, 1), 0.2), **TIP))))
    assert not door.verify("newcomer", PRESS)["verified"]


def test_the_local_socket_is_a_device(daemon, impression, refused):
    daemon.client.enroll("ada", impression(1))
    assert named(daemon.client, PRESS) == "ada"
    assert refused(daemon.client.identify, GHOST) == RESIDUE


@pytest.mark.parametrize("at_the_desk", ["assess", "enroll"])
def test_a_press_for_an_enrolment_is_known_at_every_door(door, acting, recent, at_the_desk):
    for _ in range(2):
        door.assess(PRESS) if at_the_desk == "assess" else door.enroll("person-01", PRESS, mode="replace_all")
    assert len(recent) == 1
    assert [named(acting("scanner"), each) for each in (GHOST, PRESS)] == ["residue", "person-01"]
    assert named(door, GHOST) == "person-01"  # a program may send a lighter copy of the file that it enrolled


def test_an_enrolment_takes_no_residue_of_a_press_at_a_door(door, acting, refused):
    door.remove("person-01")
    assert named(acting("scanner"), PRESS) is None
    assert door.assess(GHOST)["prints"][0]["refusal"]["reason"] == "residue"
    assert refused(door.enroll, "newcomer", GHOST) == RESIDUE
    assert door.enroll("the stranger", PRESS)


def test_residue_is_known_beside_a_finger_that_makes_two_of_the_frame(door):
    def wide(left, right, seed):
        return raw(frame(np.hstack([left, np.zeros((len(left), 40)), right]), seed=seed))

    own = ink(1, 1)
    assert named(door, wide(own, 0 * own, 0)) == "person-01"
    assert named(door, wide(left_by(own, 0.5), ink(3, 0), 1)) is None
