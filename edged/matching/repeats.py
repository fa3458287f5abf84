"""Whether a frame shows the ridges of an earlier press in the same place, and where it shows them more weakly.

Two presses of one finger never lie ridge on ridge. A resting finger does, and so does the residue that it leaves.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.maths import ONE, TAU, ZERO, turn_by
from edged.core.template import CELL, Floats, Grey, Template
from edged.ridges.masks import Mask, cells_of

_WEAKER = 0.75
"""Share of its earlier amplitude or purity below which a cell is weaker.

More refuses stronger residue, and a resting finger that eases off.
"""
_BOUNDS = (_WEAKER, 0.5, 0.3)
"""Shares below which cells are tried in turn, so that a light finger beside residue does not hide it."""
_MOST_LOST = 0.45
"""The share of a press that a repeat may lose or show weaker. Less refuses a resting finger that rolls."""
_AGREEMENT = 0.75
"""Least mean cosine of the difference in phase. Less finds more smeared residue, and refuses more presses by chance."""
_SAME_WAVE = np.float32(0.35)
"""Share of a cell's wave vector by which the earlier one may differ: 20 degrees. It only saves time."""
_REACH = 3
"""Pixels by which residue may lie off its press. More refuses more light presses that land near the last."""
_SHIFTS = np.array([(x, y) for x in range(-4, 5) for y in range(-4, 5) if math.hypot(x, y) <= _REACH], np.float32)
_LEAST_CELLS = 48
"""Fewest cells from which agreement is believed. Fewer agree by chance, wherever ridges run straight."""
_TRIED_CELLS = 200
"""Fewest cells of a large press that are compared. Fewer would be quicker, and agree more often by chance."""
_PIXEL_STEP = 11
_ROUNDING = 0.75
"""Grey levels by which a copy of an image may depart from it. Above a sensor's noise, residue passes for a copy."""
_SAME_TONE = 4
"""Grey levels within which the bare sensor looks the same in a press and in its residue."""
_WAVE_X, _WAVE_Y, _PHASE, _AMPLITUDE, _PURITY, _X, _Y = range(7)
_APART = np.float32(np.inf)
"""The ratio of a cell that the earlier press does not cover."""


@dataclass(frozen=True, eq=False)
class Press:
    """Where the ridges of one touch lay on a sensor. Lengths are the frame's pixels at 500 dpi."""

    frame: tuple[int, ...] | None
    """The image's shape, or None for a finger that was cut from a slap."""
    grid: tuple[float, float, float]
    """The left and top of the cells, and their side."""
    index: NDArray[np.int32]
    """(rows, columns): each cell's row in `cells`, or -1 outside the print."""
    cells: Floats
    """(count, 7): the wave vector, phase, amplitude, purity and centre."""
    pixels: Grey
    """A lattice of the image's own pixels, too sparse to show ridges."""

    @classmethod
    def of(cls, template: Template, image: Grey, corner: tuple[int, int] | None = None) -> "Press":
        """The template is fresh from this image, which lay at `corner` if it was cut from a slap."""
        field, strength = template.field, template.strength
        assert field is not None
        assert strength is not None
        left, top = corner or (0, 0)
        grid = (float(left), float(top), CELL / template.scale)
        planes = (field.orientation, field.period, field.phase, field.confidence, strength.amplitude, strength.purity)
        index, cells = _cells(*planes, *grid)
        return cls(None if corner else image.shape, grid, index, cells, image[::_PIXEL_STEP, ::_PIXEL_STEP].copy())

    @cached_property
    def size(self) -> int:
        """The memory that the press takes, in bytes."""
        return self.index.nbytes + self.cells.nbytes + self.pixels.nbytes

    @property
    def area(self) -> float:
        return len(self.cells) * self.grid[2] ** 2

    @property
    def firmness(self) -> float:
        """The amplitude, summed over the area."""
        return float(self.cells[:, _AMPLITUDE].sum()) * self.grid[2] ** 2


class Repeat(NamedTuple):
    """What a press shows of an earlier one. If `residue` is None it is that press still, as firm as it was."""

    residue: Mask | None
    """The cells of the later press that are the earlier one's residue."""


