"""The evidence for and against a pairing, gathered over the whole overlap of the two prints."""

import math

import numpy as np

from edged.core.kernels import kernel
from edged.core.packing import CONFIDENCE, ORIENTATION, Bytes, View, cells
from edged.core.template import ANGLE, CELL, KIND, QUALITY, Floats, Minutiae, X, Y
from edged.core.traits import TRAITS
from edged.matching.agreement import RIDGE_EVIDENCE, ridge_agreement
from edged.matching.overlap import lay_over
from edged.matching.pairing import Indices, Pairing, pair_up
from edged.matching.warp import Warp, fit_warp, grow, move, zoom_of

EVIDENCE = 25 + RIDGE_EVIDENCE + 2 * TRAITS
_FARTHEST_ZOOM = 0.25
"""Greatest logarithm of a zoom that counts against a pair. A print that is out by more is no less likely a mate's."""
_SAME_PLACE = 45.0
"""Pixels within which a rival pair would only repeat the alignment."""
_GROWTH_ROUNDS = 3


@kernel
def align(first: Minutiae, second: Minutiae, pairing: Pairing, similarity: Floats) -> tuple[Indices, Floats]:
    """Grow the pairs outwards, refitting the warp. Returns them with their misfits; there may be none."""
    pairs, misfit = pairing.pairs, np.zeros(len(pairing.pairs), np.float32)
    for _ in range(_GROWTH_ROUNDS):
        if len(pairs):
            pairs, misfit = grow(first, second, fit_warp(first, second, pairs, pairing.zoom), similarity)
    return pairs, misfit


@kernel
def gather(first: View, second: View, pairing: Pairing, similarity: Floats) -> Floats:
    """EVIDENCE numbers of about unit size, which the verifier weighs."""
    pairs, misfit = align(first.minutiae, second.minutiae, pairing, similarity)
    if len(pairs) == 0:
        pairs, misfit = pairing.pairs[:1], np.ones(1, np.float32)
    there = fit_warp(first.minutiae, second.minutiae, pairs, pairing.zoom)
    back = fit_warp(second.minutiae, first.minutiae, pairs[:, ::-1].copy(), 1 / pairing.zoom)
    first_cells, second_cells = cells(first), cells(second)
    forth = _unpaired(first.minutiae, pairs[:, 0], there, second_cells, second.has_ridges)
    returned = _unpaired(second.minutiae, pairs[:, 1], back, first_cells, first.has_ridges)
    inside = forth[2] + returned[2] + 1
    unpaired = (
        math.sqrt(min(forth[0], returned[0])),
        math.sqrt(max(forth[0], returned[0])),
        math.sqrt(forth[1] + returned[1]),
        (forth[0] + returned[0]) / inside,
        (forth[3] + returned[3]) / inside,
    )
    strength = (pairing.strength / 2, math.log(pairing.strength + 0.3))
    paired = _paired(first.minutiae, second.minutiae, pairs, misfit, similarity)
    has_ridges = first.has_ridges and second.has_ridges
    ridges = ridge_agreement(lay_over(first_cells, second_cells, there, first.period, has_ridges), has_ridges)
    kinds = _kinds(first.minutiae, second.minutiae, pairs) if has_ridges else (0.0, 0.0)
    distortion = _distortion(there, second.scale / first.scale, second.period / first.period)
    rivals = _rivals(first.minutiae, second.minutiae, pairing, there, similarity)
    measures = np.array(rivals + strength + paired + kinds + distortion + unpaired, np.float32)
    return np.concatenate(
        (measures, ridges, np.minimum(first.traits, second.traits), np.maximum(first.traits, second.traits))
    )


@kernel
def _rivals(first: Minutiae, second: Minutiae, pairing: Pairing, warp: Warp, similarity: Floats) -> tuple[float, ...]:
    """How well the prints agree when laid wrongly: the strength of their next best pairing, and their general likeness.

    Two impressions of a finger agree in one way only. Repeated structure and straight flow agree in many.
    """
    moved = move(warp, first[:, X].copy(), first[:, Y].copy(), False)
    elsewhere = similarity.copy()
    likest = squares = 0.0
    for i in range(len(first)):
        best = np.float32(0)
        for j in range(len(second)):
            if (second[j, X] - moved[0, i]) ** 2 + (second[j, Y] - moved[1, i]) ** 2 < _SAME_PLACE**2:
                elsewhere[i, j] = 0
            best = max(best, elsewhere[i, j])
            squares += elsewhere[i, j] ** 2
        likest += best  # type: ignore[assignment]
    rival = pair_up(first, second, elsewhere, pairing.zoom, pairing.zoom).strength
    return math.log(rival + 0.3), 4 * likest / len(first), 8 * math.sqrt(squares / similarity.size)


@kernel
def _kinds(first: Minutiae, second: Minutiae, pairs: Indices) -> tuple[float, float]:
    """How far paired minutiae are of one kind, or all of the other, as they are when one print is a negative."""
    agreed = total = 0.0
    for i, j in pairs:
        weight = first[i, QUALITY] * second[j, QUALITY]
        agreed += weight * first[i, KIND] * second[j, KIND]
        total += weight
    return 2 * abs(agreed) / (total + 1), math.sqrt(abs(agreed) / 2)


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
def _distortion(warp: Warp, declared: float, by_periods: float) -> tuple[float, ...]:
    """How far the zoom is from what the resolutions and the ridges' periods imply, the shear, and the bending."""
    (a, b, _), (c, d, _) = warp.affine[0], warp.affine[1]
    bending = math.sqrt((warp.anchors[2:] ** 2).sum() / warp.anchors.shape[1])
    zoom = zoom_of(warp)
    return (
        10 * min(abs(math.log(zoom / declared)), _FARTHEST_ZOOM),
        10 * min(abs(math.log(zoom / by_periods)), _FARTHEST_ZOOM),
        10 * min(abs(math.log(by_periods / declared)), _FARTHEST_ZOOM),
        5 * math.hypot(a - d, b + c) / zoom,
        bending / 4,
    )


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
