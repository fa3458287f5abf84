"""Learned descriptors of each minutia's surroundings, and one vector for the whole print."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.network import Layer, Perceptron, perceive
from edged.core.template import DESCRIPTOR_SCALE, QUALITY, Description, Floats, Minutiae, Template
from edged.core.vectors import unit
from edged.minutiae.surroundings import FLOW_INPUTS, NEIGHBOUR_INPUTS, RIDGE_INPUTS, neighbours, ridges

_STEP = 4
"""Step between a descriptor's values. The two lowest bits would be noise, and without them a template packs smaller."""
_MOST_STEPS = 127 // _STEP


@dataclass(frozen=True)
class Describer:
    """Trained by tools/train/descriptors.py."""

    with_ridges: Perceptron
    minutiae_only: Perceptron
    """Maps into the same space as `with_ridges`, so that records and images are searched together."""
    pooling: Perceptron
    """A minutia's vote for the print's vector, from the ridge flow around it."""

    @classmethod
    def load(cls, arrays: Mapping[str, Any]) -> Self:
        return cls(*(Perceptron.load(arrays, name) for name in ("with_ridges", "minutiae_only", "pooling")))

    def __call__(self, template: Template) -> Description:
        minutiae = template.minutiae
        near = neighbours(minutiae, minutiae, template.pitch)
        if template.field is None:
            vector = np.zeros(self.pooling.layers[-1].outputs, np.float32)
            return Description(to_integers(unit(self.minutiae_only(near))), vector)
        around = ridges(minutiae, template.field)
        return Description(*_described(self.with_ridges.layers, self.pooling.layers, minutiae, near, around))


@kernel
def _described(
    with_ridges: tuple[Layer, ...], pooling: tuple[Layer, ...], minutiae: Minutiae, near: Floats, around: Floats
) -> tuple[NDArray[np.int8], Floats]:
    both = np.empty((len(minutiae), NEIGHBOUR_INPUTS + RIDGE_INPUTS), np.float32)
    flow = np.empty((len(minutiae), FLOW_INPUTS), np.float32)
    for index in range(len(minutiae)):
        for source, target in ((near[index], both[index]), (around[index], both[index, NEIGHBOUR_INPUTS:])):
            for at in range(len(source)):
                target[at] = source[at]
        for at in range(FLOW_INPUTS):
            flow[index, at] = around[index, at]
    votes = perceive(pooling, flow)
    vector = np.zeros((1, votes.shape[1]), np.float32)
    for index in range(len(minutiae)):
        for at in range(votes.shape[1]):
            vector[0, at] += minutiae[index, QUALITY] * votes[index, at]
    return to_integers(unit(perceive(with_ridges, both))), unit(vector)[0]


@kernel
def to_integers(descriptors: Floats) -> NDArray[np.int8]:
    flat = descriptors.ravel()
    integers = np.empty(len(flat), np.int8)
    for at in range(len(flat)):
        steps = int(np.rint(flat[at] * np.float32(DESCRIPTOR_SCALE / _STEP)))
        integers[at] = _STEP * min(max(steps, -_MOST_STEPS), _MOST_STEPS)
    return integers.reshape(descriptors.shape)
