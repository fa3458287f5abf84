"""How strongly an image shows its ridges, in grey levels: what normalising takes out, measured cell by cell."""

import numpy as np

from edged.core.blurring import blurred, box
from edged.core.kernels import kernel
from edged.core.maths import ONE, TWO, ZERO
from edged.core.template import Floats, Grey, Strength
from edged.ridges.analysis import Ridges
from edged.ridges.contrast import HALF_CELL, halved
from edged.ridges.masks import Mask, cells_of

_NEIGHBOURS = box(1)
_PIXELS = np.float32(HALF_CELL**2)
_TINY = np.float32(1e-3)


def strength_of(image: Grey, ridges: Ridges) -> Strength:
    """The image is the one that `ridges` were read from."""
    pixels = np.require(image, requirements=("C", "W"))
    return Strength(*_strength(pixels, ridges.waves[0], ridges.flow.mask))


@kernel
def _strength(image: Grey, wave: Floats, mask: Mask) -> tuple[Floats, Floats, Floats]:
    """Regresses each cell's grey on its filtered ridges, so that text, edges and noise count for little."""
    half = halved(image)
    rows, columns = half.shape[0] // HALF_CELL, half.shape[1] // HALF_CELL
    planes = np.zeros((3, *mask.shape), np.float32)
    tone = _tones(half, *mask.shape)
    mask_rows, mask_columns = cells_of(mask)
    for cell in range(len(mask_rows)):
        row, column = mask_rows[cell], mask_columns[cell]
        # A cell that the image's edge cuts takes its neighbour's pixels.
        top, left = HALF_CELL * min(np.intp(row), rows - 1), HALF_CELL * min(np.intp(column), columns - 1)
        ridge_sum = grey_variance = ridge_squares = covariance = ZERO
        for y in range(HALF_CELL):
            for x in range(HALF_CELL):
                pixel = (np.uintp(top + y), np.uintp(left + x))
                darkness, ridge = tone[row, column] - half[pixel], wave[pixel]
                ridge_sum += ridge
                grey_variance += darkness * darkness
                ridge_squares += ridge * ridge
                covariance += darkness * ridge
        explained = max(covariance, ZERO) ** 2 / (abs(ridge_squares - ridge_sum * ridge_sum / _PIXELS) + _TINY)
        planes[0, row, column] = ONE
        planes[1, row, column] = np.sqrt(TWO * explained / _PIXELS) + _TINY
        planes[2, row, column] = min(explained / (grey_variance + _TINY), ONE)
    weights = planes[0] / np.maximum(blurred(planes[0], _NEIGHBOURS), _TINY)
    amplitude, purity = weights * blurred(planes[1], _NEIGHBOURS), weights * blurred(planes[2], _NEIGHBOURS)
    return amplitude, purity, blurred(tone, _NEIGHBOURS)


@kernel
def _tones(half: Floats, rows: int, columns: int) -> Floats:
    """Each cell's mean grey. One that is not wholly in the image takes that of the nearest that is."""
    whole_rows, whole_columns = half.shape[0] // HALF_CELL, half.shape[1] // HALF_CELL
    tones, sums = np.empty((rows, columns), np.float32), np.empty(half.shape[1], np.float32)
    for row in range(rows):
        sums[:] = 0
        for y in range(HALF_CELL):
            line = half[HALF_CELL * min(row, whole_rows - 1) + y]
            for x in range(len(sums)):
                sums[x] += line[x]
        for column in range(whole_columns):
            total = ZERO
            for x in range(HALF_CELL):
                total += sums[HALF_CELL * column + x]
            tones[row, column] = total / _PIXELS
        tones[row, whole_columns:] = tones[row, whole_columns - 1]
    return tones
