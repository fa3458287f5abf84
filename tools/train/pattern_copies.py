"""Altered copies of a direction field, as another impression on another sensor might give it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from edged.core.template import CELL
from edged.pattern.registration import SPACING_GAIN, Directions

SIDE = 60
"""Of a copy, in cells."""
_ROWS, _COLUMNS = np.indices((SIDE, SIDE), np.float32) - (SIDE - 1) / 2
PLACES = (_COLUMNS + 1j * _ROWS).astype(np.complex64)


@dataclass(frozen=True)
class Build:
    """What sets one finger apart from another with the same pattern. Sizes are natural logarithms."""

    size: float
    shear: complex
    spacing: float
    swell: complex = 0j
    bend: complex = 0j
    twist: complex = 0j
    """The warp's terms in z^2, conj(z)^2 and |z|^2, for z in cells."""

    @classmethod
    def random(cls, dice: Generator, curving: float = 0) -> "Build":
        curves = [_normal(dice, curving) for _ in range(3)] if curving else []
        return cls(dice.normal(0, 0.09), _normal(dice, 0.04), dice.normal(0, 0.06), *curves)


def altered(flow: Directions, centre: complex, build: Build, partial: bool, dice: Generator) -> Directions:
    """`partial` keeps only what a flat scanner might see."""
    copy = warped(flow, centre, build, dice)
    if dice.random() < 0.6:
        copy = smudged(copy, dice)
    if partial:
        copy *= contact(dice)[..., None]
    return copy


def warped(flow: Directions, centre: complex, build: Build, dice: Generator) -> Directions:
    """Turned, stretched and bent about `centre`, with the ridges' angles and spacing following."""
    turn = complex(np.exp(1j * dice.normal(0, 0.3)))
    scaled = turn * float(np.exp(dice.normal(-build.size, 0.015)))
    shear = build.shear * turn.conjugate() + _normal(dice, 0.022)
    curves = (build.swell * turn**2, build.bend / turn**2, build.twist)
    swell, bend, twist = (curve + _normal(dice, 0.0011) for curve in curves)
    flipped = PLACES.conj()
    forward = scaled + swell * PLACES + twist * flipped
    source = centre + _normal(dice, 1) + forward * PLACES + (shear + bend * flipped) * flipped
    copy = cv2.remap(flow, np.ascontiguousarray(source.real), np.ascontiguousarray(source.imag), cv2.INTER_LINEAR)
    # The inverse map takes a step s to a s + b conj(s), up to a real factor. Squaring that gives the doubled angle.
    a = (forward + swell * PLACES).conj()
    b = -(shear + 2 * bend * flipped + twist * PLACES)
    doubled = copy[..., 0] + 1j * copy[..., 1]
    length = np.abs(doubled)
    moved = a * a * doubled + 2 * a * b * length + b * b * doubled.conj()
    squared_stretch = (length + 1e-6) / (np.abs(moved) + 1e-6)  # across the ridges
    copy[..., 0], copy[..., 1] = moved.real * squared_stretch, moved.imag * squared_stretch
    copy[..., 3] += SPACING_GAIN * copy[..., 2] * (np.log(squared_stretch) / 2 + build.spacing)
    return copy


def smudged(flow: Directions, dice: Generator) -> Directions:
    """Patches where the angles and spacing are wrong, or the weight is low, or both."""
    patches = np.clip(2 * clouds(dice, 7) - dice.uniform(1.2, 3.5), 0, 1)
    harm = 0.08 + dice.uniform(0, 1.2) * patches
    error = clouds(dice, 20) * harm
    cosine, sine = np.cos(error), np.sin(error)
    x, y, weight, spacing = cv2.split(flow)
    spacing += 0.4 * weight * harm * error.T
    turned = cv2.merge([cosine * x - sine * y, sine * x + cosine * y, weight, spacing])
    return turned * (1 - dice.uniform(0.2, 1) * patches)[..., None]


def contact(dice: Generator) -> np.ndarray:
    """An oval from a fingertip's to a whole flat finger's size, which most often holds the core."""
    width = dice.uniform(90, 170) / CELL
    height = width * dice.uniform(1, 1.6)
    carelessness = 1.8 if dice.random() < 0.15 else 0.95
    places = PLACES - carelessness * complex(dice.normal(0, 0.33 * width), dice.normal(0, 0.42 * height))
    radius = np.hypot(places.real / width, places.imag / height)
    return np.clip((1 - radius) * width, 0, 1).astype(np.float32)


def clouds(dice: Generator, side: int) -> np.ndarray:
    return cv2.resize(dice.standard_normal((side, side), np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def _normal(dice: Generator, spread: float) -> complex:
    return complex(*dice.normal(0, spread, 2))
