"""Learned descriptors of each minutia's surroundings, and one vector for the whole print."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edged.core.network import Perceptron
from edged.core.template import DESCRIPTOR_SCALE, QUALITY, Description, Floats, Template
from edged.minutiae import surroundings

_STEP = 4
"""Between a descriptor's values. The two lowest bits would be noise, and without them a record packs smaller."""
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
        neighbours = surroundings.neighbours(minutiae, minutiae, template.pitch)
        if template.field is None:
            descriptors = unit(self.minutiae_only(neighbours))
            vector = np.zeros(self.pooling.layers[-1].outputs, np.float32)
        else:
            ridges = surroundings.ridges(minutiae, template.field)
            descriptors = unit(self.with_ridges(np.hstack([neighbours, ridges])))
            vector = unit(minutiae[:, QUALITY] @ self.pooling(ridges[:, : surroundings.FLOW_INPUTS]))
        return Description(to_integers(descriptors), vector)


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-9))
    return scaled


def to_integers(descriptors: Floats) -> NDArray[np.int8]:
    steps = np.rint(descriptors * (DESCRIPTOR_SCALE / _STEP)).clip(-_MOST_STEPS, _MOST_STEPS)
    integers: NDArray[np.int8] = (steps * _STEP).astype(np.int8)
    return integers
