"""Moves a template's minutiae within its ridge flow.

A minutia is a point around which the ridges' phase winds a turn. Moving that winding with it gives ridges that fit the
new minutiae.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import ANGLE, CELL, Floats, Minutiae, Template, X, Y

STEP = 36
"""The deviation of a minutia's move, in pixels. At 28, two prints of one host can pass for one finger."""
TRIES = 8
"""Places offered to each minutia. It takes the first where the ridges are clear and run roughly its way."""
LEAST_CONFIDENCE = 0.3
LEAST_ALIGNMENT = 0.7


class Mover:
    def __init__(self, template: Template) -> None:
        self.template = template
        self._cells = rows, columns = np.nonzero(template.field.mask)
        x, y = (np.float32(CELL) * cells.astype(np.float32) + np.float32((CELL - 1) / 2) for cells in (columns, rows))
        along = template.field.orientation[self._cells]
        self._points = (x, y, np.cos(along), np.sin(along))

    def scattered(self, dice: np.random.Generator) -> Minutiae:
        minutiae, field = self.template.minutiae, self.template.field
        return _moved(minutiae, field.orientation, field.confidence, dice.normal(0, STEP, (len(minutiae), TRIES, 2)))

    def __call__(self, minutiae: Minutiae) -> Template:
        """The template with its minutiae at these places."""
        real, imaginary = _rewinding(self.template.minutiae, minutiae, *self._points)
        phase = self.template.field.phase.copy()
        phase[self._cells] += np.arctan2(imaginary, real)
        return replace(self.template, minutiae=minutiae, field=replace(self.template.field, phase=phase))


@kernel
def _moved(minutiae: Minutiae, orientation: Floats, confidence: Floats, steps: NDArray[np.float64]) -> Minutiae:
    moved = minutiae.copy()
    for index, minutia in enumerate(moved):
        for step in steps[index]:
            x, y = minutia[X] + step[0], minutia[Y] + step[1]
            row, column = math.floor(y / CELL), math.floor(x / CELL)
            if not (0 <= row < confidence.shape[0] and 0 <= column < confidence.shape[1]):
                continue
            alignment = math.cos(orientation[row, column] - minutia[ANGLE])
            if confidence[row, column] > LEAST_CONFIDENCE and abs(alignment) > LEAST_ALIGNMENT:
                minutia[X], minutia[Y] = x, y
                minutia[ANGLE] = orientation[row, column] + (0 if alignment > 0 else math.pi)
                break
    return moved


@kernel
def _rewinding(
    before: Minutiae, after: Minutiae, x: Floats, y: Floats, cosine: Floats, sine: Floats
) -> tuple[Floats, Floats]:
    """At each point z, a complex number whose argument is the sum over the minutiae of arg((z - after) / (z - before)).

    A term changes sign where the ridges' direction, given by `cosine` and `sine`, is against its minutia's.
    """
    real = np.ones(len(x), np.float32)
    imaginary = np.zeros(len(x), np.float32)
    for index in range(len(before)):
        old_x, old_y, new_x, new_y = before[index, X], before[index, Y], after[index, X], after[index, Y]
        heading_x, heading_y = math.cos(before[index, ANGLE]), math.sin(before[index, ANGLE])
        for point in range(len(x)):
            dot = (x[point] - new_x) * (x[point] - old_x) + (y[point] - new_y) * (y[point] - old_y) + np.float32(1e-3)
            cross = (y[point] - new_y) * (x[point] - old_x) - (x[point] - new_x) * (y[point] - old_y)
            cross = cross if cosine[point] * heading_x + sine[point] * heading_y > 0 else -cross
            size = abs(dot) + abs(cross)
            turned = (real[point] * dot - imaginary[point] * cross) / size
            imaginary[point] = (real[point] * cross + imaginary[point] * dot) / size
            real[point] = turned
    return real, imaginary
