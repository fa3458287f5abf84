"""The 65,536 centroids that descriptors are filed under, and the code that says where near its centroid one lies.

A centroid is the sum of one coarse and one fine vector, so 512 dot products give a descriptor's cosine
with all of them. So few parameters can also be fitted on a few thousand prints: they find more mates than 16,384 free
centroids do, at a thirtieth of the work.
"""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edged.core.arrays import digest
from edged.core.intrinsics import CODE_BITS
from edged.core.kernels import kernel
from edged.core.network import Layer, Perceptron
from edged.core.template import DESCRIPTOR_SCALE, Floats
from edged.core.vectors import unit
from edged.index.postings import NUMBER_AT, Words
from edged.minutiae.descriptors import to_integers
from edged.model import load_arrays

SIDE = 256
"""Number of coarse vectors, and of fine ones.

A list's number is SIDE times its coarse vector's, plus its fine one's.
"""
FILING_BREADTH = 4
"""Number of nearest coarse vectors among whose centroids a descriptor is filed."""
CODE_REACH = 0.15
"""How far a bit of a code is taken to move a descriptor along its axis.

That is twice the mean. Strangers often share a centroid, so the code tells more of who it is.
"""


@dataclass(frozen=True, eq=False)
class Centroids:
    """Fitted by tools/train/centroids.py."""

    coarse: Floats
    fine: Floats
    """Both (SIDE, descriptor length)."""
    axes: Floats
    """(CODE_BITS, descriptor length), orthogonal. A code is the signs, along these, of what its centroid leaves out."""

    @classmethod
    @functools.cache
    def default(cls) -> Self:
        return cls(**{name: array.astype(np.float32) for name, array in load_arrays("centroids").items()})

    @property
    def name(self) -> str:
        return digest({"coarse": self.coarse, "fine": self.fine, "axes": self.axes})

    @functools.cached_property
    def scales(self) -> Floats:
        """(coarse, fine): what makes each sum a unit vector."""
        squares = (self.coarse**2).sum(axis=1)[:, None] + (self.fine**2).sum(axis=1) + 2 * self.coarse @ self.fine.T
        return np.asarray(squares**-0.5, np.float32)

    @functools.cached_property
    def along_axes(self) -> Floats:
        """(2 * SIDE, CODE_BITS): the coarse vectors and then the fine ones."""
        return np.concatenate([self.coarse, self.fine]) @ self.axes.T

    @functools.cached_property
    def _directions(self) -> Perceptron:
        weights = np.concatenate([self.coarse, self.fine, self.axes]) / DESCRIPTOR_SCALE
        return Perceptron((Layer.load({".weight": weights, ".bias": np.zeros(len(weights))}, "", rectify=False),))

    def products(self, descriptors: NDArray[np.int8]) -> Floats:
        """(descriptors, 2 * SIDE + CODE_BITS): with the coarse vectors, the fine ones and the axes."""
        return self._directions(descriptors.astype(np.float32))

    def file(self, descriptors: NDArray[np.int8]) -> Words:
        """The bits of each descriptor's list and code."""
        return _file(self.products(descriptors), self.scales, self.along_axes)

    def descriptors(self, words: Words) -> NDArray[np.int8]:
        """The descriptors that the words stand for, as near as they tell."""
        octets = words.view(np.uint8).reshape(-1, 8)
        signs = np.unpackbits(octets, axis=1, count=CODE_BITS, bitorder="little") * np.float32(2) - np.float32(1)
        return to_integers(unit(self.coarse[octets[:, 7]] + self.fine[octets[:, 6]] + CODE_REACH * signs @ self.axes))


@kernel
def nearby(products: Floats, scales: Floats, chosen: NDArray[np.int64], cosines: Floats) -> None:
    """Fills `chosen` with one descriptor's nearest coarse vectors, and `cosines` with a row of centroids for each."""
    # Positive floats order as their bits do, and a maximum of integers is vectorised. The last byte holds the index.
    keys = (products[:SIDE] + np.float32(4)).view(np.int32)
    for coarse in range(len(keys)):
        keys[coarse] = keys[coarse] & -SIDE | coarse
    fine = products[SIDE:]
    for rank in range(len(chosen)):
        best = np.int32(0)
        for coarse in range(len(keys)):
            best = max(best, keys[coarse])
        chosen[rank] = best % SIDE
        keys[chosen[rank]] = 0
        product, scale, row = products[chosen[rank]], scales[chosen[rank]], cosines[rank]
        for index in range(len(row)):
            row[index] = (product + fine[index]) * scale[index]


@kernel
def greatest(cosines: Floats) -> np.float32:
    """The greatest of the cosines, or 0 if that is more."""
    bits = cosines.view(np.int32)
    best = np.int32(0)
    for index in range(len(bits)):
        best = max(best, bits[index])
    return np.int32(best).view(np.float32)


@kernel
def residual(products: Floats, along_axes: Floats, number: int, left: Floats) -> None:
    """Fills `left` with what the centroid of that number leaves out of one descriptor, along the axes."""
    coarse, fine = np.uintp(number // SIDE), np.uintp(SIDE + number % SIDE)
    for axis in range(len(left)):
        left[axis] = products[np.uintp(2 * SIDE + axis)] - along_axes[coarse, axis] - along_axes[fine, axis]


@kernel
def _file(products: Floats, scales: Floats, along_axes: Floats) -> Words:
    words = np.empty(len(products), np.int64)
    chosen = np.empty(FILING_BREADTH, np.int64)
    cosines = np.empty((FILING_BREADTH, SIDE), np.float32)
    flat = cosines.reshape(-1)
    left = np.empty(CODE_BITS, np.float32)
    for minutia in range(len(products)):
        nearby(products[minutia], scales, chosen, cosines)
        best = greatest(flat)
        at = 0
        while at < len(flat) - 1 and flat[at] != best:
            at += 1
        number = chosen[at // SIDE] * SIDE + at % SIDE
        residual(products[minutia], along_axes, number, left)
        word = number << NUMBER_AT
        for axis in range(CODE_BITS):
            word |= (left[axis] > 0) << axis
        words[minutia] = word
    return words
