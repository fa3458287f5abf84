"""Which cells of a grid hold the print."""

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import Floats

Mask = NDArray[np.bool_]
_SMALLEST_PART = 0.2
"""Share of the largest patch below which a separate one is dirt, or the next finger."""
_STRAIGHT, _DIAGONAL = np.float32(0.955), np.float32(1.3693)
"""Borgefors' lengths of a step, under which a path's length is nearest to the distance."""


@kernel
def cells_of(mask: Mask) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """The mask's cells as np.nonzero gives them, without a branch.

    An unsigned index needs no test for wrapping either.
    """
    rows, columns = np.empty(mask.size + 1, np.uint32), np.empty(mask.size + 1, np.uint32)
    count = 0
    for row in range(mask.shape[0]):
        for column in range(mask.shape[1]):
            rows[count], columns[count] = row, column
            count += mask[row, column]
    return rows[:count], columns[:count]


@kernel
def main_parts(mask: Mask) -> Mask:
    """The mask without its specks. Cells that share a side are of one part."""
    rows, columns = mask.shape
    line = columns + 1
    unseen = np.zeros((rows + 2) * line, np.bool_)
    for row in range(rows):
        for column in range(columns):
            unseen[(row + 1) * line + column] = mask[row, column]
    areas, found = np.zeros(len(unseen), np.int32), np.empty(len(unseen), np.intp)
    most = 0
    for seed in range(len(unseen)):
        if not unseen[seed]:
            continue
        found[0], unseen[seed] = seed, False
        area, spread = 1, 0
        while spread < area:
            for step in (-line, -1, 1, line):
                neighbour = np.uintp(found[np.uintp(spread)] + step)
                found[np.uintp(area)] = neighbour
                area += unseen[neighbour]
                unseen[neighbour] = False
            spread += 1
        for cell in found[:area]:
            areas[cell] = area
        most = max(most, area)
    kept = np.empty((rows, columns), np.bool_)
    for row in range(rows):
        for column in range(columns):
            kept[row, column] = areas[(row + 1) * line + column] > _SMALLEST_PART * most
    return kept


@kernel
def depths(mask: Mask) -> Floats:
    """How many cells each lies from the outside, with a rim of one cell."""
    rows, columns = mask.shape
    depth = np.zeros((rows + 2, columns + 2), np.float32)
    for row in range(rows):
        for column in range(columns):
            depth[row + 1, column + 1] = np.inf if mask[row, column] else 0
    for way in (1, -1):
        for row in range(1, rows + 1) if way > 0 else range(rows, 0, -1):
            line, done, reached = depth[row], depth[row - way], np.float32(0)
            for column in range(columns):
                slanting = min(done[column], done[column + 2]) + _DIAGONAL
                line[column + 1] = min(line[column + 1], done[column + 1] + _STRAIGHT, slanting)
            for column in range(1, columns + 1) if way > 0 else range(columns, 0, -1):
                line[column] = reached = min(line[column], reached + _STRAIGHT)
    return depth
