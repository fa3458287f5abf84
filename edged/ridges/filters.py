"""The two filters that work tile by tile, in batches through planned FFTs."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import Floats, Grey
from edged.ridges.contrast import HALF_CELL, SHRINK
from edged.ridges.fft import plan
from edged.ridges.flow import Flow

TILE = 32
_BATCH = 64
"""Tiles a transform: this many stay in cache, and one plan serves every image size."""

_HALF_TILE = TILE // SHRINK
_MARGIN = (_HALF_TILE - HALF_CELL) // 2
_ORIENTATIONS = 32
_PERIODS = np.geomspace(5.5, 16, 16)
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
    rows, columns = np.nonzero(flow.mask)
    chequered = (rows + columns) % 2 == 0  # the squared windows of every second cell already sum to a constant
    rows, columns = rows[chequered], columns[chequered]
    turns = np.rint(flow.orientation[rows, columns] * (_ORIENTATIONS / np.pi)).astype(np.intp) % _ORIENTATIONS
    spacings = np.searchsorted(np.sqrt(_PERIODS[1:] * _PERIODS[:-1]), flow.period[rows, columns])
    gains, window = _gains(*reach), _window()
    padded = np.pad(darkness, _MARGIN)
    waves = np.zeros((3, *padded.shape), np.float32)
    forward, backward = (plan((_BATCH, _HALF_TILE, _HALF_TILE), kind) for kind in ("forward", "backward"))
    tiles, spectra, weighted, filtered = (
        array.view(np.float32)
        for array in (forward.input_array, forward.output_array, backward.input_array, backward.output_array)
    )
    for start in range(0, len(rows), _BATCH):
        batch = slice(start, start + _BATCH)
        _cut(padded, rows[batch], columns[batch], window, tiles)
        forward.execute()
        _weigh(spectra, gains, turns[batch], spacings[batch], weighted)
        backward.execute()
        _overlap_add(filtered, rows[batch], columns[batch], turns[batch], window, waves)
    return np.ascontiguousarray(waves[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN])


@functools.cache
def _window() -> Floats:
    sine = np.sin((np.arange(_HALF_TILE) + 0.5) * np.pi / _HALF_TILE)
    return np.outer(sine, sine).astype(np.float32)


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
def _cut(image: Floats, rows: NDArray[np.intp], columns: NDArray[np.intp], window: Floats, tiles: Floats) -> None:
    for tile in range(len(rows)):
        for y in range(_HALF_TILE):
            line = image[rows[tile] * HALF_CELL + y, columns[tile] * HALF_CELL :]
            for x in range(_HALF_TILE):
                tiles[tile, y, 2 * x] = line[x] * window[y, x]
                tiles[tile, y, 2 * x + 1] = 0


@kernel
def _weigh(spectra: Floats, gains: Floats, turns: NDArray[np.intp], spacings: NDArray[np.intp], out: Floats) -> None:
    for tile in range(len(turns)):
        gain = gains[turns[tile], spacings[tile]].reshape(-1)
        source = spectra[tile].reshape(-1)
        target = out[tile].reshape(-1)
        for i in range(len(gain)):
            target[2 * i] = source[2 * i] * gain[i]
            target[2 * i + 1] = source[2 * i + 1] * gain[i]
    out[len(turns) :] = 0


@kernel
def _overlap_add(
    tiles: Floats,
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    turns: NDArray[np.intp],
    window: Floats,
    waves: Floats,
) -> None:
    for tile in range(len(rows)):
        angle = turns[tile] * np.pi / _ORIENTATIONS
        normal_x, normal_y = np.float32(-np.sin(angle)), np.float32(np.cos(angle))
        left = np.uintp(columns[tile] * HALF_CELL)
        for y in range(_HALF_TILE):
            top = np.uintp(rows[tile] * HALF_CELL + y)
            for x in range(_HALF_TILE):
                at = left + np.uintp(x)
                quadrature = tiles[tile, y, 2 * x + 1] * window[y, x]
                waves[0, top, at] += tiles[tile, y, 2 * x] * window[y, x]
                waves[1, top, at] += quadrature * normal_x
                waves[2, top, at] += quadrature * normal_y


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
