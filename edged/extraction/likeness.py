"""The cues from which the finger test judges an image: how its pixels, ridges and minutiae hang together.

They describe skin, and no particular fault, so that a garbling which nobody foresaw is still unlike a finger.
"""

import math

import numpy as np

from edged.core.kernels import kernel
from edged.core.template import ANGLE, CELL, QUALITY, Floats, Grey, Minutiae, RidgeField, Template
from edged.extraction.plausibility import repetition
from edged.ridges.analysis import Ridges
from edged.ridges.contrast import HALF_CELL

_STEPS = np.array(
    [(1, 0), (2, 0), (3, 0), (4, 0), (0, 1), (0, 2), (0, 3), (0, 4), (1, 1), (-1, 1), (2, 1), (-2, 1), (4, 1), (-4, 1)]
)
"""Across and down, in pixels. A misread row is too like another row, or another place in the next."""
_REACH = 12
"""No step along or across the ridges is longer, in the field's pixels."""
_PIXELS = 3000
"""About how many are looked at. Fewer would be quicker, and noisier."""
_CELL_STEPS = (1, 2, 4, 8)
_TINY = 1e-3


def cues(image: Grey, ridges: Ridges, template: Template) -> Floats:
    """The image is as it came, since resampling it to the scale of the others would smooth a fault away."""
    field = ridges.field
    course = np.stack((np.cos(2 * field.orientation), np.sin(2 * field.orientation), np.log(field.period)), axis=-1)
    normal = np.stack((-np.sin(field.orientation), np.cos(field.orientation)), axis=-1) / field.period[..., None]
    parts = (
        _grain(image, field.confidence, normal, _STEPS, template.scale),
        _course(course, field.confidence),
        _bends(course, field.confidence),
        _continuity(normal, field.phase, field.confidence),
        _purity(ridges.normalised, ridges.waves[0], field.confidence),
        _crowd(template.minutiae, field),
        (math.log(template.scale),),
    )
    return np.concatenate(parts, dtype=np.float32)


