"""Reads ISO/IEC 19794-4 finger image records, of 2005 and 2011, and their ANSI INCITS 381 twin."""

from collections.abc import Iterator

from edged.api.errors import UnreadableError
from edged.formats.limits import MOST_PARTS_A_FILE
from edged.formats.parts import ImagePart, RawLayout, declared_resolution
from edged.formats.standards.cursor import Cursor

SIGNATURE = b"FIR\0"
_RECORD = "ISO 19794-4 record"
_UNPACKED, _BIT_PACKED = 0, 1
_HEADER_2005, _VIEW_HEADER_2005 = 32, 14
_PRODUCT_BYTES = 4
"""What ANSI 381 adds to the header of 2005."""


def parse(data: bytes) -> Iterator[ImagePart]:
    cursor = Cursor(data, _RECORD, len(SIGNATURE))
    version = cursor.take(4)
    if version not in (b"010\0", b"020\0"):
        raise UnreadableError(f"Finger image records of version {version!r} are not read.", reason="unsupported")
    if _is_ansi(data):
        return _views_2005(Cursor(data, "ANSI 381 record", cursor.at), _PRODUCT_BYTES)
    return _views_2005(cursor) if version == b"010\0" else _views_2011(cursor)


def _is_ansi(data: bytes) -> bool:
    """Whether a record is ANSI 381, which has ISO's signature and versions: its views end where it says it does."""
    length, at = int.from_bytes(data[8:14], "big"), _HEADER_2005 + _PRODUCT_BYTES
    for _ in range(MOST_PARTS_A_FILE):
        size = int.from_bytes(data[at : at + 4], "big")
        at += size
        if size <= _VIEW_HEADER_2005 or at >= length:
            return size > _VIEW_HEADER_2005 and at == length
    return False


def _views_2005(cursor: Cursor, product_bytes: int = 0) -> Iterator[ImagePart]:
    length, units, across, down, depth, compression = cursor.numbers(f"2xI{product_bytes + 5}xB4xHHBB2x")
    while cursor.at < length:
        size, position, impression, width, height = cursor.numbers("IB3xBHHx")
        layout = _layout(compression, width, height, depth)
        image = cursor.take(size - _VIEW_HEADER_2005)
        yield ImagePart(image, position, declared_resolution(units, across, down), layout, impression)


def _views_2011(cursor: Cursor) -> Iterator[ImagePart]:
    count, certified = cursor.numbers("4xHBx")
    for _ in range(count):
        view = cursor.representation(bool(certified))
        position, units, across, down, depth, compression = view.numbers("BxB4xHHBB")
        impression, width, height, size = view.numbers("BHHI")
        layout = _layout(compression, width, height, depth)
        yield ImagePart(view.take(size), position, declared_resolution(units, across, down), layout, impression)


def _layout(compression: int, width: int, height: int, depth: int) -> RawLayout | None:
    """The layout of raw pixels.

    None for a compressed image, whose first bytes tell its format better than the record.
    """
    if compression == _UNPACKED:
        return RawLayout(width, height, (depth + 7) // 8 * 8)
    return RawLayout(width, height, depth) if compression == _BIT_PACKED else None
