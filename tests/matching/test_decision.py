"""Thresholds and fusion keep the meaning of a score."""

import numpy as np
import pytest

from edged.matching.decision import Finger, components, fused, threshold


def fingers(positions, groups=None):
    return list(map(Finger, positions, groups or range(len(positions))))


def test_threshold_allows_for_the_number_of_strangers():
    assert threshold(0.00001) == pytest.approx(50)
    assert threshold(0.001, 2000) == pytest.approx(63.0, abs=0.02)
    assert threshold(0.001, 0) == threshold(0.001, 1)
    assert 1 - (1 - 10 ** (-threshold(0.5, 10) / 10)) ** 10 == pytest.approx(0.5)
    assert 3000 < threshold(5e-324, 10**6) < 4000


@pytest.mark.parametrize("score", [0, 17.5, 4000])
def test_one_pair_keeps_its_score_and_so_do_repeats_of_it(score):
    assert fused(np.full((1, 1), score), fingers([0]), fingers([0])) == score
    same = fingers([0] * 4, [0] * 4)
    assert fused(np.full((4, 4), score), same, same) == pytest.approx(score)


def test_two_middling_fingers_say_more_than_either():
    assert fused(np.diag([40.0, 40.0]), fingers([2, 7]), fingers([2, 7])) > 55


def test_a_finger_counts_once_however_many_probes_resemble_it():
    assert fused(np.array([[40.0, 0], [40, 0]]), fingers([0, 0]), fingers([0, 0])) < 40


def test_a_good_finger_is_not_drowned_by_nine_poor_ones():
    ten = fingers(range(1, 11))
    assert fused(np.diag([100.0] + [0] * 9), ten, ten) > 85


def test_other_positions_are_not_evidence():
    assert fused(np.array([[200.0]]), fingers([2]), fingers([3])) is None
    assert fused(np.array([[200.0, 5]]), fingers([2]), fingers([3, 0])) == 5


@pytest.mark.parametrize(
    ("probes", "enrolled"),
    [
        (fingers([0]), fingers([0] * 8, [0] * 8)),
        (fingers([0] * 3), fingers([0] * 6)),
        (fingers([1, 2, 3, 4]), fingers([1, 2, 3, 4])),
        (fingers([1, 0, 0], [0, 1, 1]), fingers([1, 1, 2, 0], [0, 0, 1, 2])),
    ],
)
def test_strangers_reach_a_fused_score_no_more_often_than_it_says(probes, enrolled):
    chances = np.random.default_rng(0).random((5000, len(probes), len(enrolled)))
    scores = np.array([fused(matrix, probes, enrolled) for matrix in -10 * np.log10(chances)])
    assert 0 < np.mean(scores >= 20) < 0.015


def test_components_follow_chains():
    links = np.eye(5, dtype=bool)
    links[[0, 4, 2, 4], [4, 0, 4, 2]] = True
    assert components(links) == [0, 1, 0, 3, 0]
