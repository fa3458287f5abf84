"""A template and its descriptors as bytes: what the gallery stores and the matcher reads.

In order, little-endian:

    header       6 uint16: minutiae, descriptor length, rows, columns, flags, quality
    traits       only with the flag _HAS_TRAITS, which 0.1.0 never set: int16 in units of SCALE_UNIT, which are the
                 scale, the typical period and the traits
    minutiae     5 int16 each, in the units of _MINUTIA_UNITS
    descriptors  int8
    mask         a bit for each cell, row by row, lowest bit first
    cells        4 uint8 for each cell in the mask: orientation, period, phase, confidence

A template with no field gets the outline of its minutiae as a mask, so that overlap can be judged all the same.
"""

import math
import struct
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edged.core.intrinsics import ones, trailing_zeros
from edged.core.kernels import kernel
from edged.core.template import CELL, USUAL_PERIOD, Description, Floats, RidgeField, Template, X, Y
from edged.core.traits import TRAITS, traits_of

Bytes = NDArray[np.uint8]
ORIENTATION, PERIOD, PHASE, CONFIDENCE = range(4)
PERIOD_UNIT = 0.1
_CELL_UNITS = np.array([math.pi / 256, PERIOD_UNIT, 2 * math.pi / 256, 1 / 255], np.float32)
_MINUTIA_UNITS = np.array([0.5, 0.5, 2 * math.pi / 1024, 1, 1 / 255], np.float32)
SCALE_UNIT = 1 / 1024
_TRAITS_BYTES = 2 * (2 + TRAITS)
_HAS_RIDGES, _HAS_TRAITS = 1, 2
_FLAGS_AT, _HEADER = 8, 12
_OUTLINE_SIGMA = 1.2


class View(NamedTuple):
    """A record's parts. The descriptors and cells are not copied."""

    minutiae: Floats
    descriptors: NDArray[np.int8]
    rows: int
    columns: int
    has_ridges: bool
    quality: int
    packed_cells: Bytes
    scale: float
    period: float
    traits: Floats


def pack(template: Template, description: Description) -> bytes:
    return _pack(template, description.descriptors)


def unpack(record: bytes) -> Template:
    parts = view(np.frombuffer(record, np.uint8))
    field = RidgeField(*_planes(parts)) if parts.has_ridges else None
    return Template(parts.minutiae, field, parts.quality, parts.scale)


def bounds(record: bytes) -> tuple[int, int, int]:
    """Where its descriptors, its mask and its cells begin."""
    count, length, rows, columns, flags = struct.unpack_from("<5H", record)
    descriptors_at = _HEADER + (_TRAITS_BYTES if flags & _HAS_TRAITS else 0) + 10 * count
    mask_at = descriptors_at + count * length
    return descriptors_at, mask_at, mask_at + (rows * columns + 7) // 8


def ridge_area(record: bytes) -> int:
    """In pixels, and 0 for a minutiae record. It reads the header alone."""
    return (len(record) - bounds(record)[-1]) // 4 * CELL**2 if record[_FLAGS_AT] & _HAS_RIDGES else 0


def rounded(template: Template) -> Template:
    """The template as it will be stored, so that describing it now and after storage gives the same."""
    return unpack(_pack(template, np.empty((len(template.minutiae), 0), np.int8)))


def _pack(template: Template, descriptors: NDArray[np.int8]) -> bytes:
    field = template.field
    layers = [field.orientation, field.period, field.phase, field.confidence] if field else _outline(template)
    planes = np.array(layers, np.float32)
    flags = _HAS_TRAITS | (_HAS_RIDGES if field else 0)
    period = field.typical_period if field else USUAL_PERIOD
    traits = traits_of(template.minutiae, descriptors, planes[CONFIDENCE], planes[PERIOD], template.pitch)
    parts = (
        np.array([*descriptors.shape, *planes[0].shape, flags, template.quality], "<u2"),
        np.rint(np.array([template.scale, period, *traits.tolist()]) / SCALE_UNIT).astype("<i2"),
        np.rint(template.minutiae / _MINUTIA_UNITS).astype("<i2"),
        descriptors,
        _packed_cells(planes.reshape(len(planes), -1)),
    )
    return b"".join(part.tobytes() for part in parts)


