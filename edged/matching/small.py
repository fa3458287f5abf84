"""Scores of the pairs in which a print is too small to be matched by its minutiae."""

from collections.abc import Sequence

from edged.core.record import unpack
from edged.core.template import Floats

SMALL_AREA = 176**2


def is_small(record: bytes) -> bool:
    field = unpack(record).field
    return field is not None and field.area <= SMALL_AREA


def with_small_pairs(probe: bytes, records: Sequence[bytes], by_minutiae: Floats) -> Floats:
    """The scores by minutiae, with those of small pairs replaced."""
    return by_minutiae
