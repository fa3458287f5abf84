"""Minutiae as the points around which the ridges' phase winds a whole turn.

Where one ridge more leaves a point than enters it, the filter's complex output passes through zero. That finds endings
and bifurcations alike, between pixels, with no thinning, and the same whether ridges are dark or light.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edged.core.blurring import blurred, box
from edged.core.intrinsics import trailing_zeros
from edged.core.kernels import kernel
from edged.core.maths import TAU, TWO, logarithm, turn_by
from edged.core.sampling import sample_cells
from edged.core.template import ANGLE, KIND, MOST_MINUTIAE, QUALITY, USUAL_PERIOD, Floats, Minutiae, X, Y
from edged.core.vectors import descending
from edged.ridges.analysis import Ridges
from edged.ridges.contrast import HALF_CELL, SHRINK
from edged.ridges.flow import Flow
from edged.ridges.masks import depths
from edged.ridges.patches import Patches

CUES = 20
_MOST_CANDIDATES = 2000
"""Most candidate minutiae: over ten times what a rolled print gives. It bounds the work on images that are no print."""
_LEAST_QUALITY = 0.25
"""Least quality of a minutia that is kept. Lower keeps more true minutiae of poor prints, and more false ones."""
_RING = 8
_NEAR, _AROUND = box(1), box(2)
_DEEP = np.float32(5)
"""Distance in cells beyond which the print's edge raises no doubt about a minutia."""


def find_candidates(ridges: Ridges) -> tuple[Minutiae, Floats]:
    """Every zero of the filtered image inside the mask, and (count, CUES) signs of whether each is real."""
    return _candidates(ridges.patches, ridges.waves, ridges.flow, ridges.field.confidence)


@kernel
def select(candidates: Minutiae, quality: Floats) -> Minutiae:
    """The likely candidates, best first."""
    minutiae = np.empty((min(len(candidates), MOST_MINUTIAE), 5), np.float32)
    count = 0
    for index in descending(quality)[:MOST_MINUTIAE]:
        for column in range(5):
            minutiae[count, column] = quality[index] if column == QUALITY else candidates[index, column]
        count += quality[index] >= _LEAST_QUALITY
    return minutiae[:count]


@kernel
def _candidates(patches: Patches, waves: Floats, flow: Flow, confidence: Floats) -> tuple[Minutiae, Floats]:
    candidates, steepness = _zeros(patches, flow.orientation, flow.period)
    sampled = sample_cells(_planes(flow, confidence), candidates[:, X], candidates[:, Y])
    strengths = _orient(candidates, sampled, waves)
    crowding = _crowding(candidates)
    cues = np.empty((len(candidates), CUES), np.float32)
    for index in range(len(candidates)):
        at = 0
        for part in (sampled[index, 2:], steepness[index : index + 1], strengths[index], crowding[index]):
            for cue in part:
                cues[index, at] = cue
                at += 1
    return candidates, cues


@kernel
def _planes(flow: Flow, confidence: Floats) -> Floats:
    """Twice the orientation as a vector. Then depth, three kinds of confidence, straightness, and the log period."""
    rows, columns = confidence.shape
    planes = np.empty((8, rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            doubled = turn_by(TWO * flow.orientation[row, column])
            planes[0, row, column], planes[1, row, column] = doubled.real, doubled.imag
        for column in range(columns):
            planes[7, row, column] = logarithm(flow.period[row, column] / np.float32(USUAL_PERIOD))
    depth, around = depths(flow.mask), blurred(confidence, _AROUND)
    cosine, sine = blurred(planes[0], _NEAR), blurred(planes[1], _NEAR)
    for row in range(rows):
        for column in range(columns):
            planes[2, row, column] = min(depth[row + 1, column + 1], _DEEP) / _DEEP
            planes[3, row, column], planes[4, row, column] = confidence[row, column], around[row, column]
            planes[5, row, column] = flow.certainty[row, column]
            planes[6, row, column] = np.sqrt(cosine[row, column] ** 2 + sine[row, column] ** 2)
    return planes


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
