"""How well the ridges of two prints agree, where a warp lays one on the other."""

import math

import numpy as np

from edged.core.kernels import kernel
from edged.core.record import CONFIDENCE, ORIENTATION, PERIOD, PERIOD_UNIT, PHASE, Bytes
from edged.core.template import CELL, Floats
from edged.matching import detail
from edged.matching.detail import shared_detail
from edged.matching.warp import Warp, move, zoom_of

_TURNS = np.exp(2j * np.pi * np.arange(256) / 256).astype(np.complex64)


@kernel
def ridge_agreement(first: Bytes, second: Bytes, warp: Warp, period: float, has_ridges: bool) -> Floats:
    """The size of the overlap, and how well orientation, period and phase agree in it. `period` is the first's."""
    rows, columns = np.nonzero(first[:, :, CONFIDENCE])
    centre = (CELL - 1) / 2
    moved = move(warp, (columns * CELL + centre).astype(np.float32), (rows * CELL + centre).astype(np.float32), False)
    rotation = round(warp.rotation * 256 / math.pi)
    # Each cell's difference in phase, as a vector along the first print's normal: sign-free, so it can be averaged.
    differences = np.zeros((first.shape[0], first.shape[1], 4), np.float32)
    area = total = turned = crossed = spaced = widened = surely = surely_turned = 0.0
    pinned = pinned_turned = 0.0
    direction = 0j
    planes = np.zeros((detail.PLANES, first.shape[0], first.shape[1]), np.float32)
    zoom = zoom_of(warp)
    for cell in range(len(rows)):
        row, column = math.floor((moved[1, cell] + 0.5) / CELL), math.floor((moved[0, cell] + 0.5) / CELL)
        if not (0 <= row < second.shape[0] and 0 <= column < second.shape[1] and second[row, column, CONFIDENCE]):
            continue
        own, other = first[rows[cell], columns[cell]], second[row, column]
        weight = float(own[CONFIDENCE]) * float(other[CONFIDENCE]) / 255**2
        area += 1
        total += weight
        if not has_ridges:
            continue
        turn = _TURNS[(np.intp(other[ORIENTATION]) - np.intp(own[ORIENTATION]) - rotation + 1) >> 1 & 255]
        turned += weight * abs(turn.imag)
        crossed += weight * (abs(turn.imag) > 0.3)
        widening = (zoom * own[PERIOD] - other[PERIOD]) / (zoom * own[PERIOD] + other[PERIOD])
        spaced += weight * abs(widening)
        widened += weight * widening
        surely += weight**4
        surely_turned += weight**4 * abs(turn.imag)
        direction += weight * _TURNS[own[ORIENTATION]]
        pinned += weight * moved[2, cell] ** 2
        pinned_turned += weight * moved[2, cell] ** 2 * abs(turn.imag)
        angle, spacing, clarity = _between_cells(second, moved[0, cell], moved[1, cell], other[ORIENTATION])
        y, x = rows[cell], columns[cell]
        planes[detail.WEIGHT, y, x], planes[detail.PINNED, y, x] = weight, moved[2, cell]
        planes[detail.OWN_ANGLE, y, x], planes[detail.OTHER_ANGLE, y, x] = own[ORIENTATION] / 256, angle / 256
        planes[detail.OWN_PERIOD, y, x] = own[PERIOD] * (PERIOD_UNIT / period)
        planes[detail.OTHER_PERIOD, y, x] = spacing * (PERIOD_UNIT / zoom / period)
        planes[detail.OWN_CLARITY, y, x], planes[detail.OTHER_CLARITY, y, x] = own[CONFIDENCE] / 512, clarity / 512
        along = _TURNS[other[ORIENTATION] >> 1]
        dx, dy = moved[0, cell] - column * CELL - centre, moved[1, cell] - row * CELL - centre
        phase = other[PHASE] + round((dy * along.real - dx * along.imag) * 256 / (other[PERIOD] * PERIOD_UNIT))
        difference = weight * _TURNS[((phase if turn.real > 0 else -phase) - np.intp(own[PHASE])) & 255]
        normal, target = _TURNS[own[ORIENTATION] >> 1], differences[rows[cell], columns[cell]]
        target[0], target[1] = weight, difference.real
        target[2], target[3] = difference.imag * normal.real, difference.imag * normal.imag
    total += 1
    near, far = _coherence(differences, 1), _coherence(differences, 2)
    in_phase = abs(differences[:, :, 1].sum()) / total
    size = math.sqrt(total / 300)
    near_size = math.sqrt(pinned / 200)
    agreement = (
        math.sqrt(area / 500),
        size,
        10 * turned / total,
        5 * crossed / total,
        20 * spaced / total,
        3 * in_phase,
        3 * near[0] / total,
        3 * near[1] / total,
        3 * far[0] / total,
        3 * far[1] / total,
        3 * size * near[1] / total,
        3 * size * far[1] / total,
        size * 10 * turned / total,
        3 * size * in_phase,
        30 * abs(widened) / total,
        10 * surely_turned / (surely + 1),
        2 * abs(direction) / total,
        total / (area + 1),
        3 * near[2] / (surely + 1),
        3 * far[2] / (surely + 1),
        math.sqrt(near[3]) / 2,
        math.sqrt(far[3]) / 3,
        near_size,
        10 * pinned_turned / (pinned + 1),
    )
    shared = np.stack((shared_detail(planes, 1), shared_detail(planes, 2), shared_detail(planes, 3)))
    by_size = np.concatenate((size * shared[:, 0].sum(axis=1), near_size * shared[:, 1].sum(axis=1))) / 2
    return np.concatenate((np.array(agreement), shared.ravel(), by_size)).astype(np.float32)


