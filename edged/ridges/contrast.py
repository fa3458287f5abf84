"""A grey image with its brightness and contrast taken out, at half resolution.

Ridges repeat every 6 to 14 pixels, so half resolution loses nothing of them and quarters the work.
"""

import numpy as np

from edged.core.blurring import blurred, gaussian
from edged.core.kernels import kernel
from edged.core.maths import logarithm
from edged.core.template import CELL, Floats, Grey
from edged.core.vectors import nth_least

SHRINK = 2
"""Pixel i of a half-resolution image is centred on SHRINK * i + 0.5."""
HALF_CELL = CELL // SHRINK
BLOCK = 32
"""Side of the blocks to which images are padded: the coarsest step of the field network."""

_MEAN_WINDOW = gaussian(2.5, 7)
_ENERGY_WINDOW = gaussian(3.0, 7)
_STRONG_PERCENTILE = 97
_RELATIVE_FLOOR = 0.03
"""Share of the image's strong marks below which texture is not amplified any further."""
_GREY_FLOOR = 0.4
"""Contrast in grey levels below which rounding noise is not amplified any further."""
_CLIP = np.float32(2)


def normalise(image: Grey) -> Floats:
    """(height / 2, width / 2, 2): darkness at unit local energy, and the log of that energy, scaled to about 1."""
    return _normalised(np.require(image, requirements=("C", "W")))


@kernel
def _normalised(image: Grey) -> Floats:
    half = halved(image)
    darkness = blurred(half, _MEAN_WINDOW)
    squares, flat = half.reshape(-1), darkness.reshape(-1)
    for at in range(len(flat)):
        flat[at] -= squares[at]
        squares[at] = flat[at] * flat[at]
    energy = blurred(half, _ENERGY_WINDOW)
    sample = energy[::4, ::4].copy().reshape(-1)
    strong = nth_least(sample, len(sample) * _STRONG_PERCENTILE // 100)
    return _channels(darkness, energy, np.float32(_RELATIVE_FLOOR * np.sqrt(strong) + _GREY_FLOOR))


@kernel
def halved(image: Grey) -> Floats:
    """The mean of each 2 x 2 pixels. An odd last row or column counts twice."""
    height, width = image.shape
    half = np.empty(((height + 1) // 2, (width + 1) // 2), np.float32)
    for y in range(len(half)):
        upper, lower, line = image[2 * y], image[min(2 * y + 1, height - 1)], half[y]
        line[-1] = (upper[-1] + lower[-1]) / 2
        for x in range(width // 2):
            total = np.int32(upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1])
            line[x] = np.float32(total) * np.float32(0.25)
    return half


@kernel
def _channels(darkness: Floats, energy: Floats, floor: np.float32) -> Floats:
    rows, columns = darkness.shape
    step = BLOCK // SHRINK
    channels = np.zeros((rows + -rows % step, columns + -columns % step, 2), np.float32)
    for y in range(rows):
        line = channels[y].reshape(-1)
        for x in range(columns):
            contrast = np.sqrt(energy[y, x]) + floor
            line[2 * x] = min(max(darkness[y, x] / contrast, -_CLIP), _CLIP)
            line[2 * x + 1] = logarithm(contrast / floor) / np.float32(3)
    return channels
