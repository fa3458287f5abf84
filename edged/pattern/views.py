"""The default direction grid: rings around each of several guesses at the core, turned the way that guess opens.

Like the paper's unequal grid it is dense near the core. Unlike it, it is the same at any rotation of the finger.
"""

import math
from typing import Self

import numpy as np

from edged.core.blurring import faded
from edged.core.kernels import kernel
from edged.core.maths import ONE, turn_by
from edged.core.sampling import interleaved, interpolate
from edged.core.template import CELL, Floats, RidgeField
from edged.pattern.registration import Directions, cores, directions, symmetries, window

RINGS = ((0, 1), (11, 6), (22, 12), (35, 16), (50, 20), (68, 20), (90, 24), (116, 24), (148, 24), (190, 24))
"""Each ring's radius in pixels and its number of points. The last reaches the deltas of most whorls."""
SHARP_RADIUS = 60
"""Radius beyond which rings are sparse, and so sample the smoothed field."""
FINE_SCALE = 1.6
"""The fine smoothing scale, in cells: small enough to part a tented arch's core from its delta."""
COARSE_SCALE = 4.0
"""The coarse smoothing scale, in cells: large enough to ignore scars and smudges."""
FINE_GUESSES = 3
COARSE_GUESSES = 2
CHANNELS = 5
"""Numbers at each point: the four of Directions, and likeness to a core less likeness to a delta."""

POINTS: Floats = np.array(
    [
        (radius * math.cos(2 * math.pi * step / count), radius * math.sin(2 * math.pi * step / count))
        for radius, count in RINGS
        for step in range(count)
    ],
    np.float32,
) / np.float32(CELL)
SHARP_POINTS = sum(count for radius, count in RINGS if radius <= SHARP_RADIUS)
VIEW_LENGTH = len(POINTS) * CHANNELS
_FINE_WINDOW, _COARSE_WINDOW = window(FINE_SCALE), window(COARSE_SCALE)


class Course:
    """A print's flow. The classifier and the cascade share its views through this."""

    def __init__(self, flow: Directions) -> None:
        self.directions = flow
        self._views: Floats | None = None

    @classmethod
    def of(cls, field: RidgeField) -> Self:
        return cls(directions(field))

    @property
    def views(self) -> Floats:
        if self._views is None:
            self._views = views(self.directions)
        return self._views


def views(flow: Directions) -> Floats:
    """(guesses, VIEW_LENGTH)"""
    return _views(np.ascontiguousarray(flow, np.float32), _FINE_WINDOW, _COARSE_WINDOW)


@kernel
def _views(flow: Directions, fine_window: Floats, coarse_window: Floats) -> Floats:
    fine = faded(flow, fine_window)
    fine_symmetry = symmetries(fine, FINE_SCALE)
    coarse_symmetry = symmetries(faded(flow, coarse_window), COARSE_SCALE)
    guesses = (
        cores(fine_symmetry, FINE_GUESSES, 2.5 * FINE_SCALE),
        cores(coarse_symmetry, COARSE_GUESSES, 2.5 * COARSE_SCALE),
    )
    sharp, smooth = _cells(flow, fine_symmetry), _cells(fine, fine_symmetry)
    result = np.empty((FINE_GUESSES + COARSE_GUESSES, len(POINTS), CHANNELS), np.float32)
    for guess in range(len(result)):
        pose = guesses[0][guess] if guess < FINE_GUESSES else guesses[1][guess - FINE_GUESSES]
        _sample(sharp, pose, 0, SHARP_POINTS, result[guess])
        _sample(smooth, pose, SHARP_POINTS, len(POINTS), result[guess])
    return result.reshape(len(result), -1)


@kernel
def _cells(flow: Directions, symmetry: Floats) -> Floats:
    """The CHANNELS, ready to be interpolated."""
    cells = interleaved(flow.transpose(2, 0, 1))
    for row in range(flow.shape[0]):
        for column in range(flow.shape[1]):
            cells[row + 1, column + 1, CHANNELS - 1] = symmetry[0, row, column] - symmetry[1, row, column]
    return cells


@kernel
def _sample(cells: Floats, pose: Floats, first: int, end: int, view: Floats) -> None:
    """Fills in points `first` to `end` of a view. Points and angles are in the pose's frame."""
    heading = turn_by(pose[2])
    for point in range(first, end):
        at = complex(pose[0] + ONE, pose[1] + ONE) + complex(POINTS[point, 0], POINTS[point, 1]) * heading
        values = interpolate(cells, np.float32(at.real), np.float32(at.imag))
        doubled = complex(values[0], values[1]) * np.conj(heading * heading)
        for channel, value in enumerate((doubled.real, doubled.imag, values[2], values[3], values[4])):
            view[point, channel] = value
