"""Reads the `.xyt` text of NIST's NBIS: a line of x, y, angle and perhaps quality for each minutia."""

import re

import numpy as np

from edged.api.files import at_most
from edged.formats.limits import MOST_MINUTIAE_A_VIEW
from edged.formats.parts import MinutiaePart
from edged.formats.standards.cursor import damaged
from edged.formats.standards.minutiae_records import UNREPORTED_QUALITY

_LINE = rb"[ \t]*(\d{1,5})[ \t]+(\d{1,5})[ \t]+(-?\d{1,3})(?:[ \t]+(\d{1,3}))?[ \t\r]*"
_START = re.compile(rb"[\r\n]*" + _LINE + rb"(\n|$)")
_FIRST_LINE_BYTES = 256


def is_xyt(data: bytes) -> bool:
    return bool(_START.match(data[:_FIRST_LINE_BYTES]))


def parse(data: bytes) -> MinutiaePart:
    """By default NBIS has y upwards, and degrees that point away from the ridge.

    `mindtct -m1` writes the axes and two-degree units of ANSI 378 instead, and marks that in no way. Its angles are
    all below 180, which those of a whole print in degrees never are.
    """
    text = data.rstrip(b"\0 \t\r\n")
    at_most(MOST_MINUTIAE_A_VIEW, text.count(b"\n") + 1, "lines of minutiae", "minutiae")
    rows = []
    for number, line in enumerate(text.split(b"\n"), 1):
        if fields := re.fullmatch(_LINE, line):
            rows.append([int(field) for field in fields.groups(b"0")])
        elif line.strip():
            raise damaged("xyt file", f"line {number} is not x, y, angle and quality in whole numbers")
    x, y, angle, quality = np.array(rows, np.float64).T
    if np.all((angle >= 0) & (angle < 180)):
        angle = 2 * angle
    else:
        y, angle = y.max() - y, angle + 180
    quality = np.where(quality > 0, np.minimum(quality, 100) / 100, UNREPORTED_QUALITY)
    return MinutiaePart(np.column_stack((x, y, np.radians(-angle % 360), np.zeros_like(x), quality)).astype(np.float32))
