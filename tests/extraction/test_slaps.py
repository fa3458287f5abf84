import functools

import cv2
import numpy as np
import pytest

from edged.api.errors import MismatchError, PoorQualityError
from edged.extraction import skin
from edged.extraction.model import Model
from edged.extraction.slaps import split, split_if_several
from tests.support.specimens import grey, saved, transaction, type_4
from tools.hands import slap

RIGHT, LEFT = [2, 3, 4, 5], [7, 8, 9, 10]


@functools.cache
def hand(fingers=(0, 1, 2, 3), **layout):
    return slap(np.random.default_rng(0), [None if each is None else grey(each) for each in fingers], **layout)


def positions(cuts, middles):
    """That of the cut around each pad."""
    assert len(cuts) == len(middles)
    centres = np.array([np.add(cut.corner, np.divide(cut.image.shape[::-1], 2)) for cut in cuts])
    distances = np.linalg.norm(np.array(middles)[:, None] - centres, axis=2)
    assert distances.min(axis=1).max() < 60
    return [cuts[nearest].finger for nearest in distances.argmin(axis=1)]


@pytest.mark.parametrize(
    ("layout", "code", "expected"),
    [
        ({}, 13, RIGHT),
        ({"left": True, "turn": 35}, 14, LEFT),
        ({"gap": -25, "turn": -15}, 13, RIGHT),
        ({"joints": True, "left": True, "turn": -25}, 14, LEFT),
        ({"turn": 180}, 13, RIGHT),
        ({"turn": 90, "joints": True}, 13, RIGHT),
        ({"fingers": (0, None, 2, 3)}, 13, [2, 4, 5]),
        ({"fingers": (0, None, 2, 3), "left": True}, 14, [7, 9, 10]),
        ({"fingers": (0, 1, 2, None)}, 13, [0, 0, 0]),
        ({"fingers": (0, 1), "gap": -20}, 15, [6, 1]),
        ({"fingers": (0, None)}, 15, [0]),
    ],
)
def test_each_finger_is_cut_out_at_its_position_or_at_none(layout, code, expected):
    image, middles = hand(**layout)
    assert positions(split(image, code, Model.default().flow), middles) == expected


def test_the_other_hand_and_an_empty_platen_are_refused():
    with pytest.raises(MismatchError, match="left four-finger slap shows a right hand"):
        split(hand()[0], 14, Model.default().flow)
    with pytest.raises(PoorQualityError, match="No finger"):
        split(np.full((3, 5), 255, np.uint8), 13, Model.default().flow)


def test_several_fingers_are_split_though_nobody_said_so():
    network = Model.default().flow
    image, middles = hand(turn=90, joints=True)
    assert positions(split_if_several(image, network), middles) == [0] * 4
    for pasted in (np.hstack, np.vstack):
        assert len(split_if_several(pasted((grey(0), grey(1))), network)) == 2


def test_a_hand_that_leans_towards_level_gets_none_of_the_other_hands_positions():
    image, middles = slap(np.random.default_rng(34), [grey(each) for each in range(4)], turn=10, gap=-25)
    assert positions(split(image, 14, Model.default().flow), middles) == [0] * 4


@pytest.mark.parametrize("pair", [(0, 2), (3, 5), (6, 4)])
def test_two_fingers_that_touch_are_split_though_their_ridges_seem_to_run_on(pair):
    image, middles = hand((*pair, None, None), gap=-25)
    assert positions(split_if_several(image, Model.default().flow), middles) == [0, 0]


def test_one_finger_is_never_split():
    scarred = cv2.resize(grey(0), None, fx=2, fy=2)
    scarred[:, 320:350] = 245
    with_joint = hand((0, None, None, None), joints=True)[0]
    for image in (scarred, np.pad(grey(1), 300, "edge"), with_joint, with_joint.T.copy()):
        assert not split_if_several(image, Model.default().flow)


def test_the_gradients_are_those_of_plain_numpy():
    half = np.random.default_rng(0).integers(0, 256, (12, 16), np.uint8)
    pixels = half.astype(float)
    falling, rising = (pixels[1:, 1:] - pixels[:-1, :-1])[4:8, 4:8], (pixels[:-1, 1:] - pixels[1:, :-1])[4:8, 4:8]
    gradient = (falling + rising + 1j * (falling - rising)) / 2
    gradient -= gradient.mean()
    tensors, energy = skin._gradients(half)
    assert np.isclose(complex(*tensors[1, 1]), -2 * np.mean(gradient**2), rtol=1e-4)
    assert np.isclose(energy[1, 1], 2 * np.mean(np.abs(gradient) ** 2), rtol=1e-4)


def test_a_slap_enrols_and_is_searched_with(engine, impression, refused):
    right = {"data": saved(hand()[0], "PNG", compress_level=1)}
    assert [each["finger"] for each in engine.enroll("ada", [right | {"finger": 13}])["prints"]] == RIGHT
    assert [engine.identify([{"data": impression(each, 1)}])["match"]["finger"] for each in range(4)] == RIGHT
    assert engine.identify([right])["match"]["subject"] == "ada"
    card = transaction(type_4(13, hand()[0]))
    assert engine.identify([{"data": card, "finger": 4}])["match"]["finger"] == 4
    assert refused(engine.classify, right) == ("bad_request", "several_fingers")
    assert refused(engine.identify, [right | {"finger": 14}]) == ("mismatch", "wrong_hand")


def test_a_real_cards_slaps_match_its_rolled_fingers(engine, shared):
    cards = shared / "formats/ansi-nist-itl"
    engine.enroll("card", [{"data": (cards / "type-4-tpcard.an2").read_bytes()}])
    amputee = (cards / "type-14-amp-nqm-utf8.an2").read_bytes()
    for finger in (1, 2, 3, 4, 6, 7, 8, 10):
        assert engine.identify([{"data": amputee, "finger": finger}])["match"]["finger"] == finger
