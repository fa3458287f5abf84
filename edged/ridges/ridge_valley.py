"""The ridge-valley direction finder that Watson, Candela and Grother cite (section 5).

Eight slits pass through each pixel. In a ridge the darkest slit lies along it, and in a valley the lightest does.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import CELL, Floats, Grey

SLITS = np.array([(4, 0), (4, 2), (4, 4), (2, 4), (0, 4), (-2, 4), (-4, 4), (-4, 2)])
"""The x and y of one end of each slit. A slit is four pixels: its ends, and halfway from each to the centre."""
REACH = 4
WINDOW = 16
"""The side of the squares over which directions are averaged. There is one every CELL pixels."""
LEAST_CONTRAST = 8
"""Least difference of the darkest and lightest slits' sums. A pixel with less, as on blank paper, has no direction."""


def ridge_valley(image: Grey) -> Floats:
    """(rows, columns, 3): each window's mean cosine and sine of twice the angle, and its share of pixels with one.

    The mean is short where the pixels disagree: its length is the paper's confidence.
    """
    doubled = 2 * np.arctan2(SLITS[:, 1], SLITS[:, 0])
    vectors = np.zeros((len(SLITS) + 1, 3), np.float32)
    vectors[:-1] = np.column_stack([np.cos(doubled), np.sin(doubled), np.ones(len(SLITS))])
    pixels = vectors[pixel_directions(np.pad(image, REACH, "edge"))]
    means = cv2.blur(pixels, (WINDOW, WINDOW))
    return np.ascontiguousarray(means[CELL // 2 :: CELL, CELL // 2 :: CELL], np.float32)


@kernel
def pixel_directions(padded: Grey) -> NDArray[np.uint8]:
    """The slit along the ridges at each pixel inside a rim of REACH, or len(SLITS) if there is none."""
    height, width = padded.shape[0] - 2 * REACH, padded.shape[1] - 2 * REACH
    chosen = np.empty((height, width), np.uint8)
    sums = np.empty((len(SLITS), width), np.int32)
    for y in range(height):
        sums[:] = 0
        for slit in range(len(SLITS)):
            for step in (-2, -1, 1, 2):
                line = padded[y + REACH + step * SLITS[slit, 1] // 2, REACH + step * SLITS[slit, 0] // 2 :]
                for x in range(width):
                    sums[slit, x] += line[x]
        for x in range(width):
            darkest = lightest = total = 0
            for slit in range(len(SLITS)):
                total += sums[slit, x]
                darkest = slit if sums[slit, x] < sums[darkest, x] else darkest
                lightest = slit if sums[slit, x] > sums[lightest, x] else lightest
            extremes = sums[darkest, x] + sums[lightest, x]
            in_valley = 4 * np.int32(padded[y + REACH, x + REACH]) + extremes > 3 * total / len(SLITS)
            blank = sums[lightest, x] - sums[darkest, x] < LEAST_CONTRAST
            chosen[y, x] = len(SLITS) if blank else (lightest if in_valley else darkest)
    return chosen
