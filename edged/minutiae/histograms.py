"""Iqbal and Namboodiri's feature vector (section 2): counts of a print's smallest triangles and quadrilaterals.

A figure's size is the longest distance between two of its corners. Joining minutiae pair by pair from the closest
completes the figures in order of size, so only the small ones are ever looked at.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.template import Floats, Minutiae, X, Y

TRIPLETS = 800
QUADRUPLETS = 1200
BINS = 50
TRIPLET_FEATURES = 3
QUADRUPLET_FEATURES = 7
MOST_CLUSTERED = 30_000
"""Most triangles or quadrilaterals given to k-means: 600 a bin."""

Points = NDArray[np.complex128]
"""x + iy"""


@dataclass(frozen=True, eq=False)
class Codebook:
    """The k-means centres of each kind of figure. A kind with none is left out of the vector."""

    triplets: Floats
    quadruplets: Floats

    @classmethod
    def fit(cls, prints: Sequence[Minutiae], dice: np.random.Generator, bins: tuple[int, int] = (BINS, BINS)) -> Self:
        some = [prints[index] for index in dice.permutation(len(prints))[:300]]
        return cls(
            _centres(np.concatenate([triplets(minutiae) for minutiae in some]), bins[0], dice),
            _centres(np.concatenate([quadruplets(minutiae) for minutiae in some]), bins[1], dice),
        )

    @property
    def arrays(self) -> dict[str, Floats]:
        return {"triplets": self.triplets, "quadruplets": self.quadruplets}

    @property
    def length(self) -> int:
        return len(self.triplets) + len(self.quadruplets)

    def __call__(self, minutiae: Minutiae) -> Floats:
        """Equation 6 for both kinds, joined."""
        kinds = ((triplets, self.triplets), (quadruplets, self.quadruplets))
        counts = [_histogram(figures(minutiae), centres) for figures, centres in kinds if len(centres)]
        return np.concatenate(counts, dtype=np.float32)


def triplets(minutiae: Minutiae, most: int = TRIPLETS) -> Floats:
    """(count, 3): the longest side, then the smaller and the larger angle beside it, in degrees."""
    corners = _smallest(minutiae, 3, most)
    angles = np.sort(_interior_angles(corners)[:, :2], axis=1)
    return np.column_stack([np.abs(corners[:, 0] - corners[:, 1]), angles]).astype(np.float32)


def quadruplets(minutiae: Minutiae, most: int = QUADRUPLETS) -> Floats:
    """(count, 7): phi 1 and 2 in degrees, delta 1 and 2, rho 1 and 2, and eta (equations 3 to 5).

    The first of each pair belongs to the longer diagonal. The parallelogram joins the midpoints of the sides.
    """
    corners = _smallest(minutiae, 4, most)
    spans = corners[:, 2:] - corners[:, :2]
    order = np.argsort(-np.abs(spans), axis=1)
    diagonals = np.take_along_axis(np.abs(spans), order, axis=1)
    angles = _interior_angles(corners)
    opposites = np.take_along_axis(np.abs(angles[:, :2] - angles[:, 2:]), order, axis=1)
    area = np.abs((spans[:, 0].conj() * spans[:, 1]).imag) / 2
    inner_area, inner_sides = area / 2, diagonals / 2
    sides = np.abs(corners - np.roll(corners, 1, axis=1))
    tau = np.sqrt(inner_area) + sides.prod(axis=1) ** 0.25
    nu = np.sqrt(area) + np.sqrt(inner_sides.prod(axis=1))
    heights = inner_area[:, None] / inner_sides
    return np.column_stack([opposites, diagonals, heights, 100 * np.log10(tau * nu)]).astype(np.float32)


def _interior_angles(corners: Points) -> NDArray[np.float64]:
    onward, back = np.roll(corners, -1, axis=1) - corners, np.roll(corners, 1, axis=1) - corners
    return np.abs(np.angle(onward * back.conj(), deg=True))


def _smallest(minutiae: Minutiae, corners: int, most: int) -> Points:
    points = np.unique(minutiae[:, X] + 1j * minutiae[:, Y].astype(np.float64))
    first, second = np.triu_indices(len(points), 1)
    order = np.argsort(np.abs(points[first] - points[second]), kind="stable")
    return points[_complete(points, first[order], second[order], corners, most)]


@kernel
def _complete(
    points: Points, firsts: NDArray[np.intp], seconds: NDArray[np.intp], corners: int, most: int
) -> NDArray[np.int64]:
    """The corners of the first figures that these pairs complete: a triangle's longest side first, else going round."""
    joined = np.zeros((len(points), len(points)), np.bool_)
    found = np.empty((most + len(points) ** 2, 4), np.int64)
    count = 0
    for pair in range(len(firsts)):
        a, b = firsts[pair], seconds[pair]
        shared = np.flatnonzero(joined[a] & joined[b])
        for index, c in enumerate(shared):
            if corners == 3:
                found[count] = (a, b, c, c)
                count += 1
                continue
            for d in shared[:index]:
                if not joined[c, d]:
                    continue
                # Four points are convex exactly when one way of pairing them gives diagonals that cross.
                for p, q, r, s in ((a, b, c, d), (a, c, b, d), (a, b, d, c)):
                    if _parts(points[p], points[r], points[q], points[s]) and _parts(
                        points[q], points[s], points[p], points[r]
                    ):
                        found[count] = (p, q, r, s)
                        count += 1
        if count >= most:
            break
        joined[a, b] = joined[b, a] = True
    return found[: min(count, most), :corners]


@kernel
def _parts(start: complex, end: complex, one: complex, other: complex) -> bool:
    """Whether two points lie strictly on opposite sides of a line."""
    line = (end - start).conjugate()
    return (line * (one - start)).imag * (line * (other - start)).imag < -1e-6


def _centres(figures: Floats, bins: int, dice: np.random.Generator) -> Floats:
    if bins == 0 or len(figures) < bins:
        return figures[:bins]
    cv2.setRNGSeed(int(dice.integers(2**31)))
    some = figures[dice.permutation(len(figures))[:MOST_CLUSTERED]]
    stop = (cv2.TERM_CRITERIA_MAX_ITER, 30, 0.0)
    _, _, centres = cv2.kmeans(some, bins, np.empty(0, np.int32), stop, 1, cv2.KMEANS_PP_CENTERS)
    return np.asarray(centres, np.float32)


def _histogram(figures: Floats, centres: Floats) -> NDArray[np.intp]:
    nearest = ((centres**2).sum(axis=1) - 2 * figures @ centres.T).argmin(axis=1)
    return np.bincount(nearest, minlength=len(centres))
