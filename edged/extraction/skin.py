"""Where a large image has ridges, and how they run: a rough look, many times quicker than the flow network's."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import CELL, Floats, Grey
from edged.ridges.contrast import HALF_CELL, SHRINK

_FAINTEST = 0.13
"""Faintest ridges that count, as a share of the strongest.

Less finds lighter presses, and more residue on the glass.
"""
_ABOVE_NOISE = 2.5
_COHERENT = 0.22
"""Share of the gradient's energy that must run one way. Paper's grain has less."""
_EVEN = 0.3
"""Least share of its neighbours' energy that a cell must have. With less it is the paper beside a pen's stroke."""
_DENSE = 0.72
"""The share of ridged cells around one of skin. Less keeps more of a dry finger, and of handwriting."""
_NECK = 0.68
"""Share of the thickness around it below which a place is a neck."""
_MOST_PATCHES = 24
_AROUND = np.ones((19, 19), np.uint8)
_THINNEST = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
"""The thinnest shape that counts as skin, in cells. Lines, letters and most handwriting are thinner."""


@dataclass(frozen=True)
class Patch:
    """Some cells of ridged skin. A place is the complex number x + iy, in pixels."""

    places: NDArray[np.complex128]
    strengths: Floats
    """Each cell's ridge strength, up to 1. It sinks where two fingers touch, and in a joint's crease."""
    courses: NDArray[np.complex128]
    """exp(2i orientation)."""

    def __getitem__(self, cells: NDArray[np.bool_] | slice) -> "Patch":
        return Patch(self.places[cells], self.strengths[cells], self.courses[cells])

    def __add__(self, other: "Patch") -> "Patch":
        places, strengths = np.append(self.places, other.places), np.append(self.strengths, other.strengths)
        return Patch(places, strengths, np.append(self.courses, other.courses))

    def turned(self, turn: complex) -> "Patch":
        return Patch(self.places * turn, self.strengths, self.courses * turn**2)

    @property
    def area(self) -> int:
        return len(self.places) * CELL**2

    @cached_property
    def centre(self) -> complex:
        return complex(self.places.mean())

    @cached_property
    def width(self) -> float:
        """The width of an ellipse with the same spread across."""
        return 4 * float(self.places.real.std())

    @property
    def elongation(self) -> complex:
        """Zero for a disc and 0.3 for a pad, at twice the angle of its length."""
        offsets = self.places - self.centre
        return complex(np.dot(offsets, offsets) / (np.vdot(offsets, offsets) + 1))

    @property
    def arch(self) -> complex:
        """Towards the fingertip, over which ridges bend. It is about 0.25 long for a pad, and near zero for a joint."""
        offsets = self.places - self.centre
        return complex(-np.vdot(offsets, self.courses) / np.sqrt(len(offsets) * np.vdot(offsets, offsets).real + 1))


def patches(image: Grey, least_area: int) -> list[Patch]:
    """The stretches of ridges: mostly one for each pad and each joint."""
    rows, columns = (side // CELL for side in image.shape)
    if rows * columns * CELL**2 < least_area:
        return []
    half = cv2.resize(image[: rows * CELL, : columns * CELL], None, fx=1 / SHRINK, fy=1 / SHRINK)
    squares, energy = _gradients(np.asarray(half, np.uint8))
    tensors = cv2.blur(squares, (3, 3)).view(np.complex64)[..., 0]
    amplitude = np.sqrt(np.abs(tensors))
    ranked = np.sort(amplitude[::2, ::2], axis=None)
    noise, strong = ranked[len(ranked) // 10], ranked[-min(len(ranked) // 10, 150) - 1]
    least = max(_FAINTEST * strong, min(_ABOVE_NOISE * noise, 2 * _FAINTEST * strong), 1)
    nearby = cv2.blur(energy, (3, 3))
    ridged = (amplitude > least) & (amplitude**2 > _COHERENT * nearby) & (energy > _EVEN * nearby)
    marked = np.asarray(cv2.morphologyEx(_dense(ridged), cv2.MORPH_OPEN, _THINNEST), np.uint8)
    cv2.fillPoly(marked, cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], (1,))
    cells = np.flatnonzero(marked)
    labels = _bulges(marked).ravel()[cells]
    found = []
    areas = np.bincount(labels) * CELL**2
    large = np.flatnonzero(areas >= least_area)
    for label in large[np.argsort(-areas[large])[:_MOST_PATCHES]]:
        y, x = np.divmod(cells[labels == label], columns)
        strengths = np.minimum(amplitude[y, x] / amplitude[y, x].mean(), 1)
        courses = tensors[y, x].astype(np.complex128) / (amplitude[y, x] ** 2 + 1e-6)
        found.append(Patch(CELL * (x + 0.5 + 1j * (y + 0.5)), strengths, courses))
    return found


def _bulges(marked: NDArray[np.uint8]) -> NDArray[np.int32]:
    """Numbers the cells by the nearest thick part, so that what meets only at a neck is parted there."""
    depth = cv2.distanceTransform(np.pad(marked, 1), cv2.DIST_L2, 5)[1:-1, 1:-1]
    cores = (depth > 0) & (depth >= _NECK * cv2.dilate(depth, _AROUND))
    nearest = cv2.distanceTransformWithLabels((~cores).view(np.uint8), cv2.DIST_L2, 5)[1]
    # A core's label would otherwise reach across the paper to another patch.
    count, parts = cv2.connectedComponents(marked)
    return np.asarray(nearest * count + parts, np.int32)


def _dense(ridged: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Where most cells are ridged, with the rim that this test loses."""
    core = cv2.blur(ridged.view(np.uint8) * np.uint8(255), (5, 5)) > 255 * _DENSE
    return np.asarray(cv2.dilate(core.view(np.uint8), np.ones((3, 3), np.uint8)), np.uint8)


@kernel
def _gradients(half: Grey) -> tuple[Floats, Floats]:
    """For each cell, the gradient's square as a complex number, at twice the ridges' orientation, and its energy.

    The cell's mean gradient is taken out first: ridges rise and fall within a cell, and an edge does not.
    """
    height, width = half.shape
    tensors = np.empty((height // HALF_CELL, width // HALF_CELL, 2), np.float32)
    energy = np.empty(tensors.shape[:2], np.float32)
    sums, means = np.empty((5, width), np.float32), np.empty(5, np.float32)
    for row in range(len(tensors)):
        sums[:] = 0
        for y in range(row * HALF_CELL, min((row + 1) * HALF_CELL, height - 1)):
            upper, lower = half[y], half[y + 1]
            for x in range(width - 1):
                falling = np.float32(lower[x + 1]) - np.float32(upper[x])
                rising = np.float32(upper[x + 1]) - np.float32(lower[x])
                sums[0, x] += falling
                sums[1, x] += rising
                sums[2, x] += falling * falling
                sums[3, x] += rising * rising
                sums[4, x] += falling * rising
        for column in range(tensors.shape[1]):
            for i in range(5):
                total = np.float32(0)
                for x in range(HALF_CELL):
                    total += sums[i, column * HALF_CELL + x]
                means[i] = total / HALF_CELL**2
            falls, rises = means[2] - means[0] ** 2, means[3] - means[1] ** 2
            tensors[row, column, 0] = 2 * (means[0] * means[1] - means[4])
            tensors[row, column, 1] = rises - falls
            energy[row, column] = rises + falls
    return tensors, energy
