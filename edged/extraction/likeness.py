"""The cues from which the finger test judges an image: how its pixels, ridges and minutiae hang together.

They describe skin, and no particular fault, so that a garbling which nobody foresaw is still unlike a finger.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.maths import ONE, ZERO, logarithm, turn_by
from edged.core.template import ANGLE, CELL, QUALITY, Floats, Grey, Minutiae, Template
from edged.extraction.plausibility import repetition
from edged.ridges.analysis import Ridges
from edged.ridges.contrast import HALF_CELL
from edged.ridges.masks import cells_of

Cells = NDArray[np.uint32]
_STEPS = np.array(
    [(1, 0), (2, 0), (3, 0), (4, 0), (0, 1), (0, 2), (0, 3), (0, 4), (1, 1), (-1, 1), (2, 1), (-2, 1), (4, 1), (-4, 1)]
)
"""Steps across and down at which pixels are compared.

A misread row is too like another, or another place in the next.
"""
_LONGEST_STEP = int(np.abs(_STEPS).max())
_TURNED = ((0.25, 0.0), (1.0, 0.0), (0.0, 0.25), (0.0, 1.0), (0.0, 0.5))
"""More steps, along and across the ridges, in periods."""
_REACH = 12
"""No step along or across the ridges is longer, in the field's pixels."""
_PIXELS = 3000
"""Rough number of pixels that are looked at. Fewer would be quicker, and noisier."""
_CELL_STEPS = (1, 2, 4, 8)
_TINY = 1e-3
_MOST_CUES = 64


def cues(image: Grey, ridges: Ridges, template: Template) -> Floats:
    return with_minutiae(ridge_cues(image, ridges, template.scale), ridges, template)


def ridge_cues(image: Grey, ridges: Ridges, scale: float) -> Floats:
    """The image is as it came, since resampling it to the scale of the others would smooth a fault away."""
    field, pixels = ridges.field, np.require(image, requirements=("C", "W"))
    planes = (field.orientation, field.period, field.phase, field.confidence)
    return _cues(pixels, ridges.normalised, ridges.waves[0], *planes, scale)


def with_minutiae(of_ridges: Floats, ridges: Ridges, template: Template) -> Floats:
    return np.concatenate((of_ridges, _crowd(template.minutiae, ridges.field.area, template.scale)))


@kernel
def _cues(
    image: Grey,
    darkness: Floats,
    wave: Floats,
    orientation: Floats,
    period: Floats,
    phase: Floats,
    confidence: Floats,
    scale: float,
) -> Floats:
    course, normal = _planes(orientation, period)
    rows, columns = cells_of(confidence > 0)
    parts = (
        _grain(image, rows, columns, normal, scale),
        _course(course, confidence),
        _bends(course, confidence),
        _continuity(normal, phase, confidence),
        _purity(darkness, wave, rows, columns, confidence),
    )
    found = np.empty(_MOST_CUES, np.float32)
    count = 0
    for part in parts:
        for cue in part:
            found[count] = cue
            count += 1
    return found[:count]


@kernel
def _planes(orientation: Floats, period: Floats) -> tuple[Floats, Floats]:
    """Three of the course: twice the orientation as a vector, and the log period. Two of the normal over the period."""
    planes = np.empty((5, *period.shape), np.float32)
    for row in range(period.shape[0]):
        for column in range(period.shape[1]):
            heading, spacing = turn_by(orientation[row, column]), period[row, column]
            doubled = heading * heading
            planes[0, row, column], planes[1, row, column] = doubled.real, doubled.imag
            planes[2, row, column] = logarithm(spacing)
            planes[3, row, column], planes[4, row, column] = -heading.imag / spacing, heading.real / spacing
    return planes[:3], planes[3:]


