"""Descriptors of the ridges around any place, minutia or not, in the frame of the ridges there."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.network import Layer, Perceptron
from edged.core.sampling import interpolate
from edged.core.template import Floats
from edged.core.vectors import unit
from edged.matching.small.skin import (
    COSINE,
    HEADING_X,
    HEADING_Y,
    SINE,
    SPACING,
    SPIRAL_X,
    SPIRAL_Y,
    WEIGHT,
    Skin,
)

# radius in cells: points. Wider rings tell more, but a small overlap leaves them empty.
_RINGS = {0: 1, 1: 6, 2: 12, 3: 16, 4.1: 20, 5.4: 22}
_POINTS = np.concatenate([r * np.exp(2j * np.pi * np.arange(n) / n) for r, n in _RINGS.items()]).astype(np.complex64)
_SAMPLED = 6
INPUTS = _SAMPLED * len(_POINTS)
STRIDE = 2
"""Cells between a target's anchors."""


class Press(NamedTuple):
    """The smaller side of a pair. Every cell is described twice, once for each way along its ridges."""

    skin: Skin
    anchors: Floats
    """(2 * cells, 4): x, y and the heading's x and y. The second half is the first, reversed."""
    numbers: NDArray[np.intp]
    """(rows, columns): each cell's place in the first half, or -1."""
    descriptors: Layer
    """A layer, so that the networks' fast product compares them with a target's."""


class Target(NamedTuple):
    """The larger side of a pair: a press, a whole print or a mosaic."""

    skin: Skin
    anchors: Floats
    descriptors: Floats


def press_of(skin: Skin, network: Perceptron) -> Press:
    forward = anchors_of(skin, 1)
    anchors = np.concatenate([forward, forward * np.array([1, 1, -1, -1], np.float32)])
    numbers = np.full(skin.waves.shape[:2], -1)
    numbers[skin.traits[..., WEIGHT] > 0] = np.arange(len(forward))
    arrays = {".weight": unit(network(surroundings(skin, anchors))), ".bias": np.zeros(len(anchors))}
    return Press(skin, anchors, numbers, Layer.load(arrays, "", rectify=False))


def target_of(skin: Skin, network: Perceptron) -> Target:
    anchors = anchors_of(skin, STRIDE)
    return Target(skin, anchors, unit(network(surroundings(skin, anchors))))


def anchors_of(skin: Skin, stride: int) -> Floats:
    rows, columns = (stride * each for each in np.nonzero(skin.traits[::stride, ::stride, WEIGHT]))
    return np.column_stack([columns, rows, skin.course[rows, columns, HEADING_X : HEADING_Y + 1]]).astype(np.float32)


def surroundings(skin: Skin, anchors: Floats) -> Floats:
    """(anchors, INPUTS)."""
    return _surroundings(skin.traits, anchors, _POINTS).reshape(len(anchors), INPUTS)


@kernel
def _surroundings(traits: Floats, anchors: Floats, points: NDArray[np.complex64]) -> Floats:
    samples = np.empty((len(anchors), len(points), _SAMPLED), np.float32)
    for index in range(len(anchors)):
        x, y, cosine, sine = anchors[index]
        twice_cosine, twice_sine = cosine * cosine - sine * sine, np.float32(2) * sine * cosine
        for point in range(len(points)):
            along, across = points[point].real, points[point].imag
            values = interpolate(traits, x + along * cosine - across * sine, y + along * sine + across * cosine)
            samples[index, point, 0] = values[COSINE] * twice_cosine + values[SINE] * twice_sine - values[WEIGHT]
            samples[index, point, 1] = values[SINE] * twice_cosine - values[COSINE] * twice_sine
            samples[index, point, 2] = values[SPACING]
            samples[index, point, 3] = values[SPIRAL_X] * cosine + values[SPIRAL_Y] * sine
            samples[index, point, 4] = values[SPIRAL_Y] * cosine - values[SPIRAL_X] * sine
            samples[index, point, 5] = values[WEIGHT] - np.float32(0.7)
    return samples
