"""Synthetic harm to real prints: dry and wet skin, partial contact, card text, holes, frames, residue and noise."""

import functools

import cv2
import numpy as np
from numpy.random import Generator

from edged.core.template import Floats, Grey
from tools.train.teacher import blur

_TEXTURE = 1024
_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_COMPLEX, cv2.FONT_HERSHEY_TRIPLEX)
_LETTERS = list("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789abcdeghilmnrst.   ")


@functools.cache
def _texture(sigma: float) -> Floats:
    step = max(1, int(sigma / 2))
    white = np.random.default_rng(round(10 * sigma)).standard_normal((_TEXTURE // step + 1,) * 2)
    smooth = cv2.resize(blur(white, sigma / step), None, fx=step, fy=step, interpolation=cv2.INTER_CUBIC)
    return smooth / smooth.std()


def noise(dice: Generator, shape: tuple[int, int], *sigmas: float) -> Floats:
    """Noise of unit variance, smoothed by one of `sigmas`."""
    top, left = (dice.integers(_TEXTURE - side) for side in shape)
    return _texture(dice.choice(sigmas))[top : top + shape[0], left : left + shape[1]]


def contact(dice: Generator, shape: tuple[int, int]) -> Floats:
    """Pixels inwards from the edge of a random patch of contact, negative outside it."""
    y, x = (axis.astype(np.float32) for axis in np.ogrid[: shape[0], : shape[1]])
    radius = dice.uniform(0.3, 0.9) * min(shape)
    y, x = y - dice.uniform(0.15, 0.85) * shape[0], x - dice.uniform(0.15, 0.85) * shape[1]
    distance = np.sqrt((x * dice.uniform(0.8, 1.3)) ** 2 + (y * dice.uniform(0.7, 1.1)) ** 2)
    return radius - distance + dice.uniform(0, 10) * noise(dice, shape, 8, 16, 32)


def darkness_of(image: Floats) -> Floats:
    darkness = blur(image, 5) - image
    return darkness / (np.sqrt(blur(darkness**2, 5)) + 0.01)


def ink(dice: Generator, darkness: Floats, touch: Floats, harm: float) -> Floats:
    """Normalised ridges printed again, from 0 to 1, by skin that is dry in places and wet in others."""
    shape = darkness.shape
    pressure = dice.normal(0, 0.8 * harm) + harm * dice.uniform(0, 0.7) * noise(dice, shape, 8, 16, 32)
    grain = harm * dice.uniform(0.1, 1.2) * noise(dice, shape, 0.7, 1, 1.4, 2)
    inked = 0.5 + 0.5 * np.tanh((darkness + pressure + grain - 2.5 * (1 - touch)) * dice.uniform(0.6, 3))
    return inked * np.minimum(2 * touch, 1) * np.exp(harm * dice.uniform(0, 0.7) * (noise(dice, shape, 16, 32) - 1))


def creases(dice: Generator, image: Floats, paper: float) -> Floats:
    shape = image.shape
    lines = np.zeros(shape, np.uint8)
    angle, spread = dice.uniform(0, np.pi), dice.choice([0.1, 0.3, 2])
    for _ in range(int(dice.exponential(dice.choice([5, 5, 22])) * image.size / 192**2) + 1):
        turn = angle + dice.normal(0, spread)
        reach = dice.uniform(15, 110) * np.array([np.cos(turn), np.sin(turn)])
        centre = dice.uniform(0, shape[::-1])
        points = np.array([centre - reach, centre + dice.normal(0, 3, 2), centre + reach], np.int32)
        cv2.polylines(lines, [points], False, int(dice.integers(150, 256)), int(1 + dice.exponential(1.6)))
    return image + (paper - image) * blur(lines, 0.9) / 255


def card(dice: Generator, shape: tuple[int, int]) -> Floats:
    """The opacity of printed text, handwriting and ruled lines."""
    side = int(np.hypot(*shape))
    marks = np.zeros((side, side), np.uint8)
    size, font, weight = dice.uniform(0.5, 1.9), dice.choice(_FONTS), int(dice.integers(1, 5))
    top = dice.uniform(0.1, 0.9) * side
    rows = dice.choice([0, 1, 1, 1, 2, 3, int(side / size / 34)])
    for row in range(rows):
        y = (top + row * size * 34) % side
        text = "".join(dice.choice(_LETTERS, dice.integers(4, 40)))
        cv2.putText(marks, text, (int(dice.uniform(-0.3, 0.4) * side), int(y)), int(font), size, 255, weight)
    for _ in range(dice.integers(rows == 0, 4)):
        at, width = dice.integers(side), dice.integers(2, 10)
        (marks if dice.random() < 0.5 else marks.T)[at : at + width] = 255
    if dice.random() < 0.2:
        stroke = dice.uniform(0, side, 2) + np.cumsum(blur(dice.normal(0, 14, (80, 1, 2)), 2.5), 0)
        cv2.polylines(marks, [stroke.astype(np.int32)], False, 255, int(dice.integers(2, 6)))
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), dice.choice([0, 0, 90, dice.uniform(0, 360)]), 1)
    turn[:, 2] -= (side - shape[1]) / 2, (side - shape[0]) / 2
    return blur(cv2.warpAffine(marks, turn, shape[::-1]), dice.uniform(0.6, 1.3)) / 255


