"""Minutiae as the points around which the ridges' phase winds a whole turn.

Where one ridge more leaves a point than enters it, the filter's complex output passes through zero. That finds endings
and bifurcations alike, between pixels, with no thinning, and the same whether ridges are dark or light.
"""

import cmath
import math

import cv2
import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import ANGLE, CELL, KIND, MOST_MINUTIAE, QUALITY, USUAL_PERIOD, Floats, Minutiae, X, Y
from edged.ridges.analysis import Ridges
from edged.ridges.contrast import SHRINK

CUES = 20
_MOST_CANDIDATES = 2000
"""Over ten times what a rolled print gives. It bounds the work on images that are no print."""
_LEAST_QUALITY = 0.25
"""Lower keeps more true minutiae of poor prints, and more false ones."""
_RING = 8


def find_candidates(ridges: Ridges) -> tuple[Minutiae, Floats]:
    """Every zero of the filtered image inside the mask, and (count, CUES) signs of whether each is real."""
    waves, flow, field = ridges.waves, ridges.flow, ridges.field
    doubled = np.dstack([np.cos(2 * flow.orientation), np.sin(2 * flow.orientation)])
    candidates, steepness = _zeros(waves, flow.mask, flow.orientation, flow.period)
    framed = cv2.copyMakeBorder(flow.mask.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    depth = cv2.distanceTransform(framed, cv2.DIST_L2, 3)[1:-1, 1:-1]
    broad = cv2.blur(doubled, (3, 3))
    planes = np.dstack(
        [
            doubled,
            np.minimum(depth, 5) / 5,
            field.confidence,
            cv2.blur(field.confidence, (5, 5)),
            flow.certainty,
            np.hypot(broad[..., 0], broad[..., 1]),
            np.log(flow.period / USUAL_PERIOD),
        ]
    ).astype(np.float32)
    sampled = sample_cells(planes, candidates[:, X].copy(), candidates[:, Y].copy())
    cues = np.column_stack([sampled[:, 2:], steepness, _orient(candidates, sampled, waves), _crowding(candidates)])
    return candidates, cues.astype(np.float32)


def select(candidates: Minutiae, quality: Floats) -> Minutiae:
    """The likely candidates, best first."""
    order = np.argsort(-quality, kind="stable")[:MOST_MINUTIAE]
    order = order[quality[order] >= _LEAST_QUALITY]
    minutiae = candidates[order]
    minutiae[:, QUALITY] = quality[order]
    return minutiae


@kernel
def sample_cells(planes: Floats, x: Floats, y: Floats) -> Floats:
    """Interpolate (rows, columns, channels) at pixel positions. All is zero beyond the cells."""
    rows, columns, channels = planes.shape
    values = np.zeros((len(x), channels), np.float32)
    for point in range(len(x)):
        across, down = (x[point] + 0.5) / CELL - 0.5, (y[point] + 0.5) / CELL - 0.5
        left, top = math.floor(across), math.floor(down)
        for row in range(max(top, 0), min(top + 2, rows)):
            for column in range(max(left, 0), min(left + 2, columns)):
                weight = np.float32((1 - abs(across - column)) * (1 - abs(down - row)))
                for channel in range(channels):
                    values[point, channel] += weight * planes[row, column, channel]
    return values


@kernel
def _zeros(waves: Floats, mask: NDArray[np.bool_], orientation: Floats, period: Floats) -> tuple[Minutiae, Floats]:
    """Solve for the zero of the linear interpolant in each half of every square of four pixels.

    The cell's own wave is divided out first, since it turns too fast between pixels to interpolate.
    """
    _, height, width = waves.shape
    side = CELL // SHRINK
    found = np.zeros((_MOST_CANDIDATES, 5), np.float32)
    steepness = np.zeros(_MOST_CANDIDATES, np.float32)
    count = 0
    patch = np.empty((side + 1, side + 1), np.complex64)
    for row, column in zip(*np.nonzero(mask)):  # noqa: B905
        normal_x, normal_y = -math.sin(orientation[row, column]), math.cos(orientation[row, column])
        back = -2j * math.pi * SHRINK / period[row, column]
        back_x, back_y, line_start = cmath.exp(back * normal_x), cmath.exp(back * normal_y), 1 + 0j
        for i in range(side + 1):
            y = min(row * side + i, height - 1)
            carrier = line_start
            line_start *= back_y
            for j in range(side + 1):
                x = min(column * side + j, width - 1)
                patch[i, j] = carrier * complex(waves[0, y, x], waves[1, y, x] * normal_x + waves[2, y, x] * normal_y)
                carrier *= back_x
        for i in range(side):
            for j in range(side):
                for half in range(2):
                    corner, beside, below = (
                        patch[i + half, j + half],
                        patch[i + half, j + 1 - half],
                        patch[i + 1 - half, j + half],
                    )
                    first, second, third = _cross(corner, beside), _cross(beside, below), _cross(below, corner)
                    if (first * second > 0) & (first * third > 0) and count < _MOST_CANDIDATES:
                        winding = first + second + third
                        found[count, X] = SHRINK * (column * side + j + half + (1 - 2 * half) * third / winding) + 0.5
                        found[count, Y] = SHRINK * (row * side + i + half + (1 - 2 * half) * first / winding) + 0.5
                        found[count, ANGLE] = orientation[row, column] + (0 if winding > 0 else math.pi)
                        steepness[count] = math.sqrt(abs(winding))
                        count += 1
    return found[:count].copy(), steepness[:count]


@kernel
def _cross(first: complex, second: complex) -> float:
    return first.real * second.imag - first.imag * second.real


@kernel
def _orient(candidates: Minutiae, doubled: Floats, waves: Floats) -> Floats:
    """Refine each angle and set each kind, in place. Returns the ridges' strength on a ring around each candidate."""
    _, height, width = waves.shape
    strengths = np.empty((len(candidates), _RING), np.float32)
    for index, minutia in enumerate(candidates):
        angle = math.atan2(doubled[index, 1], doubled[index, 0]) / 2
        if math.cos(angle - minutia[ANGLE]) < 0:
            angle += math.pi
        minutia[ANGLE] = angle % (2 * math.pi)
        for step in range(_RING):
            turn = angle + 2 * math.pi * step / _RING
            x = min(max(round((minutia[X] - 0.5 + 8 * math.cos(turn)) / SHRINK), 0), width - 1)
            y = min(max(round((minutia[Y] - 0.5 + 8 * math.sin(turn)) / SHRINK), 0), height - 1)
            strengths[index, step] = math.sqrt(waves[0, y, x] ** 2 + waves[1, y, x] ** 2 + waves[2, y, x] ** 2)
            if step == 0:
                minutia[KIND] = 1 if waves[0, y, x] > 0 else -1
    return strengths


@kernel
def _crowding(candidates: Minutiae) -> Floats:
    """How close other candidates are. Noise makes them in clumps, and in pairs that point opposite ways."""
    cues = np.zeros((len(candidates), 5), np.float32)
    for index, minutia in enumerate(candidates):
        cosine, sine = math.cos(minutia[ANGLE]), math.sin(minutia[ANGLE])
        for other in range(len(candidates)):
            x, y = candidates[other, X] - minutia[X], candidates[other, Y] - minutia[Y]
            squared = x * x + y * y
            if other == index or squared > 50**2:
                continue
            near = math.exp(-squared / 14**2)
            cues[index, 0] += math.exp(-squared / 28**2) / 3
            if math.cos(candidates[other, ANGLE] - minutia[ANGLE]) > 0:
                cues[index, 1] = max(cues[index, 1], near)
            else:
                along, across = x * cosine + y * sine, y * cosine - x * sine
                cues[index, 2] = max(cues[index, 2], near)
                facing = 3 if along > 0 else 4
                cues[index, facing] = max(cues[index, facing], math.exp(-((along / 25) ** 2) - (across / 7) ** 2))
    return cues
