"""A probe as the scan and the vote read it: a table that compares any code with its best minutiae at once.

A code is a corner of a cube, and its likeness to a probe's descriptor is the cosine between the two. That is a sum over
the code's bits, so the table holds it for every value of each byte, for 32 descriptors side by side, and eight
vector additions compare a code with them all. The descriptors are not rounded to codes, which costs nothing and
halves the number of mates that rank poorly.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edged.kernels import kernel
from edged.model import Model
from edged.search import record
from edged.search.columns import Columns
from edged.search.intrinsics import CACHE_LINE, CODE_BYTES, LANES
from edged.template import DESCRIPTOR_SCALE, Floats

COSINE_SCALE = 120
"""A cosine of 1. It leaves room in a signed byte for each byte's rounding."""
_CORNER = 1 / 8
"""Each coordinate of a unit vector towards a corner, in 64 dimensions."""


@dataclass(frozen=True)
class Query:
    table: NDArray[np.int8]
    """(byte's index, its value, minutia). Lanes with no minutia hold 0."""
    places: NDArray[np.int8]
    """(3, minutiae), as in Columns."""

    @classmethod
    def of(cls, packed: bytes, columns: Columns, model: Model) -> Self:
        """From a print's record and its one row."""
        descriptors = record.view(np.frombuffer(packed, np.uint8)).descriptors[:LANES]
        return cls._along(descriptors @ model.describer.projections / DESCRIPTOR_SCALE, columns.places[0])

    @classmethod
    def from_codes(cls, columns: Columns, row: int) -> Self:
        """For a print whose record is not at hand."""
        codes = columns.codes[row, : min(columns.counts[row], LANES)]
        bits = np.unpackbits(codes.view(np.uint8)).reshape(len(codes), -1)
        return cls._along(np.where(bits, np.float32(_CORNER), np.float32(-_CORNER)), columns.places[row])

    @classmethod
    def _along(cls, projected: Floats, places: NDArray[np.int8]) -> Self:
        size = CODE_BYTES * 256 * LANES
        padded = np.empty(size + CACHE_LINE, np.int8)
        start = -padded.ctypes.data % CACHE_LINE
        table = padded[start : start + size].reshape(CODE_BYTES, 256, LANES)
        _fill(table, projected)
        return cls(table, places[:, : len(projected)].copy())


@kernel
def _fill(table: NDArray[np.int8], projected: Floats) -> None:
    weights = np.zeros((CODE_BYTES, 8, LANES), np.float32)
    for lane in range(len(projected)):
        for axis in range(projected.shape[1]):
            weights[axis >> 3, axis & 7, lane] = projected[lane, axis] * (COSINE_SCALE * _CORNER)
    high = np.empty((16, LANES), np.float32)
    low = np.empty((16, LANES), np.float32)
    for index in range(CODE_BYTES):
        _signed_sums(weights[index, :4], high)
        _signed_sums(weights[index, 4:], low)
        for value in range(256):
            for lane in range(table.shape[2]):
                table[index, value, lane] = np.int32(np.rint(high[value >> 4, lane] + low[value & 15, lane]))


@kernel
def _signed_sums(weights: Floats, sums: Floats) -> None:
    """For each value of four bits, highest first: the weights of its ones, less those of its zeros."""
    sums[:] = 0
    for value in range(16):
        for bit in range(4):
            sign = np.float32(1 if value & 8 >> bit else -1)
            for lane in range(sums.shape[1]):
                sums[value, lane] += sign * weights[bit, lane]
