"""The two filters that work tile by tile, in batches through planned FFTs."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.maths import turn_by
from edged.core.template import Floats, Grey
from edged.ridges.contrast import HALF_CELL, SHRINK
from edged.ridges.fft import plan
from edged.ridges.flow import Flow

TILE = 32
_BATCH = 64
"""Number of tiles in a transform. They stay in cache, and one plan serves every image size."""

_HALF_TILE = TILE // SHRINK
_MARGIN = (_HALF_TILE - HALF_CELL) // 2
_ORIENTATIONS = 32
_PERIODS = np.geomspace(5.5, 16, 16)
_BOUNDS = np.sqrt(_PERIODS[1:] * _PERIODS[:-1]).astype(np.float32)
_SINE = np.sin((np.arange(_HALF_TILE) + 0.5) * np.pi / _HALF_TILE)
_WINDOW = np.outer(_SINE, _SINE).astype(np.float32)
_BACKWARDS = (-np.arange(_HALF_TILE) % _HALF_TILE).astype(np.uint8)
_TOP, _LEFT, _TURN, _SPACING = range(4)
_REACH = (0.45, 0.35)
"""The contextual filter's sigmas along and across the ridges, in periods.

More bridges wider gaps, and also erases the detail that tells two fingers apart.
"""

_LOCALIZED_STEP = 24
_LOCALIZED_POWER = 0.3
_LOCALIZED_PERIODS = (3.5, 16)
"""The band that the localized filter keeps. The paper gives no figures for it."""


def contextual(darkness: Floats, flow: Flow, reach: tuple[float, float] = _REACH) -> Floats:
    """Keep of each tile only the wave that the flow expects there. Both images are at half resolution.

    The gain has one lobe, so the result is complex. It comes back as (3, height, width): the ridges, and their
    quadrature as an x, y vector across the ridges, which does not depend on which way a tile took the normal.
    """
    choices = _choices(flow.mask, flow.orientation, flow.period)
    gains = _gains(*reach)
    padded = np.zeros([side + 2 * _MARGIN for side in darkness.shape], np.float32)
    padded[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN] = darkness
    waves = np.zeros((3, *padded.shape), np.float32)
    forward, backward = (plan((_BATCH, _HALF_TILE, _HALF_TILE), kind) for kind in ("forward", "backward"))
    tiles, spectra, weighted, filtered = (
        array.view(np.float32)
        for array in (forward.input_array, forward.output_array, backward.input_array, backward.output_array)
    )
    for start in range(0, len(choices), 2 * _BATCH):
        pairs = choices[start : start + 2 * _BATCH]
        _cut(padded, pairs, tiles)
        forward.execute()
        for half in range(0, len(pairs), _BATCH):
            batch = pairs[half : half + _BATCH]
            _weigh(spectra, gains, batch, half > 0, weighted)
            backward.execute()
            _overlap_add(filtered, batch, waves)
    return waves[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]


@functools.cache
def _gains(sigma_along: float, sigma_across: float) -> Floats:
    """(orientations, periods, tile, tile): oriented Gaussians, scaled so that the expected wave passes unchanged."""
    angle = (np.arange(_ORIENTATIONS) * np.pi / _ORIENTATIONS)[:, None, None, None]
    period = _PERIODS[:, None, None]
    frequencies = np.fft.fftfreq(_HALF_TILE, SHRINK)
    x, y = frequencies, frequencies[:, None]
    along = (x * np.cos(angle) + y * np.sin(angle)) * period
    across = (y * np.cos(angle) - x * np.sin(angle)) * period - 1
    gain = np.exp(-2 * np.pi**2 * ((sigma_along * along) ** 2 + (sigma_across * across) ** 2))
    scaled: Floats = (gain / _HALF_TILE**2).astype(np.float32)
    return scaled


@kernel
def _choices(mask: NDArray[np.bool_], orientation: Floats, period: Floats) -> NDArray[np.uint32]:
    """For each tile: its top and left, and which orientation and period it is filtered at."""
    choices = np.empty((mask.size // 2 + 1, 4), np.uint32)
    count = 0
    for row in range(mask.shape[0]):
        for column in range(row % 2, mask.shape[1], 2):  # the squared windows of every second cell sum to a constant
            if mask[row, column]:
                spacing = 0
                for bound in range(len(_BOUNDS)):
                    spacing += period[row, column] > _BOUNDS[bound]
                turn = int(np.rint(orientation[row, column] * (_ORIENTATIONS / np.pi))) % _ORIENTATIONS
                choices[count, _TOP], choices[count, _LEFT] = row * HALF_CELL, column * HALF_CELL
                choices[count, _TURN], choices[count, _SPACING] = turn, spacing
                count += 1
    return choices[:count]


@kernel
def _cut(image: Floats, choices: NDArray[np.uint32], tiles: Floats) -> None:
    """Tiles are real, so one transform takes two: those of a second batch are the imaginary parts."""
    for tile in range(min(len(choices), _BATCH)):
        other = tile + _BATCH if tile + _BATCH < len(choices) else tile
        for y in range(_HALF_TILE):
            real = image[choices[tile, _TOP] + y, choices[tile, _LEFT] :]
            imaginary = image[choices[other, _TOP] + y, choices[other, _LEFT] :]
            for x in range(tiles.shape[1]):
                tiles[tile, y, 2 * x] = real[x] * _WINDOW[y, x]
                tiles[tile, y, 2 * x + 1] = imaginary[x] * _WINDOW[y, x]


@kernel
def _weigh(spectra: Floats, gains: Floats, choices: NDArray[np.uint32], imaginary: bool, out: Floats) -> None:
    """A real tile's spectrum is the mean of the pair's and of its conjugate at the opposite frequency."""
    pairs, side, size = spectra.reshape(len(spectra), -1), spectra.shape[1], spectra.shape[1] ** 2
    whole, mirror = pairs.view(np.int64), np.empty(size, np.int64)
    opposite = mirror.view(np.float32)
    for tile in range(len(choices)):
        gain, target = gains[choices[tile, _TURN], choices[tile, _SPACING]].reshape(-1), out[tile].reshape(-1)
        # Off the first row and column, the opposites simply run backwards.
        ahead, behind = whole[tile, side + 1 :], mirror[side + 1 :]
        for at in range(len(ahead)):
            behind[at] = ahead[np.uintp(len(ahead) - 1 - at)]
        for at in range(_HALF_TILE):
            mirror[at] = whole[tile, _BACKWARDS[at]]
            mirror[at * _HALF_TILE] = whole[tile, np.uintp(_BACKWARDS[at] * _HALF_TILE)]
        for at in range(size):
            a, b, c, d = pairs[tile, 2 * at], pairs[tile, 2 * at + 1], opposite[2 * at], opposite[2 * at + 1]
            target[2 * at] = (b + d if imaginary else a + c) * gain[at] * np.float32(0.5)
            target[2 * at + 1] = (c - a if imaginary else b - d) * gain[at] * np.float32(0.5)
    out[len(choices) :] = 0


@kernel
def _overlap_add(tiles: Floats, choices: NDArray[np.uint32], waves: Floats) -> None:
    for tile in range(len(choices)):
        heading = turn_by(np.float32(choices[tile, _TURN] * np.pi / _ORIENTATIONS))
        left = np.uintp(choices[tile, _LEFT])
        for y in range(_HALF_TILE):
            top = np.uintp(choices[tile, _TOP] + y)
            for x in range(_HALF_TILE):
                at = left + np.uintp(x)
                quadrature = tiles[tile, y, 2 * x + 1] * _WINDOW[y, x]
                waves[0, top, at] += tiles[tile, y, 2 * x] * _WINDOW[y, x]
                waves[1, top, at] -= quadrature * heading.imag
                waves[2, top, at] += quadrature * heading.real


def localized(image: Grey) -> Grey:
    """Watson et al., section 4.1: band-pass each tile, and multiply its spectrum by its own power to the 0.3."""
    height, width = image.shape
    rim = (TILE - _LOCALIZED_STEP) // 2
    padding = [(rim, rim + -side % _LOCALIZED_STEP) for side in image.shape]
    windows = sliding_window_view(np.pad(image, padding, "edge"), (TILE, TILE))[::_LOCALIZED_STEP, ::_LOCALIZED_STEP]
    tiles = windows.reshape(-1, TILE, TILE)
    radius = np.hypot(np.fft.fftfreq(TILE)[:, None], np.fft.rfftfreq(TILE))
    band = (radius <= 1 / _LOCALIZED_PERIODS[0]) & (radius >= 1 / _LOCALIZED_PERIODS[1])
    forward, backward = plan((_BATCH, TILE, TILE), "real_forward"), plan((_BATCH, TILE, TILE), "real_backward")
    centres = np.empty((len(tiles), _LOCALIZED_STEP, _LOCALIZED_STEP), np.float32)
    for start in range(0, len(tiles), _BATCH):
        batch = tiles[start : start + _BATCH]
        forward.input_array[: len(batch)] = batch
        forward.input_array[len(batch) :] = 0
        forward.execute()
        spectra = forward.output_array * band
        backward.input_array[:] = spectra * (spectra.real**2 + spectra.imag**2) ** _LOCALIZED_POWER
        backward.execute()
        centres[start : start + _BATCH] = backward.output_array[: len(batch), rim:-rim, rim:-rim]
    rows, columns = windows.shape[:2]
    joined = centres.reshape(rows, columns, _LOCALIZED_STEP, -1).swapaxes(1, 2).reshape(rows * _LOCALIZED_STEP, -1)
    return to_grey(joined[:height, :width])


def to_grey(brightness: Floats) -> Grey:
    """A signed image for the eye: zero is mid grey, and the strongest twentieth saturates."""
    limit = max(float(np.quantile(np.abs(brightness[::3, ::3]), 0.95)), 1e-3)
    grey: Grey = np.rint(127.5 + 127.5 * np.clip(brightness / limit, -1, 1)).astype(np.uint8)
    return grey
