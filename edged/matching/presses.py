"""What the presses of one finger say together: whether they can be one finger, and how much of it they have seen."""

from collections.abc import Sequence
from dataclasses import dataclass

from edged.core.record import unpack
from edged.core.template import DPI
from edged.matching.small import is_small

ENOUGH_AREA = 90.0
"""Square millimetres of a finger from which a later press is likely to land on known skin."""
_PIXEL_AREA = (25.4 / DPI) ** 2


@dataclass(frozen=True)
class Coverage:
    area: float
    """Square millimetres of the finger that were seen. Skin that several presses show counts once."""
    enough: bool


def coverage(records: Sequence[bytes]) -> Coverage:
    """Of the prints of one finger. One from a full-size sensor, or a minutiae record, is enough by itself."""
    fields = [unpack(record).field for record in records]
    area = _PIXEL_AREA * max((field.area for field in fields if field), default=0)
    return Coverage(area, area >= ENOUGH_AREA or not all(map(is_small, records)))


def contradict(first: Sequence[bytes], second: Sequence[bytes]) -> bool:
    """Whether two sets of prints, which no score joins, must be of two fingers. Small presses may just not overlap."""
    return not all(map(is_small, first)) and not all(map(is_small, second))
