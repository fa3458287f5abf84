"""How well a print can be expected to match, and the refusal of one that cannot."""

import numpy as np

from edged.errors import PoorQualityError
from edged.template import CELL, QUALITY, Minutiae, RidgeField

_USEFUL_MINUTIAE = 22.0
"""The weighted count of minutiae that earns 63% of full quality."""
_LEAST_AREA = 90**2
"""In pixels: 21 square millimetres."""
LEAST_MINUTIAE = 4
_LEAST_CONFIDENCE = 0.2


def quality(minutiae: Minutiae) -> int:
    """From 0 to 100. A minutia's own quality is the chance that another impression shows it too."""
    chances = minutiae[:, QUALITY]
    return round(100 * (1 - float(np.exp(-np.sum(chances**3) / _USEFUL_MINUTIAE * 1.5))))


def require_ridges(field: RidgeField) -> None:
    area = np.count_nonzero(field.mask) * CELL**2
    if area < _LEAST_AREA / 4:
        raise PoorQualityError("No fingerprint was found: put a finger on the sensor.", reason="no_ridges")
    if area < _LEAST_AREA:
        raise PoorQualityError("Too little ridge area: press the finger flat.", reason="small_area")
    if field.confidence[field.mask].mean() < _LEAST_CONFIDENCE:
        raise PoorQualityError(
            "The ridges are unclear: wipe the sensor, dry a wet finger or moisten a dry one, and hold it still.",
            reason="unclear",
        )


def require_minutiae(minutiae: Minutiae) -> None:
    if len(minutiae) < LEAST_MINUTIAE:
        raise PoorQualityError(
            f"Only {len(minutiae)} minutiae were found: put the pad of the finger, not its tip, flat on the sensor.",
            reason="few_minutiae",
        )
