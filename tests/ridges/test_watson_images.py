"""The image stages of Watson, Candela and Grother: segmenter, directional filter, ridge-valley directions."""

import cv2
import numpy as np
import pytest

from edged.api.errors import PoorQualityError
from edged.pattern.watson import FILTERS, Pipeline
from edged.ridges import directional, ridge_valley, segmenter
from edged.ridges.filters import to_grey
from edged.synthetic import Finger


def stripes(angle, shape=(160, 160), period=9):
    y, x = np.indices(shape)
    return np.cos(2 * np.pi * (y * np.cos(angle) - x * np.sin(angle)) / period)


def grey(wave):
    return np.clip(128 + 60 * wave, 0, 255).astype(np.uint8)


def card(angle, centre=(430, 400), size=(360, 520)):
    """A block of ridges, turned clockwise by `angle`, with a speck and a line of text beside it."""
    inside = np.zeros((768, 832), np.uint8)
    cv2.fillConvexPoly(inside, cv2.boxPoints((centre, size, np.degrees(angle))).astype(np.int32), 1)
    image = np.where(inside, grey(stripes(0.4, inside.shape) - 0.7), 235).astype(np.uint8)
    cv2.circle(image, (70, 90), 36, 20, -1)
    cv2.putText(image, "LEFT THUMB", (20, 755), 0, 1, 0, 2)
    return image


@pytest.mark.parametrize("angle", [-0.3, 0, 0.2])
def test_the_segmenter_sets_a_print_upright_and_hangs_the_raster_from_its_top(angle):
    image = card(angle)
    assert segmenter.locate(image).angle == pytest.approx(angle, abs=0.03)
    raster = segmenter.segment(image)
    assert raster.shape == (480, 512)
    ink = raster < 200
    assert np.flatnonzero(ink[:, 256])[0] <= 16
    for row in (60, 440):
        assert np.flatnonzero(ink[row])[[0, -1]] == pytest.approx([76, 436], abs=14)
    snip = segmenter.locate(image)
    assert (snip.x, snip.y) == pytest.approx((430 + 20 * np.sin(angle), 400 - 20 * np.cos(angle)), abs=12)


def test_the_threshold_with_the_fewest_transitions_has_neither_holes_nor_spots():
    dice = np.random.default_rng(0)
    minima = dice.integers(170, 256, (96, 104))
    minima[20:70, 30:70] = dice.integers(0, 130, (50, 40))
    image = np.kron(minima, np.ones((8, 8))).astype(np.uint8)
    assert np.array_equal(segmenter.foreground(image), minima < 130)


def test_cleaning_erodes_three_times_keeps_the_largest_blob_and_fills_it():
    blocks = np.zeros((60, 60), bool)
    blocks[10:50, 10:40] = blocks[2:12, 46:58] = True
    blocks[30, 25] = False
    expected = np.zeros_like(blocks)
    expected[13:47, 13:37] = True
    assert np.array_equal(segmenter.cleaned(blocks), expected)


def test_an_edge_stops_where_it_turns_a_corner():
    blocks = np.zeros((12, 12), bool)
    for row, left in enumerate([9, 6, 3, 3, 2, 2, 3, 7]):
        blocks[row, left:] = True
    rows, columns = segmenter.left_edge(blocks, 4)
    assert (rows.tolist(), columns.tolist()) == ([2, 3, 4, 5, 6], [3, 3, 2, 2, 3])


@pytest.mark.parametrize("shape", [(768, 832), (3, 3)])
def test_a_blank_card_is_refused(shape):
    with pytest.raises(PoorQualityError, match="No dark patch"):
        segmenter.segment(np.full(shape, 240, np.uint8))


@pytest.mark.parametrize("masks", [6, 10])
def test_each_orientation_image_is_the_inverse_transform_of_the_masked_spectrum(masks):
    piece = np.random.default_rng(0).integers(0, 256, (directional.PIECE,) * 2, np.uint8)
    expected = np.fft.ifft2(np.fft.fft2(piece) * directional.orientation_masks(masks), norm="forward")
    assert np.allclose(directional.orientation_images(piece, masks), expected, atol=0.01)


