"""What lies around each minutia, sampled on rings in the minutia's own frame, so the same at any rotation.

The rings are measured in the print's pitch, and so are much the same at any scale.
"""

import math

import numpy as np

from edged.core.kernels import kernel
from edged.core.maths import HALF, ONE, TAU, TWO, ZERO, length_of, logarithm, turn_by
from edged.core.sampling import in_cells, interleaved, interpolate
from edged.core.template import ANGLE, CELL, QUALITY, USUAL_PERIOD, Floats, Minutiae, RidgeField, X, Y

# radius: points. Skin stretches, so far rings are coarser.
_RINGS = {9: 6, 18: 12, 28: 16, 40: 18, 54: 22, 70: 26, 88: 28, 108: 32}
_POINTS = np.concatenate([r * np.exp(2j * np.pi * np.arange(n) / n) for r, n in _RINGS.items()]).astype(np.complex64)
_ALONG, _ACROSS = _POINTS.real.copy(), _POINTS.imag.copy()
_UNWOUND = np.conj(_POINTS) / np.abs(_POINTS)
_REACH = (13 + 0.14 * np.abs(_POINTS)).astype(np.float32)
"""How far from a point a neighbouring minutia still counts."""
_FARTHEST = float(_ALONG.max() + _REACH.max())
_INNERMOST = _RINGS[9]
_PHASE_POINTS = sum(count for radius, count in _RINGS.items() if radius <= 40)
"""Number of inner points at which phase is sampled. Farther out, stretch shifts the ridges by a whole period."""

POINTS = len(_POINTS)
NEIGHBOUR_INPUTS = 3 * POINTS
FLOW_INPUTS = 3 * POINTS
RIDGE_INPUTS = FLOW_INPUTS + 2 * _PHASE_POINTS


def ridges(centres: Minutiae, field: RidgeField) -> Floats:
    """(centres, RIDGE_INPUTS): orientation and period at each point, and phase at the inner ones."""
    return _ridges(centres, field.orientation, field.period, field.phase, field.confidence, np.float32(field.pitch))


@kernel
def neighbours(centres: Minutiae, minutiae: Minutiae, pitch: float) -> Floats:
    """(centres, NEIGHBOUR_INPUTS): at each point, the mass of nearby minutiae and their direction's cosine and sine."""
    samples = np.zeros((len(centres), 3, POINTS), np.float32)
    along, across, falloff = np.empty(POINTS, np.float32), np.empty(POINTS, np.float32), np.empty(POINTS, np.float32)
    for point in range(POINTS):
        along[point], across[point] = _ALONG[point] * pitch, _ACROSS[point] * pitch
        falloff[point] = 1 / (_REACH[point] * pitch) ** 2
    farthest = _FARTHEST * pitch
    for index, centre in enumerate(centres):
        cosine, sine = math.cos(centre[ANGLE]), math.sin(centre[ANGLE])
        for other in minutiae:
            x, y = other[X] - centre[X], other[Y] - centre[Y]
            if not 0 < x * x + y * y < farthest**2:
                continue
            x, y = x * cosine + y * sine, y * cosine - x * sine
            turn = turn_by(other[ANGLE] - centre[ANGLE])
            mass, forward, sideways = other[QUALITY], TWO * turn.real, TWO * turn.imag
            for point in range(len(along)):
                dx, dy = x - along[point], y - across[point]
                closeness = max(np.float32(1) - (dx * dx + dy * dy) * falloff[point], np.float32(0))
                share = mass * closeness * closeness
                samples[index, 0, point] += share
                samples[index, 1, point] += share * forward
                samples[index, 2, point] += share * sideways
    return samples.reshape(-1, NEIGHBOUR_INPUTS)


