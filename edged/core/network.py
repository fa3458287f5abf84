"""Inference for the small learned networks: convolutions and dense layers on one thread.

BLAS would bring its own thread pool, and results that depend on the batch. One product serves instead, on weights and
inputs that are rounded to 16 bits. That is twice as fast as single precision and takes half the cache, and a layer's
outputs are off by about a thousandth of their spread. The rounding is as fine as it can be with no sum overflowing.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import Floats
from edged.core.tile import LANES, PIXELS, TOGETHER, tile
from edged.core.vectors import aligned, largest

Levels = NDArray[np.int16]
_MOST_LEVEL, _MOST_SUM = 2**15 - 1, 2**31 - 1
_PEAK = 6
"""A layer's largest input over its usual one. It shares out a sum's 31 bits between the inputs and the weights."""
_BAND = 8
"""Rows of a convolution's outputs whose inputs are rounded together, and so stay in the nearest cache."""


class Layer(NamedTuple):
    """A square convolution, zero-padded so that the output is the input's size over the stride."""

    panels: Levels
    """(groups, kernel rows, kernel columns * inputs / TOGETHER, LANES * TOGETHER)."""
    affines: Floats
    """(groups, 2, LANES): what a level of each output's weights is worth, and its bias."""
    inputs: int
    outputs: int
    stride: int
    reach: np.float32
    """The level that the largest input is rounded to."""
    floor: np.float32
    """The least output: zero for a rectifier."""

    @classmethod
    def load(cls, arrays: Mapping[str, Any], name: str, stride: int = 1, rectify: bool = True) -> Self:
        """The layer in `name.weight`, which is (outputs, inputs) or (outputs, inputs, size, size), and `name.bias`."""
        weight = arrays[f"{name}.weight"]
        weight = weight.reshape(*weight.shape, *(1,) * (4 - weight.ndim))
        outputs, inputs, size, _ = weight.shape
        rows = np.ascontiguousarray(weight.transpose(0, 2, 3, 1), np.float32).reshape(outputs, size, size * inputs)
        panels, affines, reach = _panels(rows, arrays[f"{name}.bias"].astype(np.float32).reshape(outputs))
        return cls(panels, affines, inputs, outputs, stride, np.float32(reach), np.float32(0 if rectify else -np.inf))