@kernel
def _grain(image: Grey, confidence: Floats, normal: Floats, steps: np.ndarray, scale: float) -> Floats:
    """How much grey changes over each step, then along and across the ridges, against its change over half a period."""
    height, width = image.shape
    margin = max(math.ceil(_REACH / scale), np.abs(steps).max())
    changes = np.full(len(steps) + 5, 1.0, np.float32)
    each = min(max(_PIXELS // max(int(np.count_nonzero(confidence)), 1), 1), 2 * CELL)
    for row, column in zip(*np.nonzero(confidence)):  # noqa: B905
        across, down = normal[row, column, 0], normal[row, column, 1]
        period = min(1 / math.hypot(across, down), _REACH)
        x_step, y_step = across * period**2 / scale, down * period**2 / scale
        turned = (
            (round(-y_step / 4), round(x_step / 4)),
            (round(-y_step), round(x_step)),
            (round(x_step / 4), round(y_step / 4)),
            (round(x_step), round(y_step)),
            (round(x_step / 2), round(y_step / 2)),
        )
        for pixel in range(row + 3 * column, row + 3 * column + each):
            y = int(row * CELL / scale) + pixel % CELL
            x = int(column * CELL / scale) + (3 * pixel + pixel // CELL) % CELL
            if not (margin <= x < width - margin and margin <= y < height - margin):
                continue
            grey = np.int32(image[y, x])
            for i in range(len(steps)):
                changes[i] += abs(grey - np.int32(image[y + steps[i, 1], x + steps[i, 0]]))
            for i, (right, below) in enumerate(turned):
                changes[len(steps) + i] += abs(grey - np.int32(image[y + below, x + right]))
    relative: Floats = np.log(changes[:-1] / changes[-1] + np.float32(0.02))
    return relative


@kernel
def _course(course: Floats, confidence: Floats) -> Floats:
    """The spread of direction and period over the print. A sheared or stretched print's period depends on direction."""
    sums = np.zeros(11)
    for row, column in zip(*np.nonzero(confidence)):  # noqa: B905
        weight = confidence[row, column]
        cosine, sine, period = course[row, column, 0], course[row, column, 1], course[row, column, 2]
        terms = (cosine, sine, cosine * cosine, cosine * sine, period, period * period, period * cosine, period * sine)
        for i, term in enumerate((*terms, weight)):
            sums[i] += weight * term
        sums[9] += weight
        sums[10] += 1
    cosine, sine, square, product, period, power, with_cosine, with_sine, weight = sums[:9] / sums[9]
    spreads = (
        1 - math.hypot(cosine, sine),
        1 - math.hypot(2 * square - 1, 2 * product),
        power - period**2,
        math.hypot(with_cosine - period * cosine, with_sine - period * sine),
        sums[10],
    )
    plain = (cosine, 2 * square - 1, period, weight, sums[9] / sums[10])
    return np.concatenate((np.log(np.abs(np.array(spreads)) + _TINY), np.array(plain))).astype(np.float32)


@kernel
def _bends(course: Floats, confidence: Floats) -> Floats:
    """For each step between cells, across and down: how far direction turns, how unevenly, and how period changes."""
    rows, columns = confidence.shape
    found = np.zeros((len(_CELL_STEPS), 2, 3), np.float32)
    for i, step in enumerate(_CELL_STEPS):
        for axis, (down, across) in enumerate(((0, step), (step, 0))):
            turn = wobble = change = 0.0
            total = _TINY
            for row in range(down, rows - down):
                for column in range(across + row % 2, columns - across, 2):
                    before, after = (row - down, column - across), (row + down, column + across)
                    weight = confidence[before] * confidence[row, column] * confidence[after]
                    if weight == 0:
                        continue
                    here, one, other = course[row, column], course[before], course[after]
                    first, second = one[0] * here[1] - one[1] * here[0], here[0] * other[1] - here[1] * other[0]
                    turn += weight * (1 - one[0] * other[0] - one[1] * other[1])
                    wobble += weight * abs(first - second)
                    change += weight * abs(one[2] - other[2])
                    total += weight
            for j, amount in enumerate((turn, wobble, change)):
                found[i, axis, j] = math.log((abs(amount) + 0.2) / (total + 1) + _TINY)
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
                here, there = normal[row, column], normal[after]
                sense = 1 if here[0] * there[0] + here[1] * there[1] > 0 else -1
                advance = math.pi * CELL * (here[axis] + sense * there[axis])
                slip += weight * (1 - math.cos(phase[row, column] + advance - sense * phase[after]))
                total += weight
        found[axis] = math.log(slip / total + _TINY)
    return found


@kernel
def _purity(darkness: Floats, wave: Floats, confidence: Floats) -> Floats:
    """How much of the image the filtered ridges leave unexplained: in all of the print, and where it is clear."""
    sums = np.full((2, 3), _TINY)
    for row, column in zip(*np.nonzero(confidence)):  # noqa: B905
        shared = seen = fitted = 0.0
        for i in range(HALF_CELL):
            pixel = (row * HALF_CELL + i, column * HALF_CELL + (3 * i + row) % HALF_CELL)
            shared += darkness[pixel] * wave[pixel]
            seen += darkness[pixel] ** 2
            fitted += wave[pixel] ** 2
        for j, amount in enumerate((shared, seen, fitted)):
            sums[0, j] += amount
            sums[1, j] += amount * confidence[row, column] ** 4
    unexplained: Floats = np.log(1.01 - sums[:, 0] / np.sqrt(sums[:, 1] * sums[:, 2])).astype(np.float32)
    return unexplained


def _crowd(minutiae: Minutiae, field: RidgeField) -> tuple[float, ...]:
    """The minutiae's number for the area, their quality, how far they point one way, and how they repeat."""
    count = len(minutiae)
    one_way = abs(np.exp(1j * minutiae[:, ANGLE]).sum()) / (count + 2)
    quality = minutiae[:, QUALITY].sum() / max(count, 1)
    return math.log((count + 1) / field.area), quality, one_way, math.log(repetition(minutiae) + 1)
