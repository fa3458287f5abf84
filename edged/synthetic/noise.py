"""Smooth random surfaces."""

import cv2
import numpy as np

from edged.core.template import Floats


def smooth_noise(shape: tuple[int, int], grain: float, dice: np.random.Generator) -> Floats:
    """Values of about unit variance that change over `grain` pixels."""
    height, width = shape
    coarse = dice.standard_normal((int(height / grain) + 2, int(width / grain) + 2), np.float32)
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), np.float32)