@kernel
def _panels(weights: Floats, biases: Floats) -> tuple[Levels, Floats, int]:
    outputs, size, taps = weights.shape
    groups, strides = -(-outputs // LANES), -(-taps // TOGETHER)
    panels = aligned(2 * groups * size * strides * LANES * TOGETHER).view(np.int16)
    panels[:] = 0
    shaped = panels.reshape(groups, size, strides, LANES * TOGETHER)
    affines = np.zeros((groups, 2, LANES), np.float32)
    allowed, heaviest = math.sqrt(_MOST_SUM * size * taps / _PEAK), 1
    for output in range(outputs):
        group, lane, own = output // LANES, output % LANES, weights[output].reshape(-1)
        mass = 0.0
        for weight in own:
            mass += abs(weight)
        step = max(mass / allowed, largest(own) / _MOST_LEVEL, 1e-30)
        affines[group, 0, lane], affines[group, 1, lane] = step, biases[output]
        total = 0
        for row in range(size):
            for tap in range(taps):
                level = int(np.rint(weights[output, row, tap] / step))
                shaped[group, row, tap // TOGETHER, lane * TOGETHER + tap % TOGETHER] = level
                total += abs(level)
        heaviest = max(heaviest, total)
    return shaped, affines, min(_MOST_SUM // heaviest, _MOST_LEVEL)


@kernel
def _rounded(values: Floats, reach: np.float32, levels: Levels) -> np.float32:
    """Fills `levels`, and returns what one is worth."""
    step = np.float32(max(largest(values), np.float32(1e-30)) / reach)
    gain = np.float32(1) / step
    for at in range(len(values)):
        levels[at] = np.int32(np.rint(values[at] * gain))
    return step


@kernel
def _multiply(
    layer: Layer, levels: Levels, line: int, places: NDArray[np.intp], steps: Floats, outputs: Floats
) -> None:
    """Computes a layer for one pixel a step. `places` has where each pixel's inputs begin, and where its outputs do."""
    starts, ends, last = places[0], places[1], len(steps) - 1
    for group in range(len(layer.panels)):
        lanes, panel, affine = outputs[group * LANES :], layer.panels[group], layer.affines[group]
        for first in range(0, last + 1, PIXELS):
            tile(lanes, ends, levels, starts, steps, first, last, line, panel, affine, layer.floor)


@kernel
def shape_after(layer: Layer, inputs: Floats, rim: int) -> tuple[int, int, int]:
    """(rows, columns, inputs) gives (rows / stride, columns / stride, outputs), padded to a multiple of 16 outputs.

    Both have a `rim` of zeros besides, at least as wide as the layer's padding.
    """
    height, width, channels = inputs.shape
    groups, size, _, _ = layer.panels.shape
    if rim < (size - layer.stride) // 2 or channels != layer.inputs:
        raise ValueError("The layer takes another number of channels, or a wider rim.")
    return (height - 2 * rim) // layer.stride + 2 * rim, (width - 2 * rim) // layer.stride + 2 * rim, groups * LANES


@kernel
def convolve(layer: Layer, inputs: Floats, outputs: Floats, rim: int, top: int, bottom: int) -> None:
    """Fills rows `top` to `bottom` of `outputs`, shaped by `shape_after`, with their share of the rim, and no more."""
    _, width, channels = inputs.shape
    height, wide, depth = outputs.shape
    size, stride, columns = layer.panels.shape[1], layer.stride, wide - 2 * rim
    corner, line, flat = rim - (size - stride) // 2, width * channels, outputs.reshape(-1)
    places = np.empty((2, _BAND * columns), np.intp)
    for row in range(_BAND):
        for column in range(columns):
            places[0, row * columns + column] = row * stride * line + (column * stride + corner) * channels
            places[1, row * columns + column] = (row * wide + column + rim) * depth
    levels = np.empty((_BAND * stride + size) * line + TOGETHER, np.int16)
    steps = np.empty(_BAND * columns, np.float32)
    for band in range(top, bottom, _BAND):
        rows, first = min(_BAND, bottom - band), band * stride + corner
        steps[:] = _rounded(inputs[first : first + (rows - 1) * stride + size].reshape(-1), layer.reach, levels)
        _multiply(layer, levels, line, places, steps[: rows * columns], flat[(band + rim) * wide * depth :])
    for row in range(top + rim if top else 0, bottom + rim if bottom + 2 * rim < height else height):
        edge = rim if rim <= row < height - rim else wide
        flat[row * wide * depth : (row * wide + edge) * depth] = 0
        flat[((row + 1) * wide - edge) * depth : (row + 1) * wide * depth] = 0


@kernel
def dense(layer: Layer, inputs: Floats) -> Floats:
    """(count, inputs or more) to (count, outputs), padded to a multiple of 16. Each row is rounded by itself."""
    count, depth, width = len(inputs), len(layer.panels) * LANES, layer.inputs
    if inputs.shape[1] < width or layer.panels.shape[1] != 1:
        raise ValueError("The network takes another number of inputs.")
    levels, steps = np.empty(count * width + TOGETHER, np.int16), np.empty(count, np.float32)
    places = np.empty((2, count), np.intp)
    for row in range(count):
        places[0, row], places[1, row] = row * width, row * depth
        steps[row] = _rounded(inputs[row, :width], layer.reach, levels[row * width :])
    outputs = np.empty((count, depth), np.float32)
    _multiply(layer, levels, 0, places, steps, outputs.reshape(-1))
    return outputs


@dataclass(frozen=True)
class Perceptron:
    """Dense layers with rectifiers between them."""

    layers: tuple[Layer, ...]

    @classmethod
    def load(cls, arrays: Mapping[str, Any], name: str) -> Self:
        """The network made of the layers `name.0`, `name.1` and so on."""
        count = sum(key.startswith(f"{name}.") and key.endswith(".weight") for key in arrays)
        return cls(tuple(Layer.load(arrays, f"{name}.{index}", rectify=index < count - 1) for index in range(count)))

    def __call__(self, inputs: Floats) -> Floats:
        """(count, inputs) to (count, outputs)."""
        return perceive(self.layers, np.ascontiguousarray(inputs, np.float32))


@kernel
def perceive(layers: tuple[Layer, ...], inputs: Floats) -> Floats:
    """A Perceptron's work, for other kernels to call."""
    values, width = inputs, inputs.shape[1]
    for layer in layers:
        if width != layer.inputs:
            raise ValueError("The network takes another number of inputs.")
        values, width = dense(layer, values), layer.outputs
    outputs = np.empty((len(inputs), width), np.float32)
    for row in range(len(outputs)):
        for column in range(outputs.shape[1]):
            outputs[row, column] = values[row, column]
    return outputs


@kernel
def sigmoid(logits: Floats) -> Floats:
    chances = np.empty(len(logits), np.float32)
    for at, logit in enumerate(logits):
        chances[at] = 0.5 + 0.5 * math.tanh(logit / 2)
    return chances
