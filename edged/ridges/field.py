"""The ridge field: the plane wave that best fits the filtered ridges in each cell."""

import numpy as np

from edged.core.blurring import blurred, box
from edged.core.kernels import kernel
from edged.core.maths import ONE, PI, TAU, ZERO, angle_of, length_of
from edged.core.template import Floats, RidgeField
from edged.ridges.contrast import HALF_CELL, SHRINK
from edged.ridges.flow import Flow
from edged.ridges.patches import SIDE, Patches

SHORTEST_PERIOD = np.float32(5)
LONGEST_PERIOD = np.float32(20)
LEAST_CONFIDENCE = 0.01
_CLEAR_AMPLITUDE = 0.9
"""The filter's response to clean ridges. The network restores doubtful ones more faintly."""
_NEIGHBOURS = box(1)


def fit_field(patches: Patches, flow: Flow) -> RidgeField:
    """The field of the contextual filter's output."""
    return RidgeField(*_field(patches, flow))


@kernel
def _field(patches: Patches, flow: Flow) -> tuple[Floats, Floats, Floats, Floats]:
    fitted = _fit(patches, flow.period)
    confidence = blurred(fitted[3], _NEIGHBOURS)
    for row in range(confidence.shape[0]):
        for column in range(confidence.shape[1]):
            strength = min(confidence[row, column] / np.float32(_CLEAR_AMPLITUDE), ONE)
            sure = max(strength * flow.certainty[row, column], np.float32(LEAST_CONFIDENCE))
            confidence[row, column] = sure if flow.mask[row, column] else ZERO
    return fitted[0], fitted[1], fitted[2], confidence


@kernel
def _fit(patches: Patches, period: Floats) -> Floats:
    """Orientation, period, phase and amplitude. The wave vector is the mean phase step over the cell and its rim."""
    rows, columns, waves = patches
    count = len(rows)
    step_x, step_y = np.full(count, 1e-9, np.complex64), np.full(count, 1e-9, np.complex64)
    for i in range(SIDE):
        for j in range(SIDE - 1):
            for cell in range(count):
                step_x[cell] += waves[i, j + 1, cell] * np.conj(waves[i, j, cell])
            for cell in range(count):
                step_y[cell] += waves[j + 1, i, cell] * np.conj(waves[j, i, cell])
    for steps in (step_x, step_y):
        for cell in range(count):
            steps[cell] *= np.float32(1) / max(length_of(steps[cell]), np.float32(1e-9))
    total, line = np.zeros(count, np.complex64), np.empty(count, np.complex64)
    for i in range(HALF_CELL, 0, -1):  # Horner's rule turns every pixel's phase back to the first one's
        line[:] = 0
        for j in range(HALF_CELL, 0, -1):
            for cell in range(count):
                line[cell] = line[cell] * np.conj(step_x[cell]) + waves[i, j, cell]
        for cell in range(count):
            total[cell] = total[cell] * np.conj(step_y[cell]) + line[cell]
    found = np.empty((4, count), np.float32)
    for cell in range(count):
        wave_x, wave_y = angle_of(step_x[cell].imag, step_x[cell].real), angle_of(step_y[cell].imag, step_y[cell].real)
        phase = angle_of(total[cell].imag, total[cell].real) + (wave_x + wave_y) * np.float32((HALF_CELL - 1) / 2)
        angle = angle_of(-wave_x, wave_y)
        phase = -phase if angle < ZERO else phase
        spacing = TAU * np.float32(SHRINK) / (np.sqrt(wave_x * wave_x + wave_y * wave_y) + np.float32(1e-6))
        found[0, cell] = angle + PI if angle < ZERO else angle
        found[1, cell] = min(max(spacing, SHORTEST_PERIOD), LONGEST_PERIOD)
        found[2, cell] = max(phase - TAU * np.floor(phase / TAU), ZERO)
        found[3, cell] = length_of(total[cell]) / np.float32(HALF_CELL**2)
    fitted = np.zeros((4, *period.shape), np.float32)
    for row in range(period.shape[0]):
        for column in range(period.shape[1]):
            fitted[1, row, column] = period[row, column]
    for cell in range(count):
        for plane in range(4):
            fitted[plane, rows[cell], columns[cell]] = found[plane, cell]
    return fitted
