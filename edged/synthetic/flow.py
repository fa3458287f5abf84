"""The direction of a finger's ridges: Sherlock and Monro's zero-pole field, bent over the fingertip.

Points are complex numbers x + iy, in pixels from the middle of the pad, in the frame of `edged.core.template`.
"""

from dataclasses import dataclass

import numpy as np

from edged.core.template import Floats

CREASE = 230.0
"""How far below the middle the ridges have flattened, to run along the joint's crease."""


@dataclass(frozen=True)
class Flow:
    """One finger's cores and deltas, and how its ridges bend between them."""

    cores: tuple[complex, ...]
    deltas: tuple[complex, ...]
    dome: float
    """How steeply the ridges fall away on both sides of the fingertip, as a slope."""
    dome_width: float
    """How far from the axis they are steepest."""
    lean: float
    """How far the dome's axis moves right for each pixel upwards."""

    def orientation(self, x: Floats, y: Floats) -> Floats:
        """The direction along the ridges at each point, in [0, pi)."""
        across = (x + self.lean * y) / self.dome_width
        height = np.clip((CREASE - y) / CREASE, 0, 1.3)
        angle = np.arctan(self.dome * height * 2 * across / (1 + across**2))
        for core, delta in zip(self.cores, self.deltas, strict=True):
            angle = angle + np.arctan2(y - core.imag, x - core.real) / 2
            angle = angle - np.arctan2(y - delta.imag, x - delta.real) / 2
        return np.asarray(angle % np.pi, np.float32)


def random_flow(pattern: str, dice: np.random.Generator) -> Flow:
    """A flow of the class `pattern`, one of A, L, R, T and W."""

    def point(left: float, right: float, top: float, bottom: float) -> complex:
        return complex(dice.uniform(left, right), dice.uniform(top, bottom))

    core = point(-15, 15, -55, -15)
    dome = dice.uniform(0.25, 0.55)
    dome_width = dice.uniform(150, 230)
    lean = dice.uniform(-0.15, 0.15)
    match pattern:
        case "A":
            return Flow((), (), dice.uniform(0.5, 1.0), dice.uniform(60, 120), lean)
        case "T":
            return Flow((core,), (core + point(-8, 8, 50, 110),), dome, dome_width, lean)
        case "L":
            return Flow((core,), (core + point(60, 140, 80, 160),), dome, dome_width, lean)
        case "R":
            return Flow((core,), (core + point(-140, -60, 80, 160),), dome, dome_width, lean)
        case "W":
            cores = (core, core + point(-28, 28, 15, 65))
            deltas = (core + point(-170, -100, 110, 175), core + point(100, 170, 110, 175))
            return Flow(cores, deltas, dome / 2, dome_width, lean)
    raise ValueError(f"{pattern!r} is not a pattern class: use A, L, R, T or W.")
