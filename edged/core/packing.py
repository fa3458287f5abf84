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
from edged.core.template import CELL, USUAL_PERIOD, Description, Floats, Minutiae, RidgeField, Template, X, Y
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
    """A packed template's parts. The descriptors and cells are not copied."""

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
    field = template.field
    planes = _layers(field) if field else _outline(template)
    flags, period = _HAS_TRAITS | (_HAS_RIDGES if field else 0), field.typical_period if field else USUAL_PERIOD
    numbers = (flags, template.quality, template.scale, period, template.pitch)
    return _packed(template.minutiae, description.descriptors, planes, *numbers).tobytes()


def unpack(packed: bytes) -> Template:
    parts = view(np.frombuffer(packed, np.uint8))
    field = RidgeField(*_planes(parts.packed_cells, parts.rows, parts.columns)) if parts.has_ridges else None
    return Template(parts.minutiae, field, parts.quality, parts.scale)


def bounds(packed: bytes) -> tuple[int, int, int]:
    """Where its descriptors, its mask and its cells begin."""
    count, length, rows, columns, flags = struct.unpack_from("<5H", packed)
    descriptors_at = _HEADER + (_TRAITS_BYTES if flags & _HAS_TRAITS else 0) + 10 * count
    mask_at = descriptors_at + count * length
    return descriptors_at, mask_at, mask_at + (rows * columns + 7) // 8


def has_ridges(packed: bytes) -> bool:
    return bool(packed[_FLAGS_AT] & _HAS_RIDGES)


def ridge_area(packed: bytes) -> int:
    """The area of the ridges in pixels, and 0 for a minutiae record. It reads the header alone."""
    return (len(packed) - bounds(packed)[-1]) // 4 * CELL**2 if has_ridges(packed) else 0


def rounded(template: Template) -> Template:
    """The template as it will be stored, so that describing it now and after storage gives the same."""
    field, scale = template.field, round(template.scale / SCALE_UNIT) * SCALE_UNIT
    if field:
        field = RidgeField(*_planes(_packed_cells(_layers(field)), *field.period.shape))
    return Template(_minutiae(_levels(template.minutiae)), field, template.quality, scale)


def _layers(field: RidgeField) -> Floats:
    return np.array([field.orientation, field.period, field.phase, field.confidence], np.float32)


