"""Images that are no finger: what a misconfigured scanner makes of a print, and textures that have ridges.

A garbling takes dice and a sensor's true image. The dice choose the fault, so equal seeds garble many prints alike.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from edged.core.template import Grey
from tools.train import textures

Garbling = Callable[[Generator, Grey], Grey]

SENSORS = ((288, 256), (300, 260), (360, 256), (192, 192), (288, 208), (400, 300), (480, 320), (266, 242), (200, 152))
"""Heights and widths on sale."""


def window(image: Grey, shape: tuple[int, int], shift: tuple[float, float] = (0, 0)) -> Grey:
    """What a sensor of that shape sees, `shift` away from the middle of the ridges."""
    moments = cv2.moments(cv2.absdiff(image, cv2.blur(image, (5, 5))).astype(np.float32) ** 2)
    middle = np.array([moments["m10"], moments["m01"]]) / (moments["m00"] + 1)
    move = np.column_stack((np.eye(2), np.rint(np.divide(shape[::-1], 2) - middle - shift)))
    return cv2.warpAffine(image, move, shape[::-1], borderValue=float(np.quantile(image[::4, ::4], 0.9)))


def _rows(stream: np.ndarray, width: int, most: int = 512) -> Grey:
    """The middle of a stream of bytes, cut into rows."""
    height = min(stream.size // width, most)
    start = (stream.size // width - height) // 2 * width
    return stream.ravel()[start : start + height * width].reshape(height, width)


def _nibbles(image: Grey) -> Grey:
    return image[:, ::2] & 0xF0 | image[:, 1::2] >> 4


def _from_nibbles(packed: Grey) -> Grey:
    return np.stack((packed >> 4, packed & 15), axis=-1) * np.uint8(17)


def swapped(dice: Generator, image: Grey) -> Grey:
    height, width = image.shape
    return _rows(image, height if height != width else width + int(dice.integers(16, 64)))


def padded(dice: Generator, image: Grey) -> Grey:
    """Rows are a few bytes longer or shorter than declared."""
    return _rows(image, image.shape[1] + int(dice.choice([-1, 1]) * dice.choice([1, 2, 2, 3, 4, 6, 8])))


def other_width(dice: Generator, image: Grey) -> Grey:
    return _rows(image, image.shape[1] + int(dice.integers(10, 150) * dice.choice([-0.5, 1])))


def multiple_width(dice: Generator, image: Grey) -> Grey:
    return _rows(image, int(image.shape[1] * dice.choice([1 / 2, 2 / 3, 3 / 4, 4 / 3, 3 / 2, 2])))


def by_column(dice: Generator, image: Grey) -> Grey:
    height, width = image.shape
    return _rows(image.T, width if height != width else width - int(dice.integers(16, 64)))


def four_as_eight(dice: Generator, image: Grey) -> Grey:
    return _rows(_nibbles(image), image.shape[1])


def eight_as_four(dice: Generator, image: Grey) -> Grey:
    return _rows(_from_nibbles(image), image.shape[1], image.shape[0] * int(dice.integers(1, 3)))


def sixteen_as_eight(dice: Generator, image: Grey) -> Grey:
    low = (image, np.zeros_like(image), dice.integers(256, size=image.shape, dtype=np.uint8))[dice.integers(3)]
    return _rows(np.stack((image, low), axis=-1), image.shape[1], image.shape[0])


def colour_as_grey(dice: Generator, image: Grey) -> Grey:
    channels = [image] * 3 + [np.full_like(image, 255)] * int(dice.integers(2))
    return _rows(np.stack(channels, axis=-1), image.shape[1] * int(dice.choice([1, 1, 3])), image.shape[0])


def doubled_bytes(dice: Generator, image: Grey) -> Grey:
    """A smaller sensor's pixels, each twice, fill a larger sensor's buffer."""
    return _rows(np.repeat(image, 2), int(image.shape[1] * dice.choice([4 / 3, 5 / 4, 3 / 2, 8 / 5])), 360)


def packets(dice: Generator, image: Grey) -> Grey:
    """A serial link's framing is left between the pixels."""
    payloads = _rows(image, int(dice.choice([32, 64, 128, 256, 512])), image.size)
    framing = dice.integers(256, size=dice.integers(2, 13), dtype=np.uint8)
    return _rows(np.hstack((np.tile(framing, (len(payloads), 1)), payloads)), image.shape[1])


def interlaced(dice: Generator, image: Grey) -> Grey:
    """Fields lie one after another, or the halves are woven together."""
    order = np.argsort(np.arange(len(image)) % dice.integers(2, 5), kind="stable")
    return image[order if dice.random() < 0.5 else np.argsort(order)]


def serpentine(dice: Generator, image: Grey) -> Grey:
    backwards = np.arange(len(image)) // dice.choice([1, 1, 2, 8]) % 2 == 1
    return np.where(backwards[:, None], image[:, ::-1], image)


def tiled(dice: Generator, image: Grey) -> Grey:
    """Blocks arrive one after another, or out of order."""
    side = int(dice.choice([8, 16, 32]))
    rows, columns = (length // side for length in image.shape)
    blocks = image[: rows * side, : columns * side].reshape(rows, side, columns, side).swapaxes(1, 2)
    if dice.random() < 0.6:
        blocks = dice.permutation(blocks.reshape(-1, side, side)).reshape(blocks.shape).swapaxes(1, 2)
    return _rows(blocks, columns * side)


def lost_bytes(dice: Generator, image: Grey) -> Grey:
    return _rows(image[dice.random(image.shape) > dice.uniform(0.007, 0.05)], image.shape[1])


def stalled(dice: Generator, image: Grey) -> Grey:
    """A strip or a patch of the print comes again and again."""
    height, width = image.shape
    patch = window(image, (int(dice.integers(4, 64)), width if dice.random() < 0.6 else int(dice.integers(32, 80))))
    return np.pad(patch, ((0, height - len(patch)), (0, width - patch.shape[1])), dice.choice(["wrap", "symmetric"]))


def stretched(dice: Generator, image: Grey) -> Grey:
    """Rows or columns are repeated or dropped, as by a swipe at the wrong speed."""
    factors = dice.permutation([1, dice.uniform(2.5, 4) ** dice.choice([1, 1, -1])])
    drawn = cv2.resize(image, None, fx=factors[0], fy=factors[1])
    return window(drawn, tuple(np.minimum(drawn.shape, image.shape)))


def _textured(texture: textures.Texture) -> Garbling:
    return lambda dice, image: textures.photographed(dice, texture(dice, image.shape))


MISREADINGS: tuple[Garbling, ...] = (
    *(swapped, padded, other_width, multiple_width, by_column),
    *(four_as_eight, eight_as_four, sixteen_as_eight, colour_as_grey, doubled_bytes),
    *(packets, interlaced, serpentine, tiled, lost_bytes, stalled, stretched),
)
GARBLINGS: dict[str, Garbling] = {
    **{garbling.__name__: garbling for garbling in MISREADINGS},
    **{texture.__name__: _textured(texture) for texture in textures.TEXTURES},
}


def garble(kind: str, dice: Generator, image: Grey) -> Grey:
    """A print on a sensor that the dice choose, garbled."""
    return GARBLINGS[kind](dice, window(image, SENSORS[dice.integers(len(SENSORS))])).copy()
