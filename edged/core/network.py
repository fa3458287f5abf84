"""Inference for the small learned networks: convolutions and dense layers on one thread.

BLAS would bring its own thread pool, and results that depend on the batch. One register-blocked product serves instead.
A whole network runs in one kernel, which leaves the GIL to the other workers for all that time.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from edged.core.intrinsics import CACHE_LINE
from edged.core.kernels import kernel
from edged.core.template import Floats

_LANES = 16
_PIXELS = 8 if binding.get_host_cpu_features().get("avx512f") else 6
"""Side by side. The sums of six fill 12 of AVX2's 16 registers, and AVX-512 needs eight to keep its units busy."""


@intrinsic
def _tile(
    typing: Any,
    outputs: Any,
    ends: Any,
    inputs: Any,
    starts: Any,
    first: Any,
    last: Any,
    line: Any,
    panel: Any,
    bias: Any,
    floor: Any,
) -> Any:
    """One group of outputs for _PIXELS pixels from `first`, but none after `last`, with the sums held in registers.

    outputs[ends.flat[i]:] = max(floor, bias + the sum over y of inputs.flat[starts.flat[i] + y * line :] @ panel[y])
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        outputs, ends, inputs, starts, first, last, line, panel, bias, floor = (
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        vector = ir.VectorType(ir.FloatType(), _LANES)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), _LANES), [0] * _LANES)

        def spread(value: Any) -> Any:
            lanes = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(lanes, lanes, first_lane)

        def lanes_at(array: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())

        def items(array: Any) -> list[Any]:
            pixels = (builder.add(first, first.type(pixel)) for pixel in range(_PIXELS))
            within = (builder.select(builder.icmp_signed("<", pixel, last), pixel, last) for pixel in pixels)
            return [builder.load(builder.gep(array.data, [pixel])) for pixel in within]

        corners = [builder.gep(inputs.data, [start]) for start in items(starts)]
        biases = builder.load(lanes_at(bias, line.type(0)), align=4)
        totals = [cgutils.alloca_once_value(builder, biases) for _ in corners]  # type: ignore[no-untyped-call]
        height, width = (builder.extract_value(panel.shape, axis) for axis in (0, 1))
        with cgutils.for_range(builder, height) as y, cgutils.for_range(builder, width) as x:
            tap = builder.add(builder.mul(y.index, width), x.index)
            weights = builder.load(lanes_at(panel, builder.mul(tap, line.type(_LANES))), align=4)
            offset = builder.add(builder.mul(y.index, line), x.index)
            for corner, total in zip(corners, totals, strict=True):
                product = builder.fmul(spread(builder.load(builder.gep(corner, [offset]))), weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        least = spread(floor)
        for end, total in zip(items(ends), map(builder.load, totals), strict=True):
            rectified = builder.select(builder.fcmp_ordered("<", total, least), least, total)
            builder.store(rectified, lanes_at(outputs, end), align=4)

    return types.void(outputs, ends, inputs, starts, *[types.intp] * 3, panel, bias, types.float32), generate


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
        return cls(_aligned(panels), bias, outputs, stride, np.float32(0 if rectify else -np.inf))


def _aligned(values: Floats) -> Floats:
    """A copy in which no vector straddles two cache lines."""
    room = np.empty(values.nbytes + CACHE_LINE, np.uint8)
    start = -room.ctypes.data % CACHE_LINE
    copy = room[start : start + values.nbytes].view(np.float32).reshape(values.shape)
    copy[:] = values
    return copy


class Pixels(NamedTuple):
    """(rows, columns) each: where a pixel's inputs begin, and where its outputs do."""

    starts: NDArray[np.intp]
    ends: NDArray[np.intp]


@kernel
def convolve(layer: Layer, inputs: Floats, rim: int) -> Floats:
    """(rows, columns, inputs) to (rows / stride, columns / stride, outputs), padded to a multiple of 16 outputs.

    Both have a `rim` of zeros besides, at least as wide as the layer's padding. A dense layer ignores spare channels.
    """
    shape, pixels = layout(layer, inputs, rim)
    outputs = np.empty(shape, np.float32)
    fill(layer, inputs, outputs, pixels, 0, len(pixels.ends))
    return outputs


@kernel
def layout(layer: Layer, inputs: Floats, rim: int) -> tuple[tuple[int, int, int], Pixels]:
    """The shape of `convolve`'s outputs, and their pixels."""
    height, width, channels = inputs.shape
    groups, size, taps, _ = layer.panels.shape
    stride = layer.stride
    corner = rim - (size - stride) // 2
    if corner < 0 or not (channels * size == taps or size == 1 <= taps < channels):
        raise ValueError("The layer takes another number of channels, or a wider rim.")
    rows, columns, depth = (height - 2 * rim) // stride, (width - 2 * rim) // stride, groups * _LANES
    starts, ends = np.empty((rows, columns), np.intp), np.empty((rows, columns), np.intp)
    for row in range(rows):
        for column in range(columns):
            starts[row, column] = ((row * stride + corner) * width + column * stride + corner) * channels
            ends[row, column] = ((row + rim) * (columns + 2 * rim) + column + rim) * depth
    return (rows + 2 * rim, columns + 2 * rim, depth), Pixels(starts, ends)


@kernel
def fill(layer: Layer, inputs: Floats, outputs: Floats, pixels: Pixels, top: int, bottom: int) -> None:
    """Those rows of the outputs, with their share of the rim. It writes to no other, and never raises."""
    rows, columns = pixels.ends.shape
    flat, span = outputs.ravel(), columns * outputs.shape[2]
    for row in range(top, bottom + (bottom == rows) if columns else top):
        after = pixels.ends[row - 1, 0] + span if row else 0
        flat[after : pixels.ends[row, 0] if row < rows else len(flat)] = 0
    line = inputs.shape[1] * inputs.shape[2]
    last = bottom * columns - 1
    for group in range(len(layer.panels)):
        lanes, panel, bias = flat[group * _LANES :], layer.panels[group], layer.bias[group]
        for first in range(top * columns, last + 1, _PIXELS):
            _tile(lanes, pixels.ends, inputs, pixels.starts, first, last, line, panel, bias, layer.floor)  # type: ignore[call-arg]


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
        return perceive(self.layers, np.ascontiguousarray(inputs, np.float32))


@kernel
def perceive(layers: tuple[Layer, ...], inputs: Floats) -> Floats:
    """A Perceptron's work, for other kernels to call."""
    count, width = inputs.shape
    values = inputs.reshape(1, count, width)
    for layer in layers:
        if width != layer.panels.shape[2]:
            raise ValueError("The network takes another number of inputs.")
        values, width = convolve(layer, values, 0), layer.outputs
    outputs = np.empty((count, width), np.float32)
    for row in range(count):
        for column in range(outputs.shape[1]):
            outputs[row, column] = values[0, row, column]
    return outputs


def sigmoid(logits: Floats) -> Floats:
    return np.float32(0.5) + np.float32(0.5) * np.tanh(logits / 2)
