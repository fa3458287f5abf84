import numpy as np

from edged.core.maths import angle_of, length_of, logarithm, turn_by

DICE = np.random.default_rng(0)


def test_an_angle_is_atan2_in_every_quadrant_and_on_the_axes():
    points = np.r_[
        DICE.normal(size=(500, 2)) * 10.0 ** DICE.integers(-9, 9, (500, 1)), np.eye(2), -np.eye(2) + 0, [[0, 0]]
    ]
    points = points.astype(np.float32)
    np.testing.assert_allclose([angle_of(y, x) for y, x in points], np.arctan2(*points.T), atol=1e-6)


def test_a_turn_is_the_cosine_and_sine_over_many_revolutions():
    angles = np.r_[DICE.uniform(-100, 100, 500), np.arange(-8, 9) * np.pi / 2].astype(np.float32)
    np.testing.assert_allclose([turn_by(angle) for angle in angles], np.exp(1j * angles.astype(float)), atol=1e-5)


def test_logarithms_and_lengths():
    values = np.exp(DICE.uniform(-20, 20, 500)).astype(np.float32)
    np.testing.assert_allclose([logarithm(value) for value in values], np.log(values), atol=1e-6, rtol=1e-6)
    assert length_of(np.complex64(3 - 4j)) == 5
