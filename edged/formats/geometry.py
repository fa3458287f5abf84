"""Brings images and minutiae to 500 dpi, and undoes mirroring."""

import cv2
import numpy as np

from edged.api.files import at_most
from edged.core.template import ANGLE, Grey, Minutiae, X, Y
from edged.formats.limits import LONGEST_SIDE_AT_500_DPI
from edged.formats.resolution import Scale, scaled_size

CUBIC_DOWN_TO = 0.75
"""Smallest scale at which an image is interpolated. Below it that aliases noise, so pixels are averaged."""


def rescale_image(image: Grey, scale: Scale) -> Grey:
    height, width = image.shape
    size = scaled_size(width, height, scale)
    if size == (width, height):
        return image
    method = cv2.INTER_AREA if max(scale) < CUBIC_DOWN_TO else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(image, size, interpolation=method), np.uint8)


def rescale_minutiae(minutiae: Minutiae, scale: Scale) -> Minutiae:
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
