"""Telling from the spacing of the ridges that an image's resolution is not what it was taken for."""

import math

import cv2
import numpy as np

from edged.api.errors import PoorQualityError
from edged.core.template import CELL, DPI, Grey, RidgeField
from edged.ridges.analysis import analyse
from edged.ridges.flow import USUAL_PERIOD, FlowNetwork

_USUAL_PERIODS = (6.3, 13.4)
"""The training prints range from 6.4 to 12.6."""
_POSSIBLE_PERIODS = (5.9, 15.0)
_LARGEST_PLAIN_PRINT = 180_000
"""Pixels. A print that is larger and has unusually wide ridges too was scanned finer than is claimed."""
_CLEAR = 0.55
"""The mean confidence from which a reading of the period is believed."""
_CLEARER = 0.1
"""How much more confident a reading at another scale must be."""
_SCALES = (0.5, 2.0, 0.25)
_SAMPLE = 256
_LEAST_AREA = 150 * CELL**2
_LIKELY_SCALES = np.array([0.5, 1.5, 2, 4])
_ODDS = np.array([1, 0.25, 1, 0.3])
"""How often each of those mistakes is made, roughly."""
_PERIOD_SPREAD = 0.15
"""Of the logarithm of the period, between people."""


def require_resolution(image: Grey, field: RidgeField, network: FlowNetwork) -> None:
    """An image that is unclear or oddly spaced as it stands is looked at again, at other scales."""
    confidence, period = _reading(field)
    if confidence >= _CLEAR and _USUAL_PERIODS[0] <= period <= _USUAL_PERIODS[1]:
        return
    for scale in _SCALES:
        other_confidence, other_period = _reading(analyse(_sample(image, scale), network).field)
        if other_confidence > confidence + _CLEARER and _USUAL_PERIODS[0] <= other_period <= _USUAL_PERIODS[1]:
            confidence, period = other_confidence, other_period / scale
    oversized = field.area > _LARGEST_PLAIN_PRINT
    longest = _USUAL_PERIODS[1] if oversized else _POSSIBLE_PERIODS[1]
    if confidence < _CLEAR or _POSSIBLE_PERIODS[0] <= period <= longest:
        return
    surprise = (np.log(period / USUAL_PERIOD / _LIKELY_SCALES) / _PERIOD_SPREAD) ** 2 / 2 - np.log(_ODDS)
    scale = float(_LIKELY_SCALES[surprise.argmin()])
    raise PoorQualityError(
        f"The ridges would be {25.4 * period / DPI:.2f} mm apart, unlike a finger's, so the resolution is wrong. "
        f"It is probably {scale:g} times what was taken ({scale * DPI:.0f} dpi in place of {DPI}): give it as `dpi`.",
        reason="wrong_resolution",
    )


def _reading(field: RidgeField) -> tuple[float, float]:
    """The mean confidence and the typical period."""
    if field.area < _LEAST_AREA:
        return 0, USUAL_PERIOD
    weights = field.confidence**2
    return field.clarity, math.exp(np.vdot(np.log(field.period), weights) / weights.sum())


def _sample(image: Grey, scale: float) -> Grey:
    """A square around the centre of the image's texture, rescaled."""
    moments = cv2.moments(cv2.absdiff(image, cv2.blur(image, (9, 9))))
    reach = round(_SAMPLE / scale / 2)
    left, top = (max(round(moments[name] / (moments["m00"] + 1)) - reach, 0) for name in ("m10", "m01"))
    square = image[top : top + 2 * reach, left : left + 2 * reach]
    size = [max(round(side * scale), 1) for side in square.shape[::-1]]
    return np.asarray(cv2.resize(square, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC))
