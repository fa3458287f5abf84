"""Where the print is and how its ridges run."""

from typing import NamedTuple

import numpy as np

from edged.core.kernels import kernel
from edged.core.maths import HALF, ONE, PI, angle_of
from edged.core.template import USUAL_PERIOD, Floats
from edged.ridges.contrast import BLOCK, HALF_CELL, SHRINK
from edged.ridges.masks import Mask, main_parts
from edged.ridges.unet import RIM, FlowNetwork

_BLANK = 0.1
"""Mean log contrast below which a block holds nothing for the network to look at."""


class Flow(NamedTuple):
    """The smooth course of the ridges, on the cells of a RidgeField and in its units."""

    mask: Mask
    orientation: Floats
    period: Floats
    certainty: Floats
    """The expected cosine of twice the orientation's error."""


def estimate_flow(channels: Floats, network: FlowNetwork) -> tuple[Flow, Floats]:
    """The flow of a normalised image, and its darkness restored."""
    marked, top, left = _marked(channels)
    return _read(marked, *network(marked), top, left, *channels.shape[:2])


@kernel
def _marked(channels: Floats) -> tuple[Floats, int, int]:
    """The part of the image that is not blank, with the network's rim, and then that part's top and left."""
    top, bottom, left, right = _bounds(channels)
    marked = np.zeros((bottom - top + 2 * RIM, right - left + 2 * RIM, 2), np.float32)
    for y in range(top, bottom):
        source, target = channels[y].reshape(-1)[2 * left : 2 * right], marked[y - top + RIM].reshape(-1)[2 * RIM :]
        for at in range(len(source)):
            target[at] = source[at]
    return marked, top, left


@kernel
def _read(
    marked: Floats, cells: Floats, corrections: Floats, top: int, left: int, height: int, width: int
) -> tuple[Flow, Floats]:
    """The whole image's flow and restored darkness, from the network's outputs."""
    bottom, right = top + marked.shape[0] - 2 * RIM, left + marked.shape[1] - 2 * RIM
    inside = np.zeros((height // HALF_CELL, width // HALF_CELL), np.bool_)
    planes = np.zeros((3, *inside.shape), np.float32)
    planes[1] = USUAL_PERIOD
    for row in range(top // HALF_CELL, bottom // HALF_CELL):
        line = cells[row - top // HALF_CELL + RIM, RIM:]
        for index, column in enumerate(range(left // HALF_CELL, right // HALF_CELL)):
            cosine, sine = line[index, 1], line[index, 2]
            doubled = angle_of(sine, cosine)
            inside[row, column] = line[index, 0] > 0
            planes[0, row, column] = HALF * doubled + PI if doubled < np.float32(-1e-6) else abs(HALF * doubled)
            planes[1, row, column] = np.float32(USUAL_PERIOD) * np.exp(line[index, 3])
            planes[2, row, column] = min(np.sqrt(cosine * cosine + sine * sine), ONE)
    restored = np.zeros((height, width), np.float32)
    for y in range(bottom - top):
        line = corrections[y // 2 + RIM, RIM:]
        pixels, target = marked[y + RIM, RIM:], restored[y + top, left:]
        for x in range(np.uintp(right - left)):
            pair, pixel = x >> np.uintp(1), np.uintp(2 * (y % 2)) + (x & np.uintp(1))
            target[x] = line[pair, pixel] * pixels[x, 0] + line[pair, pixel + np.uintp(4)]
    return Flow(main_parts(inside), planes[0], planes[1], planes[2]), restored


@kernel
def _bounds(channels: Floats) -> tuple[int, int, int, int]:
    """The top, bottom, left and right, in whole blocks, outside which the image is blank."""
    side = BLOCK // SHRINK
    top, bottom, left, right = channels.shape[0], 0, channels.shape[1], 0
    sums = np.empty(channels.shape[1], np.float32)
    for y in range(0, channels.shape[0], side):
        sums[:] = 0
        for line in channels[y : y + side]:
            for x in range(len(sums)):
                sums[x] += line[x, 1]
        for x in range(0, len(sums), side):
            if sums[x : x + side].sum() > _BLANK * side**2:
                top, bottom, left, right = min(top, y), y + side, min(left, x), max(right, x + side)
    return (top, bottom, left, right) if bottom else (0, side, 0, side)
