import cv2
import numpy as np
import pytest

from edged.api.errors import PoorQualityError
from edged.core import packing
from edged.extraction.extractor import enhance, extract, from_minutiae

STRONG = 80


def rotated(image, degrees):
    canvas = np.pad(image, 80, constant_values=int(np.median(image[:8, :8])))
    turn = cv2.getRotationMatrix2D((canvas.shape[1] / 2, canvas.shape[0] / 2), degrees, 1)
    return cv2.warpAffine(canvas, turn, canvas.shape[::-1], borderMode=cv2.BORDER_REPLICATE)


def resized(image, factor):
    return cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)


def on_a_card(image):
    """Faint ink under black text, with a ruled line and a punched hole."""
    card = (190 + image // 4).astype(np.uint8)
    cv2.putText(card, "R. INDEX 4711", (5, 90), cv2.FONT_HERSHEY_SIMPLEX, 1.3, 0, 3)
    card[40:46] = 0
    return cv2.circle(card, (280, 330), 35, 0, -1)


def text_only():
    page = np.full((400, 400), 255, np.uint8)
    for y in range(20, 400, 30):
        cv2.putText(page, "SIGNATURE OF OFFICIAL 2291", (-y // 9, y), cv2.FONT_HERSHEY_SIMPLEX, 0.9, 0, 2)
    return page


FORMS = {
    "turned 37 degrees": lambda image: rotated(image, 37),
    "turned 205 degrees": lambda image: rotated(image, 205),
    "white on black": lambda image: 255 - image,
    "faint": lambda image: 220 + image // 10,
    "on a card": on_a_card,
    "odd size": lambda image: image[3:-40, 5:-18],
    "in a wide blank margin": lambda image: np.pad(image, 300, constant_values=255),
    "small sensor": lambda image: image[100:292, 70:262],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_print_matches_its_finger_and_no_other_in_any_form(score, image, form):
    probe = FORMS[form](image(0, 1))
    assert score(probe, image(0)) > STRONG
    assert score(probe, image(1)) < 40


def test_strangers_on_the_same_printed_card_do_not_match(score, image):
    assert max(score(on_a_card(image(0)), on_a_card(image(other))) for other in (1, 2, 3)) < 40


UNUSABLE = {
    "white": np.full((300, 300), 255, np.uint8),
    "one pixel": np.zeros((1, 1), np.uint8),
    "one row": np.arange(900).astype(np.uint8)[None],
    "noise": np.random.default_rng(0).integers(0, 256, (400, 400), np.uint8),
    "stripes": np.tile(127 + 100 * np.sin(np.arange(400) * 0.7), (400, 1)).astype(np.uint8),
    "chequers": (255 * (np.add.outer(np.arange(400) // 6, np.arange(400) // 6) % 2)).astype(np.uint8),
    "text": text_only(),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_what_is_no_print_is_refused(model, name):
    with pytest.raises(PoorQualityError) as refusal:
        extract(UNUSABLE[name], model)
    assert refusal.value.details["reason"] != "wrong_resolution"
    assert enhance(UNUSABLE[name], model).shape == UNUSABLE[name].shape


def test_a_light_touch_is_told_to_press(model, image):
    with pytest.raises(PoorQualityError, match="press") as refusal:
        extract(np.pad(image(0)[170:240, 130:200], 100, constant_values=255), model)
    assert refusal.value.details["reason"] == "small_area"


@pytest.mark.parametrize(("enrolled", "probed"), [(0.6, 0.6), (1.6, 1.6), (0.7, 1), (1, 0.726), (1, 1.4), (1, 2)])
def test_a_finger_of_any_size_matches_itself_and_no_other(score, image, enrolled, probed):
    probe = resized(image(0, 1), probed)
    assert score(probe, resized(image(0), enrolled)) > STRONG
    assert score(probe, resized(image(1), enrolled)) < 40


@pytest.mark.parametrize("factor", [0.55, 1.8])
def test_a_resampled_print_keeps_its_true_units_through_storage(model, packed, image, factor):
    usual, scaled = extract(image(0), model), packing.unpack(packed(resized(image(0), factor)))
    apart = np.linalg.norm(scaled.true_minutiae[:, None, :2] / factor - usual.minutiae[:, :2], axis=2)
    assert usual.scale == 1 != scaled.scale
    assert np.median(apart.min(axis=1)) < 2
    assert enhance(resized(image(0), factor), model).shape == resized(image(0), factor).shape


@pytest.mark.parametrize(("used", "true"), [(500, 2000), (300, 1000), (1500, 500)])
def test_advice_names_the_resolution_that_was_used_and_one_that_fits(model, image, used, true):
    with pytest.raises(PoorQualityError, match=f"At {used} dpi.*About {true} dpi") as refusal:
        extract(resized(image(0), true / used), model, dpi=used)
    assert refusal.value.details["reason"] == "wrong_resolution"


def test_quality_falls_with_area_and_with_noise(model, image):
    whole = image(0)
    noisy = np.clip(whole + np.random.default_rng(0).normal(0, 220, whole.shape), 0, 255).astype(np.uint8)
    best = extract(whole, model).quality
    assert extract(whole[110:290, 80:260], model).quality < best - 10
    assert extract(noisy, model).quality < best - 5


@pytest.mark.parametrize("count", [0, 3])
def test_a_record_of_too_few_minutiae_is_refused(model, image, count):
    with pytest.raises(PoorQualityError, match=f"{count} found"):
        from_minutiae(extract(image(0), model).minutiae[:count])


@pytest.mark.parametrize(("scale", "words"), [(0.25, "closer together"), (8, "farther apart")])
def test_a_record_spaced_unlike_a_finger_is_refused(model, image, scale, words):
    with pytest.raises(PoorQualityError, match=words):
        from_minutiae(extract(image(0), model).minutiae * np.float32([scale, scale, 1, 1, 1]))


def test_a_minutia_listed_twice_counts_once(model, image):
    minutiae = extract(image(0), model).minutiae
    assert np.array_equal(from_minutiae(np.repeat(minutiae, 2, axis=0)).minutiae, from_minutiae(minutiae).minutiae)