@kernel
def _ridges(
    centres: Minutiae, orientation: Floats, period: Floats, phase: Floats, confidence: Floats, pitch: np.float32
) -> Floats:
    rows, columns = orientation.shape
    flow, waves = np.empty((3, rows, columns), np.float32), np.empty((5, rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            heading = turn_by(orientation[row, column])
            waves[0, row, column], waves[1, row, column] = heading.real, heading.imag
        for column in range(columns):
            waves[2, row, column], waves[3, row, column] = ONE / period[row, column], phase[row, column]
            waves[4, row, column] = np.sqrt(confidence[row, column])
        for column in range(columns):
            cosine, sine, weight = waves[0, row, column], waves[1, row, column], waves[4, row, column]
            spacing = logarithm(period[row, column] / (np.float32(USUAL_PERIOD) * pitch))
            flow[0, row, column] = weight * (cosine * cosine - sine * sine)
            flow[1, row, column] = weight * TWO * sine * cosine
            flow[2, row, column] = weight * np.float32(3) * spacing
    samples = np.empty((len(centres), RIDGE_INPUTS), np.float32)
    _flow(centres, interleaved(flow), pitch, samples)
    _phases(centres, waves, pitch, samples)
    return samples


@kernel
def _flow(centres: Minutiae, cells: Floats, pitch: np.float32, samples: Floats) -> None:
    for index in range(len(centres)):
        heading = turn_by(centres[index, ANGLE])
        x, y, step = in_cells(centres[index, X]), in_cells(centres[index, Y]), heading * (pitch / np.float32(CELL))
        back = np.conj(heading * heading)
        for point in range(POINTS):
            offset = _POINTS[point] * step
            values = interpolate(cells, x + offset.real, y + offset.imag)
            doubled = complex(values[0], values[1]) * back
            samples[index, point], samples[index, POINTS + point] = doubled.real, doubled.imag
            samples[index, 2 * POINTS + point] = values[2]


@kernel
def _phases(centres: Minutiae, waves: Floats, pitch: np.float32, samples: Floats) -> None:
    """How the ridges depart from those of a lone minutia among straight ridges.

    Phase is taken relative to the innermost ring's, so it is the same for either kind of minutia and either polarity.
    """
    _, rows, columns = waves.shape
    phases, weights = np.zeros(_PHASE_POINTS, np.float32), np.empty(_PHASE_POINTS, np.float32)
    departures = np.empty(_PHASE_POINTS, np.complex64)
    for index in range(len(centres)):
        heading = turn_by(centres[index, ANGLE])
        frequency, total = ZERO, np.float32(1e-6)
        for point in range(_PHASE_POINTS):
            at = complex(centres[index, X] + HALF, centres[index, Y] + HALF) + _POINTS[point] * pitch * heading
            top, left = np.floor(at.imag / np.float32(CELL)), np.floor(at.real / np.float32(CELL))
            weights[point] = 0
            if 0 <= top < rows and 0 <= left < columns:
                row, column = np.uintp(top), np.uintp(left)
                cosine, sine, rate = waves[0, row, column], waves[1, row, column], waves[2, row, column]
                dx, dy = at.real - (left + HALF) * np.float32(CELL), at.imag - (top + HALF) * np.float32(CELL)
                phase = waves[3, row, column] + TAU * (dy * cosine - dx * sine) * rate
                phases[point] = phase if cosine * heading.real + sine * heading.imag >= 0 else -phase
                weights[point] = waves[4, row, column]
                frequency += weights[point] * rate
                total += weights[point]
        for point in range(len(phases)):
            departure = phases[point] - TAU * frequency / total * pitch * _ACROSS[point]
            departures[point] = weights[point] * turn_by(departure) * _UNWOUND[point]
        reference = np.complex64(1e-6)
        for point in range(_INNERMOST):
            reference += departures[point]
        reference = np.conj(reference) * (ONE / length_of(reference))
        for point in range(len(phases)):
            relative = departures[point] * reference
            samples[index, FLOW_INPUTS + 2 * point] = relative.real
            samples[index, FLOW_INPUTS + 2 * point + 1] = relative.imag
