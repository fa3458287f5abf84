"""Any depth, palette, colour or transparency to 8-bit grey."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edged.core.template import Grey

STRAY_SHARE = 0.0005
"""The share of pixels at each end that may clip, so that a hot pixel does not set the scale."""
FLAT_INK = 8
"""Span of grey levels up to which an image's colours hold no print."""


def to_grey(image: Image.Image) -> Grey:
    if image.mode.startswith(("I", "F")):
        return stretched(np.asarray(image))
    if image.has_transparency_data:
        return _flattened(image if image.mode == "LA" else image.convert("RGBA").convert("LA"))
    return np.asarray(image if image.mode == "L" else image.convert("L"))


def stretched(deep: NDArray[Any]) -> Grey:
    """Spreads the values in use over 8 bits: a 16-bit file does not say that only 10 or 12 of them are."""
    values = np.nan_to_num(deep.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = map(float, np.quantile(values, (STRAY_SHARE, 1 - STRAY_SHARE), method="nearest"))
    if low == high:
        return np.zeros(deep.shape, np.uint8)
    return np.asarray(np.rint((values.clip(low, high) - low) / (high - low) * 255), np.uint8)


def _flattened(image: Image.Image) -> Grey:
    """The print from whichever of the grey and alpha channels holds it."""
    grey, alpha = (np.asarray(channel) for channel in image.split())
    if np.ptp(alpha) == 0:
        return grey
    if np.ptp(grey[alpha > 0]) <= FLAT_INK:
        return np.asarray(255 - alpha, np.uint8)
    paper = Image.new("L", image.size, 255)
    paper.paste(image.getchannel("L"), mask=image.getchannel("A"))
    return np.asarray(paper)