def repeat_of(earlier: Press, press: Press) -> Repeat | None:
    """How `press` repeats `earlier`, or None if it shows nothing of `earlier` in the same place."""
    if earlier.frame and press.frame and earlier.frame != press.frame:
        return None
    stride = max(len(press.cells) // _TRIED_CELLS, 1)
    bound = _agreeing_bound(press.cells, stride, earlier.cells, earlier.index, *earlier.grid)
    if not bound:
        return None
    ratios, _, _ = _paired(press.cells, 1, earlier.cells, earlier.index, *earlier.grid)
    if bound == math.inf:
        kept = np.count_nonzero((ratios >= _WEAKER) & (ratios < _APART)) * press.grid[2] ** 2
        if kept > (1 - _MOST_LOST) * earlier.area or _is_copy(earlier.pixels, press.pixels):
            return Repeat(None)
    residue = press.index >= 0
    residue[residue] = ratios < bound
    return Repeat(residue)


def _is_copy(earlier: Grey, later: Grey) -> bool:
    """Whether a program changed the brightness and contrast of one image. Residue has new noise, on the same ground."""
    if earlier.shape != later.shape:
        return False
    before, after = earlier.ravel().astype(float), later.ravel().astype(float)
    if min(abs(before.min() - after.min()), abs(before.max() - after.max())) <= _SAME_TONE:
        return False
    before, after = before - before.mean(), after - after.mean()
    return bool(np.std(after - before * np.sum(before * after) / (np.sum(before**2) + 1)) < _ROUNDING)


@kernel
def _cells(
    orientation: Floats,
    period: Floats,
    phase: Floats,
    confidence: Floats,
    amplitude: Floats,
    purity: Floats,
    left: float,
    top: float,
    side: float,
) -> tuple[NDArray[np.int32], Floats]:
    rows, columns = cells_of(confidence > 0)
    index, cells = np.full(confidence.shape, -1, np.int32), np.empty((len(rows), 7), np.float32)
    for cell in range(len(rows)):
        at = (rows[cell], columns[cell])
        wave = turn_by(orientation[at]) * (TAU * np.float32(CELL / side) / period[at])
        index[at] = cell
        cells[cell, _WAVE_X], cells[cell, _WAVE_Y], cells[cell, _PHASE] = -wave.imag, wave.real, phase[at]
        cells[cell, _AMPLITUDE], cells[cell, _PURITY] = amplitude[at], purity[at] + 0.01
        cells[cell, _X], cells[cell, _Y] = left + side * (columns[cell] + 0.5), top + side * (rows[cell] + 0.5)
    return index, cells


@kernel
def _paired(
    cells: Floats, stride: int, earlier: Floats, index: NDArray[np.int32], left: float, top: float, side: float
) -> tuple[Floats, Mask, Floats]:
    """For every `stride`-th cell: its strength over the earlier press's, whether their waves are alike, and the slip.

    The slip is the difference in phase.
    """
    count = len(cells) // stride
    ratios, alike, slips = np.full(count, _APART), np.zeros(count, np.bool_), np.zeros(count, np.float32)
    for at in range(count):
        now = at * stride
        row, column = math.floor((cells[now, _Y] - top) / side), math.floor((cells[now, _X] - left) / side)
        if not (0 <= row < index.shape[0] and 0 <= column < index.shape[1]) or index[row, column] < 0:
            continue
        then = np.uintp(index[row, column])
        x, y = cells[now, _WAVE_X], cells[now, _WAVE_Y]
        old_x, old_y = earlier[then, _WAVE_X], earlier[then, _WAVE_Y]
        sense = ONE if x * old_x + y * old_y > 0 else -ONE
        advance = old_x * (cells[now, _X] - earlier[then, _X]) + old_y * (cells[now, _Y] - earlier[then, _Y])
        fading = cells[now, _AMPLITUDE] / earlier[then, _AMPLITUDE]
        ratios[at] = min(fading, cells[now, _PURITY] / earlier[then, _PURITY])
        alike[at] = (x - sense * old_x) ** 2 + (y - sense * old_y) ** 2 < _SAME_WAVE**2 * (x * x + y * y)
        slips[at] = cells[now, _PHASE] - sense * (earlier[then, _PHASE] + advance)
    return ratios, alike, slips


@kernel
def _agreeing_bound(
    cells: Floats, stride: int, earlier: Floats, index: NDArray[np.int32], left: float, top: float, side: float
) -> float:
    """The greatest bound on the ratio under which cells lie ridge on ridge: infinite if all do, and 0 if none do."""
    ratios, alike, slips = _paired(cells, stride, earlier, index, left, top, side)
    for bound in (math.inf, *_BOUNDS):
        tried = agreeing = 0
        for at in range(len(ratios)):
            tried += ratios[at] < bound
            agreeing += (ratios[at] < bound) & alike[at]
        if tried * stride < _LEAST_CELLS or agreeing < _AGREEMENT * tried:
            continue
        chosen = np.nonzero((ratios < bound) & alike)[0]
        waves = cells[chosen * stride]
        if _best_agreement(slips[chosen], waves[:, _WAVE_X].copy(), waves[:, _WAVE_Y].copy()) >= _AGREEMENT * tried:
            return bound
    return 0.0


@kernel
def _best_agreement(slips: Floats, wave_x: Floats, wave_y: Floats) -> float:
    """The summed cosine of the slips, at the best of the shifts. Residue may be light where the ridges were dark."""
    best = ZERO
    for shift in range(len(_SHIFTS)):
        x, y, total = _SHIFTS[shift, 0], _SHIFTS[shift, 1], ZERO
        for at in range(len(slips)):
            total += turn_by(slips[at] + x * wave_x[at] + y * wave_y[at]).real
        best = max(best, abs(total))
    return float(best)
