"""Reads ISO/IEC 19794-2 (2005, 2011) and ANSI INCITS 378 (2004, 2009) minutiae records.

The two bodies use the same signature and version numbers for different layouts. So each layout of a version is
tried, and the one whose views end where the record says that it ends is taken.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from edged.api.errors import UnreadableError
from edged.core.template import Minutiae
from edged.formats.limits import MOST_PARTS_A_FILE
from edged.formats.parts import INCH, MinutiaePart, Resolution
from edged.formats.standards.cursor import Cursor, damaged

SIGNATURE = b"FMR\0"
ISO_STEPS = 256
ANSI_STEPS = 180
"""Units of angle in a full turn, anticlockwise."""
COORDINATE_BITS = 14
"""Bits of a coordinate. The two bits above x hold the minutia's type."""
KINDS = (0, 1, -1, 0)
"""A minutia's kind by the record's type: other, ending, bifurcation, reserved."""
UNREPORTED_QUALITY = 0.6
LENGTH_SLACK = 4
"""Bytes by which a record's stated length may be out. Encoders in use miscount it by a field or two."""

_RECORD = "minutiae record"
_Layout = Callable[[Cursor], tuple[int, list[MinutiaePart]]]


def parse(data: bytes) -> list[MinutiaePart]:
    version = data[4:8]
    if version not in _LAYOUTS:
        raise UnreadableError(f"Minutiae records of version {version!r} are not read.", reason="unsupported")
    readings = []
    for layout in _LAYOUTS[version]:
        cursor = Cursor(data, _RECORD, 8)
        with suppress(UnreadableError):
            length, views = layout(cursor)
            readings.append((abs(cursor.at - length), views))
    miscount, views = min(readings, key=lambda reading: reading[0], default=(len(data), []))
    if miscount > LENGTH_SLACK:
        raise damaged(_RECORD, "it is cut off, or fits no edition of ISO 19794-2 or ANSI 378")
    return views


def _iso_2005(cursor: Cursor) -> tuple[int, list[MinutiaePart]]:
    return cursor.number("I"), _views_of_one_size(cursor, ISO_STEPS)


def _ansi_2004(cursor: Cursor) -> tuple[int, list[MinutiaePart]]:
    length = cursor.number("H") or cursor.number("I")
    cursor.take(4)
    return length, _views_of_one_size(cursor, ANSI_STEPS)


def _views_of_one_size(cursor: Cursor, steps: int) -> list[MinutiaePart]:
    across, down, count = cursor.numbers("6xHHBx")
    views = []
    for _ in range(count):
        position, view, minutiae = cursor.numbers("BBxB")
        views.append(MinutiaePart(_minutiae(cursor, minutiae, steps), position, _resolution(across, down), view % 16))
        _pass_extensions(cursor)
    return views


def _iso_2011(cursor: Cursor) -> tuple[int, list[MinutiaePart]]:
    length, count, certified = cursor.numbers("IHB")
    if count > MOST_PARTS_A_FILE:
        raise damaged(_RECORD, "it has more views than the standard allows")
    views = []
    for _ in range(count):
        view = cursor.representation(bool(certified))
        position, across, down, impression, form, minutiae = view.numbers("BxHHB4xBB")
        size = form >> 4
        if size not in (5, 6):
            raise damaged(_RECORD, f"a minutia cannot take {size} bytes")
        found = _minutiae(view, minutiae, ISO_STEPS, size)
        views.append(MinutiaePart(found, position, _resolution(across, down), impression))
    return length, views


def _ansi_2009(cursor: Cursor, header: str = "I7xBx") -> tuple[int, list[MinutiaePart]]:
    length, count = cursor.numbers(header)
    views = []
    for _ in range(count):
        position, impression, across, down, minutiae = cursor.numbers("BxB9xHHB")
        found = _minutiae(cursor, minutiae, ANSI_STEPS)
        views.append(MinutiaePart(found, position, _resolution(across, down), impression))
        _pass_extensions(cursor)
    return length, views


def _ansi_2007_draft(cursor: Cursor) -> tuple[int, list[MinutiaePart]]:
    """NIST's tools write the 2009 edition as drafted, with one byte less for the sensor."""
    return _ansi_2009(cursor, "I6xBx")


_LAYOUTS: dict[bytes, tuple[_Layout, ...]] = {
    b" 20\0": (_iso_2005, _ansi_2004),
    b"020\0": (_iso_2005, _ansi_2004),
    b"030\0": (_iso_2011, _ansi_2009, _ansi_2007_draft),
    b"035\0": (_ansi_2009,),
}


def _pass_extensions(cursor: Cursor) -> None:
    """Ridge counts, cores and vendors' data. Some encoders leave out the last view's block or miscount it."""
    if cursor.at < len(cursor.data):
        size = cursor.number("H")
        cursor.take(min(size, len(cursor.data) - cursor.at))


def _minutiae(cursor: Cursor, count: int, steps: int, size: int = 6) -> Minutiae:
    fields = np.frombuffer(cursor.take(count * size), np.uint8).reshape(count, size).astype(np.int32)
    x, y = (fields[:, at] << 8 | fields[:, at + 1] for at in (0, 2))
    quality = fields[:, 5] if size == 6 else np.zeros(count)
    columns = (
        x % 2**COORDINATE_BITS,
        y % 2**COORDINATE_BITS,
        -fields[:, 4] % steps * (2 * np.pi / steps),
        np.take(KINDS, x >> COORDINATE_BITS),
        np.where((quality >= 1) & (quality <= 100), quality / 100, UNREPORTED_QUALITY),
    )
    return np.column_stack(columns).astype(np.float32)


def _resolution(across: int, down: int) -> Resolution:
    """The fields count pixels a centimetre, but a round 500 or 1000 is an encoder's dots an inch."""
    scale = 1 if across == down and across in (500, 1000) else INCH
    return across * scale, down * scale