def _outline(template: Template) -> Floats:
    places = (template.minutiae[:, [X, Y]] // CELL).astype(np.int32)
    inside = np.zeros(places.max(axis=0)[::-1] + 3, np.float32)
    cv2.fillConvexPoly(inside, cv2.convexHull(places), (1,))
    inside = cv2.GaussianBlur(inside, (5, 5), _OUTLINE_SIGMA).astype(np.float32)
    return np.array([np.zeros_like(inside)] * 3 + [inside])


@kernel
def _packed(
    minutiae: Minutiae,
    descriptors: NDArray[np.int8],
    planes: Floats,
    flags: int,
    quality: int,
    scale: float,
    period: float,
    pitch: float,
) -> Bytes:
    header = np.empty((_HEADER + _TRAITS_BYTES) // 2, np.int16)
    for at, number in enumerate((*descriptors.shape, *planes.shape[1:], flags, quality)):
        header[at] = number
    extras = header[_HEADER // 2 :]
    extras[0], extras[1] = np.rint(scale / SCALE_UNIT), np.rint(period / SCALE_UNIT)
    for at, trait in enumerate(traits_of(minutiae, descriptors, planes[CONFIDENCE], planes[PERIOD], pitch)):
        extras[2 + at] = np.rint(trait / SCALE_UNIT)
    parts = (
        header.view(np.uint8),
        _levels(minutiae).view(np.uint8),
        descriptors.copy().reshape(-1).view(np.uint8),
        _packed_cells(planes),
    )
    packed = np.empty(len(parts[0]) + len(parts[1]) + len(parts[2]) + len(parts[3]), np.uint8)
    rest = packed
    for part in parts:
        for at in range(len(part)):
            rest[at] = part[at]
        rest = rest[len(part) :]
    return packed


@kernel
def _levels(minutiae: Minutiae) -> NDArray[np.int16]:
    levels = np.empty(minutiae.size, np.int16)
    for at in range(len(levels)):
        levels[at] = np.int64(np.rint(minutiae[at // 5, at % 5] / _MINUTIA_UNITS[at % 5]))
    return levels


@kernel
def _minutiae(levels: NDArray[np.int16]) -> Minutiae:
    minutiae = np.empty((len(levels) // 5, 5), np.float32)
    for index in range(len(minutiae)):
        for column in range(5):
            minutiae[index, column] = levels[5 * index + column] * _MINUTIA_UNITS[column]
    return minutiae


@kernel
def view(packed: Bytes) -> View:
    if len(packed) < _HEADER:
        raise ValueError("The template is cut short.")
    count, length, rows, columns, flags, quality = packed[:_HEADER].copy().view(np.uint16).astype(np.intp)
    minutiae_at = _HEADER + (_TRAITS_BYTES if flags & _HAS_TRAITS else 0)
    descriptors_at = minutiae_at + 10 * count
    mask_at = descriptors_at + count * length
    if len(packed) < mask_at + (rows * columns + 7) // 8:
        raise ValueError("The template is cut short.")
    extras = np.zeros(2 + TRAITS, np.float32)
    extras[0], extras[1] = 1, USUAL_PERIOD
    for at, level in enumerate(packed[_HEADER:minutiae_at].copy().view(np.int16)):
        extras[at] = level * SCALE_UNIT
    minutiae = _minutiae(packed[minutiae_at:descriptors_at].copy().view(np.int16))
    descriptors = packed[descriptors_at:mask_at].view(np.int8).reshape(count, length)
    ridged, scale, period = flags & _HAS_RIDGES > 0, float(extras[0]), float(extras[1])
    return View(minutiae, descriptors, rows, columns, ridged, quality, packed[mask_at:], scale, period, extras[2:])


@kernel
def cells(packed: View) -> Bytes:
    """(rows, columns, 4), zero outside the mask."""
    return _cells(packed.packed_cells, packed.rows, packed.columns)


@kernel
def _cells(packed: Bytes, rows: int, columns: int) -> Bytes:
    count = rows * columns
    mask_bytes = (count + 7) // 8
    present = packed[mask_bytes : mask_bytes + (len(packed) - mask_bytes) // 4 * 4].copy().view(np.uint32)
    levels = np.zeros(8 * mask_bytes, np.uint32)
    at = 0
    for byte in range(mask_bytes):
        bits = np.int64(packed[byte])
        if at + ones(bits) > len(present):
            raise ValueError("The template is cut short.")
        while bits:
            levels[np.uintp(8 * byte + trailing_zeros(bits))] = present[np.uintp(at)]
            bits &= bits - 1
            at += 1
    return levels[:count].view(np.uint8).reshape(rows, columns, 4)


@kernel
def _planes(packed: Bytes, rows: int, columns: int) -> tuple[Floats, Floats, Floats, Floats]:
    levels = _cells(packed, rows, columns).reshape(-1).view(np.uint32)
    planes = np.empty((4, rows, columns), np.float32)
    for channel in range(4):
        # Outside the mask the period means nothing, but is divided by.
        plane, step, least = planes[channel].reshape(-1), _CELL_UNITS[channel], np.float32(channel == PERIOD)
        for cell in range(len(levels)):
            plane[cell] = max(np.float32(np.int32(levels[cell] >> 8 * channel & 255)) * step, least)
    return planes[0], planes[1], planes[2], planes[3]


@kernel
def _packed_cells(layers: Floats) -> Bytes:
    """The mask and the cells, from (4, rows, columns)."""
    planes = layers.reshape(4, -1)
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
