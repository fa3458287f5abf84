"""How well a print can be expected to match, and the refusal of one that cannot."""

import math

import numpy as np

from edged.api.errors import PoorQualityError
from edged.core.kernels import kernel
from edged.core.template import CELL, DPI, LEAST_MINUTIAE, QUALITY, Floats, Minutiae, RidgeField, Template, X, Y
from edged.core.vectors import nth_least

_USEFUL_MINUTIAE = 15.0
"""Number of sure minutiae that earns 63% of full quality."""
SMALL_AREA = 192**2
"""Area of ridges, in pixels, up to which a print is matched by their shape, and needs no minutiae."""
_LEAST_AREA = 90**2
"""Least area of ridges, in pixels: 21 square millimetres."""
_LEAST_SHARE = 0.8
"""Least share of the image that must be ridges, on a sensor that is too small to show _LEAST_AREA."""
_LEAST_SENSOR = 80**2
_LEAST_SIDE = 48
_STRAIGHT = 0.97
"""The mean cosine of twice the ridges' departure from one direction, from which they are mere stripes: 7 degrees."""
_LEAST_CONFIDENCE = 0.2
_SHAPE_CONFIDENCE = 0.5
"""Least confidence of a press that is matched by its shape. Training prints cut to 96 x 96 have 0.55 or more."""
_LEAST_QUALITY = 5
_NEIGHBOUR = 6
_SPACINGS = (27, 260)
"""Bounds on the typical distance to that neighbour, in pixels. Real prints range from 31 to 170.

Scores are calibrated on fingers only. Two crowds of minutiae would pair up by chance and score far too high.
"""


@kernel
def quality(minutiae: Minutiae) -> int:
    """A print's quality, from 0 to 100. A minutia's own quality is the chance that another impression shows it too."""
    sure = 0.0
    for chance in minutiae[:, QUALITY]:
        sure += chance**3
    return round(100 * (1 - math.exp(-sure / _USEFUL_MINUTIAE)))


def require_ridges(field: RidgeField, sensor: tuple[int, ...] | None = None) -> None:
    """`sensor` is the image's height and width."""
    height, width = sensor or (CELL * side for side in field.confidence.shape)
    if height * width < _LEAST_SENSOR or min(height, width) < _LEAST_SIDE:
        raise PoorQualityError(
            f"The sensor is too small to use: its image is {25.4 * width / DPI:.1f} x {25.4 * height / DPI:.1f} mm. "
            "It takes 4.1 x 4.1 mm (80 x 80 pixels at 500 dpi), or as much in a strip of 2.5 mm or wider. "
            "If the sensor is larger than that, check `dpi`, `width` and `height`.",
            reason="small_area",
        )
    area = field.area
    if area < _LEAST_AREA / 4:
        raise PoorQualityError("No fingerprint was found: put a finger on the sensor.", reason="no_ridges")
    if area < min(_LEAST_AREA, _LEAST_SHARE * height * width):
        raise PoorQualityError("Too little ridge area: press the finger flat.", reason="small_area")
    if field.clarity < (_LEAST_CONFIDENCE if area > SMALL_AREA else _SHAPE_CONFIDENCE):
        raise PoorQualityError(
            "The ridges are unclear: wipe the sensor, dry a wet finger or moisten a dry one, and hold it still.",
            reason="unclear",
        )


def require_minutiae(template: Template) -> None:
    minutiae = template.minutiae
    if not has_minutiae(template) and not _has_shape(template):
        raise PoorQualityError(
            f"Too few clear minutiae ({len(minutiae)} found): lay the pad of the finger, not its tip, on the sensor.",
            reason="few_minutiae",
        )
    if len(minutiae) <= _NEIGHBOUR:
        return
    spacing = _spacing(minutiae)
    if not _SPACINGS[0] <= spacing <= _SPACINGS[1]:
        how = "closer together" if spacing < _SPACINGS[0] else "farther apart"
        raise PoorQualityError(f"The minutiae are {how} than a finger's: check the resolution.", reason="implausible")


def has_minutiae(template: Template) -> bool:
    """Whether it has enough to be matched by them."""
    return len(template.minutiae) >= LEAST_MINUTIAE and template.quality >= _LEAST_QUALITY


def _has_shape(template: Template) -> bool:
    """Whether it is a small press with something to be known by: one minutia, or ridges that turn."""
    field = template.field
    if field is None or field.area > SMALL_AREA:
        return False
    straightness = abs(np.average(np.exp(2j * field.orientation), weights=field.confidence))
    return template.quality > 0 or bool(straightness < _STRAIGHT)


@kernel
def distances(minutiae: Minutiae) -> Floats:
    apart = np.empty((len(minutiae), len(minutiae)), np.float32)
    for one in range(len(minutiae)):
        for other in range(len(minutiae)):
            x, y = minutiae[one, X] - minutiae[other, X], minutiae[one, Y] - minutiae[other, Y]
            apart[one, other] = np.sqrt(x * x + y * y)
    return apart


@kernel
def _spacing(minutiae: Minutiae) -> float:
    """The median distance to the _NEIGHBOUR-th nearest."""
    count = len(minutiae)
    reaches = np.empty(count, np.float32)
    for index, apart in enumerate(distances(minutiae)):
        reaches[index] = nth_least(apart, _NEIGHBOUR)
    return float(nth_least(reaches, (count - 1) // 2) + nth_least(reaches, count // 2)) / 2
