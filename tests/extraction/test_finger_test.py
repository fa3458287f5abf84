from dataclasses import replace

import cv2
import numpy as np
import pytest

from edged.api.errors import PoorQualityError
from edged.core.template import ANGLE, X, Y
from edged.extraction.extractor import extract, from_minutiae
from edged.extraction.model import Model
from edged.extraction.plausibility import repetition
from edged.formats.images.layouts import best_fit
from tests.support.specimens import grey
from tools.train.garblings import GARBLINGS, garble, window


def reason(make, *arguments):
    try:
        make(*arguments)
    except PoorQualityError as refusal:
        return refusal.reason
    return None


def nibbles(pixels):
    return pixels[:, ::2] & 0xF0 | pixels[:, 1::2] >> 4


def test_garblings_that_would_otherwise_enrol_are_refused():
    model, dice = Model.default(), np.random.default_rng(0)
    images = [garble(kind, dice, grey(finger)) for kind in GARBLINGS for finger in range(3)]
    enrolling = [image for image in images if not reason(extract, image, replace(model, finger_test=None))]
    assert len(enrolling) > len(images) / 3
    assert np.mean([reason(extract, image, model) == "not_a_finger" for image in enrolling]) > 0.85


@pytest.mark.parametrize("finger", range(4))
def test_a_finger_passes_at_any_size_and_depth(finger):
    image = grey(finger)
    coarse = cv2.resize(cv2.resize(image, None, fx=0.34, fy=0.34, interpolation=cv2.INTER_AREA), image.shape[::-1])
    scaled = [cv2.resize(image, None, fx=scale, fy=scale) for scale in (0.6, 1.6)]
    for form in (*scaled, coarse, window(image, (96, 96)), image & 0xF0, 255 - image.T.copy()):
        assert reason(extract, form, Model.default()) != "not_a_finger"


def test_raw_pixels_are_told_the_layout_that_fits(engine):
    pixels = window(grey(), (300, 260))
    for data, width, height, advice in (
        (pixels, 300, 260, "fit 260x300 pixels at 8 bits: swap"),
        (pixels.ravel()[: 257 * 300], 257, 300, "rows of 260 pixels at 8 bits"),
        (nibbles(pixels.T), 260, 300, "fit 300x260 pixels at 4 bits: swap .* by column"),
        (pixels.repeat(3)[pixels.size : 2 * pixels.size], 260, 300, "260x100 pixels at 24-bit colour"),
    ):
        with pytest.raises(PoorQualityError, match=advice) as caught:
            engine.identify([{"data": data.tobytes(), "width": width, "height": height}])
        assert caught.value.reason == "not_a_finger"


def test_the_advice_for_columns_is_right(engine, impression):
    engine.enroll("ada", [{"data": impression(0, 1)}])
    assert engine.identify([{"data": grey().T.tobytes(), "width": 400, "height": 336, "mirrored": True}])["match"]


def test_every_depth_and_width_is_found_and_none_in_noise():
    dice = np.random.default_rng(0)
    for width in 2 * dice.integers(64, 160, 8):
        pixels = window(grey(), (200, width))
        noise = dice.integers(256, size=pixels.shape, dtype=np.uint8)
        opaque = np.full_like(pixels, 255)
        depths = {4: [nibbles(pixels)], 8: [pixels], 16: [noise, pixels], 24: [pixels] * 3, 32: [pixels] * 3 + [opaque]}
        for bits, planes in depths.items():
            fit = best_fit(np.dstack(planes).tobytes())
            assert (fit.bits, fit.pixels.shape) == (bits, pixels.shape)
        assert best_fit(noise.tobytes()) is None


def test_parallel_minutiae_and_lattices_are_no_record_of_a_finger():
    dice = np.random.default_rng(0)
    real = extract(grey(), Model.default()).minutiae
    assert reason(from_minutiae, real) is None
    parallel = real.copy()
    parallel[:, ANGLE] = dice.normal(0.5, 0.15, len(real)) + np.pi * dice.integers(2, size=len(real))
    lattice = np.ones((49, 5), np.float32)
    lattice[:, [X, Y]] = 40 * np.argwhere(np.ones((7, 7))) + dice.normal(50, 0.7, (49, 2))
    lattice[:, ANGLE] = lattice[:, X] / 90
    assert reason(from_minutiae, parallel) == reason(from_minutiae, lattice) == "not_a_finger"


def test_repetition_counts_the_minutiae_that_one_shift_lays_on_others():
    dice = np.random.default_rng(0)
    some = (dice.random((9, 5)) * (300, 300, 6.28, 1, 1)).astype(np.float32)
    assert repetition(some) <= 1
    assert repetition(np.vstack((some, some + np.float32((61, -17, 0.1, 0, 0))))) == 9


@pytest.mark.parametrize("driver", ["elan", "vfs301"])
def test_skin_with_no_ridges_is_refused(shared, engine, refused, driver):
    assert refused(engine.enroll, "ada", shared / f"formats/captures/{driver}.png")[0] == "poor_quality"
