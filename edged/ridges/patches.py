"""The filtered ridges of each cell as one complex wave, laid out so that kernels work on many cells at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.maths import turn_by
from edged.core.template import Floats
from edged.ridges.contrast import HALF_CELL
from edged.ridges.flow import Flow
from edged.ridges.masks import cells_of

SIDE = HALF_CELL + 2
"""A cell's pixels at half resolution, and a rim of one."""


class Patches(NamedTuple):
    """The patches of the cells in the mask, row by row."""

    rows: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    waves: NDArray[np.complex64]
    """(SIDE, SIDE, cells). The phase advances along the normal of the cell's flow."""


@kernel
def patches_of(waves: Floats, flow: Flow) -> Patches:
    """The patches of the contextual filter's output."""
    rows, columns = cells_of(flow.mask)
    _, height, width = waves.shape
    patches = np.empty((SIDE, SIDE, len(rows)), np.complex64)
    for cell in range(len(rows)):
        heading = turn_by(flow.orientation[rows[cell], columns[cell]])
        for i in range(SIDE):
            y = np.uintp(min(max(int(rows[cell]) * HALF_CELL + i - 1, 0), height - 1))
            for j in range(SIDE):
                x = np.uintp(min(max(int(columns[cell]) * HALF_CELL + j - 1, 0), width - 1))
                quadrature = waves[2, y, x] * heading.real - waves[1, y, x] * heading.imag
                patches[i, j, cell] = complex(waves[0, y, x], quadrature)
    return Patches(rows, columns, patches)
