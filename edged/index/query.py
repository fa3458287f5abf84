"""A probe as the index reads it.

A word stands for a descriptor that is a sum of parts: two for its centroid, and one for each byte of its code. So is
its likeness to one of the probe's. The table holds each part for every value of its byte, for 64 of the probe's
descriptors side by side, and six vector additions compare a word with them all.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edged.core import packing
from edged.core.intrinsics import LANES, SUMMED_BYTES
from edged.core.kernels import kernel
from edged.core.template import QUALITY, Floats, Template, pitch_of
from edged.core.vectors import aligned, unit
from edged.extraction.extractor import RECORD_QUALITY
from edged.extraction.model import Model
from edged.index.centroids import CODE_REACH, SIDE, Centroids
from edged.index.postings import Words, places
from edged.minutiae.descriptors import to_integers

LIKENESS_SCALE = 70
"""The integer for a likeness of 1. A descriptor's likeness to its own word is up to 1.7, and must fit a signed byte."""
RIDGES_SHARE = 0.5
"""Weight of an image's own descriptors in a search for minutiae records. They help where two extractors differ."""
_CODE_BYTES = 4


class Query(NamedTuple):
    products: Floats
    """The products of the best minutiae's descriptors, as `Centroids.products` gives them."""
    places: Words
    qualities: Floats
    table: NDArray[np.int8]
    """(part, its byte's value, minutia). Lanes with no minutia hold 0."""
    weak: bool
    """Whether a minutiae record is on either side. It is less like its mate than an image is."""

    @classmethod
    def of(cls, packed: bytes, centroids: Centroids) -> Self:
        """The query of a packed template."""
        parts = packing.view(np.frombuffer(packed, np.uint8))
        best = parts.minutiae[:LANES]
        products, placed = centroids.products(parts.descriptors[:LANES]), places(best, pitch_of(parts.period))
        return cls._made(products, placed, best[:, QUALITY].copy(), not parts.has_ridges)

    @classmethod
    def for_records(cls, packed: bytes, model: Model, centroids: Centroids) -> Self:
        """An image, described mostly by its minutiae alone, as the records that it is to find were."""
        parts = packing.view(np.frombuffer(packed, np.uint8))
        minutiae = Template(parts.minutiae, None, parts.quality, parts.scale).true_minutiae
        minutiae[:, QUALITY] = RECORD_QUALITY
        bare = model.describer(Template(minutiae, None, parts.quality)).descriptors[:LANES]
        blend = to_integers(unit(bare + np.float32(RIDGES_SHARE) * parts.descriptors[:LANES]))
        qualities = parts.minutiae[:LANES, QUALITY].copy()
        return cls._made(centroids.products(blend), places(minutiae[:LANES], 1.0), qualities, weak=True)

    @classmethod
    def from_words(cls, words: Words, centroids: Centroids) -> Self:
        """The query of a print whose template is not at hand."""
        qualities = np.full(len(words), RECORD_QUALITY, np.float32)
        return cls._made(centroids.products(centroids.descriptors(words)), words, qualities)

    @classmethod
    def _made(cls, products: Floats, places: Words, qualities: Floats, weak: bool = False) -> Self:
        return cls(products, places, qualities, _table(products, CODE_REACH, LANES), weak)


@kernel
def _table(products: Floats, reach: float, lanes: int) -> NDArray[np.int8]:
    """`lanes` is an argument because a loop of a constant length would be unrolled, not vectorised."""
    table = aligned(len(SUMMED_BYTES) * 256 * lanes).view(np.int8).reshape(len(SUMMED_BYTES), 256, lanes)
    across = np.zeros((2 * SIDE + 8 * _CODE_BYTES, lanes), np.float32)
    for lane in range(len(products)):
        for column in range(products.shape[1]):
            across[column, lane] = products[lane, column] * np.float32(LIKENESS_SCALE)
    sums = np.empty((256, lanes), np.float32)
    for index in range(_CODE_BYTES):
        for lane in range(lanes):
            sums[0, lane] = 0
        for bit in range(8):
            axis = across[2 * SIDE + 8 * index + bit]
            for value in range(1 << bit):
                low, high = sums[value], sums[value + (1 << bit)]
                for lane in range(lanes):
                    high[lane] = low[lane] + np.float32(reach) * axis[lane]
                    low[lane] -= np.float32(reach) * axis[lane]
        _round(sums, table[index])
    _round(across[SIDE : 2 * SIDE], table[_CODE_BYTES])
    _round(across[:SIDE], table[_CODE_BYTES + 1])
    return table


@kernel
def _round(values: Floats, rounded: NDArray[np.int8]) -> None:
    flat, result = values.reshape(-1), rounded.reshape(-1)
    for at in range(len(flat)):
        result[at] = np.int32(np.rint(flat[at]))
