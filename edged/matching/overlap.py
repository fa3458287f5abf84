"""One print's ridges laid on another's by a warp, as planes of numbers that the measures of agreement read."""

import math
from typing import NamedTuple

import numpy as np

from edged.core.kernels import kernel
from edged.core.record import CONFIDENCE, ORIENTATION, PERIOD, PERIOD_UNIT, PHASE, Bytes
from edged.core.template import CELL, Floats
from edged.matching.warp import Warp, move, zoom_of

WEIGHT, PINNED = 0, 1
"""The product of the two confidences, and how well paired minutiae pin the warp down there."""
ANGLES, PERIODS, CLARITIES = 2, 4, 6
"""Two planes each: the first print's and the second's. Angles are in half turns, and periods in the typical one."""
NORMAL_X, NORMAL_Y, IN_PHASE, AHEAD_X, AHEAD_Y = range(8, 13)
"""The first print's normal, and the difference in phase: its cosine, and its sine along that normal.

As a vector the sine is the same whichever way the normal was taken, so it can be averaged.
"""
RIM = 3
"""Empty cells around the overlap, so that a neighbour that many cells away can be read without a test."""
_PLANES = 13
_CENTRE = (CELL - 1) / 2
_COSINES = np.cos(2 * np.pi * np.arange(256) / 256).astype(np.float32)
_SINES = np.sin(2 * np.pi * np.arange(256) / 256).astype(np.float32)


class Overlap(NamedTuple):
    planes: Floats
    """(planes, cells), row by row over the first print's cells. All is zero where either print is missing."""
    line: int
    """Cells in a row."""


@kernel
def lay_over(first: Bytes, second: Bytes, warp: Warp, period: float, has_ridges: bool) -> Overlap:
    """`period` is the first print's typical one. Without ridges only WEIGHT and PINNED are filled."""
    rows, columns, moved = _landings(first, second, warp)
    if len(rows) == 0:
        return Overlap(np.zeros((_PLANES, 2 * RIM + 1), np.float32), 1)
    top, left = rows[0] - RIM, columns.min()
    line = columns.max() + 1 + RIM - left
    planes = np.zeros((_PLANES, (rows[-1] + 1 + RIM - top) * line), np.float32)
    rotation = warp.rotation / math.pi
    unit, zoom = PERIOD_UNIT / period, zoom_of(warp)
    for cell in range(len(rows)):
        y, x, at = rows[cell], columns[cell], (rows[cell] - top) * line + columns[cell] - left
        row, column = int((moved[1, cell] + 0.5) / CELL), int((moved[0, cell] + 0.5) / CELL)
        planes[WEIGHT, at] = np.float32(first[y, x, CONFIDENCE]) * second[row, column, CONFIDENCE] / 255**2
        planes[PINNED, at] = moved[2, cell] * moved[2, cell]
        if not has_ridges:
            continue
        own, other = np.intp(first[y, x, ORIENTATION]), np.intp(second[row, column, ORIENTATION])
        angle, spacing, clarity = _between_cells(second, moved[0, cell], moved[1, cell], other)  # type: ignore[arg-type]
        planes[ANGLES, at], planes[ANGLES + 1, at] = own / 256, angle / 256 - rotation
        planes[PERIODS, at], planes[PERIODS + 1, at] = first[y, x, PERIOD] * unit, spacing * (unit / zoom)
        planes[CLARITIES, at], planes[CLARITIES + 1, at] = first[y, x, CONFIDENCE] / 512, clarity / 512
        dx, dy = moved[0, cell] - column * CELL - _CENTRE, moved[1, cell] - row * CELL - _CENTRE
        across = dy * _COSINES[other >> 1] - dx * _SINES[other >> 1]
        phase = second[row, column, PHASE] + round(across * (256 / PERIOD_UNIT) / second[row, column, PERIOD])
        if _COSINES[(other - own - round(256 * rotation) + 1) >> 1 & 255] < 0:
            phase = -phase
        difference = (phase - np.intp(first[y, x, PHASE])) & 255
        planes[NORMAL_X, at], planes[NORMAL_Y, at] = _COSINES[own >> 1], _SINES[own >> 1]
        planes[IN_PHASE, at] = _COSINES[difference]
        planes[AHEAD_X, at] = _SINES[difference] * _COSINES[own >> 1]
        planes[AHEAD_Y, at] = _SINES[difference] * _SINES[own >> 1]
    return Overlap(planes, line)


@kernel
def _landings(first: Bytes, second: Bytes, warp: Warp) -> tuple[np.ndarray, np.ndarray, Floats]:
    """The rows and columns of the first print's cells that land inside the second, and what `move` says of them."""
    rows, columns = np.nonzero(first[:, :, CONFIDENCE])
    x, y = (columns * CELL + _CENTRE).astype(np.float32), (rows * CELL + _CENTRE).astype(np.float32)
    moved = move(warp, x, y, False)
    kept = 0
    for cell in range(len(rows)):
        row, column = math.floor((moved[1, cell] + 0.5) / CELL), math.floor((moved[0, cell] + 0.5) / CELL)
        if 0 <= row < second.shape[0] and 0 <= column < second.shape[1] and second[row, column, CONFIDENCE]:
            rows[kept], columns[kept] = rows[cell], columns[cell]
            for axis in range(3):
                moved[axis, kept] = moved[axis, cell]
            kept += 1
    return rows[:kept], columns[:kept], moved


@kernel
def _between_cells(levels: Bytes, x: float, y: float, near_angle: int) -> tuple[float, float, float]:
    """Orientation, period and confidence at a point inside the print, in the record's units."""
    across, down = (x + 0.5) / CELL - 0.5, (y + 0.5) / CELL - 0.5
    left, top = math.floor(across), math.floor(down)
    total = turned = period = 0.0
    for below in range(2):
        row = np.uintp(min(max(top + below, 0), levels.shape[0] - 1))
        for beside in range(2):
            column = np.uintp(min(max(left + beside, 0), levels.shape[1] - 1))
            share = (1 - abs(across - left - beside)) * (1 - abs(down - top - below)) * levels[row, column, CONFIDENCE]
            total += share
            turned += share * np.int8(np.intp(levels[row, column, ORIENTATION]) - near_angle)
            period += share * levels[row, column, PERIOD]
    return near_angle + turned / total, period / total, total
