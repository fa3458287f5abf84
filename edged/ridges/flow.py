"""Where the print is and how its ridges run, estimated by a small U-Net that tools/train/flow.py trains."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.network import Layer, convolve
from edged.core.template import USUAL_PERIOD, Floats
from edged.ridges.contrast import BLOCK, HALF_CELL, SHRINK

_BLANK = 0.1
"""A block with less mean log contrast than this holds nothing for the network to look at."""
_SMALLEST_PART = 0.2
"""A separate patch smaller than this share of the largest is dirt, or the next finger."""
_HALVING = ("stem", "to_fine", "to_middle", "to_coarse")
_LAST = ("head", "restore")


@dataclass(frozen=True)
class Flow:
    """The smooth course of the ridges, on the cells of a RidgeField and in its units."""

    mask: NDArray[np.bool_]
    orientation: Floats
    period: Floats
    certainty: Floats
    """The expected cosine of twice the orientation's error."""


@kernel
def _add_doubled(fine: Floats, coarse: Floats) -> Floats:
    for row in range(fine.shape[0]):
        for column in range(fine.shape[1]):
            for channel in range(fine.shape[2]):
                fine[row, column, channel] += coarse[row // 2, column // 2, channel]
    return fine


@kernel
def _restore(channels: Floats, corrections: Floats) -> Floats:
    """`corrections` holds, for each 2 x 2 pixels, four gains and then four offsets."""
    restored = np.empty(channels.shape[:2], np.float32)
    for y in range(channels.shape[0]):
        for x in range(channels.shape[1]):
            pixel = 2 * (y % 2) + x % 2
            gain, offset = corrections[y // 2, x // 2, pixel], corrections[y // 2, x // 2, 4 + pixel]
            restored[y, x] = gain * channels[y, x, 0] + offset
    return restored


class FlowNetwork(NamedTuple):
    stem: Layer
    to_fine: Layer
    fine: Layer
    to_middle: Layer
    middle: Layer
    to_coarse: Layer
    coarse: Layer
    coarse_again: Layer
    from_coarse: Layer
    middle_again: Layer
    from_middle: Layer
    fine_again: Layer
    from_fine: Layer
    detail: Layer
    head: Layer
    restore: Layer

    @classmethod
    def load(cls, arrays: Mapping[str, Any]) -> Self:
        return cls(*(Layer.load(arrays, name, 2 if name in _HALVING else 1, name not in _LAST) for name in cls._fields))


@kernel
def _run(net: FlowNetwork, channels: Floats) -> tuple[Floats, Floats]:
    """Four numbers a cell, and the ridges without what is not ridge, as an image of the input's size.

    The numbers are the mask's logit, the cosine and sine of twice the orientation, and the log period ratio.
    """
    stem = convolve(net.stem, channels)
    fine = convolve(net.fine, convolve(net.to_fine, stem))
    middle = convolve(net.middle, convolve(net.to_middle, fine))
    coarse = convolve(net.coarse_again, convolve(net.coarse, convolve(net.to_coarse, middle)))
    middle = convolve(net.middle_again, _add_doubled(middle, convolve(net.from_coarse, coarse)))
    fine = convolve(net.fine_again, _add_doubled(fine, convolve(net.from_middle, middle)))
    detail = convolve(net.detail, _add_doubled(stem, convolve(net.from_fine, fine)))
    return convolve(net.head, fine)[:, :, : net.head.outputs], _restore(channels, convolve(net.restore, detail))


def estimate_flow(channels: Floats, network: FlowNetwork) -> tuple[Flow, Floats]:
    """The flow of a normalised image, and its darkness restored."""
    rows, columns = _marked(channels[..., 1])
    cells = np.zeros((channels.shape[0] // HALF_CELL, channels.shape[1] // HALF_CELL, 4), np.float32)
    restored = np.zeros(channels.shape[:2], np.float32)
    on_cells = tuple(slice(span.start // HALF_CELL, span.stop // HALF_CELL) for span in (rows, columns))
    cells[on_cells], restored[rows, columns] = _run(network, np.ascontiguousarray(channels[rows, columns]))
    logit, cosine, sine, log_period = np.moveaxis(cells, 2, 0)
    flow = Flow(
        mask=main_parts(logit > 0),
        orientation=np.arctan2(sine, cosine) / 2 % np.float32(np.pi),
        period=USUAL_PERIOD * np.exp(log_period),
        certainty=np.minimum(np.hypot(cosine, sine), 1),
    )
    return flow, restored


def _marked(contrast: Floats) -> tuple[slice, slice]:
    """The rows and columns, in whole blocks, outside which the image is blank."""
    side = BLOCK // SHRINK
    blocks = cv2.resize(contrast, None, fx=1 / side, fy=1 / side, interpolation=cv2.INTER_AREA) > _BLANK
    left, top, width, height = cv2.boundingRect(blocks.astype(np.uint8))
    return slice(side * top, side * (top + max(height, 1))), slice(side * left, side * (left + max(width, 1)))


def main_parts(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The mask without its specks."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=4)
    areas = statistics[:, cv2.CC_STAT_AREA]
    areas[0] = 0
    kept: NDArray[np.bool_] = (areas > _SMALLEST_PART * areas.max())[labels]
    return kept
