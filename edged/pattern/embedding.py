"""A small learned map from a print's views to a few numbers."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.network import Layer, Perceptron, perceive
from edged.core.template import Floats
from edged.pattern.archive import require
from edged.pattern.views import VIEW_LENGTH

_PARTS = ("view.", "pooled.")


class Embedding:
    """One perceptron reads each view, and another reads their weighted mean.

    The first one's last output gives the weight: it says how far to trust that guess at the core.
    """

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.arrays = {name: array for name, array in arrays.items() if name.startswith(_PARTS)}
        for name, array in self.arrays.items():
            if name.endswith(".weight"):
                bias = self.arrays[name.replace(".weight", ".bias")]
                require(array.ndim == 2 and bias.shape == array.shape[:1], "each layer needs a matrix and its bias")
        self._view = Perceptron.load(arrays, "view")
        self._pooled = Perceptron.load(arrays, "pooled")
        self.length = len(self(np.zeros((1, VIEW_LENGTH), np.float32)))

    def __call__(self, views: Floats) -> Floats:
        """The embedding, (length,), of views of shape (guesses, VIEW_LENGTH)."""
        return _embedded(self._view.layers, self._pooled.layers, np.ascontiguousarray(views, np.float32))


@kernel
def _embedded(view: tuple[Layer, ...], pooled: tuple[Layer, ...], views: Floats) -> Floats:
    hidden = perceive(view, views)
    most = hidden[0, -1]
    for logit in hidden[:, -1]:
        most = max(most, logit)
    total = 0.0
    for logit in hidden[:, -1]:
        total += math.exp(logit - most)
    mean = np.zeros((1, hidden.shape[1] - 1), np.float32)
    for guess in hidden:
        trust = np.float32(math.exp(guess[-1] - most) / total)
        for at in range(mean.shape[1]):
            mean[0, at] += trust * max(guess[at], np.float32(0))
    embedded: Floats = perceive(pooled, mean)[0]
    return embedded
