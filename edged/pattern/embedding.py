"""A small learned map from a print's views to a few numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edged.core.network import Perceptron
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
        """From (guesses, VIEW_LENGTH) to (length,)."""
        hidden = self._view(views)
        trust = np.exp(hidden[:, -1] - hidden[:, -1].max())
        mean = trust @ np.maximum(hidden[:, :-1], 0) / trust.sum()
        embedded: Floats = self._pooled(mean[None])[0]
        return embedded
