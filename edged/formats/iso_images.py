"""Reads ISO/IEC 19794-4 finger image records, of 2005 and 2011."""

from collections.abc import Iterator

from edged.api.errors import UnreadableError
from edged.formats.cursor import Cursor
from edged.formats.parts import ImagePart, RawLayout, declared_resolution

SIGNATURE = b"FIR\0"
_RECORD = "ISO 19794-4 record"
_UNPACKED, _BIT_PACKED = 0, 1
_VIEW_HEADER_2005 = 14


def parse(data: bytes) -> Iterator[ImagePart]:
    cursor = Cursor(data, _RECORD, len(SIGNATURE))
    match cursor.take(4):
        case b"010\0":
            return _views_2005(cursor)
        case b"020\0":
            return _views_2011(cursor)
        case version:
            raise UnreadableError(f"Finger image records of version {version!r} are not read.", reason="unsupported")


def _views_2005(cursor: Cursor) -> Iterator[ImagePart]:
    length, units, across, down, depth, compression = cursor.numbers("2xI5xB4xHHBB2x")
    while cursor.at < length:
        size, position, width, height = cursor.numbers("IB4xHHx")
        layout = _layout(compression, width, height, depth)
        image = cursor.take(size - _VIEW_HEADER_2005)
        yield ImagePart(image, position, declared_resolution(units, across, down), layout)


def _views_2011(cursor: Cursor) -> Iterator[ImagePart]:
    count, certified = cursor.numbers("4xHBx")
    for _ in range(count):
        view = cursor.representation(bool(certified))
        position, units, across, down, depth, compression, width, height, size = view.numbers("BxB4xHHBBxHHI")
        layout = _layout(compression, width, height, depth)
        yield ImagePart(view.take(size), position, declared_resolution(units, across, down), layout)


def _layout(compression: int, width: int, height: int, depth: int) -> RawLayout | None:
    """None for a compressed image, whose own first bytes tell its format more reliably than the record does."""
    if compression == _UNPACKED:
        return RawLayout(width, height, (depth + 7) // 8 * 8)
    return RawLayout(width, height, depth) if compression == _BIT_PACKED else None
