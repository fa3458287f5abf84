"""What lies around each minutia, sampled on rings in the minutia's own frame, so the same at any rotation.

The rings are measured in the print's pitch, and so are much the same at any scale.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import ANGLE, CELL, QUALITY, USUAL_PERIOD, Floats, Minutiae, RidgeField, X, Y
from edged.minutiae.detection import sample_cells

Complexes = NDArray[np.complex64]

# radius: points. Skin stretches, so far rings are coarser.
_RINGS = {9: 6, 18: 12, 28: 16, 40: 18, 54: 22, 70: 26, 88: 28, 108: 32}
_POINTS = np.concatenate([r * np.exp(2j * np.pi * np.arange(n) / n) for r, n in _RINGS.items()]).astype(np.complex64)
_ALONG, _ACROSS = _POINTS.real.copy(), _POINTS.imag.copy()
_REACH = (13 + 0.14 * np.abs(_POINTS)).astype(np.float32)
"""How far from a point a neighbouring minutia still counts."""
_INNERMOST = _RINGS[9]
_PHASE_POINTS = sum(count for radius, count in _RINGS.items() if radius <= 40)
"""Farther out, stretch shifts the ridges by a whole period."""

POINTS = len(_POINTS)
NEIGHBOUR_INPUTS = 3 * POINTS
FLOW_INPUTS = 3 * POINTS
RIDGE_INPUTS = FLOW_INPUTS + 2 * _PHASE_POINTS


def neighbours(centres: Minutiae, minutiae: Minutiae, pitch: float) -> Floats:
    """(centres, NEIGHBOUR_INPUTS): at each point, the mass of nearby minutiae and their direction's cosine and sine."""
    return _neighbours(centres, minutiae, _ALONG * pitch, _ACROSS * pitch, _REACH * pitch).reshape(-1, NEIGHBOUR_INPUTS)


def ridges(centres: Minutiae, field: RidgeField) -> Floats:
    """(centres, RIDGE_INPUTS): orientation and period at each point, and phase at the inner ones."""
    weight = np.sqrt(field.confidence)
    cosine, sine = np.cos(field.orientation), np.sin(field.orientation)
    planes = (cosine * cosine - sine * sine, 2 * sine * cosine, 3 * np.log(field.period / (USUAL_PERIOD * field.pitch)))
    flow = _flow(centres, np.dstack([plane * weight for plane in planes]), _ALONG * field.pitch, _ACROSS * field.pitch)
    waves = np.dstack([cosine, sine, field.period, field.phase, weight])
    phases = _phases(centres, waves, _POINTS[:_PHASE_POINTS] * field.pitch)
    return np.hstack([flow.reshape(-1, FLOW_INPUTS), phases.view(np.float32)])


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
def _phases(centres: Minutiae, waves: Floats, points: Complexes) -> Complexes:
    """How the ridges depart from those of a lone minutia among straight ridges.

    Phase is taken relative to the innermost ring's, so it is the same for either kind of minutia and either polarity.
    """
    samples = np.zeros((len(centres), len(points)), np.complex64)
    unwound = np.conj(points) / np.abs(points)
    phases = np.zeros(len(points), np.float32)
    weights = np.empty(len(points), np.float32)
    half_turn = np.float32(math.pi)
    for index, centre in enumerate(centres):
        heading = np.complex64(complex(math.cos(centre[ANGLE]), math.sin(centre[ANGLE])))
        weights[:] = 0
        frequency = np.float32(0)
        for point in range(len(points)):
            at = complex(centre[X], centre[Y]) + points[point] * heading
            row, column = math.floor((at.imag + 0.5) / CELL), math.floor((at.real + 0.5) / CELL)
            if 0 <= row < waves.shape[0] and 0 <= column < waves.shape[1]:
                cosine, sine, period, phase, weights[point] = waves[row, column]
                dx, dy = at.real - (column + 0.5) * CELL + 0.5, at.imag - (row + 0.5) * CELL + 0.5
                phase += 2 * half_turn * np.float32(dy * cosine - dx * sine) / period
                phases[point] = phase if cosine * heading.real + sine * heading.imag >= 0 else -phase
                frequency += weights[point] / period
        frequency /= weights.sum() + np.float32(1e-6)
        for point in range(len(points)):
            departure = phases[point] - (half_turn + half_turn) * frequency * points[point].imag
            samples[index, point] = weights[point] * complex(math.cos(departure), math.sin(departure)) * unwound[point]
        reference = samples[index, :_INNERMOST].sum() + 1e-6
        samples[index] *= np.conj(reference) / abs(reference)
    return samples
