"""Finds where a print's core is and which way it opens. This does the job of the R92 routine that the paper cites.

Around a core the doubled ridge angle turns once with the bearing, and around a delta once against it. So the two
complex derivatives of the smoothed field measure how much each cell looks like either, and the argument of the
first is the direction in which the core opens. An arch's sharpest bend answers as a weak core.
"""

import functools
import math
from typing import TypeAlias

import numpy as np

from edged.core.blurring import faded, gaussian
from edged.core.kernels import kernel
from edged.core.maths import ONE, TWO, logarithm, turn_by
from edged.core.template import USUAL_PERIOD, Floats, RidgeField

Directions: TypeAlias = Floats
"""(rows, columns, 4) on the ridge field's cells: the doubled angle's cosine and sine, 1, and the ridges' spacing,
each times the cell's weight. The paper's grids need only the first three.
"""
Poses: TypeAlias = Floats
"""(count, 3): a core's column and row, in cells, and the angle in which it opens."""

FULL_CONFIDENCE = 0.5
"""Confidence from which a cell has full weight: what matters is whether its angle is right, not its contrast."""
SPACING_GAIN = 3.0
"""Spacing is this times the log of the period over the usual one, which spreads it about as widely as a cosine."""
DELTA_PENALTY = 0.6
"""How much a likeness to a delta counts against a core. At 1, arches would have no core at all."""
LEAST_COVER = 0.05
"""Floor on the smoothed weight, which keeps the smoothed field finite, and fading, beyond the print's edge."""


def directions(field: RidgeField) -> Directions:
    return _directions(field.orientation, field.period, field.confidence)


@kernel
def _directions(orientation: Floats, period: Floats, confidence: Floats) -> Directions:
    rows, columns = period.shape
    flow = np.empty((rows, columns, 4), np.float32)
    angles, periods, confidences, flat = orientation.ravel(), period.ravel(), confidence.ravel(), flow.reshape(-1)
    for cell in range(len(angles)):
        weight = min(confidences[cell] / np.float32(FULL_CONFIDENCE), ONE)
        doubled = turn_by(np.float32(TWO * angles[cell]))
        spacing = np.float32(SPACING_GAIN) * logarithm(np.float32(max(periods[cell], ONE) / np.float32(USUAL_PERIOD)))
        flat[4 * cell], flat[4 * cell + 1] = weight * doubled.real, weight * doubled.imag
        flat[4 * cell + 2], flat[4 * cell + 3] = weight, weight * spacing
    return flow


def mirrored(flow: Directions) -> Directions:
    image = flow[:, ::-1].copy()
    image[..., 1] *= -1
    return image


@functools.cache
def window(scale: float) -> Floats:
    """`scale` is a Gaussian's deviation in cells."""
    return gaussian(scale, round(2.5 * scale))


def smoothed(flow: Directions, scale: float) -> Directions:
    return faded(np.ascontiguousarray(flow, np.float32), window(scale))


@kernel
def symmetries(smooth: Directions, scale: float) -> Floats:
    """(4, rows, columns): each cell's likeness to a core, to a delta, and the core's direction as x and y."""
    rows, columns, _ = smooth.shape
    cosine, sine = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            cover = smooth[row, column, 2] + np.float32(LEAST_COVER)
            cosine[row, column], sine[row, column] = smooth[row, column, 0] / cover, smooth[row, column, 1] / cover
    result = np.zeros((4, rows, columns), np.float32)
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            gain = np.float32(scale / 2) * smooth[row, column, 2]
            cosine_across = gain * (cosine[row, column + 1] - cosine[row, column - 1])
            cosine_down = gain * (cosine[row + 1, column] - cosine[row - 1, column])
            sine_across = gain * (sine[row, column + 1] - sine[row, column - 1])
            sine_down = gain * (sine[row + 1, column] - sine[row - 1, column])
            x = cosine_across + sine_down
            y = sine_across - cosine_down
            result[0, row, column] = math.sqrt(x * x + y * y)
            result[1, row, column] = math.sqrt((cosine_across - sine_down) ** 2 + (sine_across + cosine_down) ** 2)
            result[2, row, column] = x
            result[3, row, column] = y
    return result


@kernel
def cores(symmetry: Floats, count: int, apart: float) -> Poses:
    """The `count` likeliest cores that are at least `apart` cells from each other, best first."""
    _, rows, columns = symmetry.shape
    strength = np.empty((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            strength[row, column] = symmetry[0, row, column] - np.float32(DELTA_PENALTY) * symmetry[1, row, column]
    poses = np.empty((count, 3), np.float32)
    reach = int(apart)
    for guess in range(count):
        row, column = divmod(int(np.argmax(strength)), columns)
        poses[guess, 0] = column
        poses[guess, 1] = row
        poses[guess, 2] = math.atan2(symmetry[3, row, column], symmetry[2, row, column])
        for near_row in range(max(row - reach, 0), min(row + reach + 1, rows)):
            for near_column in range(max(column - reach, 0), min(column + reach + 1, columns)):
                if math.hypot(near_row - row, near_column - column) < apart:
                    strength[near_row, near_column] = -1
    return poses
