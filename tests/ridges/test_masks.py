import cv2
import numpy as np
import pytest

from edged.ridges.masks import depths, main_parts


@pytest.fixture(params=[(1, 1, 1), (1, 9, 0.6), (12, 12, 0), (30, 41, 0.5), (41, 30, 0.62), (25, 25, 0.97), (9, 9, 1)])
def mask(request):
    *shape, share = request.param
    return np.random.default_rng(0).random(shape) < share


def test_the_main_parts_are_those_over_a_fifth_of_the_largest(mask):
    _, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    areas = np.bincount(labels[mask], minlength=1)
    assert np.array_equal(main_parts(mask), mask & (areas > 0.2 * areas.max())[labels])


def test_depths_are_the_chamfer_distance_to_the_outside(mask):
    expected = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)
    np.testing.assert_allclose(depths(mask), expected, atol=1e-3)
