"""Bringing ridges to a spacing that can be read, whether the finger is a child's or its resolution is wrong."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edged.api.errors import PoorQualityError
from edged.core.packing import SCALE_UNIT
from edged.core.template import CELL, DPI, USUAL_PERIOD, Grey, RidgeField, Template
from edged.ridges.analysis import Ridges, analyse
from edged.ridges.unet import FlowNetwork

_READABLE_PERIODS = (6.3, 13.4)
"""Range of periods in which a print is read once, as it is. The training prints range from 6.4 to 12.6."""
_WORKING_PERIODS = (7.3, 12.0)
"""Periods to the nearer of which any other print is resampled, so that it stays like one that was just readable."""
_POSSIBLE_PERIODS = (3.8, 23.0)
"""Range of a finger's periods: 0.19 to 1.17 mm. Finer ridges have lost their detail in any case."""
_CLEAR = 0.55
"""The mean confidence from which a reading of the period is believed."""
_FINGER_QUALITY = 30
"""Quality below which an image with the wrong period is more likely text or texture than a finger."""
_CLEARER = 0.1
"""How much more confident a reading at another scale must be."""
_ENLARGEMENTS = (1.7, 2.8)
_REDUCTIONS = (0.55, 0.27)
_SAMPLE = 256
_LEAST_AREA = 100 * CELL**2
_MOST_PIXELS = 2000**2
"""Most pixels in an enlarged image. It bounds the work on a large sheet of fine texture."""
_COMMON_DPIS = np.array([125, 150, 200, 250, 300, 363, 400, 500, 600, 700, 800, 1000, 1200, 2000, 2400, 4000])
_FAVOURED_DPIS = (250, 500, 1000, 2000)
_FAVOUR = 0.15
"""Head start of _FAVOURED_DPIS, in the logarithm of the period: about its spread between people."""


class Working(NamedTuple):
    image: Grey
    ridges: Ridges
    scale: float
    """This image's pixels for each of the given image's."""


def at_working_period(image: Grey, network: FlowNetwork) -> Working:
    """An image that is unclear or oddly spaced as it stands is looked at again, at other scales."""
    ridges = analyse(image, network)
    period = _period(image, ridges.field, network)
    if period is None:
        return Working(image, ridges, 1.0)
    scale = min(float(np.clip(period, *_WORKING_PERIODS)) / period, max(math.sqrt(_MOST_PIXELS / image.size), 1))
    scale = round(scale / SCALE_UNIT) * SCALE_UNIT
    resampled = _resampled(image, scale)
    return Working(resampled, analyse(resampled, network), scale)


def require_resolution(template: Template, dpi: float) -> None:
    assert template.field is not None
    period = template.field.typical_period / template.scale
    if template.scale == 1 or _POSSIBLE_PERIODS[0] <= period <= _POSSIBLE_PERIODS[1]:
        return
    if template.quality < _FINGER_QUALITY:
        raise PoorQualityError("No ridges are spaced like a finger's: check the sensor and `dpi`.", reason="no_ridges")
    misfits = np.abs(np.log(dpi * period / USUAL_PERIOD / _COMMON_DPIS))
    fitting = _COMMON_DPIS[(misfits - _FAVOUR * np.isin(_COMMON_DPIS, _FAVOURED_DPIS)).argmin()]
    raise PoorQualityError(
        f"At {dpi:.0f} dpi the ridges would be {25.4 * period / DPI:.2f} mm apart, unlike a finger's, so that "
        f"resolution is wrong. About {fitting} dpi would fit: give the sensor's own as `dpi`.",
        reason="wrong_resolution",
    )


def _period(image: Grey, field: RidgeField, network: FlowNetwork) -> float | None:
    """The ridges' period, if the image should be resampled for it. The network understates how unusual one is."""
    confidence, period = _clarity(field), field.typical_period
    if confidence >= _CLEAR and _readable(period):
        return None
    if confidence >= _CLEAR:
        scales: tuple[float, ...] = _ENLARGEMENTS if period < USUAL_PERIOD else _REDUCTIONS
        needed = _CLEAR
    else:
        scales = _ENLARGEMENTS + _REDUCTIONS
        needed = max(confidence + _CLEARER, _CLEAR)
    for scale in scales:
        other = analyse(_sample(image, scale), network).field
        if _clarity(other) >= needed and _readable(other.typical_period):
            period = other.typical_period / scale
            return None if _readable(period) else period
    return period if confidence >= _CLEAR else None


def _readable(period: float) -> bool:
    return _READABLE_PERIODS[0] <= period <= _READABLE_PERIODS[1]


def _clarity(field: RidgeField) -> float:
    return field.clarity if field.area >= _LEAST_AREA else 0


def _sample(image: Grey, scale: float) -> Grey:
    """A square around the centre of the image's texture, rescaled."""
    moments = cv2.moments(cv2.absdiff(image, cv2.blur(image, (9, 9))))
    reach = round(_SAMPLE / scale / 2)
    left, top = (max(round(moments[name] / (moments["m00"] + 1)) - reach, 0) for name in ("m10", "m01"))
    return _resampled(image[top : top + 2 * reach, left : left + 2 * reach], scale)


def _resampled(image: Grey, scale: float) -> Grey:
    if min(image.shape) * scale < 1:
        return image
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LANCZOS4
    return np.asarray(cv2.resize(image, None, fx=scale, fy=scale, interpolation=interpolation))
