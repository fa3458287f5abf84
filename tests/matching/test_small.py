from dataclasses import replace

import cv2
import numpy as np
import pytest

from edged.api.errors import MismatchError, PoorQualityError
from edged.core.template import CELL, RidgeField, Template
from edged.extraction.extractor import extract
from edged.matching.matcher import Matcher
from edged.matching.presses import contradict, coverage
from edged.matching.small import is_small, with_mosaics
from edged.matching.small.dense import DenseMatcher
from edged.matching.small.locking import _solved, carried
from edged.matching.small.waves import CONFIDENCE, rescaled, wave_at, waves_of, wrapped
from edged.ridges.analysis import analyse

THRESHOLD = 50
AROUND = [(x, y) for x in (-36, 0, 36) for y in (-36, 0, 36) if x or y]


def cut(image, side, x=0, y=0):
    """What a small sensor sees, so far from the middle of the ink."""
    top, left = np.rint(np.argwhere(image < 100).mean(axis=0) + np.array([y, x]) - side / 2).astype(int)
    return image[top : top + side, left : left + side].copy()


def raw(image):
    return {"data": image.tobytes(), "width": image.shape[1], "height": image.shape[0], "finger": 2}


def stripes(side, turn=0.0):
    y, x = np.indices((side, side))
    return (127 + 100 * np.cos(0.7 * (x * np.cos(turn) + y * np.sin(turn)))).astype(np.uint8)


@pytest.mark.parametrize("seed", range(3))
def test_a_plane_wave_is_sampled_anywhere_and_at_any_scale(seed):
    dice = np.random.default_rng(seed)
    orientation, period = dice.uniform(0, np.pi), dice.uniform(7, 12)
    normal = 2 * np.pi * CELL / period * np.array([-np.sin(orientation), np.cos(orientation)])
    rows, columns = np.indices((12, 12))
    planes = [orientation, period, normal[0] * (columns + 1) + normal[1] * (rows + 1), 1]
    waves = waves_of(RidgeField(*np.array(np.broadcast_arrays(*planes), np.float32)))
    waves[dice.random(waves.shape[:2]) < 0.5, :CONFIDENCE] *= -1
    for place in dice.uniform(2, 10, (20, 2)):
        *wave, phase, confidence = wave_at(waves, *place, *normal)
        assert [*wave, wrapped(phase - normal @ place), confidence] == pytest.approx([*normal, 0, 1], abs=1e-3)
    assert wave_at(rescaled(waves, 1.25), 6.0, 6.0, *normal)[:2] == pytest.approx(normal / 1.25, abs=1e-3)
    assert wave_at(waves, -3.0, 40.0, *normal)[3] == 0


def test_the_normal_equations_are_solved():
    rows = np.random.default_rng(0).normal(size=(40, 13))
    system = (rows.T @ rows)[:12]
    assert _solved(np.triu(system)) == pytest.approx(np.linalg.solve(system[:, :12], system[:, 12]))


@pytest.mark.parametrize("degrees", [0, 37, 180, 250])
def test_a_press_is_locked_to_a_third_of_a_ridge_at_any_turn(model, image, degrees):
    skin = cut(image(0), 192)
    onto = cv2.getRotationMatrix2D((96, 96), degrees, 1.03) - [[0, 0, 45], [0, 0, 51]]
    fields = [analyse(each, model.flow).field for each in (cv2.warpAffine(skin, onto, (96, 96)), skin)]
    assert all(field.mask[0].any() and field.mask[:, 0].any() for field in fields)
    matcher = DenseMatcher.default()
    lock = matcher.fit(matcher.press(waves_of(fields[0])), matcher.target(waves_of(fields[1]))).lock
    for pixel in ((30, 30), (48, 70), (70, 40)):
        found = carried(lock, *((np.array(pixel) + 0.5) / CELL + 0.5))
        true = cv2.invertAffineTransform(onto) @ [*pixel, 1]
        assert abs(found - complex(*((true + 0.5) / CELL + 0.5))) * CELL < 3


@pytest.mark.parametrize("form", [np.copy, np.rot90, np.invert])
def test_a_press_matches_its_whole_print_and_no_other(score, image, form):
    press = np.ascontiguousarray(form(cut(image(0, 1), 112)))
    assert score(press, image(0)) == score(image(0), press) > THRESHOLD
    assert max(score(press, image(finger)) for finger in range(1, 6)) < 35


def test_a_press_needs_no_minutiae(model, score, image):
    template = extract(cut(image(0, 1), 112), model)
    bare = Template(template.minutiae[:0], template.field, 0)
    assert score(bare, image(0)) > THRESHOLD
    assert score(bare, Template(extract(image(0), model).minutiae, None, 60)) == 0


