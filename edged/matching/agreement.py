"""How well the ridges of two prints agree in their overlap: in flow, in phase and in detail."""

import math

import numpy as np

from edged.core.kernels import kernel
from edged.core.template import Floats
from edged.matching.detail import shared_detail, wrapped
from edged.matching.overlap import (
    AHEAD_X,
    AHEAD_Y,
    ANGLES,
    IN_PHASE,
    NORMAL_X,
    NORMAL_Y,
    PERIODS,
    PINNED,
    RIM,
    WEIGHT,
    Overlap,
)

RIDGE_EVIDENCE = 62
_ZERO, _ONE = np.float32(0), np.float32(1)


@kernel
def ridge_agreement(overlap: Overlap, has_ridges: bool) -> Floats:
    """RIDGE_EVIDENCE numbers. Without ridges only the first four are set, which are of the overlap's size."""
    weight = overlap.planes[WEIGHT]
    area, total, pinned = np.count_nonzero(weight), weight.sum() + 1.0, (weight * overlap.planes[PINNED]).sum() + 1.0
    size, near_size = math.sqrt(total / 300), math.sqrt(pinned / 200)
    evidence = np.zeros(RIDGE_EVIDENCE, np.float32)
    evidence[:4] = (math.sqrt(area / 500), size, near_size, total / (area + 1))
    if has_ridges:
        evidence[4:14] = _flow(overlap.planes, total, pinned, size)
        evidence[14:20] = _coherence(overlap, 1, total, pinned, size)
        evidence[20:26] = _coherence(overlap, 2, total, pinned, size)
        for reach in range(1, RIM + 1):
            row = evidence[14 + 12 * reach :]
            row[:6] = shared_detail(overlap, reach)
            row[6], row[7] = size * row[:3].sum() / 2, near_size * row[3:6].sum() / 2
            row[8], row[9] = _smoothness(overlap, reach)
            row[10], row[11] = size * row[8], near_size * row[9]
    return evidence


@kernel
def _flow(planes: Floats, total: float, pinned: float, size: float) -> tuple[float, ...]:
    """How far orientation and period differ, how straight the flow is, and how nearly the ridges coincide."""
    turned = crossed = near_turned = sure = sure_turned = spaced = widened = in_phase = cosine = sine = _ZERO
    for i in range(planes.shape[1]):
        weight = planes[WEIGHT, i]
        turn = min(abs(wrapped(planes[ANGLES, i] - planes[ANGLES + 1, i])) * np.float32(math.pi), _ONE)
        own, other = planes[PERIODS, i], planes[PERIODS + 1, i]
        widening = (own - other) / (own + other + np.float32(1e-6))
        surely = weight * weight * weight * weight
        turned += weight * turn
        crossed += weight if turn > np.float32(0.3) else _ZERO
        near_turned += weight * planes[PINNED, i] * turn
        sure += surely
        sure_turned += surely * turn
        spaced += weight * abs(widening)
        widened += weight * widening
        in_phase += weight * planes[IN_PHASE, i]
        cosine += weight * (planes[NORMAL_X, i] * planes[NORMAL_X, i] - planes[NORMAL_Y, i] * planes[NORMAL_Y, i])
        sine += weight * (planes[NORMAL_X, i] + planes[NORMAL_X, i]) * planes[NORMAL_Y, i]
    return (  # type: ignore[return-value]
        10 * turned / total,
        size * 10 * turned / total,
        5 * crossed / total,
        10 * near_turned / pinned,
        10 * sure_turned / (sure + 1.0),
        20 * spaced / total,
        30 * abs(widened) / total,
        2 * math.hypot(cosine, sine) / total,
        3 * abs(in_phase) / total,
        3 * size * abs(in_phase) / total,
    )


@kernel
def _coherence(overlap: Overlap, reach: int, total: float, pinned: float, size: float) -> tuple[float, ...]:
    """How steady the difference in phase is within `reach` cells: overall, near pairs, and where the ridges are sure.

    Between impressions of one finger it drifts slowly. Between two fingers it slips a turn at every unshared minutia.
    """
    weight, near = overlap.planes[WEIGHT], overlap.planes[PINNED]
    mass = _around(weight, overlap.line, reach)
    real = _around(weight * overlap.planes[IN_PHASE], overlap.line, reach)
    x = _around(weight * overlap.planes[AHEAD_X], overlap.line, reach)
    y = _around(weight * overlap.planes[AHEAD_Y], overlap.line, reach)
    steady = very_steady = near_steady = sure = surely_steady = slipping = _ZERO
    for i in range(len(weight)):
        whole = mass[i] + np.float32(0.3)
        squared = (real[i] * real[i] + x[i] * x[i] + y[i] * y[i]) / (whole * whole)
        sixth, surely = squared * squared * squared, weight[i] * weight[i] * weight[i] * weight[i]
        steady += weight[i] * squared
        very_steady += weight[i] * sixth
        near_steady += weight[i] * near[i] * sixth
        sure += surely
        surely_steady += surely * sixth
        slipping += surely * max(_ONE - squared - squared, _ZERO)
    return (  # type: ignore[return-value]
        3 * steady / total,
        3 * very_steady / total,
        3 * size * very_steady / total,
        3 * near_steady / pinned,
        3 * surely_steady / (sure + 1.0),
        math.sqrt(slipping) / (reach + 1),
    )


@kernel
def _around(plane: Floats, line: int, reach: int) -> Floats:
    """Sums over squares of cells."""
    for step in (1, line):
        sums = plane.copy()
        for offset in range(step, step * reach + 1, step):
            later, later_sums = plane[offset:], sums[offset:]
            for i in range(len(later)):
                sums[i] += later[i]
            for i in range(len(later)):
                later_sums[i] += plane[i]
        plane = sums
    return plane


@kernel
def _smoothness(overlap: Overlap, reach: int) -> tuple[float, float]:
    """The mean cosine of the phase difference's second difference, overall and near pairs. A drift leaves it at 1."""
    planes = overlap.planes
    total = smooth = near_total = near_smooth = _ZERO
    for step in (np.uintp(reach), np.uintp(reach * overlap.line)):
        for before in range(np.uintp(max(planes.shape[1] - 2 * np.intp(step), 0))):
            i, after = before + step, before + step + step
            x, y, real = planes[NORMAL_X, i], planes[NORMAL_Y, i], planes[IN_PHASE, i]
            ahead = planes[AHEAD_X, i] * x + planes[AHEAD_Y, i] * y
            ahead_before = planes[AHEAD_X, before] * x + planes[AHEAD_Y, before] * y
            ahead_after = planes[AHEAD_X, after] * x + planes[AHEAD_Y, after] * y
            outer_real = planes[IN_PHASE, before] * planes[IN_PHASE, after] - ahead_before * ahead_after
            outer_ahead = planes[IN_PHASE, before] * ahead_after + ahead_before * planes[IN_PHASE, after]
            cosine = outer_real * (real * real - ahead * ahead) + outer_ahead * (real + real) * ahead
            share = planes[WEIGHT, before] * planes[WEIGHT, i] * planes[WEIGHT, after]
            total += share
            smooth += share * cosine
            near_total += share * planes[PINNED, i]
            near_smooth += share * planes[PINNED, i] * cosine
    return 3 * smooth / (total + 4.0), 3 * near_smooth / (near_total + 4.0)  # type: ignore[return-value]