@pytest.mark.parametrize("masks", [6, 10])
def test_ridges_are_strongest_through_the_mask_of_their_orientation(masks):
    for index in range(masks):
        piece = grey(stripes(index * np.pi / masks, (directional.PIECE,) * 2))
        assert np.abs(directional.orientation_images(piece, masks))[:, 160, 160].argmax() == index


def test_histogram_smoothing_takes_the_commonest_choice_nearby():
    choices = np.random.default_rng(0).integers(0, 4, (40, 40))
    smoothed = directional.commonest(choices == np.arange(4)[:, None, None])
    half = directional.HISTOGRAM_SIDE // 2
    for y, x in np.ndindex(20, 20):
        square = choices[y : y + 2 * half + 1, x : x + 2 * half + 1]
        assert smoothed[y + half, x + half] == np.bincount(square.ravel()).argmax()


def test_pieces_join_as_one_transform_of_the_whole_would():
    image = Finger(3).impression(0)
    across_a_seam = image[80:400, 16:336]
    whole = to_grey(directional.reconstructed(directional.orientation_images(across_a_seam, 10))[40:-40, 40:-40])
    joined = directional.directional(image, 10)[120:360, 56:296]
    assert np.corrcoef(whole.ravel(), joined.ravel())[0, 1] > 0.99


@pytest.mark.parametrize("masks", [6, 10])
def test_the_directional_filter_recovers_ridges_from_noise(masks):
    y, x = np.indices((290, 301))
    clean = np.cos(2 * np.pi * np.hypot(x + 40, y - 150) / 9)
    noisy = grey(0.6 * clean + np.random.default_rng(0).normal(0, 1, clean.shape))
    before, after = (
        np.corrcoef(clean.ravel(), each.ravel())[0, 1] for each in (noisy, directional.directional(noisy, masks))
    )
    assert before < 0.45
    assert after > 0.85


@pytest.mark.parametrize("shape", [(1, 1), (5, 700)])
def test_the_directional_filter_takes_any_shape(shape):
    assert directional.directional(np.zeros(shape, np.uint8), 6).shape == shape


def test_each_pixel_takes_the_darkest_slit_in_a_ridge_and_the_lightest_in_a_valley():
    image = np.random.default_rng(0).integers(0, 256, (30, 30), np.uint8)

    def shifted(x, y):
        return image[4 + y : 26 + y, 4 + x : 26 + x].astype(int)

    sums = np.array([sum(shifted(k * x // 2, k * y // 2) for k in (-2, -1, 1, 2)) for x, y in ridge_valley.SLITS])
    valley = 4 * shifted(0, 0) + sums.min(0) + sums.max(0) > 3 * sums.mean(0)
    assert np.array_equal(ridge_valley.pixel_directions(image), np.where(valley, sums.argmax(0), sums.argmin(0)))


@pytest.mark.parametrize("angle", np.linspace(0, np.pi, 7, endpoint=False))
def test_ridge_valley_vectors_follow_the_ridges(angle):
    cosine, sine, _ = ridge_valley.ridge_valley(grey(stripes(angle)))[4:-4, 4:-4].mean(axis=(0, 1))
    assert abs(np.angle(complex(cosine, sine) * np.exp(-2j * angle))) / 2 < 0.24  # half the widest gap between slits
    assert np.hypot(cosine, sine) > 0.8


def test_noise_gives_short_vectors_and_paper_none():
    noise = np.random.default_rng(0).integers(0, 256, (96, 96), np.uint8)
    assert np.linalg.norm(ridge_valley.ridge_valley(noise)[..., :2], axis=-1).mean() < 0.2
    assert not ridge_valley.ridge_valley(np.full((96, 96), 200, np.uint8)).any()


@pytest.mark.parametrize("name", FILTERS)
def test_the_whole_pipeline_tells_a_finger_from_another_class(name):
    def vectors(finger, number):
        return Pipeline(segmented=False, filter=name)(finger.impression(number))

    loop, whorl = Finger(1, "L"), Finger(2, "W")
    first = vectors(loop, 0)
    assert first.shape == (1680,)
    assert np.linalg.norm(first - vectors(loop, 1)) < np.linalg.norm(first - vectors(whorl, 0))
