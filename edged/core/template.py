"""What is kept of a print, and the one coordinate frame.

Lengths are pixels at 500 dpi. x runs right and y down. Angles are radians from +x towards +y, so clockwise on screen.
"""

from dataclasses import dataclass
from typing import TypeAlias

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
CELL = 8
"""The side of a ridge field's cells. Cell (row, column) covers the pixels from (CELL * column, CELL * row)."""
LEAST_MINUTIAE = 4
MOST_MINUTIAE = 128
MOST_CODES = 40
DESCRIPTOR_SCALE = 256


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
    """From 0 to 1, and exactly 0 outside the print."""

    @property
    def mask(self) -> NDArray[np.bool_]:
        return self.confidence > 0

    @property
    def area(self) -> int:
        """Of the print, in pixels."""
        return int(np.count_nonzero(self.confidence)) * CELL**2

    @property
    def clarity(self) -> float:
        """The mean confidence within the print."""
        return float(self.confidence.sum()) * CELL**2 / max(self.area, 1)


@dataclass(frozen=True)
class Template:
    """All that any model needs to index a print again. One read from a minutiae record has no field."""

    minutiae: Minutiae
    """Best first, at most MOST_MINUTIAE."""
    field: RidgeField | None
    quality: int
    """From 0 to 100."""


@dataclass(frozen=True)
class Description:
    """What one model makes of a template. Those of two models must never be compared."""

    descriptors: NDArray[np.int8]
    """(minutiae, length): a unit vector for each minutia, times DESCRIPTOR_SCALE."""
    codes: NDArray[np.uint64]
    """The signs of 64 projections of each of the best descriptors, best first, at most MOST_CODES."""
    vector: Floats
    """One unit vector for the whole print, which the cascade projects. It is zero if the template has no field."""
