"""How well a print can be expected to match, and the refusal of one that cannot."""

import statistics

import numpy as np

from edged.api.errors import PoorQualityError
from edged.core.kernels import kernel
from edged.core.template import LEAST_MINUTIAE, QUALITY, Floats, Minutiae, RidgeField, Template, X, Y

_USEFUL_MINUTIAE = 15.0
"""This many sure minutiae earn 63% of full quality."""
_LEAST_AREA = 90**2
"""In pixels: 21 square millimetres."""
_LEAST_CONFIDENCE = 0.2
_LEAST_QUALITY = 5
_NEIGHBOUR = 6
_SPACINGS = (27, 260)
"""Bounds on the typical distance to that neighbour, in pixels. Real prints range from 31 to 170.

Scores are calibrated on fingers only. Two crowds of minutiae would pair up by chance and score far too high.
"""


def quality(minutiae: Minutiae, field: RidgeField | None = None) -> int:
    """From 0 to 100. A minutia's own quality is the chance that another impression shows it too."""
    chances = minutiae[:, QUALITY]
    return round(100 * (1 - float(np.exp(-np.sum(chances**3) / _USEFUL_MINUTIAE))))


def require_ridges(field: RidgeField) -> None:
    area = field.area
    if area < _LEAST_AREA / 4:
        raise PoorQualityError("No fingerprint was found: put a finger on the sensor.", reason="no_ridges")
    if area < _LEAST_AREA:
        raise PoorQualityError("Too little ridge area: press the finger flat.", reason="small_area")
    if field.clarity < _LEAST_CONFIDENCE:
        raise PoorQualityError(
            "The ridges are unclear: wipe the sensor, dry a wet finger or moisten a dry one, and hold it still.",
            reason="unclear",
        )


def require_minutiae(template: Template) -> None:
    minutiae = template.minutiae
    if len(minutiae) < LEAST_MINUTIAE or template.quality < _LEAST_QUALITY:
        raise PoorQualityError(
            f"Too few clear minutiae ({len(minutiae)} found): lay the pad of the finger, not its tip, on the sensor.",
            reason="few_minutiae",
        )
    if len(minutiae) <= _NEIGHBOUR:
        return
    spacing = statistics.median(np.sort(distances(minutiae))[:, _NEIGHBOUR].tolist())
    if not _SPACINGS[0] <= spacing <= _SPACINGS[1]:
        how = "closer together" if spacing < _SPACINGS[0] else "farther apart"
        raise PoorQualityError(f"The minutiae are {how} than a finger's: check the resolution.", reason="implausible")


@kernel
def distances(minutiae: Minutiae) -> Floats:
    apart = np.empty((len(minutiae), len(minutiae)), np.float32)
    for one in range(len(minutiae)):
        for other in range(len(minutiae)):
            x, y = minutiae[one, X] - minutiae[other, X], minutiae[one, Y] - minutiae[other, Y]
            apart[one, other] = np.sqrt(x * x + y * y)
    return apart