@kernel
def _grain(image: Grey, rows: Cells, columns: Cells, normal: Floats, scale: float) -> Floats:
    """How much grey changes over each step, then along and across the ridges, against its change over half a period."""
    height, width = image.shape
    greys = image.reshape(-1)
    margin = max(math.ceil(_REACH / scale), _LONGEST_STEP)
    changes, steps = np.ones(len(_STEPS) + 5, np.int64), np.empty(len(_STEPS) + 5, np.intp)
    for i in range(len(_STEPS)):
        steps[i] = _STEPS[i, 1] * width + _STEPS[i, 0]
    each = min(max(_PIXELS // max(len(rows), 1), 1), 2 * CELL)
    for cell in range(len(rows)):
        row, column = np.intp(rows[cell]), np.intp(columns[cell])
        across, down = normal[0, row, column], normal[1, row, column]
        period = min(1 / math.sqrt(across * across + down * down), _REACH)
        x_step, y_step = across * period**2 / scale, down * period**2 / scale
        for i, (ahead, aside) in enumerate(_TURNED):
            right, below = np.rint(aside * x_step - ahead * y_step), np.rint(aside * y_step + ahead * x_step)
            steps[len(_STEPS) + i] = below * width + right
        for pixel in range(row + 3 * column, row + 3 * column + each):
            y = int(row * CELL / scale) + pixel % CELL
            x = int(column * CELL / scale) + (3 * pixel + pixel // CELL) % CELL
            if margin <= x < width - margin and margin <= y < height - margin:
                at = y * width + x
                grey = np.int64(greys[at])
                for i in range(len(_STEPS) + 5):
                    changes[i] += abs(grey - np.int64(greys[np.uintp(at + steps[i])]))
    relative = np.empty(len(changes) - 1, np.float32)
    for i in range(len(relative)):
        relative[i] = math.log(changes[i] / changes[-1] + 0.02)
    return relative


@kernel
def _course(course: Floats, confidence: Floats) -> Floats:
    """The spread of direction and period over the print. A sheared or stretched print's period depends on direction."""
    sums = np.zeros(11)
    for row in range(confidence.shape[0]):
        for column in range(confidence.shape[1]):
            weight = np.float64(confidence[row, column])
            cosine, sine, period = course[0, row, column], course[1, row, column], course[2, row, column]
            sums[0] += weight * cosine
            sums[1] += weight * sine
            sums[2] += weight * cosine * cosine
            sums[3] += weight * cosine * sine
            sums[4] += weight * period
            sums[5] += weight * period * period
            sums[6] += weight * period * cosine
            sums[7] += weight * period * sine
            sums[8] += weight * weight
            sums[9] += weight
            sums[10] += weight > 0
    for i in range(9):
        sums[i] /= sums[9]
    cosine, sine, square, product, period, power, with_cosine, with_sine, weight = sums[:9]
    spreads = (
        1 - math.hypot(cosine, sine),
        1 - math.hypot(2 * square - 1, 2 * product),
        power - period**2,
        math.hypot(with_cosine - period * cosine, with_sine - period * sine),
        sums[10],
    )
    plain = (cosine, 2 * square - 1, period, weight, sums[9] / sums[10])
    found = np.empty(len(spreads) + len(plain), np.float32)
    for i in range(len(spreads)):
        found[i], found[len(spreads) + i] = math.log(abs(spreads[i]) + _TINY), plain[i]
    return found


@kernel
def _bends(course: Floats, confidence: Floats) -> Floats:
    """For each step between cells, across and down: how far direction turns, how unevenly, and how period changes."""
    rows, columns = confidence.shape
    cosines, sines, periods = course[0], course[1], course[2]
    found = np.zeros((len(_CELL_STEPS), 2, 3), np.float32)
    for i, step in enumerate(_CELL_STEPS):
        for axis, (down, across) in enumerate(((0, step), (step, 0))):
            turn = wobble = change = total = ZERO
            for row in range(down, rows - down):
                above, middle, below = np.uintp(row - down), np.uintp(row), np.uintp(row + down)
                for pair in range((columns - 2 * across - row % 2 + 1) // 2):
                    left = 2 * pair + row % 2
                    before, here = (above, np.uintp(left)), (middle, np.uintp(left + across))
                    after = (below, np.uintp(left + 2 * across))
                    weight = confidence[before] * confidence[here] * confidence[after]
                    first = cosines[before] * sines[here] - sines[before] * cosines[here]
                    second = cosines[here] * sines[after] - sines[here] * cosines[after]
                    turn += weight * (ONE - cosines[before] * cosines[after] - sines[before] * sines[after])
                    wobble += weight * abs(first - second)
                    change += weight * abs(periods[before] - periods[after])
                    total += weight
            for j, amount in enumerate((turn, wobble, change)):
                found[i, axis, j] = math.log((abs(amount) + 0.2) / (total + _TINY + 1) + _TINY)
    return found.ravel()


@kernel
def _continuity(normal: Floats, phase: Floats, confidence: Floats) -> Floats:
    """How badly ridges carry on from one cell into the next, across and down."""
    rows, columns = confidence.shape
    found = np.zeros(2, np.float32)
    for axis, (down, across) in enumerate(((0, 1), (1, 0))):
        slip, total = 0.0, _TINY
        for row in range(rows - down):
            for column in range(row % 2, columns - across, 2):
                after = (row + down, column + across)
                weight = confidence[row, column] * confidence[after]
                if weight == 0:
                    continue
                here = (normal[0, row, column], normal[1, row, column])
                there = (normal[0, row + down, column + across], normal[1, row + down, column + across])
                sense = 1 if here[0] * there[0] + here[1] * there[1] > 0 else -1
                advance = math.pi * CELL * (here[axis] + sense * there[axis])
                slip += weight * (1 - turn_by(np.float32(phase[row, column] + advance - sense * phase[after])).real)
                total += weight
        found[axis] = math.log(slip / total + _TINY)
    return found


@kernel
def _purity(darkness: Floats, wave: Floats, rows: Cells, columns: Cells, confidence: Floats) -> Floats:
    """How much of the image the filtered ridges leave unexplained: in all of the print, and where it is clear."""
    sums = np.full((2, 3), _TINY)
    for cell in range(len(rows)):
        row, column = np.intp(rows[cell]), np.intp(columns[cell])
        shared = seen = fitted = 0.0
        for i in range(HALF_CELL):
            pixel = (row * HALF_CELL + i, column * HALF_CELL + (3 * i + row) % HALF_CELL)
            shared += darkness[pixel] * wave[pixel]
            seen += darkness[pixel] ** 2
            fitted += wave[pixel] ** 2
        for j, amount in enumerate((shared, seen, fitted)):
            sums[0, j] += amount
            sums[1, j] += amount * confidence[row, column] ** 4
    unexplained = np.empty(2, np.float32)
    for i in range(2):
        unexplained[i] = math.log(1.01 - sums[i, 0] / math.sqrt(sums[i, 1] * sums[i, 2]))
    return unexplained


@kernel
def _crowd(minutiae: Minutiae, area: int, scale: float) -> Floats:
    """The minutiae's number for the area, their quality, how far they point one way and repeat, and the scale."""
    count, way, quality = len(minutiae), 0j, 0.0
    for minutia in minutiae:
        way += complex(turn_by(minutia[ANGLE]))
        quality += minutia[QUALITY]
    density, repeats = math.log((count + 1) / area), math.log(repetition(minutiae) + 1)
    return np.array((density, quality / max(count, 1), abs(way) / (count + 2), repeats, math.log(scale)), np.float32)
