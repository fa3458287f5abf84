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

from edged.core import record
from edged.core.intrinsics import CACHE_LINE, CODE_BYTES, LANES
from edged.core.kernels import kernel
from edged.core.template import DESCRIPTOR_SCALE, Floats
from edged.extraction.model import Model
from edged.index.columns import Columns

COSINE_SCALE = 120
"""A cosine of 1. It leaves room in a signed byte for each byte's rounding."""
_CORNER = 1 / 8
"""Each coordinate of a unit vector towards a corner, in 64 dimensions."""
_BYTE_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
_BYTE_CORNERS: Floats = np.where(_BYTE_BITS, _CORNER, -_CORNER).astype(np.float32)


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
        return cls._along(_BYTE_CORNERS.take(codes.view(np.uint8), axis=0).reshape(len(codes), -1), columns.places[row])

    @classmethod
    def _along(cls, projected: Floats, places: NDArray[np.int8]) -> Self:
        return cls(_table(projected, LANES), places[:, : len(projected)].copy())


@kernel
def _table(projected: Floats, lanes: int) -> NDArray[np.int8]:
    """`lanes` is an argument because a loop of a constant length would be unrolled, not vectorised."""
    size = CODE_BYTES * 256 * lanes
    padded = np.empty(size + CACHE_LINE, np.int8)
    start = np.intp(-np.intp(padded.ctypes.data) % CACHE_LINE)
    table = padded[start : start + size].reshape(CODE_BYTES, 256, lanes)
    weights = np.zeros((CODE_BYTES * 8, lanes), np.float32)
    for lane in range(len(projected)):
        for axis in range(projected.shape[1]):
            weights[axis, lane] = projected[lane, axis] * np.float32(COSINE_SCALE * _CORNER)
    sums = np.empty((256, lanes), np.float32)
    for index in range(CODE_BYTES):
        own = weights[8 * index : 8 * index + 8]
        sums[0] = -own.sum(axis=0)
        for bit in range(8):
            for value in range(1 << bit):
                for lane in range(lanes):
                    sums[value + (1 << bit), lane] = sums[value, lane] + np.float32(2) * own[7 - bit, lane]
        for value in range(256):
            for lane in range(lanes):
                table[index, value, lane] = np.int32(np.rint(sums[value, lane]))
    return table
