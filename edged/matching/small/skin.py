"""What is worked out once for each side of a dense comparison."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edged.core.intrinsics import BLENDED
from edged.core.kernels import kernel
from edged.core.template import CELL, USUAL_PERIOD, Floats
from edged.matching.small.waves import CONFIDENCE, WAVE_X, WAVE_Y

COSINE, SINE, SPACING, SPIRAL_X, SPIRAL_Y, WEIGHT, WIGGLE, SWELL = range(8)
"""Twice the orientation, the log period, the direction of any minutia, and the detail of orientation and period."""
HEADING_X, HEADING_Y, STRAIGHTNESS, DEPTH = range(4)
"""The smoothed direction of the ridges, how little it turns, and how far inside the print a cell is, up to 1."""
TRAITS = BLENDED
_USUAL_WAVE = 2 * math.pi * CELL / USUAL_PERIOD


class Skin(NamedTuple):
    waves: Floats
    """(rows, columns, 4)."""
    traits: Floats
    """(rows, columns, TRAITS). They do not depend on a wave's sign, so can be interpolated. All are times WEIGHT."""
    course: Floats
    """(rows, columns, 4)."""


def skin_of(waves: Floats) -> Skin:
    traits = _traits(waves)
    sums = np.dstack([traits[..., [COSINE, SINE, SPACING, WEIGHT]], waves[..., CONFIDENCE] > 0])
    smooth = cv2.GaussianBlur(sums, (5, 5), 1.2, borderType=cv2.BORDER_CONSTANT)
    return Skin(waves, traits, _course(traits, np.asarray(smooth, np.float32)))


@kernel
def _traits(waves: Floats) -> Floats:
    """A minutia shows as the curl of the wave vector: the phase winds a whole turn around it."""
    rows, columns, _ = waves.shape
    traits = np.zeros((rows, columns, TRAITS), np.float32)
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            if waves[row, column, CONFIDENCE] <= 0:
                continue
            x, y = waves[row, column, WAVE_X], waves[row, column, WAVE_Y]
            curl = 0.0
            for down in range(-1, 2):
                for across in range(-1, 2):
                    if waves[row + down, column + across, CONFIDENCE] > 0:
                        u, v = waves[row + down, column + across, WAVE_X], waves[row + down, column + across, WAVE_Y]
                        sign = 1 if u * x + v * y >= 0 else -1
                        curl += (across * (sign * v - y) - down * (sign * u - x)) / (1 + abs(across * down))
            length = max(math.hypot(x, y), 1.0)
            weight = math.sqrt(waves[row, column, CONFIDENCE])
            spiral = weight * math.tanh(curl / 10) / length
            traits[row, column, COSINE] = weight * (y * y - x * x) / length**2
            traits[row, column, SINE] = weight * -2 * x * y / length**2
            traits[row, column, SPACING] = weight * 3 * math.log(_USUAL_WAVE / length)
            traits[row, column, SPIRAL_X] = 2 * spiral * y
            traits[row, column, SPIRAL_Y] = -2 * spiral * x
            traits[row, column, WEIGHT] = weight
    return traits


@kernel
def _course(traits: Floats, smooth: Floats) -> Floats:
    """Also fills in the traits that are departures from the smooth course."""
    rows, columns, _ = traits.shape
    course = np.zeros((rows, columns, 4), np.float32)
    for row in range(rows):
        for column in range(columns):
            own = traits[row, column]
            if own[WEIGHT] > 0:
                cosine, sine, spacing, weight, inside = smooth[row, column]
                angle = math.atan2(sine, cosine) / 2
                course[row, column, HEADING_X] = math.cos(angle)
                course[row, column, HEADING_Y] = math.sin(angle)
                course[row, column, STRAIGHTNESS] = math.hypot(cosine, sine) / weight
                course[row, column, DEPTH] = max(2 * inside - 1, 0.05)
                own[WIGGLE] = (own[SINE] * cosine - own[COSINE] * sine) / weight
                own[SWELL] = own[SPACING] - own[WEIGHT] * spacing / weight
    return course