def cover(dice: Generator, shape: tuple[int, int]) -> Floats:
    """The opacity of a punched hole, or of a sensor's frame."""
    covered = np.zeros(shape, np.uint8)
    if dice.random() < 0.4:
        centre = dice.integers(shape[::-1])
        cv2.circle(covered, (int(centre[0]), int(centre[1])), int(dice.integers(12, 70)), 255, -1)
    else:
        np.rot90(covered, dice.integers(4))[: dice.integers(2, 60)] = 255
    return blur(covered, dice.uniform(0.5, 1.5)) / 255


def spoil(dice: Generator, image: Floats, harm: float) -> tuple[Grey, Floats]:
    """What cards and sensors add to an image from 0 (ink) to 1 (paper), and where they hide it wholly."""
    shape = image.shape
    hidden = np.zeros(shape, np.float32)
    if dice.random() < 0.45 * harm:
        image = creases(dice, image, float(np.quantile(image[::4, ::4], 0.9)))
    if dice.random() < 0.25 * harm:
        smudge = np.clip(noise(dice, shape, 4, 8, 16) - dice.uniform(0.5, 1.8), 0, 1)
        image = image + smudge * (blur(image, 4) * dice.uniform(0.3, 1.2) - image)
    strength = 0.07 + 0.93 * float(np.exp(-dice.exponential(0.8 * harm)))
    image = 1 - strength * (1 - image)
    if dice.random() < 0.15 * harm:
        image = image - np.clip(noise(dice, shape, 1, 1.4, 2) - dice.uniform(1.6, 2.8), 0, 1) * dice.uniform(0.2, 1)
    if dice.random() < 0.3:
        image = image * (1 - dice.uniform(0.4, 1) * card(dice, shape))
    if dice.random() < 0.2:
        hidden = cover(dice, shape)
        image = image + hidden * (dice.choice([0, 0.5, 1.1]) - image)
    if dice.random() < 0.4:
        image = blur(image, dice.uniform(0.5, 0.8 + harm))
    image = image * (1 + dice.uniform(0, 0.06) * noise(dice, shape, 32))
    if dice.random() < 0.7:
        image = image + strength * dice.exponential(0.05 * harm) * noise(dice, shape, 0.3, 0.7, 1, 2)
    if dice.random() < 0.08:  # a sensor's rows or columns differ in gain
        axis = dice.integers(2)
        image = image + np.expand_dims(dice.normal(0, 0.05 * strength, shape[axis]), 1 - axis)
    return np.clip(image * dice.uniform(130, 270), 0, 255).astype(np.uint8), hidden
