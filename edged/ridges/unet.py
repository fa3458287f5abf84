"""The flow network, a small U-Net that tools/train/flow.py trains. It is the longest stage, so an idle core joins in.

Both threads walk through the layers. Each takes parts of a layer until none is left, and then waits for the other's
last part. So a second thread that comes late, or never, holds up nothing.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edged.core.cores import offer
from edged.core.intrinsics import add_atomically, give_way
from edged.core.kernels import kernel
from edged.core.network import Layer, convolve, shape_after
from edged.core.template import Floats
from edged.core.vectors import aligned

RIM = 2
"""Width of the zeros around every layer's values: the widest padding that a layer has."""
_IMAGE, _STEM, _FINE, _MIDDLE, _ONE, _OTHER, _SLOTS = range(7)
_NOWHERE = -1
# name: the slot that it reads, the one that it fills, and the finer one that its result is then added to.
# A layer that reads single pixels may fill the slot that it reads.
_WIRING = {
    "stem": (_IMAGE, _STEM, _NOWHERE),
    "to_fine": (_STEM, _ONE, _NOWHERE),
    "fine": (_ONE, _FINE, _NOWHERE),
    "to_middle": (_FINE, _ONE, _NOWHERE),
    "middle": (_ONE, _MIDDLE, _NOWHERE),
    "to_coarse": (_MIDDLE, _ONE, _NOWHERE),
    "coarse": (_ONE, _OTHER, _NOWHERE),
    "coarse_again": (_OTHER, _ONE, _NOWHERE),
    "from_coarse": (_ONE, _OTHER, _MIDDLE),
    "middle_again": (_MIDDLE, _ONE, _NOWHERE),
    "from_middle": (_ONE, _OTHER, _FINE),
    "fine_again": (_FINE, _ONE, _NOWHERE),
    "head": (_ONE, _FINE, _NOWHERE),
    "from_fine": (_ONE, _OTHER, _STEM),
    "detail": (_STEM, _ONE, _NOWHERE),
    "restore": (_ONE, _ONE, _NOWHERE),
}
_WIRES = np.array(list(_WIRING.values()))
_HALVING = ("stem", "to_fine", "to_middle", "to_coarse")
_LAST = ("head", "restore")
_PARTS = 2
_TAKEN, _DONE = range(2)


class FlowNetwork(NamedTuple):
    layers: tuple[Layer, ...]

    @classmethod
    def load(cls, arrays: Mapping[str, Any]) -> Self:
        return cls(tuple(Layer.load(arrays, name, 2 if name in _HALVING else 1, name not in _LAST) for name in _WIRING))

    def __call__(self, channels: Floats) -> tuple[Floats, Floats]:
        """Four numbers a cell, and eight for each 2 x 2 pixels. All three arrays have a RIM.

        The four are the mask's logit, the cosine and sine of twice the orientation, and the log period ratio. The
        eight are the gains and then the offsets that take from the pixels what is not ridge.
        """
        height, width, _ = channels.shape
        widest = (height // 2 + 2 * RIM) * (width // 2 + 2 * RIM) * 16
        slots = aligned(4 * _SLOTS * widest).view(np.float32).reshape(_SLOTS, widest)
        progress = np.zeros((len(self.layers), 2), np.int64)
        return offer(lambda: _run(self.layers, channels, slots, progress))


@kernel
def _run(
    layers: tuple[Layer, ...], channels: Floats, slots: Floats, progress: NDArray[np.int64]
) -> tuple[Floats, Floats]:
    """Nothing may raise between taking a part and finishing it, or the other thread would wait for ever."""
    values = [channels for _ in range(_SLOTS)]
    for step, layer in enumerate(layers):
        source, target, finer = _WIRES[step, 0], _WIRES[step, 1], _WIRES[step, 2]
        inputs = values[source]
        height, width, depth = shape_after(layer, inputs, RIM)
        outputs = values[target] = slots[target, : height * width * depth].reshape(height, width, depth)
        for _ in range(_PARTS):
            part = add_atomically(progress[step], _TAKEN, 1)
            if part >= _PARTS:
                break
            top, bottom = (height - 2 * RIM) * part // _PARTS, (height - 2 * RIM) * (part + 1) // _PARTS
            convolve(layer, inputs, outputs, RIM, top, bottom)
            if finer != _NOWHERE:
                _add_doubled(values[finer], outputs, top, bottom)
            add_atomically(progress[step], _DONE, 1)
        while add_atomically(progress[step], _DONE, 0) < _PARTS:
            give_way()
    return values[_FINE], values[_ONE]


@kernel
def _add_doubled(fine: Floats, coarse: Floats, top: int, bottom: int) -> None:
    for row in range(2 * top, 2 * bottom):
        line, source = fine[row + RIM], coarse[row // 2 + RIM]
        for column in range(fine.shape[1] - 2 * RIM):
            for channel in range(fine.shape[2]):
                line[np.uintp(column + RIM), channel] += source[np.uintp(column // 2 + RIM), channel]
