"""Chooses a print's resolution, and brings it to 500 dpi."""

import cv2
import numpy as np

from edged.formats.limits import LONGEST_SIDE_AT_500_DPI, MOST_PIXELS_AT_500_DPI, at_most
from edged.formats.parts import Resolution
from edged.template import ANGLE, DPI, Grey, Minutiae, X, Y

SCANNER_DPI = (200, 4800)
"""Outside this range a header holds an editor's default, such as 1, 72 or 96, and says nothing of the scan."""
TOLERANCE = 0.005
"""Closer to 500 dpi than this is a rounding, as in 197 pixels a centimetre."""
CUBIC_DOWN_TO = 0.75
"""Below this scale interpolation aliases noise, so pixels are averaged."""


def scale_for(asked: float | None, declared: list[Resolution | None], default: float) -> tuple[float, float]:
    """Across and down: from the caller's resolution, else the first that a scanner could have written."""
    least, most = SCANNER_DPI
    credible = (pair for pair in declared if pair and all(least <= round(dpi, 0) <= most for dpi in pair))
    chosen = (asked, asked) if asked else next(credible, (default, default))
    across, down = (1.0 if abs(dpi / DPI - 1) < TOLERANCE else DPI / dpi for dpi in chosen)
    return across, down


def rescale_image(image: Grey, scale: tuple[float, float]) -> Grey:
    height, width = image.shape
    size = (max(1, round(width * scale[0])), max(1, round(height * scale[1])))
    at_most(MOST_PIXELS_AT_500_DPI, size[0] * size[1], f"pixels at 500 dpi ({size[0]}x{size[1]})", "pixels")
    at_most(LONGEST_SIDE_AT_500_DPI, max(size), "pixels along one side at 500 dpi", "pixels")
    if size == (width, height):
        return image
    method = cv2.INTER_AREA if max(scale) < CUBIC_DOWN_TO else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(image, size, interpolation=method), np.uint8)


def rescale_minutiae(minutiae: Minutiae, scale: tuple[float, float]) -> Minutiae:
    """Angles stay: the standards measure them on the finger, whatever the shape of the pixels."""
    scaled = minutiae.copy()
    scaled[:, [X, Y]] *= scale
    if len(scaled):
        span = round(np.ptp(scaled[:, [X, Y]], axis=0).max())
        at_most(LONGEST_SIDE_AT_500_DPI, span, "pixels between minutiae at 500 dpi", "pixels")
    return scaled


def mirror_minutiae(minutiae: Minutiae) -> Minutiae:
    mirrored = minutiae.copy()
    mirrored[:, X] = minutiae[:, X].max(initial=0) - minutiae[:, X]
    mirrored[:, ANGLE] = (np.pi - minutiae[:, ANGLE]) % (2 * np.pi)
    return mirrored
