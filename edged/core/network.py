"""Inference for the small learned networks: convolutions and dense layers on one thread.

BLAS would bring its own thread pool, and results that depend on the batch. One register-blocked product serves instead.
A whole network runs in one kernel, which leaves the GIL to the other workers for all that time.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from edged.core.kernels import kernel
from edged.core.template import Floats

# A block of 6 x 16 sums fills 12 of AVX2's 16 vector registers.
_ROWS = 6
_LANES = 16


@intrinsic
def _accumulate(typing: Any, sums: Any, inputs: Any, start: Any, step: Any, panel: Any) -> Any:
    """sums[row] += inputs.flat[start + row * step :][: len(panel)] @ panel, with the sums held in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sums, inputs, panel = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 1, 4))
        start, step = arguments[2:4]
        vector = ir.VectorType(ir.FloatType(), _LANES)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), _LANES), [0] * _LANES)

        def row_of(array: Any, row: Any) -> Any:
            address = builder.gep(array.data, [builder.mul(row, start.type(_LANES))])
            return builder.bitcast(address, vector.as_pointer())

        places = [row_of(sums, start.type(row)) for row in range(_ROWS)]
        totals = [cgutils.alloca_once(builder, vector) for _ in places]  # type: ignore[no-untyped-call]
        for place, total in zip(places, totals, strict=True):
            builder.store(builder.load(place, align=4), total)
        with cgutils.for_range(builder, builder.extract_value(panel.shape, 0)) as loop:
            weights = builder.load(row_of(panel, loop.index), align=4)
            for row, total in enumerate(totals):
                offset = builder.add(builder.add(start, loop.index), builder.mul(step, start.type(row)))
                value = builder.load(builder.gep(inputs.data, [offset]))
                lanes = builder.insert_element(vector(None), value, ir.IntType(32)(0))
                product = builder.fmul(builder.shuffle_vector(lanes, lanes, first_lane), weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for place, total in zip(places, totals, strict=True):
            builder.store(builder.load(total), place, align=4)

    return types.void(sums, inputs, types.intp, types.intp, panel), generate


class Layer(NamedTuple):
    """A square convolution, zero-padded so that the output is the input's size over the stride."""

    panels: Floats
    """(groups, kernel rows, kernel columns * inputs, _LANES)."""
    bias: Floats
    outputs: int
    stride: int
    floor: np.float32
    """The least output: zero for a rectifier."""

    @classmethod
    def load(cls, arrays: Mapping[str, Any], name: str, stride: int = 1, rectify: bool = True) -> Self:
        """From `name.weight`, which is (outputs, inputs) or (outputs, inputs, size, size), and `name.bias`."""
        weight = arrays[f"{name}.weight"].astype(np.float32)
        weight = weight.reshape(*weight.shape, *(1,) * (4 - weight.ndim))
        outputs, inputs, size, _ = weight.shape
        spare = -outputs % _LANES
        weight = np.pad(weight, ((0, spare), (0, 0), (0, 0), (0, 0))).reshape(-1, _LANES, inputs, size, size)
        panels = weight.transpose(0, 3, 4, 2, 1).reshape(-1, size, size * inputs, _LANES)
        bias = np.pad(arrays[f"{name}.bias"].astype(np.float32), (0, spare)).reshape(-1, _LANES)
        return cls(np.ascontiguousarray(panels), bias, outputs, stride, np.float32(0 if rectify else -np.inf))


@kernel
def convolve(layer: Layer, inputs: Floats) -> Floats:
    """(rows, columns, inputs) to (rows / stride, columns / stride, outputs), padded to a multiple of 16 outputs."""
    panels, bias, _, stride, floor = layer
    height, width, channels = inputs.shape
    size = panels.shape[1]
    if channels * size != panels.shape[2]:
        raise ValueError(f"The layer does not take {channels} channels.")
    margin = (size - stride) // 2
    rows, columns = height // stride, width // stride
    line = (width + 2 * margin + _ROWS * stride) * channels  # with room for a last, partial block
    padded = np.zeros((height + 2 * margin, line), np.float32)
    for y in range(height):
        source = inputs[y].reshape(-1)
        target = padded[y + margin, margin * channels :]
        for i in range(len(source)):
            target[i] = source[i]
    outputs = np.empty((rows, columns, len(panels) * _LANES), np.float32)
    sums = np.empty((_ROWS, _LANES), np.float32)
    for row in range(rows):
        for group in range(len(panels)):
            for column in range(0, columns, _ROWS):
                for i in range(_ROWS):
                    for lane in range(_LANES):
                        sums[i, lane] = bias[group, lane]
                for y in range(size):
                    start = (row * stride + y) * line + column * stride * channels
                    _accumulate(sums, padded, start, stride * channels, panels[group, y])  # type: ignore[call-arg]
                for i in range(min(_ROWS, columns - column)):
                    target = outputs[row, column + i, group * _LANES :]
                    for lane in range(_LANES):
                        target[lane] = max(sums[i, lane], floor)
    return outputs


@dataclass(frozen=True)
class Perceptron:
    """Dense layers with rectifiers between them."""

    layers: tuple[Layer, ...]

    @classmethod
    def load(cls, arrays: Mapping[str, Any], name: str) -> Self:
        """From the layers `name.0`, `name.1` and so on."""
        count = sum(key.startswith(f"{name}.") and key.endswith(".weight") for key in arrays)
        return cls(tuple(Layer.load(arrays, f"{name}.{index}", rectify=index < count - 1) for index in range(count)))

    def __call__(self, inputs: Floats) -> Floats:
        """(count, inputs) to (count, outputs)."""
        return _through(self.layers, np.ascontiguousarray(inputs[None], np.float32))


@kernel
def _through(layers: tuple[Layer, ...], values: Floats) -> Floats:
    for layer in layers:
        values = np.ascontiguousarray(convolve(layer, values)[:, :, : layer.outputs])
    last: Floats = values[0]
    return last


def sigmoid(logits: Floats) -> Floats:
    return np.float32(0.5) + np.float32(0.5) * np.tanh(logits / 2)
