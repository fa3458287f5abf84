"""Lays single prints out as a slap, for the tests and for tools/measure/slaps.py."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from edged.core.template import Grey
from tools.train.damage import noise
from tools.train.garblings import window

PLATEN = (1500, 1600)
_TIPS = (150, 0, 70, 340)
"""How far below the highest fingertip each lies, from the index to the little finger."""
_WIDTHS = (290, 290, 275, 240)
_THUMB = 340


def slap(
    dice: Generator,
    prints: Sequence[Grey | None],
    *,
    left: bool = False,
    turn: float = 0,
    gap: int = 40,
    joints: bool = False,
) -> tuple[Grey, list[tuple[float, float]]]:
    """Four prints from the index to the little finger, or a left and a right thumb. None is a missing finger.

    `turn` is in degrees, and `gap` is the space between fingers in pixels: below zero, they press into each other.
    The middle of each pad is returned with the image.
    """
    tips, widths = (_TIPS, _WIDTHS) if len(prints) == len(_TIPS) else ((0, 0), (_THUMB, _THUMB))
    platen = np.zeros(PLATEN, np.uint8)
    middles = []
    across = -(sum(widths) + gap * (len(widths) - 1)) / 2
    for image, tip, width in zip(prints, tips, widths, strict=True):
        middle = (across + width / 2) * (-1 if left else 1)
        across += width + gap
        if image is None:
            continue
        finger = _finger(dice, image, width, joints)
        move = cv2.getRotationMatrix2D((width / 2, width * 0.7), dice.normal(-middle / 150, 3), 1)
        move[:, 2] += PLATEN[1] / 2 + middle - width / 2, 330 + tip + dice.normal(0, 30)
        whole = cv2.getRotationMatrix2D((PLATEN[1] / 2, PLATEN[0] / 2), turn, 1) @ np.vstack((move, (0, 0, 1)))
        platen = np.maximum(platen, cv2.warpAffine(finger, whole, PLATEN[::-1], flags=cv2.INTER_CUBIC))
        middles.append(tuple(whole @ (width / 2, width * 0.7, 1)))
    return 255 - platen, middles


def _finger(dice: Generator, image: Grey, width: int, joints: bool) -> Grey:
    """Its ink. A joint is drawn, with wavering ridges that run across it."""
    pad = window(image, (int(width * 1.4), width))
    dark, paper = np.quantile(pad[::3, ::3], (0.02, 0.85))
    ink = np.clip((paper - pad) / (paper - dark + 1), 0, 1) * dice.uniform(110, 240)
    finger = _rounded(ink, 2.8)
    if joints:
        y, x = np.indices((300, width))
        phase = 0.6 * (y + dice.normal(0, 0.3) * x + dice.normal(0, 0.001) * (x - width / 2) ** 2)
        ridges = np.cos(phase + 2 * noise(dice, y.shape, 16)) + 0.5 * noise(dice, y.shape, 2)
        joint = _rounded(np.clip(ridges + 0.3, 0, 1) * ink.max() * dice.uniform(0.4, 0.9), 5)
        finger = np.vstack((finger, np.zeros((dice.integers(30), width)), joint))
    return finger.astype(np.uint8)


def _rounded(ink: np.ndarray, squareness: float) -> np.ndarray:
    y, x = (np.abs(np.linspace(-1, 1, side)) ** squareness for side in ink.shape)
    return ink * np.clip((1 - (y[:, None] + x) ** (1 / squareness)) * 12, 0, 1)
