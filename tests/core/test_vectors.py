import cv2
import numpy as np
import pytest

from edged.core.blurring import blurred, box, faded, gaussian
from edged.core.vectors import aligned, descending, largest, nth_least, projected, unit


@pytest.mark.parametrize("count", [1, 2, 17, 130])
def test_orders_are_numpys_with_ties_and_either_sign(count):
    dice = np.random.default_rng(count)
    values = (dice.integers(-9, 9, count) * 10.0 ** dice.integers(-2, 2, count)).astype(np.float32)
    assert descending(values).tolist() == np.argsort(-values, kind="stable").tolist()
    assert largest(values) == abs(values).max()
    assert [nth_least(abs(values), rank) for rank in range(count)] == sorted(abs(values))


def test_values_that_are_no_numbers_still_get_one_place_each():
    assert sorted(descending(np.float32([np.nan, 1, -np.nan, np.inf, np.nan, -0.0, 0]))) == list(range(7))


def test_unit_projected_and_aligned():
    dice = np.random.default_rng(0)
    vectors, mean, lines = (dice.normal(size=shape).astype(np.float32) for shape in ((5, 19), 19, (19, 3)))
    np.testing.assert_allclose(unit(vectors), vectors / np.linalg.norm(vectors, axis=1)[:, None], atol=1e-6)
    assert not unit(0 * mean).any()
    np.testing.assert_allclose(projected(vectors, mean, lines), (vectors - mean) @ lines, atol=1e-5)
    with pytest.raises(ValueError, match="another length"):
        projected(vectors, mean[1:], lines[1:])
    assert {(aligned(size).ctypes.data % 64, len(aligned(size)) - size) for size in range(1, 200, 7)} == {(0, 0)}


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (5, 1), (8, 16), (37, 50)])
def test_blurs_are_opencvs_even_of_planes_smaller_than_the_window(shape):
    values = np.random.default_rng(0).normal(size=(*shape, 4)).astype(np.float32)
    plane = values[..., 0].copy()
    np.testing.assert_allclose(blurred(plane, gaussian(2.5, 7)), cv2.GaussianBlur(plane, (15, 15), 2.5), atol=1e-5)
    np.testing.assert_allclose(blurred(plane, box(2)), cv2.blur(plane, (5, 5)), atol=1e-5)
    expected = cv2.GaussianBlur(values, (9, 9), 1.6, borderType=cv2.BORDER_CONSTANT)
    np.testing.assert_allclose(faded(values, gaussian(1.6, 4)), expected, atol=1e-5)
