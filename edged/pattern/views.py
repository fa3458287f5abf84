"""The default direction grid: rings around each of several guesses at the core, turned the way that guess opens.

Like the paper's unequal grid it is dense near the core. Unlike it, it is the same at any rotation of the finger.
"""

import math
from typing import Self

import numpy as np

from edged.core.intrinsics import BLENDED
from edged.core.kernels import kernel
from edged.core.maths import ONE, turn_by
from edged.core.sampling import interpolate
from edged.core.template import CELL, Floats, RidgeField
from edged.pattern.registration import Directions, Poses, cores, directions, smoothed, symmetries

RINGS = ((0, 1), (11, 6), (22, 12), (35, 16), (50, 20), (68, 20), (90, 24), (116, 24), (148, 24), (190, 24))
"""Each ring's radius in pixels and its number of points. The last reaches the deltas of most whorls."""
SHARP_RADIUS = 60
"""Rings further out than this are sparse, so they sample the smoothed field."""
FINE_SCALE = 1.6
"""In cells: small enough to part a tented arch's core from its delta."""
COARSE_SCALE = 4.0
"""In cells: large enough to ignore scars and smudges."""
FINE_GUESSES = 3
COARSE_GUESSES = 2
CHANNELS = 5
"""At each point: the four numbers of Directions, and likeness to a core less likeness to a delta."""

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
    fine = smoothed(flow, FINE_SCALE)
    fine_symmetry = symmetries(fine, FINE_SCALE)
    coarse_symmetry = symmetries(smoothed(flow, COARSE_SCALE), COARSE_SCALE)
    poses = np.concatenate(
        [
            cores(fine_symmetry, FINE_GUESSES, 2.5 * FINE_SCALE),
            cores(coarse_symmetry, COARSE_GUESSES, 2.5 * COARSE_SCALE),
        ]
    )
    singularity = fine_symmetry[0] - fine_symmetry[1]
    near = sample(flow, singularity, POINTS[:SHARP_POINTS], poses)
    far = sample(fine, singularity, POINTS[SHARP_POINTS:], poses)
    return np.concatenate([near, far], axis=1).reshape(len(poses), -1)


@kernel
def sample(flow: Directions, scalar: Floats, points: Floats, poses: Poses) -> Floats:
    """(poses, points, CHANNELS): `flow` and `scalar` at the points. Points and angles are in each pose's frame."""
    rows, columns, _ = flow.shape
    cells = np.zeros((rows + 2, columns + 2, BLENDED), np.float32)
    for row in range(rows):
        for column in range(columns):
            for channel in range(CHANNELS - 1):
                cells[row + 1, column + 1, channel] = flow[row, column, channel]
            cells[row + 1, column + 1, CHANNELS - 1] = scalar[row, column]
    result = np.empty((len(poses), len(points), CHANNELS), np.float32)
    for pose in range(len(poses)):
        heading = turn_by(poses[pose, 2])
        for point in range(len(points)):
            at = (
                complex(poses[pose, 0] + ONE, poses[pose, 1] + ONE)
                + complex(points[point, 0], points[point, 1]) * heading
            )
            values = interpolate(cells, np.float32(at.real), np.float32(at.imag))
            doubled = complex(values[0], values[1]) * np.conj(heading * heading)
            for channel, value in enumerate((doubled.real, doubled.imag, values[2], values[3], values[4])):
                result[pose, point, channel] = value
    return result
