"""The code scan: how near each print's codes come to the probe's, whatever their places.

The Hamming distance of two codes is the sum of those of their bytes. One table a probe holds, for every value of every
byte, its distance to that byte of 32 probe codes side by side. Eight loads and adds then compare a gallery code with
all 32, no popcount instruction is needed, and a print's codes stay together, so that a skipped print costs nothing.
"""

import numpy as np
from numpy.typing import NDArray

from edged.kernels import kernel
from edged.search.columns import Columns, Indices
from edged.search.intrinsics import CODE_BYTES, LANES, least_sums, prefetch
from edged.template import Floats

REACH = 21
"""Codes this many bits apart are no nearer than strangers' codes, and count for nothing."""
COUNT_OFFSET = 10
"""Softens the division by a print's number of codes, which would otherwise favour the smallest prints."""
CACHE_LINE = 64
ROWS_AHEAD = 6
"""Survivors are scattered, so the processor cannot guess them. Six rows take about as long as a trip to memory."""


def distance_table(probe: Columns) -> NDArray[np.uint8]:
    """(byte's index, byte's value, probe code). Lanes with no code add up to more than REACH."""
    size = CODE_BYTES * 256 * LANES
    padded = np.empty(size + CACHE_LINE, np.uint8)
    start = -padded.ctypes.data % CACHE_LINE
    table = padded[start : start + size].reshape(CODE_BYTES, 256, LANES)
    _fill_table(table, probe.codes[0, : min(probe.counts[0], LANES)])
    return table


@kernel
def _fill_table(table: NDArray[np.uint8], codes: NDArray[np.uint64]) -> None:
    probe_bytes = np.zeros(LANES, np.uint8)
    absent = np.full(LANES, 8, np.uint8)
    absent[: len(codes)] = 0
    for index in range(CODE_BYTES):
        for lane in range(len(codes)):
            probe_bytes[lane] = codes[lane] >> np.uint64(8 * index)
        for value in range(256):
            for lane in range(LANES):
                bits = np.uint8(probe_bytes[lane] ^ value)
                pairs = np.uint8(bits - (bits >> 1 & 0x55))
                nibbles = np.uint8((pairs & 0x33) + (pairs >> 2 & 0x33))
                table[index, value, lane] = max(np.uint8((nibbles + (nibbles >> 4)) & 15), absent[lane])


def scan(table: NDArray[np.uint8], gallery: Columns, rows: Indices) -> Floats:
    """For each row, the sum over probe codes of (REACH - least distance)^3, over sqrt(codes + COUNT_OFFSET)."""
    return _scan(table, gallery.codes, gallery.counts, rows)


@kernel
def _scan(table: NDArray[np.uint8], codes: NDArray[np.uint64], counts: NDArray[np.uint8], rows: Indices) -> Floats:
    scores = np.empty(len(rows), np.float32)
    least = np.empty(LANES, np.uint8)
    for index, row in enumerate(rows):
        coming = rows[min(index + ROWS_AHEAD, len(rows) - 1)]
        for offset in range(0, codes.strides[0] + CACHE_LINE, CACHE_LINE):
            prefetch(codes, coming, offset)
        least_sums(table, codes, row, counts[row], least)
        total = np.float32(0)
        for lane in range(LANES):
            gain = np.float32(REACH) - np.float32(min(least[lane], np.uint8(REACH)))
            total += gain * gain * gain
        scores[index] = total / np.sqrt(np.float32(counts[row] + COUNT_OFFSET))
    return scores