def test_a_press_matches_a_print_that_was_resampled(model, score, image):
    enlarged = extract(cv2.resize(image(0), None, fx=1.25, fy=1.25), model)
    press = extract(cut(image(0, 1), 128), model)
    bare = Template(press.minutiae[:0], press.field, 0)
    assert score(bare, replace(enlarged, scale=1.25 * enlarged.scale)) > THRESHOLD > score(bare, enlarged)


def test_strangers_score_no_higher_than_stated(packed, image):
    places = [(0, 0), (30, -30), (-30, 30)]
    presses = [[packed(cut(image(finger), 112, *place)) for place in places] for finger in range(12)]
    scores = np.concatenate(
        [
            Matcher.default().scores(press, [other for others in presses[:finger] for other in others])
            for finger in range(1, 12)
            for press in presses[finger]
        ]
    )
    assert np.mean(scores >= 20) < 0.02
    assert scores.max() < 42


@pytest.mark.parametrize("side", [96, 160])
def test_stripes_are_refused_and_would_match_nothing(model, score, image, side):
    with pytest.raises(PoorQualityError):
        extract(stripes(side), model)
    first, second = (
        Template(np.empty((0, 5), np.float32), analyse(stripes(side, turn), model.flow).field, 0) for turn in (0, 0.5)
    )
    assert max(score(first, first), score(first, second), score(first, image(0))) < 40


def test_a_mosaic_helps_its_own_finger_only(packed, image):
    presses = [packed(cut(image(1), 96, x, y)) for x, y in AROUND]
    probes = [packed(cut(image(finger, 1), 96)) for finger in (1, 0)]
    alone = np.stack([Matcher.default().scores(probe, presses) for probe in probes])
    mate, stranger = with_mosaics(probes, presses, alone)
    assert np.median(mate) > max(THRESHOLD, np.median(alone[0]) + 10)
    assert stranger.max() < 35


def test_coverage_counts_skin_once(packed, image):
    press = packed(cut(image(0), 128))
    assert is_small(press)
    assert coverage([press]).area == pytest.approx((128 * 25.4 / 500) ** 2, rel=0.03)
    assert coverage([press] * 5).area == pytest.approx(coverage([press]).area, rel=0.05)
    assert not coverage([press] * 5).enough
    spread = coverage([packed(cut(image(0), 128, *place)) for place in AROUND])
    assert spread.area == pytest.approx((200 * 25.4 / 500) ** 2, rel=0.1)
    assert spread.enough
    assert coverage([packed(image(0))]).enough


def test_only_prints_that_must_overlap_contradict(packed, image):
    apart = [[packed(cut(image(0), 96, 0, y))] for y in (-60, 60)]
    assert Matcher.default().scores(apart[0][0], apart[1])[0] < 30
    assert not contradict(*apart)
    assert contradict([packed(image(0))], [packed(image(1))])
    assert contradict(*([packed(cut(image(finger), 144, *place)) for place in AROUND] for finger in (0, 1)))


def test_light_touches_of_a_large_sensor_still_contradict(packed, image):
    touches = [packed(np.pad(cut(image(finger), 176, 0, 70), 100, constant_values=245)) for finger in (8, 11)]
    assert all(map(is_small, touches))
    assert contradict(touches[:1], touches[1:])


def test_two_cores_at_one_position_are_refused(engine, image):
    with pytest.raises(MismatchError):
        engine.call("enroll", subject="ada", prints=[raw(cut(image(finger), 176)) for finger in (0, 1)])


def test_a_sensor_too_small_to_use_is_told_so(model, image):
    with pytest.raises(PoorQualityError, match=r"sensor is too small.*3\.3 x 3\.3 mm") as refusal:
        extract(cut(image(0), 64), model)
    assert "flat" not in refusal.value.message
    assert extract(cut(image(0), 80), model).field.area > 70**2


def test_a_small_sensor_enrols_verifies_and_identifies(engine, image):
    for finger in range(3):
        presses = [raw(cut(image(finger, number % 2), 112, *place)) for number, place in enumerate(AROUND)]
        assert not engine.call("assess", prints=presses[:1])["enough"]
        engine.call("enroll", subject=str(finger), prints=presses)
    for finger in range(3):
        probe = [raw(cut(image(finger, 2), 112))]
        assert engine.call("verify", subject=str(finger), prints=probe)["verified"]
        assert not engine.call("verify", subject=str((finger + 1) % 3), prints=probe)["verified"]
        assert engine.call("identify", prints=probe)["match"]["subject"] == str(finger)
