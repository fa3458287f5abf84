"""Small jobs on vectors, for kernels. numba's own versions branch on every value, and are slow to compile."""

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import Floats

_CACHE_LINE = 64
_MAGNITUDE = 2**31 - 1
"""Mask of the bits of a float that order as its magnitude does. Comparisons of integers are vectorised."""


@kernel
def aligned(size: int) -> NDArray[np.uint8]:
    """An array of `size` bytes, in which no vector straddles two cache lines."""
    room = np.empty(size + _CACHE_LINE, np.uint8)
    start = np.intp(-np.intp(room.ctypes.data) % _CACHE_LINE)
    return room[start : start + size]


@kernel
def largest(values: Floats) -> np.float32:
    """The largest magnitude among the values."""
    bits = values.view(np.int32)
    most = np.int32(0)
    for at in range(len(bits)):
        most = max(most, np.int32(bits[at] & _MAGNITUDE))
    return np.int32(most).view(np.float32)


@kernel
def nth_least(values: Floats, rank: int) -> np.float32:
    """As np.sort(values)[rank], of values that are not negative."""
    bits = values.view(np.int32)
    found = np.int32(0)
    for bit in range(30, -1, -1):
        trial, below = np.int32(found | 1 << bit), np.int32(0)
        for at in range(len(bits)):
            below = np.int32(below + np.int32(bits[at] < trial))
        found = trial if below <= rank else found
    return np.int32(found).view(np.float32)


@kernel
def descending(values: Floats) -> NDArray[np.intp]:
    """As np.argsort(-values, kind="stable"). It compares every two, so it is for a few hundred."""
    count = len(values)
    # Each key is a value's bits, put in order, and then its place. So no two are equal, whatever the values.
    keys = np.empty(count, np.int64)
    for at, bits in enumerate(values.view(np.int32)):
        keys[at] = (np.int64(bits ^ (bits >> 31 & _MAGNITUDE)) << 32) - at
    order = np.empty(count, np.intp)
    for at in range(count):
        ahead = 0
        for other in range(count):
            ahead += keys[other] > keys[at]
        order[np.uintp(ahead)] = at
    return order


@kernel
def unit(vectors: Floats) -> Floats:
    """Each scaled to length 1 along the last axis."""
    rows = np.ascontiguousarray(vectors).reshape(-1, vectors.shape[-1])
    scaled = np.empty(rows.shape, np.float32)
    for row in range(len(rows)):
        squared = np.float32(0)
        for at in range(rows.shape[1]):
            squared += rows[row, at] * rows[row, at]
        for at in range(rows.shape[1]):
            scaled[row, at] = rows[row, at] / (np.sqrt(squared) + np.float32(1e-9))
    return scaled.reshape(vectors.shape)


@kernel
def projected(vectors: Floats, mean: Floats, lines: Floats) -> Floats:
    """(vectors - mean) @ lines, on this thread alone."""
    if not vectors.shape[1] == len(mean) == len(lines):
        raise ValueError("The vectors are of another length.")
    result = np.zeros((len(vectors), lines.shape[1]), np.float32)
    for row in range(len(vectors)):
        for at in range(len(mean)):
            offset = vectors[row, at] - mean[at]
            for line in range(lines.shape[1]):
                result[row, line] += offset * lines[at, line]
    return result
