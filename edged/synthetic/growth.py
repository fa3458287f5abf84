"""Grows ridges along a flow. Minutiae form where patches that started apart meet out of step."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edged.core.template import Floats
from edged.synthetic.flow import Flow
from edged.synthetic.noise import smooth_noise

SKIN = (576, 480)
"""The height and width of the skin that is grown: enough for a shifted and turned impression."""
STEP = 1.6
"""Skin pixels to a grown pixel. Coarser is faster, until ridges are too few pixels apart to interpolate."""
ROUNDS = 12
"""Rounds of growth. More straighten the ridges and heal close pairs of minutiae."""
SPROUTS = (400, 700)
"""How many patches start. More give more minutiae."""
PERIOD = (7.8, 9.2)
"""The range of a finger's mean ridge period, as in adults."""


def grow(flow: Flow, dice: np.random.Generator) -> Floats:
    """The skin's relief, from -1 in valleys to 1 on ridges, with the flow's origin in the middle."""
    shape = (round(SKIN[0] / STEP), round(SKIN[1] / STEP))
    rows, columns = np.indices(shape, np.float32)
    x = (columns - shape[1] / 2) * STEP
    y = (rows - shape[0] / 2) * STEP
    orientation = flow.orientation(x, y) + 0.05 * smooth_noise(shape, 40, dice)
    wider_near_crease = 0.15 * np.clip(y / 200, 0, 1)
    period = dice.uniform(*PERIOD) / STEP * (1 + wider_near_crease + 0.04 * smooth_noise(shape, 50, dice))

    def both_sides(angle: NDArray[np.floating], distance: NDArray[np.floating]) -> list[Floats]:
        here = np.dstack((columns, rows))
        offset = np.dstack((distance * np.cos(angle), distance * np.sin(angle)))
        return [here + offset, here - offset]

    along = both_sides(orientation, 0.4 * period)
    across = both_sides(orientation + np.pi / 2, period / 2)

    relief = np.zeros(shape, np.float32)
    count = dice.integers(*SPROUTS)
    relief[dice.integers(shape[0], size=count), dice.integers(shape[1], size=count)] = dice.choice((-1, 1), count)
    # Smoothing along the flow and subtracting the neighbours half a period across it make an oriented band-pass filter.
    for _ in range(ROUNDS):
        for _ in range(2):
            relief = 0.4 * relief + 0.6 * _mean_at(relief, along)
            relief = relief - _mean_at(relief, across)
        relief = np.tanh(1.8 * cv2.GaussianBlur(relief, (3, 3), 0.7))
    return np.asarray(cv2.resize(relief, SKIN[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def _mean_at(relief: Floats, places: list[Floats]) -> Floats:
    one, other = (cv2.remap(relief, at, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) for at in places)
    return np.asarray((one + other) / 2, np.float32)
