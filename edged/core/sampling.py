"""Bilinear interpolation of up to eight planes at once."""

import numpy as np

from edged.core.intrinsics import BLENDED, blend
from edged.core.kernels import kernel
from edged.core.template import CELL, Floats

Sample = tuple[np.float32, ...]
"""BLENDED values."""


@kernel
def interleaved(planes: Floats) -> Floats:
    """Lays out (planes, rows, columns) as the (rows + 2, columns + 2, BLENDED) that is sampled, with a rim of zeros."""
    count, rows, columns = planes.shape
    cells = np.zeros((rows + 2, columns + 2, BLENDED), np.float32)
    for plane in range(min(count, BLENDED)):
        for row in range(rows):
            for column in range(columns):
                cells[row + 1, column + 1, plane] = planes[plane, row, column]
    return cells


@kernel
def interpolate(cells: Floats, x: np.float32, y: np.float32) -> Sample:
    """Cell (row, column) is centred on x = column, y = row. A place beyond the rim is taken to be on it."""
    rows, columns, _ = cells.shape
    x, y = (
        min(np.float32(columns - 1), x) if x > 0 else np.float32(0),
        min(np.float32(rows - 1), y) if y > 0 else np.float32(0),
    )
    left, top = min(int(x), columns - 2), min(int(y), rows - 2)
    values: Sample = blend(cells, top * columns + left, columns, x - np.float32(left), y - np.float32(top))
    return values


@kernel
def in_cells(pixels: np.float32) -> np.float32:
    """An x or a y of the print, in the `interleaved` planes of its cells."""
    return pixels * np.float32(1 / CELL) + np.float32(0.5 / CELL + 0.5)


@kernel
def sample_cells(planes: Floats, x: Floats, y: Floats) -> Floats:
    """(points, planes): (planes, rows, columns) at pixel positions. All is zero beyond the cells."""
    cells = interleaved(planes)
    values = np.empty((len(x), min(len(planes), BLENDED)), np.float32)
    for point in range(len(x)):
        sample = interpolate(cells, in_cells(x[point]), in_cells(y[point]))
        for plane in range(values.shape[1]):
            values[point, plane] = sample[plane]
    return values
