"""What lies around each minutia, sampled on rings in the minutia's own frame, so the same at any rotation."""

import math

import numpy as np

from edged.kernels import kernel
from edged.minutiae.detection import sample_cells
from edged.ridges.flow import USUAL_PERIOD
from edged.template import ANGLE, CELL, QUALITY, Floats, Minutiae, RidgeField, X, Y

# radius: points. Skin stretches, so far rings are coarser.
_RINGS = {9: 6, 18: 12, 28: 16, 40: 18, 54: 22, 70: 26, 88: 28, 108: 32}
_POINTS = np.concatenate([r * np.exp(2j * np.pi * np.arange(n) / n) for r, n in _RINGS.items()]).astype(np.complex64)
_ALONG, _ACROSS = _POINTS.real.copy(), _POINTS.imag.copy()
_REACH = (13 + 0.14 * np.abs(_POINTS)).astype(np.float32)
"""How far from a point a neighbouring minutia still counts."""
_PHASE_POINTS = 52

POINTS = len(_POINTS)
NEIGHBOUR_INPUTS = 3 * POINTS
FLOW_INPUTS = 3 * POINTS
RIDGE_INPUTS = FLOW_INPUTS + 2 * _PHASE_POINTS


def neighbours(centres: Minutiae, minutiae: Minutiae) -> Floats:
    """(centres, NEIGHBOUR_INPUTS): at each point, the mass of nearby minutiae and their direction's cosine and sine."""
    return _neighbours(centres, minutiae, _ALONG, _ACROSS, _REACH).reshape(len(centres), -1)


def ridges(centres: Minutiae, field: RidgeField) -> Floats:
    """(centres, RIDGE_INPUTS): orientation and period at each point, and phase at the inner ones."""
    weight = np.sqrt(field.confidence)
    doubled = 2 * field.orientation
    planes = np.dstack([np.cos(doubled), np.sin(doubled), 3 * np.log(field.period / USUAL_PERIOD)]) * weight[..., None]
    flow = _flow(centres, planes, _ALONG, _ACROSS)
    phases = _phases(centres, field.orientation, field.period, field.phase, weight, _POINTS[:_PHASE_POINTS])
    return np.c_[flow.reshape(len(centres), -1), phases.view(np.float32)]


@kernel
def _neighbours(centres: Minutiae, minutiae: Minutiae, along: Floats, across: Floats, reach: Floats) -> Floats:
    samples = np.zeros((len(centres), 3, len(along)), np.float32)
    falloff = (1 / reach**2).astype(np.float32)
    farthest = along.max() + reach.max()
    for index, centre in enumerate(centres):
        cosine, sine = math.cos(centre[ANGLE]), math.sin(centre[ANGLE])
        for other in minutiae:
            x, y = other[X] - centre[X], other[Y] - centre[Y]
            if not 0 < x * x + y * y < farthest**2:
                continue
            x, y = x * cosine + y * sine, y * cosine - x * sine
            turn = other[ANGLE] - centre[ANGLE]
            mass, forward, sideways = other[QUALITY], np.float32(2 * math.cos(turn)), np.float32(2 * math.sin(turn))
            for point in range(len(along)):
                dx, dy = x - along[point], y - across[point]
                closeness = max(np.float32(1) - (dx * dx + dy * dy) * falloff[point], np.float32(0))
                share = mass * closeness * closeness
                samples[index, 0, point] += share
                samples[index, 1, point] += share * forward
                samples[index, 2, point] += share * sideways
    return samples


@kernel
def _flow(centres: Minutiae, planes: Floats, along: Floats, across: Floats) -> Floats:
    samples = np.empty((len(centres), 3, len(along)), np.float32)
    for index, centre in enumerate(centres):
        cosine, sine = math.cos(centre[ANGLE]), math.sin(centre[ANGLE])
        x, y = centre[X] + along * cosine - across * sine, centre[Y] + along * sine + across * cosine
        values = sample_cells(planes, x, y)
        cosine, sine = cosine * cosine - sine * sine, 2 * sine * cosine
        for point in range(len(along)):
            samples[index, 0, point] = values[point, 0] * cosine + values[point, 1] * sine
            samples[index, 1, point] = values[point, 1] * cosine - values[point, 0] * sine
            samples[index, 2, point] = values[point, 2]
    return samples


@kernel
def _phases(centres, orientation, period, phase, weight, points):
    samples = np.zeros((len(centres), len(points)), np.complex64)
    rows, columns = phase.shape
    for index, centre in enumerate(centres):
        heading = complex(math.cos(centre[ANGLE]), math.sin(centre[ANGLE]))
        total, wave = 1e-6, 0.0
        for point in range(len(points)):
            at = complex(centre[X], centre[Y]) + points[point] * heading
            row, column = math.floor((at.imag + 0.5) / CELL), math.floor((at.real + 0.5) / CELL)
            if 0 <= row < rows and 0 <= column < columns and weight[row, column] > 0:
                cosine, sine = math.cos(orientation[row, column]), math.sin(orientation[row, column])
                dx, dy = at.real - (column + 0.5) * CELL + 0.5, at.imag - (row + 0.5) * CELL + 0.5
                value = phase[row, column] + 2 * math.pi * (dy * cosine - dx * sine) / period[row, column]
                if cosine * heading.real + sine * heading.imag < 0:
                    value = -value
                samples[index, point] = weight[row, column] * complex(math.cos(value), math.sin(value))
                total += weight[row, column]
                wave += weight[row, column] * 2 * math.pi / period[row, column]
        for point in range(len(points)):
            carrier = -wave / total * points[point].imag
            samples[index, point] *= (
                complex(math.cos(carrier), math.sin(carrier)) * np.conj(points[point]) / abs(points[point])
            )
        reference = samples[index, :6].sum() + 1e-6
        samples[index] *= np.conj(reference) / abs(reference)
    return samples
