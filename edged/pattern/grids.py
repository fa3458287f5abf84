"""The paper's two grids of 840 direction vectors on an upright 512 x 480 raster (section 5)."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edged.core.template import CELL, Floats
from edged.pattern.registration import Directions, cores, smoothed, symmetries

Grid: TypeAlias = Literal["equal", "unequal"]

ROWS = 480 // CELL
COLUMNS = 512 // CELL
VECTORS = 840
MEDIAN_CORE = (23, 32)
"""The row and column to which registration moves a core: about where it lies in rolled training prints."""
CORE_SCALE = 4.0
"""Scale in cells at which the core is sought. With a single guess, a scale that ignores noise does best."""
DENSE_TILES = 10
"""The paper's n16. Its two equations then give 150 tiles of 4 vectors and 80 of 1."""
BUSIEST = (28, 32)
"""The row and column around which registered cores and deltas crowd: deltas lie below the core."""


def _vectors_per_tile() -> NDArray[np.int64]:
    """(15, 16): 16, 4 or 1 for each 32 x 32 tile, by its distance from where cores and deltas crowd."""
    row, column = np.indices((ROWS // 4, COLUMNS // 4)) * 4 + 2
    distance = np.hypot(row - BUSIEST[0], column - BUSIEST[1])
    rank = distance.ravel().argsort(kind="stable").argsort().reshape(distance.shape)
    medium_tiles = (VECTORS - rank.size - 15 * DENSE_TILES) // 3
    return np.select([rank < DENSE_TILES, rank < DENSE_TILES + medium_tiles], [16, 4], 1)


VECTORS_PER_TILE = _vectors_per_tile()


def core(flow: Directions) -> tuple[int, int]:
    """The row and column of the likeliest core that opens downwards, as an upright print's upper core does."""
    symmetry = symmetries(smoothed(flow, CORE_SCALE), CORE_SCALE)
    symmetry[0] = (symmetry[0] + symmetry[3]) / 2
    column, row, _ = cores(symmetry, 1, 1.0)[0]
    return int(row), int(column)


def grid_vectors(flow: Directions, grid: Grid, register: bool = True) -> Floats:
    """(2 * 840,): each vector's two parts. Without registration the raster is centred on the field."""
    if register:
        top, left = np.subtract(core(flow), MEDIAN_CORE)
    else:
        top, left = (flow.shape[0] - ROWS) // 2, (flow.shape[1] - COLUMNS) // 2
    padded = np.pad(flow[..., :2], ((ROWS, ROWS), (COLUMNS, COLUMNS), (0, 0)))
    fine = padded[ROWS + top : 2 * ROWS + top, COLUMNS + left : 2 * COLUMNS + left]
    medium = _halved(fine)
    if grid == "equal":
        return medium[1:-1, 1:-1].ravel()
    levels = {4: fine, 2: medium, 1: _halved(medium)}
    chosen = [level[VECTORS_PER_TILE.repeat(side, 0).repeat(side, 1) == side**2] for side, level in levels.items()]
    return np.concatenate(chosen).ravel()


def _halved(vectors: Floats) -> Floats:
    rows, columns, _ = vectors.shape
    means: Floats = vectors.reshape(rows // 2, 2, columns // 2, 2, 2).mean(axis=(1, 3))
    return means
