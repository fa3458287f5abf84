"""What a parser finds in a file, before anything is decoded or rescaled."""

from dataclasses import dataclass
from typing import TypeAlias

from edged.core.template import Minutiae
from edged.formats.standards.impressions import UNKNOWN

Resolution: TypeAlias = tuple[float, float]
"""Pixels an inch, across and down."""

INCH = 2.54
"""Centimetres in an inch."""


@dataclass(frozen=True)
class RawLayout:
    width: int
    height: int
    bits: int
    """Bits stored for each pixel: 4, 8, 16 (big-endian) or 24 (colour)."""


@dataclass(frozen=True)
class ImagePart:
    """An image file, or with a `layout` bare pixels."""

    data: bytes
    position: int = 0
    resolution: Resolution | None = None
    layout: RawLayout | None = None
    impression: int = UNKNOWN


@dataclass(frozen=True)
class MinutiaePart:
    """Minutiae with the axes and angles of `edged.core.template`, but in the record's own pixels."""

    minutiae: Minutiae
    position: int = 0
    resolution: Resolution | None = None
    impression: int = UNKNOWN
    units: Resolution | None = None
    """Units an inch, given in place of a resolution where places are true lengths, which no declared `dpi` may change.
    """


@dataclass(frozen=True)
class OtherPart:
    """Something that is not the print of one finger."""

    name: str


FilePart: TypeAlias = ImagePart | MinutiaePart | OtherPart


def declared_resolution(units: int, across: float, down: float) -> Resolution | None:
    """ISO 19794-4 and ANSI/NIST-ITL both count per inch with units 1 and per centimetre with units 2."""
    scale = {1: 1.0, 2: INCH}.get(units)
    return (across * scale, down * scale) if scale else None
