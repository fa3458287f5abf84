"""One print's ridges laid on another's by a warp, as planes of numbers that the measures of agreement read."""

import math
from typing import NamedTuple

import numpy as np

from edged.core.kernels import kernel
from edged.core.maths import ONE, ZERO
from edged.core.packing import CONFIDENCE, ORIENTATION, PERIOD, PERIOD_UNIT, PHASE, Bytes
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
"""Empty cells around the overlap, so that a neighbour up to RIM cells away can be read without a test."""
_PLANES = 13
_CENTRE, _HALF_CELL = np.float32((CELL - 1) / 2), np.float32(CELL / 2)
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
    half_turns, turn = np.float32(warp.rotation / math.pi), round(256 * warp.rotation / math.pi)
    unit, zoom = np.float32(PERIOD_UNIT / period), np.float32(zoom_of(warp))
    between = _between_cells(second, moved, len(rows) if has_ridges else 0)
    for cell in range(len(rows)):
        y, x, at = (
            np.uintp(rows[cell]),
            np.uintp(columns[cell]),
            np.uintp((rows[cell] - top) * line + columns[cell] - left),
        )
        row, column = np.uintp(_cell_at(moved[1, cell])), np.uintp(_cell_at(moved[0, cell]))
        clarity = np.float32(first[y, x, CONFIDENCE])
        planes[WEIGHT, at] = clarity * np.float32(second[row, column, CONFIDENCE]) / np.float32(255**2)
        planes[PINNED, at] = moved[2, cell] * moved[2, cell]
        if not has_ridges:
            continue
        own, other = np.intp(first[y, x, ORIENTATION]), np.intp(second[row, column, ORIENTATION])
        planes[ANGLES, at] = np.float32(own) / np.float32(256)
        planes[ANGLES + 1, at] = between[0, cell] / np.float32(256) - half_turns
        planes[PERIODS, at] = np.float32(first[y, x, PERIOD]) * unit
        planes[PERIODS + 1, at] = between[1, cell] * (unit / zoom)
        planes[CLARITIES, at], planes[CLARITIES + 1, at] = clarity / np.float32(512), between[2, cell] / np.float32(512)
        dx = moved[0, cell] - np.float32(np.intp(column) * CELL) - _CENTRE
        dy = moved[1, cell] - np.float32(np.intp(row) * CELL) - _CENTRE
        across = dy * _COSINES[other >> 1] - dx * _SINES[other >> 1]
        advance = np.rint(across * np.float32(256 / PERIOD_UNIT) / np.float32(second[row, column, PERIOD]))
        phase = np.intp(second[row, column, PHASE]) + np.intp(advance)
        phase = -phase if _COSINES[(other - own - turn + 1) >> 1 & 255] < 0 else phase
        difference = (phase - np.intp(first[y, x, PHASE])) & 255
        planes[NORMAL_X, at], planes[NORMAL_Y, at] = _COSINES[own >> 1], _SINES[own >> 1]
        planes[IN_PHASE, at] = _COSINES[difference]
        planes[AHEAD_X, at] = _SINES[difference] * _COSINES[own >> 1]
        planes[AHEAD_Y, at] = _SINES[difference] * _SINES[own >> 1]
    return Overlap(planes, line)


@kernel
def _cell_at(pixel: np.float32) -> int:
    return int(np.floor((pixel + np.float32(0.5)) / np.float32(CELL)))


@kernel
def _landings(first: Bytes, second: Bytes, warp: Warp) -> tuple[np.ndarray, np.ndarray, Floats]:
    """The rows and columns of the first print's cells that land inside the second, and what `move` says of them."""
    size = first.shape[0] * first.shape[1] + 1
    x, y = np.empty(size, np.float32), np.empty(size, np.float32)
    count = 0
    for row in range(first.shape[0]):
        for column in range(first.shape[1]):
            x[np.uintp(count)], y[np.uintp(count)] = np.float32(column * CELL) + _CENTRE, row * CELL + _CENTRE
            count += first[row, column, CONFIDENCE] > 0
    moved = move(warp, x[:count], y[:count], False)
    rows, columns = np.empty(count, np.intp), np.empty(count, np.intp)
    kept = 0
    for cell in range(count):
        row, column = _cell_at(moved[1, cell]), _cell_at(moved[0, cell])
        if 0 <= row < second.shape[0] and 0 <= column < second.shape[1] and second[row, column, CONFIDENCE]:
            rows[kept], columns[kept] = _cell_at(y[cell]), _cell_at(x[cell])
            for axis in range(3):
                moved[axis, kept] = moved[axis, cell]
            kept += 1
    return rows[:kept], columns[:kept], moved


@kernel
def _between_cells(levels: Bytes, places: Floats, count: int) -> Floats:
    """(3, count): orientation, period and confidence at the first of these places inside the print, in its units."""
    words = levels.reshape(-1).view(np.uint32)
    rows, columns, _ = levels.shape
    corners = np.empty((5, count), np.uint32)
    for point in range(count):
        top, left = _cell_at(places[1, point] - _HALF_CELL), _cell_at(places[0, point] - _HALF_CELL)
        for corner in range(4):
            row, column = min(max(top + corner // 2, 0), rows - 1), min(max(left + corner % 2, 0), columns - 1)
            corners[corner, point] = words[np.uintp(row * columns + column)]
        corners[4, point] = words[np.uintp(_cell_at(places[1, point]) * columns + _cell_at(places[0, point]))]
    found = np.empty((3, count), np.float32)
    for point in range(count):
        across, down = (places[0, point] - _CENTRE) / np.float32(CELL), (places[1, point] - _CENTRE) / np.float32(CELL)
        right, below = across - np.floor(across), down - np.floor(down)
        near_angle = np.int32(corners[4, point] >> 8 * ORIENTATION & 255)
        total = turned = period = ZERO
        for corner in range(4):
            word = corners[corner, point]
            share = (right if corner % 2 else ONE - right) * (below if corner // 2 else ONE - below)
            share *= np.float32(np.int32(word >> 8 * CONFIDENCE & 255))
            total += share
            turned += share * np.float32(np.int8((word >> 8 * ORIENTATION) - near_angle))
            period += share * np.float32(np.int32(word >> 8 * PERIOD & 255))
        found[0, point], found[1, point], found[2, point] = (
            np.float32(near_angle) + turned / total,
            period / total,
            total,
        )
    return found
