"""The evidence for and against a pairing, gathered over the whole overlap of the two prints."""

import math

import numpy as np

from edged.core.kernels import kernel
from edged.core.record import CONFIDENCE, ORIENTATION, PERIOD, PERIOD_UNIT, PHASE, Bytes, View, cells
from edged.core.template import ANGLE, CELL, QUALITY, Floats, Minutiae, X, Y
from edged.matching.pairing import Indices, Pairing
from edged.matching.warp import Warp, fit_warp, grow, move

EVIDENCE = 36
_TURNS = np.exp(2j * np.pi * np.arange(256) / 256).astype(np.complex64)
_GROWTH_ROUNDS = 2


@kernel
def align(first: Minutiae, second: Minutiae, pairs: Indices, similarity: Floats) -> tuple[Indices, Floats]:
    """Grow the pairs outwards, refitting the warp. Returns them with their misfits; there may be none."""
    misfit = np.zeros(len(pairs), np.float32)
    for _ in range(_GROWTH_ROUNDS):
        if len(pairs):
            pairs, misfit = grow(first, second, fit_warp(first, second, pairs), similarity)
    return pairs, misfit


@kernel
def gather(first: View, second: View, pairing: Pairing, similarity: Floats) -> Floats:
    """EVIDENCE numbers of about unit size, which the verifier weighs."""
    pairs, misfit = align(first.minutiae, second.minutiae, pairing.pairs, similarity)
    if len(pairs) == 0:
        pairs, misfit = pairing.pairs[:1], np.ones(1, np.float32)
    there = fit_warp(first.minutiae, second.minutiae, pairs)
    back = fit_warp(second.minutiae, first.minutiae, pairs[:, ::-1].copy())
    first_cells, second_cells = cells(first), cells(second)
    forth = _unpaired(first.minutiae, pairs[:, 0], there, second_cells, second.has_ridges)
    returned = _unpaired(second.minutiae, pairs[:, 1], back, first_cells, first.has_ridges)
    fewer, more = min(len(first.minutiae), len(second.minutiae)), max(len(first.minutiae), len(second.minutiae))
    inside = forth[2] + returned[2] + 1
    prints = (
        math.log(fewer / 30),
        math.log(more / 50),
        min(first.quality, second.quality) / 100,
        max(first.quality, second.quality) / 100,
    )
    unpaired = (
        math.sqrt(min(forth[0], returned[0])),
        math.sqrt(max(forth[0], returned[0])),
        math.sqrt(forth[1] + returned[1]),
        (forth[0] + returned[0]) / inside,
        (forth[3] + returned[3]) / inside,
    )
    strength = (pairing.strength / 2, math.log(pairing.strength + 0.3))
    paired = _paired(first.minutiae, second.minutiae, pairs, misfit, similarity)
    ridges = _ridges(first_cells, second_cells, there, first.has_ridges and second.has_ridges)
    return np.array(strength + prints + paired + _distortion(there) + unpaired + ridges, np.float32)


@kernel
def _paired(first: Minutiae, second: Minutiae, pairs: Indices, misfit: Floats, similarity: Floats) -> tuple[float, ...]:
    alike = very_alike = fitting = sure = both = best = 0.0
    for p, (i, j) in enumerate(pairs):
        cosine, fit = max(float(similarity[i, j]), 0.0), 1 - misfit[p]
        alike += cosine
        very_alike += cosine**3
        fitting += fit * fit
        sure += fit * first[i, QUALITY] * second[j, QUALITY]
        both += fit * cosine
        best = max(best, cosine)
    count = len(pairs)
    return (
        math.sqrt(count / 10),
        math.sqrt(very_alike),
        math.sqrt(fitting / 5),
        math.sqrt(sure / 5),
        math.sqrt(both / 3),
        3 * alike / (count + 1),
        3 * fitting / (count + 1),
        2 * best,
    )


@kernel
def _distortion(warp: Warp) -> tuple[float, float, float]:
    """Change of scale, shear and bending."""
    (a, b, _), (c, d, _) = warp.affine[0], warp.affine[1]
    bending = math.sqrt((warp.anchors[2:] ** 2).sum() / warp.anchors.shape[1])
    return 10 * abs(math.log(math.hypot(a + d, c - b) / 2)), 5.0 * math.hypot(a - d, b + c), bending / 4


