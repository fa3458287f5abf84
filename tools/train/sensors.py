"""Real fingers as other sensors and software would give them. None of this may be taken for a garbling."""

import cv2
import numpy as np
from numpy.random import Generator

from edged.core.template import Grey
from tools.train import damage
from tools.train.garblings import SENSORS, window


def pressed(dice: Generator, image: Grey) -> Grey:
    """Turned, scaled, a little out of shape, and seen through a window of any size."""
    if dice.random() < 0.6:
        scale = np.exp(dice.uniform(np.log(0.55), np.log(1.65))) if dice.random() < 0.5 else 1
        angle = dice.choice([dice.normal(0, 15), dice.uniform(0, 360)])
        move = cv2.getRotationMatrix2D((0, 0), angle, scale)
        move[:, :2] *= np.exp(dice.normal(0, 0.06, (2, 1)))
        side = min(int(max(image.shape) * scale), 640)
        move[:, 2] = side / 2 - move[:, :2] @ np.divide(image.shape[::-1], 2)
        paper = float(np.quantile(image[::4, ::4], 0.9))
        image = cv2.warpAffine(image, move, (side, side), flags=cv2.INTER_CUBIC, borderValue=paper)
    chance = dice.random()
    if chance < 0.3:
        return window(image, tuple(dice.choice([88, 96, 96, 112, 128, 160, 192], 2)), dice.normal(0, 45, 2))
    if chance < 0.7:
        return window(image, SENSORS[dice.integers(len(SENSORS))], dice.normal(0, 35, 2))
    return image


def worn(dice: Generator, image: Grey) -> Grey:
    """With dry or wet skin, creases, a card's text, and a sensor's noise."""
    harm = dice.uniform(0.1, 0.9)
    levels = image / np.float32(255)
    if dice.random() < 0.4:
        contrast = cv2.blur(cv2.absdiff(image, cv2.blur(image, (9, 9))), (25, 25))
        touch = np.clip(3 * contrast / (np.float32(contrast.max()) + 1) - 0.5, 0, 1)
        levels = 1 - damage.ink(dice, damage.darkness_of(levels), touch, harm).clip(0, 1)
    return damage.spoil(dice, levels, harm)[0]


def stored(dice: Generator, image: Grey) -> Grey:
    """Through the losses of coarse sensors, drivers and file formats."""
    if dice.random() < 0.2:
        shrink = dice.uniform(0.32, 0.8) if dice.random() < 0.7 else 0.34
        coarse = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=dice.choice([cv2.INTER_AREA, 1]))
        method = dice.choice([cv2.INTER_CUBIC] * 3 + [cv2.INTER_LINEAR, cv2.INTER_NEAREST])
        image = cv2.resize(coarse, image.shape[::-1], interpolation=method)
    if dice.random() < 0.08:
        image = cv2.addWeighted(image, 2.5, cv2.blur(image, (3, 3)), -1.5, 0)
    if dice.random() < 0.08:
        gains = np.resize(
            dice.normal(0, dice.uniform(0.05, 0.3) * image.std(), dice.choice([2, 4, 8, 999])), len(image)
        )
        image = np.clip(image + gains[:, None], 0, 255).astype(np.uint8)
    if dice.random() < 0.05:
        slips = np.cumsum(dice.normal(0, 1.5, len(image)) * (dice.random(len(image)) < 0.08)).round().astype(int)
        image = np.stack([np.roll(row, slip) for row, slip in zip(image, slips, strict=True)])
    if dice.random() < 0.15:
        image = cv2.imdecode(cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, int(dice.integers(15, 90))))[1], 0)
    if dice.random() < 0.1:
        image = (image >> 4) * np.uint8(17)
    elif dice.random() < 0.04:
        image = cv2.adaptiveThreshold(image, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 15, 3)
    return 255 - image if dice.random() < 0.1 else image
