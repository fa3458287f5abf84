"""Separable blurs, for kernels. On planes as small as a print's, a call of OpenCV costs more than the blur."""

import math

import numpy as np

from edged.core.kernels import kernel
from edged.core.template import Floats

_BAND = 8
"""Rows that are blurred as one vector: long enough to vectorise well, and short enough for the nearest cache."""


def gaussian(sigma: float, reach: int) -> Floats:
    """The weights of the centre and of each step from it."""
    weights = np.array([math.exp(-(step**2) / (2 * sigma**2)) for step in range(reach + 1)])
    return np.asarray(weights / (2 * weights.sum() - 1), np.float32)


def box(reach: int) -> Floats:
    return np.full(reach + 1, 1 / (2 * reach + 1), np.float32)


@kernel
def blurred(plane: Floats, weights: Floats) -> Floats:
    """The plane under a separable blur. Beyond its edge it is taken to be its mirror image, about the last cell."""
    rows, columns = plane.shape
    reach = len(weights) - 1
    framed = np.empty((rows + 2 * reach, columns + 2 * reach), np.float32)
    for row in range(len(framed)):
        source, line = plane[_mirrored(row - reach, rows)], framed[row, reach:]
        for column in range(columns):
            line[column] = source[column]
        for step in range(1, reach + 1):
            framed[row, reach - step] = source[_mirrored(-step, columns)]
            line[columns - 1 + step] = source[_mirrored(columns - 1 + step, columns)]
    return _inside(framed, weights, 1)


@kernel
def faded(values: Floats, weights: Floats) -> Floats:
    """A separable blur of (rows, columns, channels), with zeros beyond the edge."""
    rows, columns, channels = values.shape
    reach = len(weights) - 1
    framed = np.zeros((rows + 2 * reach, (columns + 2 * reach) * channels), np.float32)
    for row in range(rows):
        source, line = values[row].reshape(-1), framed[row + reach, reach * channels :]
        for at in range(len(source)):
            line[at] = source[at]
    return _inside(framed, weights, channels).reshape(rows, columns, channels)


@kernel
def _mirrored(place: int, size: int) -> int:
    while size > 1 and not 0 <= place < size:
        place = -place if place < 0 else 2 * (size - 1) - place
    return place if size > 1 else 0


@kernel
def _inside(framed: Floats, weights: Floats, channels: int) -> Floats:
    rim, line = 2 * (len(weights) - 1), framed.shape[1]
    result = np.empty((len(framed) - rim, line - rim * channels), np.float32)
    down, across = np.empty(_BAND * line, np.float32), np.empty(_BAND * line, np.float32)
    for top in range(0, len(result), _BAND):
        rows = min(_BAND, len(result) - top)
        _weigh(framed[top:].reshape(-1), weights, line, down[: rows * line])
        _weigh(down, weights, channels, across[: rows * line - rim * channels])
        for row in range(rows):
            source, target = across[row * line :], result[top + row]
            for at in range(len(target)):
                target[at] = source[at]
    return result


@kernel
def _weigh(values: Floats, weights: Floats, step: int, sums: Floats) -> None:
    reach = len(weights) - 1
    centre, weight = values[reach * step :], weights[0]
    for at in range(len(sums)):
        sums[at] = weight * centre[at]
    for distance in range(1, reach + 1):
        before, after = values[(reach - distance) * step :], values[(reach + distance) * step :]
        weight = weights[distance]
        for at in range(len(sums)):
            sums[at] += weight * (before[at] + after[at])
