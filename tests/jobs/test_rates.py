import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edged.jobs.evaluation import rates

scores = st.lists(st.sampled_from([rates.REFUSED, 0, 1, 2, 5, 9]), min_size=1, max_size=20)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(scores, scores)
def test_the_curve_counts_errors_at_each_threshold(genuine, impostor):
    curve = rates.Tradeoff.of(genuine, impostor)
    assert np.allclose(curve.misses, [np.mean(np.less(genuine, threshold)) for threshold in curve.thresholds])
    assert np.allclose(curve.false_matches, [np.mean(np.greater_equal(impostor, t)) for t in curve.thresholds])
    assert curve.misses_at(1) == pytest.approx(np.mean(np.isinf(genuine)))


def test_equal_error_and_misses():
    curve = rates.Tradeoff.of([3, 10, 11, 12], [0, 1, 2, 4])
    assert curve.equal_error == 0.25
    assert (curve.misses_at(0), curve.misses_at(0.25)) == (0.25, 0)


def test_a_mate_that_was_never_found_is_within_no_depth():
    assert list(rates.found_within([1, 1, 3, np.inf], [1, 2, 3, 99])) == [0.5, 0.5, 0.75, 0.75]


def test_class_errors():
    truth = ["A", "L", "L", "L"]
    weights = np.ones(4)
    errors = rates.error_against_reject([True, False, True, False], [0.1, 0.2, 0.3, 0.4], weights, [0, 0.3, 0.8])
    assert np.allclose(errors, [0.5, 1 / 3, 0])
    assert rates.confusion(truth, ["L", "L", None, "L"], "AL").tolist() == [[0, 1, 0], [0, 2, 1]]
