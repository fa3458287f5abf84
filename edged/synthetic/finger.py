"""A synthetic finger and its impressions."""

from functools import cached_property

import numpy as np

from edged.core.template import Floats, Grey
from edged.pattern.classes import CLASSES, NATURAL_SHARES
from edged.synthetic.flow import random_flow
from edged.synthetic.growth import grow
from edged.synthetic.impression import press

_CLASS, _FLOW, _GROWTH, _IMPRESSION = range(4)


class Finger:
    """The same seed and class always give the same finger. With no class, one is drawn as often as people have it."""

    def __init__(self, seed: int, pattern: str | None = None) -> None:
        self.seed = seed
        self.pattern = pattern or CLASSES[self._dice(_CLASS).choice(len(CLASSES), p=NATURAL_SHARES)]
        self.flow = random_flow(self.pattern, self._dice(_FLOW))

    def impression(self, seed: int) -> Grey:
        """One touch of a 500 dpi sensor. Each seed places and presses the finger differently."""
        return press(self._relief, self._dice(_IMPRESSION, seed))

    @cached_property
    def _relief(self) -> Floats:
        return grow(self.flow, self._dice(_GROWTH))

    def _dice(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=purpose))
