"""Watson, Candela and Grother's directional FFT filter (section 4.2), with ten masks or six."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
import pyfftw
from numpy.typing import NDArray

from edged.ridges.fft import plan
from edged.ridges.filters import to_grey
from edged.template import Floats, Grey

USUAL_PERIOD = 9.0
BAND_OCTAVES = 0.65
"""The deviation of the masks' Gaussian in log frequency: periods of 5 to 16 pixels pass at over 40%."""
HISTOGRAM_SIDE = 21
"""In pixels. Two ridges' width outvotes a scratch, and still follows the turn at a core."""
MARGIN = 16
"""Padding that keeps one side of the image from wrapping round into the other."""


def directional(image: Grey, masks: int) -> Grey:
    """Take each pixel from the orientation image that most pixels around it chose."""
    strongest = np.zeros(image.shape, np.float32)
    choices = np.zeros(image.shape, np.uint8)
    ridges = np.empty((masks, *image.shape), np.float32)
    for index, filtered in enumerate(orientation_images(image, masks)):
        ridges[index] = filtered.real
        power = filtered.real**2 + filtered.imag**2
        choices[power > strongest] = index
        np.maximum(strongest, power, out=strongest)
    return to_grey(np.take_along_axis(ridges, commonest(choices, masks)[None], axis=0)[0])


def orientation_images(image: Grey, masks: int) -> Iterator[NDArray[np.complex64]]:
    """For each ridge orientation k pi / masks, the image through that mask. Each is valid until the next is made."""
    height, width = image.shape
    shape = (pyfftw.next_fast_len(height + 2 * MARGIN), pyfftw.next_fast_len(width + 2 * MARGIN))
    padding = ((MARGIN, shape[0] - height - MARGIN), (MARGIN, shape[1] - width - MARGIN))
    forward, backward = plan(shape, "forward"), plan(shape, "backward")
    forward.input_array[:] = np.pad(image, padding, "edge")
    forward.execute()
    for mask in orientation_masks(shape, masks):
        np.multiply(forward.output_array, mask, out=backward.input_array)
        backward.execute()
        yield backward.output_array[MARGIN : MARGIN + height, MARGIN : MARGIN + width]


def orientation_masks(shape: tuple[int, int], masks: int) -> Iterator[Floats]:
    """A band of ridge frequencies times a raised cosine in angle, which reaches zero two orientations away.

    A mask has one lobe, not two. Its image is then complex, with a magnitude that is the same on ridge and valley.
    """
    down = np.fft.fftfreq(shape[0]).astype(np.float32)[:, None]
    across = np.fft.fftfreq(shape[1]).astype(np.float32)
    octaves = np.log2(np.hypot(down, across) * USUAL_PERIOD + 1e-6)
    band = np.exp(np.maximum(octaves**2 / (-2 * BAND_OCTAVES**2), -30)) / math.prod(shape)
    orientation = np.arctan2(-across, down)
    for index in range(masks):
        apart = np.abs(orientation - index * math.pi / masks)
        apart = np.minimum(apart, 2 * math.pi - apart)
        yield band * (1 + np.cos(np.minimum(apart * (masks / 2), math.pi)))


def commonest(choices: NDArray[np.uint8], count: int) -> NDArray[np.uint8]:
    """Histogram smoothing: the commonest of the `count` choices in a square around each pixel."""
    most = np.zeros(choices.shape, np.uint16)
    winners = np.zeros_like(choices)
    side = (HISTOGRAM_SIDE, HISTOGRAM_SIDE)
    for choice in range(count):
        votes = cv2.boxFilter((choices == choice).view(np.uint8), cv2.CV_16U, side, normalize=False)
        winners[votes > most] = choice
        np.maximum(most, votes, out=most)
    return winners
