"""Which lists a probe reads, and how it weighs the postings in each.

The probe's descriptors are not rounded to codes. Each bit of a posting that disagrees costs from 0 to 3, by how far the
descriptor lies to the other side of that axis, and two counts of bits add those up.
"""

import numpy as np
from numpy.typing import NDArray

from edged.core.intrinsics import CODE_BITS
from edged.core.kernels import kernel
from edged.core.template import Floats
from edged.index.centroids import SIDE, Centroids, greatest, nearby, residual
from edged.index.policy import Weighing

NUMBER, OWN, CREDIT, SIGNS, ONCE, TWICE, LONGEST, _FIELDS = range(8)
"""The columns of a visit: the list, the probe's minutia, the weight of a posting that agrees in every bit, that
posting's code, the bits that cost 1 and 2, and the most postings to read.
"""
_HALVINGS = 9
_USUAL_NEAREST = 0.67
"""The cosine between a descriptor and its own centroid."""


def visits(products: Floats, centroids: Centroids, count: int, weighing: Weighing) -> NDArray[np.int32]:
    """About `count` lists to read, shared among the minutiae by merit, so a probe with few looks further for each."""
    return _visits(products, centroids.scales, centroids.along_axes, count, *weighing)


@kernel
def _visits(
    products: Floats,
    scales: Floats,
    along_axes: Floats,
    count: int,
    step: float,
    centroid: float,
    floor: float,
    crowding: float,
    breadth: int,
    longest: int,
) -> NDArray[np.int32]:
    chosen = np.empty((len(products), breadth), np.int64)
    merits = np.empty((len(products), breadth, SIDE), np.float32)
    for own in range(len(products)):
        nearby(products[own], scales, chosen[own], merits[own])
        flat = merits[own].reshape(-1)
        discount = np.float32(crowding * (greatest(flat) - _USUAL_NEAREST))
        for at in range(len(flat)):
            flat[at] -= discount
    flat = merits.reshape(-1)
    least, found = _cut(flat, count)
    places = np.empty(found + 1, np.int64)
    filled = 0
    for at in range(len(flat)):
        places[np.uintp(filled)] = at
        filled += flat[at] > least
    result = np.empty((found, _FIELDS), np.int32)
    nearest = chosen.reshape(-1)
    left = np.empty(CODE_BITS, np.float32)
    for index in range(found):
        at = places[index]
        own, number = at // SIDE // breadth, nearest[at // SIDE] * SIDE + at % SIDE
        residual(products[own], along_axes, number, left)
        signs, once, twice, total = _costs(left, np.float32(1 / step))
        result[index, NUMBER], result[index, OWN], result[index, LONGEST] = number, own, longest
        result[index, SIGNS], result[index, ONCE], result[index, TWICE] = signs, once, twice
        result[index, CREDIT] = round(centroid * flat[at] - floor + total / 2)
    return result


@kernel
def _cut(values: Floats, count: int) -> tuple[np.float32, int]:
    """A level between 0 and 1 that nearly `count` of the values exceed, and how many do."""
    low, high = np.float32(0), np.float32(1)
    found = 0
    for _ in range(_HALVINGS):
        middle = (low + high) / np.float32(2)
        above = np.int32(0)
        for at in range(len(values)):
            above = np.int32(above + np.int32(values[at] > middle))
        if above > count:
            low = middle
        else:
            high, found = middle, int(above)
    return (high if found else np.float32(np.inf)), found


@kernel
def _costs(left: Floats, steps: np.float32) -> tuple[int, int, int, int]:
    signs = once = twice = total = 0
    for axis in range(len(left)):
        cost = int(min(abs(left[axis]) * steps + np.float32(0.5), np.float32(3)))
        signs |= (left[axis] > 0) << axis
        once |= (cost & 1) << axis
        twice |= (cost >> 1) << axis
        total += cost
    return signs, once, twice, total
