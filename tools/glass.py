"""A simulated sensor, and the residue on it. A plane of ink runs from 0 on bare glass to 1 on a firm ridge."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from edged.core.template import Floats, Grey


@dataclass(frozen=True)
class Sensor:
    shape: tuple[int, int] = (352, 288)
    ground: float = 235
    depth: float = 200
    """Grey levels from the ground to a firm ridge."""
    noise: float = 3
    light_ridges: bool = False

    @classmethod
    def any(cls, dice: Generator, shape: tuple[int, int]) -> "Sensor":
        ground = dice.uniform(170, 250)
        return cls(shape, ground, ground * dice.uniform(0.6, 0.9), dice.uniform(1, 5), dice.random() < 0.25)

    def ink(self, image: Grey, shift: tuple[float, float] = (0, 0), degrees: float = 0) -> Floats:
        """A print's, with the middle of its ridges at `shift` from that of the sensor."""
        moments = cv2.moments(cv2.absdiff(image, cv2.blur(image, (9, 9))).astype(np.float32) ** 2)
        middle = np.round([moments[name] / moments["m00"] for name in ("m10", "m01")])
        onto = cv2.getRotationMatrix2D(middle, degrees, 1)
        onto[:, 2] += np.floor_divide(self.shape[::-1], 2) + shift - middle
        dark, light = np.quantile(image, (0.02, 0.8))
        ink = np.clip((light - image) / (light - dark), 0, 1).astype(np.float32)
        return cv2.warpAffine(ink, onto, self.shape[::-1], flags=cv2.INTER_CUBIC)

    def frame(self, dice: Generator, ink: Floats) -> Grey:
        grey = np.clip(self.ground - self.depth * ink + dice.normal(0, self.noise, ink.shape), 0, 255).astype(np.uint8)
        return 255 - grey if self.light_ridges else grey


def residue(dice: Generator, ink: Floats, strength: float) -> Floats:
    """What a press leaves: blotched, blurred, smeared, and up to two pixels off."""
    coarse = dice.uniform(-1, 1, dice.integers(4, 14, 2)).astype(np.float32)
    blotches = 1 + dice.uniform(0, 0.7) * cv2.resize(coarse, ink.shape[::-1], interpolation=cv2.INTER_CUBIC)
    smear = np.zeros((7, 7), np.float32)
    cv2.line(smear, (3, 3), tuple(map(int, 3 + dice.integers(-2, 3, 2))), 1.0)
    blurred = cv2.GaussianBlur(cv2.filter2D(ink, -1, smear / smear.sum()), None, dice.uniform(0.1, 1.1))
    return strength * blotches * blurred


def touch(skin: Floats | float, glass: Floats, middle: tuple[float, float], radius: float, rim: float = 8) -> Floats:
    """A round contact on the glass. Skin that is one number has no ridges, like a knuckle."""
    y, x = np.indices(glass.shape)
    contact = np.clip(0.5 + (radius - np.hypot(x - middle[0], y - middle[1])) / rim, 0, 1)
    return skin * contact + glass * (1 - contact)
