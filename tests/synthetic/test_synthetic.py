import numpy as np
import pytest

from edged.pattern import CLASSES, NATURAL_SHARES
from edged.synthetic import Finger, random_flow


def poincare_index(flow, centre):
    ring = centre + 4 * np.exp(2j * np.pi * np.arange(65) / 64)
    return round(np.diff(np.unwrap(2 * flow.orientation(ring.real, ring.imag))).sum() / (2 * np.pi)) / 2


@pytest.mark.parametrize(("pattern", "count"), [("A", 0), ("T", 1), ("L", 1), ("R", 1), ("W", 2)])
def test_each_class_has_its_cores_and_deltas(pattern, count):
    flow = random_flow(pattern, np.random.default_rng(1))
    assert [poincare_index(flow, core) for core in flow.cores] == [0.5] * count
    assert [poincare_index(flow, delta) for delta in flow.deltas] == [-0.5] * count


def test_a_left_loop_has_its_delta_on_the_right():
    flow = Finger(3, "L").flow
    assert flow.deltas[0].real > flow.cores[0].real


def test_classes_are_as_common_as_in_people():
    patterns = [Finger(seed).pattern for seed in range(2000)]
    assert np.allclose([patterns.count(name) / 2000 for name in CLASSES], NATURAL_SHARES, atol=0.03)
    with pytest.raises(ValueError, match="not a pattern class"):
        Finger(0, "X")


def test_seeds_decide_everything():
    image = Finger(5).impression(1)
    assert np.array_equal(image, Finger(5, Finger(5).pattern).impression(1))
    assert not np.array_equal(image, Finger(5).impression(2))
    assert not np.array_equal(image, Finger(6).impression(1))


@pytest.mark.parametrize("pattern", CLASSES)
def test_ridges_are_as_far_apart_as_an_adults(pattern):
    middle = Finger(2, pattern).impression(0)[104:296, 72:264].astype(float)
    power = np.abs(np.fft.fft2(middle - middle.mean())) ** 2
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(192)] * 2))
    assert power[(frequency > 1 / 12) & (frequency < 1 / 7)].sum() > 0.7 * power.sum()
