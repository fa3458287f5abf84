"""Altered copies of a direction field, as another impression on another sensor might give it."""

import cv2
import numpy as np

from edged.pattern.grids import core
from edged.pattern.registration import Directions
from edged.template import CELL

SIDE = 60
"""Of a copy, in cells."""
_ROWS, _COLUMNS = np.indices((SIDE, SIDE), np.float32) - (SIDE - 1) / 2
PLACES = (_COLUMNS + 1j * _ROWS).astype(np.complex64)


def centre_of(flow: Directions) -> complex:
    row, column = core(flow)
    return complex(column, row)


def altered(flow: Directions, centre: complex, dice: np.random.Generator, partial: bool) -> Directions:
    """`partial` keeps only what a flat scanner might see."""
    copy = warped(flow, centre, dice)
    if dice.random() < 0.6:
        copy = smudged(copy, dice)
    if partial:
        copy *= contact(dice)[..., None]
    return copy


def warped(flow: Directions, centre: complex, dice: np.random.Generator) -> Directions:
    """A random similarity, shear and bend about `centre`, with the ridges' angles following it."""

    def normal(spread: float) -> complex:
        return complex(*dice.normal(0, spread, 2))

    turn = complex(np.exp(dice.normal(0, 0.1) + 1j * dice.normal(0, 0.3)))
    shear, swell, bend, twist = normal(0.045), normal(0.0012), normal(0.0012), normal(0.0012)
    flipped = PLACES.conj()
    forward = turn + swell * PLACES + twist * flipped
    source = centre + normal(1) + forward * PLACES + (shear + bend * flipped) * flipped
    copy = cv2.remap(flow, np.ascontiguousarray(source.real), np.ascontiguousarray(source.imag), cv2.INTER_LINEAR)
    # The inverse map takes a step s to a s + b conj(s), up to a real factor. Squaring that gives the doubled angle.
    a = (forward + swell * PLACES).conj()
    b = -(shear + 2 * bend * flipped + twist * PLACES)
    doubled = copy[..., 0] + 1j * copy[..., 1]
    length = np.abs(doubled)
    moved = a * a * doubled + 2 * a * b * length + b * b * doubled.conj()
    moved *= length / (np.abs(moved) + 1e-6)
    copy[..., 0], copy[..., 1] = moved.real, moved.imag
    return copy


def smudged(flow: Directions, dice: np.random.Generator) -> Directions:
    """Patches where the angles are wrong, or the weight is low, or both."""
    patches = np.clip(2 * _clouds(dice, 7) - dice.uniform(1.2, 3.5), 0, 1)
    error = _clouds(dice, 20) * (0.08 + dice.uniform(0, 1.2) * patches)
    cosine, sine = np.cos(error), np.sin(error)
    x, y, weight = cv2.split(flow)
    turned = cv2.merge([cosine * x - sine * y, sine * x + cosine * y, weight])
    return turned * (1 - dice.uniform(0.2, 1) * patches)[..., None]


def contact(dice: np.random.Generator) -> np.ndarray:
    """An oval from a fingertip's to a whole flat finger's size, which most often holds the core."""
    width = dice.uniform(80, 170) / CELL
    height = width * dice.uniform(1, 1.6)
    offset = complex(dice.normal(0, 0.35 * width), dice.normal(0, 0.45 * height))
    places = PLACES - offset
    radius = np.hypot(places.real / width, places.imag / height)
    return np.clip((1 - radius) * width, 0, 1).astype(np.float32)


def _clouds(dice: np.random.Generator, side: int) -> np.ndarray:
    return cv2.resize(dice.standard_normal((side, side), np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
