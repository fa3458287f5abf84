"""Things with ridges that are not skin. Each texture is darkness of about unit spread."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from edged.core.template import Floats, Grey
from tools.train.damage import card, noise

Shape = tuple[int, int]
Texture = Callable[[Generator, Shape], Floats]


def _axes(dice: Generator, shape: Shape) -> tuple[Floats, Floats]:
    """Turned at random, about a random centre, in radians of a wave as fine as a finger's ridges."""
    y, x = np.indices(shape, np.float32) - (dice.uniform(0.2, 0.8, 2) * shape).astype(np.float32)[:, None, None]
    turn = dice.choice([0, np.pi / 2, *dice.uniform(0, np.pi, 3)])
    cosine, sine = (2 * np.pi / dice.uniform(6.5, 13) * np.array([np.cos(turn), np.sin(turn)])).tolist()
    return x * cosine + y * sine, y * cosine - x * sine


def _filtered_noise(dice: Generator, shape: Shape, spread: float) -> Floats:
    """Noise with a ridge's period, whose directions lie within about `spread` radians of one."""
    waves = np.fft.rfftfreq(shape[1]) + 1j * np.fft.fftfreq(shape[0])[:, None]
    ring = (np.abs(waves) * dice.uniform(7, 12) - 1) / dice.uniform(0.05, 0.3)
    off = np.sin(np.angle(waves) - dice.uniform(0, np.pi)) / spread
    filtered = np.fft.irfft2(np.fft.rfft2(dice.standard_normal(shape)) * np.exp(-(ring**2) - off**2), shape)
    return filtered / filtered.std()


def grating(dice: Generator, shape: Shape) -> Floats:
    """Parallel lines with flaws, such as a brushed or ribbed surface."""
    return np.cos(_axes(dice, shape)[0]) + dice.uniform(0.3, 1.2) * noise(dice, shape, 1.4, 2, 3)


def grain(dice: Generator, shape: Shape) -> Floats:
    return _filtered_noise(dice, shape, dice.uniform(0.05, 0.5))


def labyrinth(dice: Generator, shape: Shape) -> Floats:
    return _filtered_noise(dice, shape, dice.uniform(0.7, 5))


def weave(dice: Generator, shape: Shape) -> Floats:
    across, down = (axis + dice.uniform(0, 2) * noise(dice, shape, 8, 16, 32) for axis in _axes(dice, shape))
    return np.cos(across) + dice.uniform(0.5, 1) * np.cos(down * dice.uniform(0.5, 1.2))


def bricks(dice: Generator, shape: Shape) -> Floats:
    """Lines that slip by half a period at even steps, which makes a lattice of minutiae."""
    across, down = _axes(dice, shape)
    return np.cos(across + np.pi * np.floor(down / dice.uniform(10, 40)) + 0.3 * noise(dice, shape, 8, 16))


def waves(dice: Generator, shape: Shape) -> Floats:
    across, down = _axes(dice, shape)
    bend = dice.uniform(2, 8) * np.sin(down / dice.uniform(3, 12))
    return np.cos(across + bend) + dice.uniform(0.2, 0.9) * noise(dice, shape, 1.4, 2, 3)


def wood(dice: Generator, shape: Shape) -> Floats:
    return np.cos(_axes(dice, shape)[0] + dice.uniform(3, 9) * noise(dice, shape, 8, 16))


def moire(dice: Generator, shape: Shape) -> Floats:
    return np.cos(np.hypot(*_axes(dice, shape))) + np.cos(np.hypot(*_axes(dice, shape)))


def writing(dice: Generator, shape: Shape) -> Floats:
    return 3 * np.max([card(dice, shape) for _ in range(dice.integers(3, 8))], axis=0) - 1


TEXTURES: tuple[Texture, ...] = (grating, grain, labyrinth, weave, bricks, waves, wood, moire, writing)


def photographed(dice: Generator, darkness: Floats) -> Grey:
    """Through a sensor's contrast, blur and noise, and sometimes in the outline of a fingertip."""
    shape = darkness.shape
    ink = 0.5 + 0.5 * np.tanh((darkness + dice.normal(0, 0.3)) * dice.uniform(0.5, 3))
    if dice.random() < 0.4:
        y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1)) - 0.5
        ink *= np.clip((dice.uniform(0.4, 0.55) - np.hypot(x, y)) * 20, 0, 1)
    seen = cv2.GaussianBlur(240 - dice.uniform(60, 230) * ink, None, dice.uniform(0.4, 1.1))
    return np.clip(seen + dice.uniform(0, 10) * noise(dice, shape, 0.3, 0.7, 1), 0, 255).astype(np.uint8)
