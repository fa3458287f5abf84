"""A grey image with its brightness and contrast taken out, at half resolution.

Ridges repeat every 6 to 14 pixels, so half resolution loses nothing of them and quarters the work.
"""

import cv2
import numpy as np

from edged.core.template import CELL, Floats, Grey

SHRINK = 2
"""Pixel i of a half-resolution image is centred on SHRINK * i + 0.5."""
HALF_CELL = CELL // SHRINK
BLOCK = 32
"""Images are padded to whole blocks, the coarsest step of the field network."""

_MEAN_SIGMA = 2.5
_ENERGY_SIGMA = 3.0
_STRONG_PERCENTILE = 97
_RELATIVE_FLOOR = 0.03
"""Texture this much fainter than the image's strong marks is not amplified any further."""
_GREY_FLOOR = 0.4
"""Nor is rounding noise, in grey levels."""
_CLIP = 2.0


def normalise(image: Grey) -> Floats:
    """(height / 2, width / 2, 2): darkness at unit local energy, and the log of that energy, scaled to about 1."""
    height, width = image.shape
    padded = cv2.copyMakeBorder(image, 0, height % SHRINK, 0, width % SHRINK, cv2.BORDER_REPLICATE)
    half = cv2.resize(padded.astype(np.float32), None, fx=1 / SHRINK, fy=1 / SHRINK, interpolation=cv2.INTER_AREA)
    darkness = cv2.GaussianBlur(half, (15, 15), _MEAN_SIGMA) - half
    contrast = np.sqrt(cv2.GaussianBlur(darkness * darkness, (15, 15), _ENERGY_SIGMA))
    sample = contrast[::4, ::4].ravel()
    rank = len(sample) * _STRONG_PERCENTILE // 100
    strong = np.partition(sample, rank)[rank]
    floor = _RELATIVE_FLOOR * strong + _GREY_FLOOR
    contrast += floor
    rows, columns = half.shape
    step = BLOCK // SHRINK
    channels = np.zeros((rows + -rows % step, columns + -columns % step, 2), np.float32)
    channels[:rows, :columns, 0] = np.clip(darkness / contrast, -_CLIP, _CLIP)
    channels[:rows, :columns, 1] = np.log(contrast / floor) / 3
    return channels