def _outline(template: Template) -> list[Floats]:
    places = (template.minutiae[:, [X, Y]] // CELL).astype(np.int32)
    inside = np.zeros(places.max(axis=0)[::-1] + 3, np.float32)
    cv2.fillConvexPoly(inside, cv2.convexHull(places), (1,))
    inside = cv2.GaussianBlur(inside, (5, 5), _OUTLINE_SIGMA).astype(np.float32)
    return [np.zeros_like(inside)] * 3 + [inside]


@kernel
def view(record: Bytes) -> View:
    if len(record) < _HEADER:
        raise ValueError("The record is cut short.")
    count, length, rows, columns, flags, quality = record[:_HEADER].copy().view(np.uint16).astype(np.intp)
    minutiae_at = _HEADER + (_TRAITS_BYTES if flags & _HAS_TRAITS else 0)
    descriptors_at = minutiae_at + 10 * count
    mask_at = descriptors_at + count * length
    if len(record) < mask_at + (rows * columns + 7) // 8:
        raise ValueError("The record is cut short.")
    extras = np.zeros(2 + TRAITS, np.float32)
    extras[0], extras[1] = 1, USUAL_PERIOD
    if flags & _HAS_TRAITS:
        extras = record[_HEADER:minutiae_at].copy().view(np.int16) * np.float32(SCALE_UNIT)
    minutiae = record[minutiae_at:descriptors_at].copy().view(np.int16).reshape(count, 5) * _MINUTIA_UNITS
    descriptors = record[descriptors_at:mask_at].view(np.int8).reshape(count, length)
    has_ridges, scale, period = flags & _HAS_RIDGES > 0, float(extras[0]), float(extras[1])
    return View(minutiae, descriptors, rows, columns, has_ridges, quality, record[mask_at:], scale, period, extras[2:])


@kernel
def cells(record: View) -> Bytes:
    """(rows, columns, 4), zero outside the mask."""
    packed = record.packed_cells
    count = record.rows * record.columns
    mask_bytes = (count + 7) // 8
    present = packed[mask_bytes : mask_bytes + (len(packed) - mask_bytes) // 4 * 4].copy().view(np.uint32)
    levels = np.zeros(8 * mask_bytes, np.uint32)
    at = 0
    for byte in range(mask_bytes):
        bits = np.int64(packed[byte])
        if at + ones(bits) > len(present):
            raise ValueError("The record is cut short.")
        while bits:
            levels[np.uintp(8 * byte + trailing_zeros(bits))] = present[np.uintp(at)]
            bits &= bits - 1
            at += 1
    return levels[:count].view(np.uint8).reshape(record.rows, record.columns, 4)


@kernel
def _planes(record: View) -> Floats:
    levels = cells(record)
    planes = np.empty((4, record.rows, record.columns), np.float32)
    for row in range(record.rows):
        for column in range(record.columns):
            for channel in range(4):
                planes[channel, row, column] = levels[row, column, channel] * _CELL_UNITS[channel]
            # Outside the mask the period means nothing, but is divided by.
            planes[PERIOD, row, column] = max(planes[PERIOD, row, column], 1)
    return planes


@kernel
def _packed_cells(planes: Floats) -> Bytes:
    """The mask and the cells, from (4, cells)."""
    count = planes.shape[1]
    at = (count + 7) // 8
    packed = np.zeros(at + 4 * count, np.uint8)
    for cell in range(count):
        if planes[CONFIDENCE, cell] >= _CELL_UNITS[CONFIDENCE]:
            packed[cell >> 3] |= 1 << (cell & 7)
            wraps = round(planes[ORIENTATION, cell] / _CELL_UNITS[ORIENTATION]) == 256
            for channel in range(4):
                level = round(planes[channel, cell] / _CELL_UNITS[channel])
                # Half a turn wraps to zero, which reverses the normal.
                packed[at + channel] = (-level if wraps and channel == PHASE else level) & 255
            at += 4
    return packed[:at]
