"""Minutiae as the points around which the ridges' phase winds a whole turn.

Where one ridge more leaves a point than enters it, the filter's complex output passes through zero. That finds endings
and bifurcations alike, between pixels, with no thinning, and the same whether ridges are dark or light.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from edged.core.intrinsics import trailing_zeros
from edged.core.kernels import kernel
from edged.core.maths import TAU, turn_by
from edged.core.sampling import sample_cells
from edged.core.template import ANGLE, KIND, MOST_MINUTIAE, QUALITY, USUAL_PERIOD, Floats, Minutiae, X, Y
from edged.ridges.analysis import Ridges
from edged.ridges.contrast import HALF_CELL, SHRINK
from edged.ridges.patches import Patches

CUES = 20
_MOST_CANDIDATES = 2000
"""Over ten times what a rolled print gives. It bounds the work on images that are no print."""
_LEAST_QUALITY = 0.25
"""Lower keeps more true minutiae of poor prints, and more false ones."""
_RING = 8


def find_candidates(ridges: Ridges) -> tuple[Minutiae, Floats]:
    """Every zero of the filtered image inside the mask, and (count, CUES) signs of whether each is real."""
    waves, flow, field = ridges.waves, ridges.flow, ridges.field
    cosine, sine = np.cos(2 * flow.orientation), np.sin(2 * flow.orientation)
    candidates, steepness = _zeros(ridges.patches, flow.orientation, flow.period)
    framed = cv2.copyMakeBorder(flow.mask.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    depth = cv2.distanceTransform(framed, cv2.DIST_L2, 3)[1:-1, 1:-1]
    planes = (
        cosine,
        sine,
        np.minimum(depth, 5) / 5,
        field.confidence,
        cv2.blur(field.confidence, (5, 5)),
        flow.certainty,
        cv2.magnitude(cv2.blur(cosine, (3, 3)), cv2.blur(sine, (3, 3))),
        np.log(flow.period / USUAL_PERIOD),
    )
    sampled = sample_cells(np.array(planes), candidates[:, X].copy(), candidates[:, Y].copy())
    cues = (sampled[:, 2:], steepness[:, None], _orient(candidates, sampled, waves), _crowding(candidates))
    return candidates, np.concatenate(cues, axis=1)


def select(candidates: Minutiae, quality: Floats) -> Minutiae:
    """The likely candidates, best first."""
    order = np.argsort(-quality, kind="stable")[:MOST_MINUTIAE]
    order = order[quality[order] >= _LEAST_QUALITY]
    minutiae = candidates[order]
    minutiae[:, QUALITY] = quality[order]
    return minutiae


@kernel
def _zeros(patches: Patches, orientation: Floats, period: Floats) -> tuple[Minutiae, Floats]:
    """Solve for the zero of the linear interpolant in each half of every square of four pixels."""
    rows, columns, _ = patches
    slow = _demodulated(patches, orientation, period)
    halves = np.zeros(len(rows), np.uint32)
    for place in range(2 * HALF_CELL**2):
        i, j, half = place // (2 * HALF_CELL), place // 2 % HALF_CELL, place % 2
        corner, beside, below = slow[i + half, j + half], slow[i + half, j + 1 - half], slow[i + 1 - half, j + half]
        for cell in range(len(rows)):
            first, second, third = _sides(corner[cell], beside[cell], below[cell])
            halves[cell] |= np.uint32(1 << place) if (first * second > 0) & (first * third > 0) else np.uint32(0)
    found = np.zeros((_MOST_CANDIDATES, 5), np.float32)
    steepness = np.empty(_MOST_CANDIDATES, np.float32)
    count = 0
    for cell in range(len(rows)):
        places = np.int64(halves[cell])
        while places and count < _MOST_CANDIDATES:
            place = trailing_zeros(places)
            places &= places - 1
            i, j, half = place // (2 * HALF_CELL), place // 2 % HALF_CELL, place % 2
            first, second, third = _sides(
                slow[i + half, j + half, cell], slow[i + half, j + 1 - half, cell], slow[i + 1 - half, j + half, cell]
            )
            winding = first + second + third
            found[count, X] = SHRINK * (columns[cell] * HALF_CELL + j + half + (1 - 2 * half) * third / winding) + 0.5
            found[count, Y] = SHRINK * (rows[cell] * HALF_CELL + i + half + (1 - 2 * half) * first / winding) + 0.5
            found[count, ANGLE] = orientation[rows[cell], columns[cell]] + (0 if winding > 0 else math.pi)
            steepness[count] = math.sqrt(abs(winding))
            count += 1
    return found[:count].copy(), steepness[:count]


@kernel
def _demodulated(patches: Patches, orientation: Floats, period: Floats) -> NDArray[np.complex64]:
    """Each cell's pixels and the next ones, over its own wave, which turns too fast between them to interpolate."""
    rows, columns, waves = patches
    steps = np.empty(len(rows), np.complex64)
    for cell in range(len(rows)):
        at = (rows[cell], columns[cell])
        steps[cell] = turn_by(orientation[at]) * (np.float32(SHRINK) * TAU / period[at])
    slow = np.empty((HALF_CELL + 1, HALF_CELL + 1, len(rows)), np.complex64)
    for i in range(len(slow)):
        for j in range(len(slow)):
            for cell in range(len(rows)):
                carrier = turn_by(np.float32(j) * steps[cell].imag - np.float32(i) * steps[cell].real)
                slow[i, j, cell] = carrier * waves[i + 1, j + 1, cell]
    return slow


@kernel
def _sides(first: complex, second: complex, third: complex) -> tuple[float, float, float]:
    """Twice the area between zero and each side of a triangle. They have one sign if zero lies inside."""
    return (
        first.real * second.imag - first.imag * second.real,
        second.real * third.imag - second.imag * third.real,
        third.real * first.imag - third.imag * first.real,
    )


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
            turn = turn_by(np.float32(angle + 2 * math.pi * step / _RING))
            x = min(max(round((minutia[X] - 0.5 + 8 * turn.real) / SHRINK), 0), width - 1)
            y = min(max(round((minutia[Y] - 0.5 + 8 * turn.imag) / SHRINK), 0), height - 1)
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
