"""Presses skin on an optical sensor: placement, stretch, partial contact, pressure and noise."""

import cv2
import numpy as np

from edged.core.template import Floats, Grey
from edged.synthetic.noise import smooth_noise

SENSOR = (400, 336)
"""The height and width of an impression."""
MOST_TURN = np.radians(18)
MOST_SHIFT = 28.0
STRETCH = 2.2
"""The typical elastic displacement in pixels, which changes over about a third of the print."""


def press(relief: Floats, dice: np.random.Generator) -> Grey:
    """One impression of `relief`, with dark ridges on a light ground."""
    rows, columns = np.indices(SENSOR, np.float32)
    x = columns - SENSOR[1] / 2
    y = rows - SENSOR[0] / 2
    turn = dice.uniform(-MOST_TURN, MOST_TURN)
    across = x * float(np.cos(turn)) + y * float(np.sin(turn))
    down = y * float(np.cos(turn)) - x * float(np.sin(turn))
    placed = _place(relief, across, down, dice)
    contact = _contact(across, down, dice)

    pressure = dice.uniform(-0.25, 0.25) + 0.12 * smooth_noise(SENSOR, 60, dice) - 0.9 * (1 - contact)
    roughness = dice.uniform(0.12, 0.24) * smooth_noise(SENSOR, 2.5, dice)
    touching = np.clip(0.5 + 0.9 * (placed + pressure + roughness), 0, 1) * np.minimum(1, 3 * contact)
    ink = dice.uniform(150, 215) * (1 + 0.08 * smooth_noise(SENSOR, 30, dice))
    ground = dice.uniform(232, 250) + 2 * smooth_noise(SENSOR, 90, dice)
    seen = cv2.GaussianBlur(ground - ink * touching, (0, 0), 0.7)
    grain = dice.uniform(1.5, 4) * dice.standard_normal(SENSOR, np.float32)
    return np.asarray(np.clip(seen + grain, 0, 255), np.uint8)


def _place(relief: Floats, across: Floats, down: Floats, dice: np.random.Generator) -> Floats:
    """The skin under each pixel of the sensor."""
    x, y = (
        axis * dice.uniform(0.98, 1.02)
        + side / 2
        + dice.uniform(-MOST_SHIFT, MOST_SHIFT)
        + STRETCH * smooth_noise(SENSOR, 140, dice)
        for axis, side in ((across, relief.shape[1]), (down, relief.shape[0]))
    )
    return np.asarray(cv2.remap(relief, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT), np.float32)


def _contact(across: Floats, down: Floats, dice: np.random.Generator) -> Floats:
    """1 where the pad lies firmly on the glass, falling to 0 at its ragged edge."""
    sideways = np.abs(across - dice.uniform(-10, 10)) / dice.uniform(125, 155)
    lengthways = np.abs(down - dice.uniform(-12, 12)) / dice.uniform(165, 200)
    reach = (sideways**2.4 + lengthways**2.4) ** (1 / 2.4) + 0.025 * smooth_noise(SENSOR, 35, dice)
    return np.asarray(np.clip((1 - reach) / 0.14, 0, 1), np.float32)
