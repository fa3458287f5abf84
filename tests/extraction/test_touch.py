"""A print is one touch, whatever else the frame shows."""

import cv2
import numpy as np
import pytest

from edged.api.errors import PoorQualityError
from edged.core.template import CELL
from edged.extraction.extractor import extract
from edged.extraction.slaps import split, split_if_several
from edged.extraction.touch import _least_around, one_touch
from edged.ridges.analysis import analyse
from edged.ridges.strength import strength_of
from tests.support.glass import SENSOR, TIP, frame, ink, left_by
from tools.glass import Sensor, touch

SENSORS = [SENSOR, Sensor(ground=180, depth=140, noise=1), Sensor(light_ridges=True)]


def refusal(image, model):
    with pytest.raises(PoorQualityError) as caught:
        extract(image, model)
    return caught.value.reason


def is_whole(image, model):
    ridges = analyse(image, model.flow)
    return one_touch(ridges, strength_of(image, ridges)) is ridges


@pytest.mark.parametrize("amplitude", [10, 80])
def test_strength_is_in_grey_levels(model, amplitude):
    y, x = np.indices((203, 205))
    image = np.rint(150 + amplitude * np.cos(np.hypot(x + 60, y + 40) * 2 * np.pi / 9)).astype(np.uint8)
    found, purity, tone = (plane[5:20, 5:20] for plane in strength_of(image, analyse(image, model.flow)))
    assert found == pytest.approx(np.full((15, 15), 0.93 * amplitude), rel=0.06)  # halving the image dims it a little
    assert purity.min() > 0.9
    assert np.abs(tone - 150).max() < 0.1 * amplitude


@pytest.mark.parametrize("shape", [(12, 9), (4, 20), (20, 3)])
def test_the_least_around_is_an_erosion(shape):
    plane = np.random.default_rng(0).random(shape, np.float32)
    assert np.array_equal(_least_around(plane, 2), cv2.erode(plane, np.ones((5, 5)), borderValue=0))


@pytest.mark.parametrize("sensor", SENSORS)
def test_residue_beside_a_fingertip_is_no_part_of_it(model, score, sensor):
    template = extract(frame(touch(ink(2), left_by(ink(1), 0.2), **TIP), sensor), model)
    rows, columns = np.nonzero(template.field.mask)
    x, y = TIP["middle"]
    assert np.hypot(CELL * (columns + 0.5) - x, CELL * (rows + 0.5) - y).max() < TIP["radius"] + 3 * CELL
    assert score(template, frame(ink(1, 1))) < 30
    assert score(template, frame(ink(2, 1))) > 50


@pytest.mark.parametrize("sensor", SENSORS)
def test_residue_beside_a_knuckle_is_refused(model, sensor):
    assert refusal(frame(touch(0.6, left_by(ink(1), 0.2), **TIP), sensor), model) == "residue"


def test_a_few_grey_levels_are_no_print_but_a_dry_finger_is(model, score):
    assert refusal(frame(0.04 * ink(1), Sensor(noise=1)), model) == "residue"
    assert score(frame(0.15 * ink(1)), frame(ink(1, 1))) > 90


@pytest.mark.parametrize("sensor", SENSORS)
def test_wet_ridges_stay_however_faint(model, sensor):
    assert is_whole(frame(touch(0.7 + 0.18 * ink(1), ink(1), (144, 176), 100, rim=60), sensor), model)
    assert not is_whole(frame(touch(0.18 * ink(1), ink(1), (144, 176), 100, rim=60), sensor), model)


@pytest.mark.parametrize("mark", ["text", "hole", "margin"])
def test_a_cards_marks_do_not_outshine_a_faint_print(model, mark):
    card = frame(0.15 * ink(1), Sensor(noise=1))
    if mark == "text":
        for y in (120, 150):
            cv2.putText(card, "TAKEN SIMULTANEOUSLY", (5, y), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 20, 3)
    elif mark == "hole":
        cv2.circle(card, (100, 250), 60, 30, -1)
    else:
        card[:, :72] = 90
    assert is_whole(card, model)


def test_paper_between_dark_ink_is_no_knuckle(model):
    pad = touch(0.6 + 0.15 * ink(1), 0 * ink(1), (144, 176), 170)
    assert is_whole(frame(touch(0, pad, (144, 176), 50)), model)


def test_residue_that_lies_apart_on_a_wide_sensor_is_no_second_finger(model):
    def side_by_side(strength):
        return frame(np.hstack((ink(2), np.zeros((352, 40)), strength * ink(1))), Sensor(noise=1))

    assert len(split_if_several(side_by_side(0.5), model.flow)) == 2
    assert split_if_several(side_by_side(0.2), model.flow) == []
    assert not extract(side_by_side(0.2), model).field.mask[:, 320 // CELL :].any()
    light, firm = sorted(split(side_by_side(0.2), 15, model.flow), key=lambda cut: -cut.corner[0])
    assert extract(light.image, model).quality > 0.7 * extract(firm.image, model).quality


@pytest.mark.parametrize("name", ["102_5", "103_3", "106_2"])
def test_real_glass_is_no_print(shared, model, name):
    assert refusal(cv2.imread(str(shared / f"formats/glass/{name}.png"), 0), model) == "residue"
