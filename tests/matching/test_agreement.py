import cv2
import numpy as np
import pytest

from edged.core import packing
from edged.core.traits import PARALLEL, REPETITION, ROUGHNESS
from edged.extraction.extractor import extract, untested_record
from edged.matching import matcher
from edged.matching.agreement import _around
from edged.matching.detail import shared_detail
from edged.matching.overlap import IN_PHASE, PERIODS, PINNED, WEIGHT, Overlap, lay_over
from edged.matching.warp import fit_warp


def viewed(packed):
    return packing.view(np.frombuffer(packed, np.uint8))


def overlap_of(first, second):
    own, other = viewed(first), viewed(second)
    warp = fit_warp(own.minutiae, other.minutiae, matcher.pairs(first, second), 1.0)
    return lay_over(packing.cells(own), packing.cells(other), warp, own.period, True)


@pytest.mark.parametrize("reach", [1, 2])
def test_sums_around_a_cell_are_a_box_filter(reach):
    plane = np.pad(np.random.default_rng(reach).random((9, 11), np.float32), ((3, 3), (0, 3)))
    expected = cv2.boxFilter(plane, -1, (2 * reach + 1,) * 2, normalize=False, borderType=cv2.BORDER_CONSTANT)
    np.testing.assert_allclose(_around(plane.ravel(), 14, reach).reshape(-1, 14)[:, :11], expected[:, :11], atol=1e-4)


@pytest.mark.parametrize("reach", [1, 2, 3])
def test_shared_detail_is_a_correlation_of_second_differences(reach):
    dice = np.random.default_rng(reach)
    planes = np.zeros((13, 30, 33), np.float32)
    planes[[WEIGHT, PINNED], :, :30] = 1
    planes[PERIODS] = dice.normal(1, 0.02, (30, 33))
    planes[PERIODS + 1] = planes[PERIODS] + dice.normal(0, 0.02, (30, 33)) + np.linspace(0, 0.3, 33)

    def bends(plane):
        sides = (plane[:, :30], plane[:, :30].T)
        return np.concatenate(
            [(side[2 * reach :] - 2 * side[reach:-reach] + side[: -2 * reach]).ravel() for side in sides]
        )

    expected = np.corrcoef(bends(planes[PERIODS]), bends(planes[PERIODS + 1]))[0, 1]
    assert shared_detail(Overlap(planes.reshape(13, -1), 33), reach)[1] / 3 == pytest.approx(expected, abs=0.03)


def test_a_print_lies_in_phase_on_its_own_turned_image_and_shares_its_detail(packed, image):
    own = packed(image(0))
    overlap = overlap_of(own, packed(np.rot90(image(0)).copy()))
    assert np.average(overlap.planes[IN_PHASE], weights=overlap.planes[WEIGHT]) > 0.8
    assert shared_detail(overlap, 2)[1] > 2 > 1 > shared_detail(overlap_of(own, packed(image(1))), 2)[1]


def test_traits_show_repeated_parallel_and_smooth_structure(model, packed, image):
    minutiae = extract(image(0), model).minutiae
    patch = minutiae[np.argsort(np.linalg.norm(minutiae[:, :2] - minutiae[:, :2].mean(axis=0), axis=1))[:8]]
    tiled = np.concatenate([patch + np.float32([130 * x, 130 * y, 0, 0, 0]) for x in range(3) for y in range(3)])
    usual, repeated, parallel = (
        viewed(packed(untested_record(each))).traits
        for each in (minutiae, tiled, minutiae * np.float32([1, 1, 0, 1, 1]))
    )
    noisy = np.clip(image(0) + np.random.default_rng(0).normal(0, 80, image(0).shape), 0, 255).astype(np.uint8)
    assert repeated[REPETITION] > usual[REPETITION] + 1
    assert parallel[PARALLEL] > usual[PARALLEL] + 0.8
    assert viewed(packed(noisy)).traits[ROUGHNESS] > viewed(packed(image(0))).traits[ROUGHNESS]
