"""The filters, the field and the detector, on waves whose every property is known."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edged.core import cores
from edged.core.template import ANGLE, CELL, KIND, X, Y
from edged.minutiae.detection import find_candidates
from edged.ridges.analysis import analyse
from edged.ridges.fft import plan
from edged.ridges.filters import contextual, localized, to_grey
from edged.ridges.flow import Flow
from edged.ridges.unet import RIM

Y_PIXELS, X_PIXELS = np.mgrid[:192, :192]
INNER = np.s_[5:-5, 5:-5]


def phase_of(x, y, orientation, period):
    return 2 * np.pi * (y * np.cos(orientation) - x * np.sin(orientation)) / period


def drawn(phase):
    return np.rint(128 - 90 * np.cos(phase)).astype(np.uint8)


def turned(first, second):
    return np.abs(np.angle(np.exp(1j * (first - second))))


def test_plans_match_numpy_and_belong_to_one_thread():
    transform = plan((3, 8, 12), "real_forward")
    images = np.random.default_rng(0).normal(size=(3, 8, 12))
    transform.input_array[:] = images
    transform.execute()

    np.testing.assert_allclose(transform.output_array, np.fft.rfft2(images), atol=1e-4)
    assert plan((3, 8, 12), "real_forward") is transform
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(plan, (3, 8, 12), "real_forward").result() is not transform


def test_the_localized_filter_follows_the_papers_equations():
    image = np.random.default_rng(0).integers(0, 256, (216, 240), np.uint8)  # more tiles than one batch
    radius = np.hypot(*np.meshgrid(np.fft.fftfreq(32), np.fft.fftfreq(32)))
    padded, expected = np.pad(image, 4, "edge"), np.zeros(image.shape)
    for top in range(0, 216, 24):
        for left in range(0, 240, 24):
            spectrum = np.fft.fft2(padded[top : top + 32, left : left + 32]) * (radius >= 1 / 16) * (radius <= 1 / 3.5)
            tile = np.fft.ifft2(spectrum * (np.abs(spectrum) ** 2) ** 0.3).real
            expected[top : top + 24, left : left + 24] = tile[4:28, 4:28]

    assert np.abs(localized(image).astype(int) - to_grey(expected)).max() <= 1


@pytest.mark.parametrize("orientation", [0, 0.6, 1.57, 3.1])
def test_the_contextual_filter_keeps_the_expected_wave_and_drops_a_crossing_one(orientation):
    y, x = 2 * np.mgrid[:96, :96] + 0.5
    phase, cells = phase_of(x, y, orientation, 9), np.ones((24, 24), np.float32)
    darkness = np.cos(phase) + np.cos(phase_of(x, y, orientation + 1.2, 9))

    waves = contextual(darkness.astype(np.float32), Flow(cells > 0, cells * orientation, cells * 9, cells))

    expected = [np.cos(phase), -np.sin(phase) * np.sin(orientation), np.sin(phase) * np.cos(orientation)]
    assert np.abs(waves - expected)[:, 12:-12, 12:-12].max() < 0.25


@pytest.mark.parametrize(("orientation", "period"), [(0.3, 7), (1.2, 9), (2.0, 11), (2.9, 8)])
def test_the_field_of_a_plane_wave(model, orientation, period):
    field = analyse(drawn(phase_of(X_PIXELS, Y_PIXELS, orientation, period) + 1), model.flow).field
    y, x = CELL * np.mgrid[:24, :24] + (CELL - 1) / 2

    assert field.confidence[INNER].min() > 0.7
    assert np.abs(field.orientation - orientation)[INNER].max() < 0.06
    assert np.abs(field.period / period - 1)[INNER].max() < 0.06
    assert turned(field.phase, phase_of(x, y, orientation, period) + 1)[INNER].max() < 0.3


@pytest.mark.parametrize("angle", np.arange(0.2, 6.2, 0.9))
@pytest.mark.parametrize("kind", [1, -1])
def test_a_lone_minutia_is_found_with_its_place_direction_and_kind(model, angle, kind):
    x, y = X_PIXELS - 93.3, Y_PIXELS - 98.6
    phase = phase_of(x, y, angle, 9) + np.arctan2(y, x) - angle + (0 if kind > 0 else np.pi)

    candidates, _ = find_candidates(analyse(drawn(phase), model.flow))

    (minutia,) = candidates[np.hypot(candidates[:, X] - 96, candidates[:, Y] - 96) < 70]
    assert np.hypot(minutia[X] - 93.3, minutia[Y] - 98.6) < 3
    assert turned(minutia[ANGLE], angle) < 0.15
    assert minutia[KIND] == kind


@pytest.mark.parametrize("shape", [(16, 16), (48, 160), (176, 144)])
def test_threads_that_share_the_network_get_the_bits_of_one(model, monkeypatch, shape):
    channels = np.pad(np.random.default_rng(0).normal(size=(*shape, 2)), [(RIM, RIM)] * 2 + [(0, 0)]).astype(np.float32)
    monkeypatch.setattr(cores, "CORES", 1)
    alone = model.flow(channels)
    monkeypatch.setattr(cores, "CORES", 2)
    for _ in range(30):
        assert all(map(np.array_equal, model.flow(channels), alone))
