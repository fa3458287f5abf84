"""The default direction grid: rings around each of several guesses at the core, turned the way that guess opens.

Like the paper's unequal grid it is dense near the core. Unlike it, it is the same at any rotation of the finger.
"""

import math

import numpy as np

from edged.core.kernels import kernel
from edged.core.template import CELL, Floats
from edged.pattern.registration import Directions, Poses, cores, smoothed, symmetries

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
    result = np.zeros((len(poses), len(points), CHANNELS), np.float32)
    for pose in range(len(poses)):
        cosine = math.cos(poses[pose, 2])
        sine = math.sin(poses[pose, 2])
        doubled_cosine = cosine * cosine - sine * sine
        doubled_sine = 2 * cosine * sine
        for point in range(len(points)):
            x = poses[pose, 0] + cosine * points[point, 0] - sine * points[point, 1]
            y = poses[pose, 1] + sine * points[point, 0] + cosine * points[point, 1]
            value = result[pose, point]
            for row in range(max(math.floor(y), 0), min(math.floor(y) + 2, rows)):
                for column in range(max(math.floor(x), 0), min(math.floor(x) + 2, columns)):
                    share = (1 - abs(x - column)) * (1 - abs(y - row))
                    cell = flow[row, column]
                    value[0] += share * (doubled_cosine * cell[0] + doubled_sine * cell[1])
                    value[1] += share * (doubled_cosine * cell[1] - doubled_sine * cell[0])
                    value[2] += share * cell[2]
                    value[3] += share * cell[3]
                    value[4] += share * scalar[row, column]
    return result
