"""What is kept of a print, and the one coordinate frame.

Lengths are pixels at 500 dpi, times the template's `scale`. x runs right and y down. Angles are radians from +x towards
+y, so clockwise on screen.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Grey: TypeAlias = NDArray[np.uint8]
"""An image at 500 dpi, (height, width)."""

Minutiae: TypeAlias = NDArray[np.float32]
"""(count, 5), with the columns below.

As in ISO 19794-2, the angle points from an ending along its ridge, and from a bifurcation along the valley between
its branches. The kind is +1 for an ending, -1 for a bifurcation and 0 if unknown. Quality runs from 0 to 1.
"""
X, Y, ANGLE, KIND, QUALITY = range(5)

DPI = 500
USUAL_PERIOD = 9.0
"""The usual period of an adult's ridges, in pixels."""
PITCH_POWER = 0.8
"""How fully a print is normalised by its ridge period.

At 1 it would be described alike at any scale. Less allows for part of a finger misjudging its period.
"""
CELL = 8
"""The side of a ridge field's cells. Cell (row, column) covers the pixels from (CELL * column, CELL * row)."""
LEAST_MINUTIAE = 4
MOST_MINUTIAE = 128
DESCRIPTOR_SCALE = 256


def pitch_of(period: float) -> float:
    """The unit of length in which a print is described and indexed, so that its size hardly matters."""
    return math.pow(period / USUAL_PERIOD, PITCH_POWER)


@dataclass(frozen=True)
class RidgeField:
    """The ridges as one plane wave a cell. Every array is (rows, columns).

    At an offset (dx, dy) from a cell's centre, darkness is
    cos(phase + 2 pi (dy cos(orientation) - dx sin(orientation)) / period).
    """

    orientation: Floats
    """The direction along the ridges, in [0, pi)."""
    period: Floats
    phase: Floats
    confidence: Floats
    """Confidence in each cell's ridges, from 0 to 1, and exactly 0 outside the print."""

    @property
    def mask(self) -> NDArray[np.bool_]:
        return self.confidence > 0

    @property
    def area(self) -> int:
        """The area of the print, in pixels."""
        return self._summary[0] * CELL**2

    @property
    def clarity(self) -> float:
        """The mean confidence within the print."""
        return self._summary[1]

    @property
    def typical_period(self) -> float:
        """The geometric mean over the clear ridges."""
        return self._summary[2]

    @cached_property
    def _summary(self) -> tuple[int, float, float]:
        from edged.core.traits import summary  # the image decoders and some commands load this module, but not numba

        return summary(self.confidence, self.period)

    @property
    def pitch(self) -> float:
        return pitch_of(self.typical_period)


class Strength(NamedTuple):
    """How strongly an image shows its ridges, on the cells of its RidgeField. Each is a mean over 3 x 3 cells."""

    amplitude: Floats
    """Amplitude of the filtered ridges: half of the step in grey from a valley to a ridge. 0 outside the print."""
    purity: Floats
    """The share of the grey's variance that the filtered ridges explain."""
    tone: Floats
    """The mean grey, outside the print too."""


@dataclass(frozen=True)
class Template:
    """All that any model needs to index a print again. One read from a minutiae record has no field."""

    minutiae: Minutiae
    """Best first, at most MOST_MINUTIAE."""
    field: RidgeField | None
    quality: int
    """The print's quality, from 0 to 100."""
    scale: float = 1.0
    """The template's pixels for each of the capture's. It is 1 unless the ridges were too fine or too wide to read."""
    strength: Strength | None = None
    """How strongly the ridges showed.

    It is known only while the template is fresh from its image, and is not stored.
    """

    @property
    def pitch(self) -> float:
        """A minutiae record says nothing of its ridges, so they are taken to be of the usual period."""
        return self.field.pitch if self.field else 1.0

    @property
    def true_minutiae(self) -> Minutiae:
        """Where they lie in the capture, for exports and pictures."""
        minutiae = self.minutiae.copy()
        minutiae[:, [X, Y]] = (minutiae[:, [X, Y]] + 0.5) / self.scale - 0.5
        return minutiae


@dataclass(frozen=True)
class Description:
    """What one model makes of a template. Descriptions by two models must never be compared."""

    descriptors: NDArray[np.int8]
    """(minutiae, length): a unit vector for each minutia, times DESCRIPTOR_SCALE."""
    vector: Floats
    """One unit vector for the whole print, which the cascade projects. It is zero if the template has no field."""
