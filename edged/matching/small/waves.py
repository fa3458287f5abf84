"""A ridge field as an array of plane waves, (rows, columns, 4), that can be sampled anywhere.

Lengths in this package are cells, and cell (row, column) is centred on x = column, y = row. Every array has a rim of
empty cells.
"""

import math

import cv2
import numpy as np

from edged.core.kernels import kernel
from edged.core.template import CELL, Floats, RidgeField

WAVE_X, WAVE_Y, PHASE, CONFIDENCE = range(4)
"""Darkness at an offset from a cell's centre is cos(PHASE + WAVE . offset), so negating all three changes nothing."""


def waves_of(field: RidgeField) -> Floats:
    steps = 2 * np.pi * CELL / field.period
    planes = (-steps * np.sin(field.orientation), steps * np.cos(field.orientation), field.phase, field.confidence)
    return trimmed(np.dstack(planes).astype(np.float32))


def trimmed(waves: Floats) -> Floats:
    """Cut to the print, with its rim."""
    left, top, width, height = cv2.boundingRect((waves[..., CONFIDENCE] > 0).view(np.uint8))
    framed = np.zeros((height + 2, width + 2, waves.shape[2]), np.float32)
    framed[1:-1, 1:-1] = waves[top : top + height, left : left + width]
    return framed


def rescaled(waves: Floats, factor: float) -> Floats:
    return trimmed(_rescaled(waves, factor))


@kernel
def wave_at(waves: Floats, x: float, y: float, like_x: float, like_y: float) -> tuple[float, float, float, float]:
    """The wave vector, phase and confidence at a place, with the sign that is nearer to the wave vector `like`."""
    if not (0 <= x < waves.shape[1] - 1 and 0 <= y < waves.shape[0] - 1):
        return 0.0, 0.0, 0.0, 0.0
    left, top = int(x), int(y)
    nearest_column, nearest_row = int(x + 0.5), int(y + 0.5)
    if waves[nearest_row, nearest_column, CONFIDENCE] <= 0:
        return 0.0, 0.0, 0.0, 0.0
    _, _, nearest = _extended(waves, nearest_row, nearest_column, x, y, like_x, like_y)
    wave_x = wave_y = shift = total = covered = 0.0
    for row in range(top, top + 2):
        for column in range(left, left + 2):
            if waves[row, column, CONFIDENCE] > 0:
                share = (1 - abs(x - column)) * (1 - abs(y - row))
                weight = share * waves[row, column, CONFIDENCE]
                u, v, phase = _extended(waves, row, column, x, y, like_x, like_y)
                wave_x += weight * u
                wave_y += weight * v
                shift += weight * wrapped(phase - nearest)
                total += weight
                covered += share
    return wave_x / total, wave_y / total, nearest + shift / total, total / covered


@kernel
def _rescaled(waves: Floats, factor: float) -> Floats:
    result = np.zeros((int(factor * (len(waves) - 1)), int(factor * (waves.shape[1] - 1)), 4), np.float32)
    for row in range(result.shape[0]):
        for column in range(result.shape[1]):
            x, y = column / factor, row / factor
            nearest = waves[int(y + 0.5), int(x + 0.5)]
            u, v, phase, confidence = wave_at(waves, x, y, nearest[WAVE_X], nearest[WAVE_Y])
            result[row, column] = u / factor, v / factor, phase, confidence
    return result


@kernel
def _extended(
    waves: Floats, row: int, column: int, x: float, y: float, like_x: float, like_y: float
) -> tuple[float, float, float]:
    """One cell's wave, carried on to a place."""
    u, v = waves[row, column, WAVE_X], waves[row, column, WAVE_Y]
    sign = 1.0 if u * like_x + v * like_y >= 0 else -1.0
    return sign * u, sign * v, sign * (waves[row, column, PHASE] + u * (x - column) + v * (y - row))


@kernel
def wrapped(angle: float) -> float:
    """Into -pi to pi."""
    return float(angle - 2 * math.pi * np.rint(angle / (2 * math.pi)))
