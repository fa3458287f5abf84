"""The ridge field: the plane wave that best fits the filtered ridges in each cell."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import Floats, RidgeField
from edged.ridges.contrast import HALF_CELL, SHRINK
from edged.ridges.flow import Flow

SHORTEST_PERIOD = 5.0
LONGEST_PERIOD = 20.0
LEAST_CONFIDENCE = 0.01
_CLEAR_AMPLITUDE = 0.9
"""The filter's response to clean ridges. The network restores doubtful ones more faintly."""


def fit_field(waves: Floats, flow: Flow) -> RidgeField:
    """The field of the contextual filter's output."""
    orientation, period, phase, amplitude = _fit(waves, flow.mask, flow.orientation, flow.period)
    strength = np.minimum(cv2.blur(amplitude, (3, 3)) / _CLEAR_AMPLITUDE, 1)
    confidence = np.maximum(strength * flow.certainty, LEAST_CONFIDENCE) * flow.mask
    return RidgeField(orientation, period, phase, confidence)


@kernel
def _fit(waves: Floats, mask: NDArray[np.bool_], orientation: Floats, period: Floats) -> Floats:
    """The wave vector is the mean phase step between pixels, over the cell and a rim of one pixel."""
    _, height, width = waves.shape
    fitted = np.zeros((4, *mask.shape), np.float32)
    fitted[1] = period
    side = HALF_CELL + 2
    patch = np.empty((side, side), np.complex64)
    for row in range(mask.shape[0]):
        for column in range(mask.shape[1]):
            if not mask[row, column]:
                continue
            normal_x, normal_y = -math.sin(orientation[row, column]), math.cos(orientation[row, column])
            for i in range(side):
                y = min(max(row * HALF_CELL + i - 1, 0), height - 1)
                for j in range(side):
                    x = min(max(column * HALF_CELL + j - 1, 0), width - 1)
                    patch[i, j] = complex(waves[0, y, x], waves[1, y, x] * normal_x + waves[2, y, x] * normal_y)
            step_x = step_y = np.complex64(1e-9)
            for i in range(side):
                for j in range(side - 1):
                    step_x += patch[i, j + 1] * np.conj(patch[i, j])
                    step_y += patch[j + 1, i] * np.conj(patch[j, i])
            wave_x, wave_y = math.atan2(step_x.imag, step_x.real), math.atan2(step_y.imag, step_y.real)
            back_x, back_y = np.conj(step_x) / abs(step_x), np.conj(step_y) / abs(step_y)
            total = np.complex64(0)
            for i in range(HALF_CELL, 0, -1):  # Horner's rule turns every pixel's phase back to the first one's
                line = np.complex64(0)
                for j in range(HALF_CELL, 0, -1):
                    line = line * back_x + patch[i, j]
                total = total * back_y + line
            phase = math.atan2(total.imag, total.real) + (wave_x + wave_y) * (HALF_CELL - 1) / 2
            angle = math.atan2(-wave_x, wave_y)
            if angle < 0:
                angle += math.pi
                phase = -phase
            spacing = 2 * math.pi * SHRINK / (math.hypot(wave_x, wave_y) + 1e-6)
            fitted[0, row, column] = angle
            fitted[1, row, column] = min(max(spacing, SHORTEST_PERIOD), LONGEST_PERIOD)
            fitted[2, row, column] = phase % (2 * math.pi)
            fitted[3, row, column] = abs(total) / HALF_CELL**2
    return fitted