@kernel
def _unpaired(minutiae: Minutiae, paired: Indices, warp: Warp, other: Bytes, has_ridges: bool) -> tuple[float, ...]:
    """Weighted counts of one print's minutiae inside the other.

    They are: the unpaired, the unpaired that are surely real, all of them, and those that cross the other's ridges.
    """
    moved = move(warp, minutiae[:, X].copy(), minutiae[:, Y].copy(), False)
    alone = np.ones(len(minutiae), np.bool_)
    alone[paired] = False
    unpaired = sure = inside = crossing = 0.0
    for i in range(len(minutiae)):
        row, column = math.floor((moved[1, i] + 0.5) / CELL), math.floor((moved[0, i] + 0.5) / CELL)
        if not (0 < row < other.shape[0] - 1 and 0 < column < other.shape[1] - 1):
            continue
        around = other[row - 1 : row + 2, column - 1 : column + 2, CONFIDENCE]
        weight = minutiae[i, QUALITY] * around.min() / 255
        inside += weight
        if alone[i]:
            unpaired += weight
            sure += weight**3 * moved[2, i]
        if has_ridges:
            ridge = other[row, column, ORIENTATION] * math.pi / 256
            crossing += weight * 3 * abs(math.sin(minutiae[i, ANGLE] + warp.rotation - ridge))
    return unpaired, sure, inside, crossing


@kernel
def _ridges(first: Bytes, second: Bytes, warp: Warp, has_ridges: bool) -> tuple[float, ...]:
    """The size of the overlap, and how well orientation, period and phase agree in it."""
    rows, columns = np.nonzero(first[:, :, CONFIDENCE])
    centre = (CELL - 1) / 2
    moved = move(warp, (columns * CELL + centre).astype(np.float32), (rows * CELL + centre).astype(np.float32), False)
    rotation = round(warp.rotation * 256 / math.pi)
    # Each cell's difference in phase, as a vector along the first print's normal: sign-free, so it can be averaged.
    differences = np.zeros((first.shape[0], first.shape[1], 4), np.float32)
    area = total = turned = crossed = spaced = 0.0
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
        spaced += weight * abs(float(own[PERIOD]) - float(other[PERIOD])) / (float(own[PERIOD]) + float(other[PERIOD]))
        along = _TURNS[other[ORIENTATION] >> 1]
        dx, dy = moved[0, cell] - column * CELL - centre, moved[1, cell] - row * CELL - centre
        phase = other[PHASE] + round((dy * along.real - dx * along.imag) * 256 / (other[PERIOD] * PERIOD_UNIT))
        difference = weight * _TURNS[((phase if turn.real > 0 else -phase) - np.intp(own[PHASE])) & 255]
        normal, target = _TURNS[own[ORIENTATION] >> 1], differences[rows[cell], columns[cell]]
        target[0], target[1] = weight, difference.real
        target[2], target[3] = difference.imag * normal.real, difference.imag * normal.imag
    total += 1
    near, far = _coherence(differences, 1), _coherence(differences, 2)
    size = math.sqrt(total / 300)
    return (
        math.sqrt(area / 500),
        size,
        10 * turned / total,
        5 * crossed / total,
        20 * spaced / total,
        3 * abs(differences[:, :, 1].sum()) / total,
        3 * near[0] / total,
        3 * near[1] / total,
        3 * far[0] / total,
        3 * far[1] / total,
        3 * size * near[1] / total,
        3 * size * far[1] / total,
        size * 10 * turned / total,
        3 * size * abs(differences[:, :, 1].sum()) / total,
    )


@kernel
def _coherence(differences: Floats, reach: int) -> tuple[float, float]:
    """How steady the difference in phase is within `reach` cells, summed over the overlap: squared, and to the sixth.

    Between impressions of one finger it drifts slowly. Between two fingers it slips a turn at every unshared minutia.
    """
    rows, columns, _ = differences.shape
    flat = differences.reshape(rows, -1)
    strip = np.empty(4 * (columns + 2 * reach), np.float32)
    inner = strip[4 * reach :]
    sums = np.empty(4 * columns, np.float32)
    steady = very_steady = np.float32(0)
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
    return float(steady), float(very_steady)
