"""Reads the minutiae of an ANSI/NIST-ITL type-9 record, from whichever of its three standard blocks it has."""

import re

import numpy as np

from edged.api.files import at_most
from edged.formats.limits import MOST_MINUTIAE_A_VIEW
from edged.formats.parts import INCH, FilePart, MinutiaePart, OtherPart, declared_resolution
from edged.formats.standards.cursor import damaged
from edged.formats.standards.minutiae_records import UNREPORTED_QUALITY
from edged.formats.standards.tagged import SUBFIELD_END, Fields

_LEGACY_POSITION, _LEGACY = 6, 12
_UNITS, _ACROSS, _DOWN, _M1_POSITION, _M1 = 130, 131, 132, 134, 137
_EXTENDED_POSITION, _EXTENDED = 302, 331
_HUNDREDTHS = (1000 * INCH, 1000 * INCH)
"""The resolution of the legacy and extended blocks, which count hundredths of a millimetre."""
_ROWS = {
    _M1: rb"\d+\x1f(\d{1,5})\x1f(\d{1,5})\x1f(\d{1,3})\x1f(\d?)(?:\x1f(\d{1,3}))?",
    _EXTENDED: rb"(\d{1,5})\x1f(\d{1,5})\x1f(\d{1,3})\x1f?([A-Z]?)()",
    _LEGACY: rb"\d+\x1f(\d{4})(\d{4})(\d{3})(?:\x1f\d*\x1f([A-Z]))?()",
}
"""Each block's pattern for x, y, the angle, the type and the quality, in the order in which blocks are preferred."""
_KINDS = {b"1": 1, b"E": 1, b"A": 1, b"2": -1, b"B": -1}


def parse(fields: Fields) -> FilePart:
    block = next((block for block in _ROWS if fields.get(block)), None)
    if block is None:
        return OtherPart("minutiae in a vendor's own fields (type 9)")
    x, y, angle, kind, quality = _columns(fields[block], _ROWS[block])
    resolution = None
    if block == _M1:
        angle *= 2
        resolution = declared_resolution(*map(fields.whole, (_UNITS, _ACROSS, _DOWN)))
    elif block == _LEGACY:  # y runs upwards, and angles point away from the ridge
        y, angle = y.max() - y, angle + 180
    quality = np.where((quality >= 1) & (quality <= 100), quality / 100, UNREPORTED_QUALITY)
    minutiae = np.column_stack((x, y, np.radians(-angle % 360), kind, quality)).astype(np.float32)
    position = fields.position({_M1: _M1_POSITION, _EXTENDED: _EXTENDED_POSITION, _LEGACY: _LEGACY_POSITION}[block])
    return MinutiaePart(minutiae, position, resolution, fields.impression, None if block == _M1 else _HUNDREDTHS)


def _columns(field: bytes, row: bytes) -> np.ndarray:
    subfields = field.rstrip(SUBFIELD_END)
    at_most(MOST_MINUTIAE_A_VIEW, subfields.count(SUBFIELD_END) + 1, "minutiae", "minutiae")
    rows = []
    for number, subfield in enumerate(subfields.split(SUBFIELD_END), 1):
        found = re.match(row, subfield)
        if found is None:
            raise damaged("type-9 record", f"minutia {number} has no place and angle")
        x, y, angle, kind, quality = found.groups(b"")
        rows.append((int(x), int(y), int(angle), _KINDS.get(kind, 0), int(quality or 0)))
    return np.array(rows, np.float64).T