@kernel
def _between_cells(levels: Bytes, x: float, y: float, near_angle: int) -> tuple[float, float, float]:
    """Orientation, period and confidence at a point inside the print, in the record's units."""
    across, down = (x + 0.5) / CELL - 0.5, (y + 0.5) / CELL - 0.5
    left, top = math.floor(across), math.floor(down)
    total = turned = period = 0.0
    for row in range(max(top, 0), min(top + 2, levels.shape[0])):
        for column in range(max(left, 0), min(left + 2, levels.shape[1])):
            share = (1 - abs(across - column)) * (1 - abs(down - row)) * levels[row, column, CONFIDENCE]
            total += share
            turned += share * np.int8(np.intp(levels[row, column, ORIENTATION]) - np.intp(near_angle))
            period += share * levels[row, column, PERIOD]
    return near_angle + turned / total, period / total, total


@kernel
def _coherence(differences: Floats, reach: int) -> tuple[float, float, float, float]:
    """How steady the difference in phase is within `reach` cells, summed over the overlap.

    The sums are of its square, its sixth power, that where the ridges are surest, and of how plainly it slips there.
    Between impressions of one finger it drifts slowly. Between two fingers it slips a turn at every unshared minutia.
    """
    rows, columns, _ = differences.shape
    flat = differences.reshape(rows, -1)
    strip = np.empty(4 * (columns + 2 * reach), np.float32)
    inner = strip[4 * reach :]
    sums = np.empty(4 * columns, np.float32)
    steady = very_steady = surely_steady = slipping = np.float32(0)
    for row in range(rows):
        strip[:] = 0
        for nearby in range(max(row - reach, 0), min(row + reach + 1, rows)):
            for i in range(4 * columns):
                inner[i] += flat[nearby, i]
        sums[:] = 0
        for offset in range(2 * reach + 1):
            shifted = strip[4 * offset :]
            for i in range(4 * columns):
                sums[i] += shifted[i]
        for column in range(columns):
            weight, real, x, y = sums[4 * column], sums[4 * column + 1], sums[4 * column + 2], sums[4 * column + 3]
            weight += np.float32(0.3)
            squared = (real * real + x * x + y * y) / (weight * weight)
            steady += flat[row, 4 * column] * squared
            very_steady += flat[row, 4 * column] * squared * squared * squared
            sure = flat[row, 4 * column] * flat[row, 4 * column]
            surely_steady += sure * sure * squared * squared * squared
            slipping += sure * sure * max(np.float32(1) - squared - squared, np.float32(0))
    return float(steady), float(very_steady), float(surely_steady), float(slipping)
