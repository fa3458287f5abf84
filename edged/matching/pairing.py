"""Pairs of minutiae that look alike and agree with each other in geometry."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import ANGLE, Floats, Minutiae, X, Y
from edged.core.vectors import descending

Indices = NDArray[np.intp]

_CANDIDATES = 48
"""Number of pairs that are weighed against each other. The cost is its square."""
_LEAST_SIMILARITY = 0.2
_SLACK = 14.0
_STRETCH = 0.22
"""Two pairs disagree wholly when they are out by _SLACK pixels and this share of the distance between them."""
_TURN = 0.75
"""Difference of rotation, in radians, at about which two pairs disagree wholly."""
_RELAXATIONS = 4
_LEAST_AGREEMENT = 0.2
"""Least agreement with the pairs already chosen, for one more to join them."""
_USUAL_MINUTIAE = 30
_SIZE_POWER = 0.8
"""Power of the allowance for size: large prints pair up more by chance. It lets small prints' mates be verified."""
_SAME_ZOOM = 0.13
"""Difference in the logarithm of two zooms below which they pair up alike. Lower tries more strangers twice."""
_ZOOM_MARGIN = 1.08
"""How much stronger a pairing must be to overrule the declared resolutions."""


class Pairing(NamedTuple):
    pairs: Indices
    """(count, 2), best first, with no minutia twice."""
    strength: float
    zoom: float
    """The second print's pixels for each of the first's."""


@kernel
def pair_up(
    first: Minutiae, second: Minutiae, similarity: Floats, zoom: float = 1.0, other_zoom: float = 1.0
) -> Pairing:
    """The stronger pairing: at the `zoom` that the resolutions imply, or at the one that the ridges' periods do."""
    candidates, prior = _candidates(similarity)
    pairing = _consistent(first, second, candidates, prior, zoom)
    if abs(math.log(other_zoom / zoom)) < _SAME_ZOOM:
        return pairing
    other = _consistent(first, second, candidates, prior, other_zoom)
    return other if other.strength > _ZOOM_MARGIN * pairing.strength else pairing


@kernel
def _consistent(first: Minutiae, second: Minutiae, candidates: Indices, prior: Floats, zoom: float) -> Pairing:
    """Relax the likeliest pairs against each other, and keep a consistent one-to-one set."""
    agreement = _agreement(first, second, candidates, zoom)
    count = len(candidates)
    belief = prior.copy()
    support = np.empty_like(belief)
    for _ in range(_RELAXATIONS):
        for p in range(count):
            total = np.float32(0)
            for q in range(count):
                total += agreement[p, q] * belief[q]
            support[p] = total * prior[p]
        belief[:] = support / (support.sum() + np.float32(1e-20))
    chosen = np.empty(count, np.intp)
    size = 0
    strength = 0.0
    for p in descending(belief):
        agreed = weighted = 0.0
        for q in chosen[:size]:
            if candidates[p, 0] == candidates[q, 0] or candidates[p, 1] == candidates[q, 1]:
                agreed = -1.0
                break
            agreed += agreement[p, q]
            weighted += agreement[p, q] * prior[q]
        if agreed >= _LEAST_AGREEMENT * size:
            chosen[size] = p
            size += 1
            strength += weighted * prior[p]
    fewer = max(min(len(first), len(second)), 1)
    return Pairing(candidates[chosen[:size]], math.sqrt(strength) * (_USUAL_MINUTIAE / fewer) ** _SIZE_POWER, zoom)


@kernel
def _candidates(similarity: Floats) -> tuple[Indices, Floats]:
    """The most similar pairs in which either minutia is the other's best partner, and a prior weight for each."""
    rows, columns = similarity.shape
    pairs = np.empty((rows + columns, 2), np.intp)
    best_row = np.zeros(columns, np.int32)
    best_of_column = np.full(columns, -2, np.float32)
    for i in range(rows):
        best, most = 0, np.float32(-2)
        for j in range(columns):
            if similarity[i, j] > most:
                best, most = j, similarity[i, j]
        for j in range(columns):
            better = similarity[i, j] > best_of_column[j]
            best_row[j] = np.int32(i) if better else best_row[j]
            best_of_column[j] = similarity[i, j] if better else best_of_column[j]
        pairs[i, 0], pairs[i, 1] = i, best
    count = rows if columns else 0
    for j in range(columns if rows else 0):
        if pairs[best_row[j], 1] != j:
            pairs[count, 0], pairs[count, 1] = best_row[j], j
            count += 1
    prior = np.empty(count, np.float32)
    for p in range(count):
        prior[p] = max(similarity[pairs[p, 0], pairs[p, 1]] - _LEAST_SIMILARITY, 0.01)
    kept = descending(prior)[:_CANDIDATES]
    return pairs[kept], prior[kept]


@kernel
def _agreement(first: Minutiae, second: Minutiae, pairs: Indices, zoom: float) -> Floats:
    """How nearly one rotation and shift explains both of two pairs, from 0 to 1."""
    count = len(pairs)
    table = np.empty((6, count), np.float32)
    x, y, u, v, cosine, sine = table[0], table[1], table[2], table[3], table[4], table[5]
    for p in range(count):
        own, partner = first[pairs[p, 0]], second[pairs[p, 1]]
        x[p], y[p], u[p], v[p] = own[X], own[Y], partner[X] / zoom, partner[Y] / zoom
        cosine[p], sine[p] = math.cos(partner[ANGLE] - own[ANGLE]), math.sin(partner[ANGLE] - own[ANGLE])
    agreement = np.empty((count, count), np.float32)
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    for p in range(count):
        for q in range(count):
            dx, dy, du, dv = x[q] - x[p], y[q] - y[p], u[q] - u[p], v[q] - v[p]
            mean_cosine, mean_sine = half * (cosine[p] + cosine[q]), half * (sine[p] + sine[q])
            out_x, out_y = du - (dx * mean_cosine - dy * mean_sine), dv - (dx * mean_sine + dy * mean_cosine)
            near, far = dx * dx + dy * dy, du * du + dv * dv
            allowed = np.float32(_SLACK**2) + np.float32(_STRETCH**2) * half * (near + far)
            turned = np.float32(4 / _TURN**2) * (one - mean_cosine * mean_cosine - mean_sine * mean_sine)
            closeness = max(one - (out_x * out_x + out_y * out_y) / allowed - turned, zero)
            agreement[p, q] = closeness * closeness if min(near, far) > zero else zero
    return agreement
