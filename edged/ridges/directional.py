"""Watson, Candela and Grother's directional FFT filter (section 4.2), with ten masks or six.

The paper transforms the whole image. A mask reaches only a few ridges, so overlapping pieces of one size give the
same result, with one plan and one set of masks for every image.
"""

import functools
import itertools
import math

import cv2
import numpy as np
from numpy.typing import NDArray

from edged.core.template import USUAL_PERIOD, Floats, Grey
from edged.ridges.fft import plan
from edged.ridges.filters import to_grey

BAND_OCTAVES = 0.65
"""The deviation of the masks' Gaussian in log frequency: periods of 5 to 16 pixels pass at over 40%."""
HISTOGRAM_SIDE = 21
"""Side of the histogram's window, in pixels. Two ridges' width outvotes a scratch, and still follows a core's turn."""
PIECE = 320
MARGIN = 32
"""The rim of a piece that is dropped: the reach of a mask and of the histogram."""
_STEP = PIECE - 2 * MARGIN


def directional(image: Grey, masks: int) -> Grey:
    padded = np.pad(image, [(MARGIN, MARGIN + -side % _STEP) for side in image.shape], "edge")
    ridges = np.empty((padded.shape[0] - 2 * MARGIN, padded.shape[1] - 2 * MARGIN), np.float32)
    for top, left in itertools.product(*(range(0, side, _STEP) for side in ridges.shape)):
        piece = reconstructed(orientation_images(padded[top : top + PIECE, left : left + PIECE], masks))
        ridges[top : top + _STEP, left : left + _STEP] = piece[MARGIN:-MARGIN, MARGIN:-MARGIN]
    return to_grey(ridges[: image.shape[0], : image.shape[1]])


def orientation_images(piece: Grey, masks: int) -> NDArray[np.complex64]:
    """(masks, PIECE, PIECE): the piece through the mask for each ridge orientation k pi / masks."""
    forward, backward = plan(piece.shape, "forward"), plan(piece.shape, "backward")
    forward.input_array[:] = piece
    forward.execute()
    images = np.empty((masks, *piece.shape), np.complex64)
    for index, mask in enumerate(orientation_masks(masks)):
        np.multiply(forward.output_array, mask, out=backward.input_array)
        backward.execute()
        images[index] = backward.output_array
    return images


@functools.cache
def orientation_masks(masks: int) -> Floats:
    """A band of ridge frequencies times a raised cosine in angle, which reaches zero two orientations away.

    A mask has one lobe, not two. Its image is then complex, with a magnitude that is the same on ridge and valley.
    """
    across = np.fft.fftfreq(PIECE)
    down = across[:, None]
    octaves = np.log2(np.hypot(down, across) * USUAL_PERIOD + 1e-3)
    band = np.exp(np.maximum(octaves**2 / (-2 * BAND_OCTAVES**2), -30)) / PIECE**2
    apart = np.abs(np.arctan2(-across, down) - np.arange(masks)[:, None, None] * math.pi / masks)
    apart = np.minimum(apart, 2 * math.pi - apart)
    return np.asarray(band * (1 + np.cos(np.minimum(apart * masks / 2, math.pi))), np.float32)


def reconstructed(images: NDArray[np.complex64]) -> Floats:
    """Each pixel from the orientation image that is strongest at most of the pixels around it."""
    power = images.real**2 + images.imag**2
    chosen = commonest(power == power.max(axis=0))
    return np.asarray(np.take_along_axis(images.real, chosen[None], axis=0)[0])


def commonest(strongest: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Histogram smoothing: of these planes, the one that is most often true in a square around each pixel."""
    side = (HISTOGRAM_SIDE, HISTOGRAM_SIDE)
    votes = [cv2.boxFilter(plane.view(np.uint8), cv2.CV_16U, side, normalize=False) for plane in strongest]
    return np.asarray(np.stack(votes, axis=-1).argmax(axis=-1))
