"""The code scan: how near each print's codes come to the probe's descriptors, whatever their places."""

import numpy as np
from numpy.typing import NDArray

from edged.core.intrinsics import greatest_sums, prefetch
from edged.core.kernels import kernel
from edged.core.template import Floats
from edged.index.columns import Columns, Indices
from edged.index.query import COSINE_SCALE, Query

FLOOR = round(0.41 * COSINE_SCALE)
"""A stranger's nearest code is often this alike, so only what exceeds it counts."""
COUNT_OFFSET = 10
"""Softens the division by a print's number of codes, which would otherwise favour the smallest prints."""
ROWS_AHEAD = 8
"""Survivors are scattered, so the processor cannot guess them. This many take longer than a trip to memory."""


def scan(query: Query, gallery: Columns, rows: Indices) -> Floats:
    """For each row, the sum over the query's minutiae of (likeness - FLOOR)^3, over sqrt(codes + COUNT_OFFSET)."""
    return _scan(query.table, gallery.codes, gallery.counts, rows, FLOOR)


@kernel
def _scan(
    table: NDArray[np.int8], codes: NDArray[np.uint64], counts: NDArray[np.uint8], rows: Indices, floor: int
) -> Floats:
    scores = np.empty(len(rows), np.float32)
    likeness = np.empty(table.shape[2], np.int8)  # a loop of a constant length would be unrolled, not vectorised
    for index, row in enumerate(rows):
        prefetch(codes, rows[min(index + ROWS_AHEAD, len(rows) - 1)])
        greatest_sums(table, codes, row, counts[row], likeness, None)
        total = np.float32(0)
        for lane in range(len(likeness)):
            gain = max(np.float32(likeness[lane]) - np.float32(floor), np.float32(0))
            total += gain * gain * gain
        scores[index] = total / np.sqrt(np.float32(counts[row] + COUNT_OFFSET))
    return scores
