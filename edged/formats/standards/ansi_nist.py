"""Reads the fingers of an ANSI/NIST-ITL transaction in the traditional encoding: records of types 4, 9 and 14."""

import re
from collections.abc import Iterator

from edged.api.files import at_most
from edged.formats.limits import MOST_PARTS_A_FILE, MOST_PRINTS_A_FILE
from edged.formats.parts import INCH, FilePart, ImagePart, OtherPart, RawLayout, Resolution, declared_resolution
from edged.formats.standards import type_9
from edged.formats.standards.cursor import Cursor, damaged
from edged.formats.standards.positions import position_name
from edged.formats.standards.tagged import IMAGE, ITEM_END, SUBFIELD_END, TRANSACTION, Fields, number

_LENGTH_FIELD = re.compile(rb"(\d{1,2})\.0{0,8}1:(\d{1,10})[\x1c\x1d]")
_BINARY_TYPES = range(3, 9)
_DESCRIPTIVE_TYPE = 2
_OTHER_TYPES = {8: "signature", 10: "photograph", 13: "latent print", 15: "palm", 17: "iris", 19: "sole"}

_CONTENTS, _TRANSMITTED_RESOLUTION = 3, 12
"""Fields of type 1."""
_WIDTH, _HEIGHT, _UNITS, _ACROSS, _DOWN, _COMPRESSION, _DEPTH, _POSITION = range(6, 14)
"""Fields of type 14."""


def is_transaction(data: bytes) -> bool:
    start = _LENGTH_FIELD.match(data)
    return start is not None and int(start[1]) == 1


def parse(data: bytes) -> Iterator[FilePart]:
    """Minutiae are used only where the file lacks the image that they were found in, which has the same IDC."""
    cursor = Cursor(data, TRANSACTION)
    header = Fields(_tagged_record(cursor))
    contents = header.get(_CONTENTS, b"")
    at_most(MOST_PARTS_A_FILE, contents.count(SUBFIELD_END), "records", "prints")
    dpi = number(header.get(_TRANSMITTED_RESOLUTION, b"")) * 10 * INCH
    pictured, minutiae = set(), []
    for entry in contents.split(SUBFIELD_END)[1:]:
        kind, _, designation = (int(number(item)) for item in entry.partition(ITEM_END))
        record = cursor.take(cursor.number("I") - 4) if kind in _BINARY_TYPES else _tagged_record(cursor)
        if kind in (4, 14):
            part = _type_4(record, (dpi, dpi)) if kind == 4 else _type_14(Fields(record))
            pictured |= {designation} if isinstance(part, ImagePart) else set()
            yield part
        elif kind == 9:
            minutiae.append((designation, record))
        elif kind != _DESCRIPTIVE_TYPE:
            yield OtherPart(f"{_OTHER_TYPES.get(kind, 'record')} (type {kind})")
    at_most(MOST_PRINTS_A_FILE, sum(each not in pictured for each, _ in minutiae), "prints in one file", "prints")
    for designation, record in minutiae:
        yield OtherPart("minutiae (type 9)") if designation in pictured else type_9.parse(Fields(record))


def _type_4(record: bytes, resolution: Resolution) -> ImagePart:
    cursor = Cursor(record, TRANSACTION)
    impression, position, alternative, width, height, compression = cursor.numbers("xBBB5xHHB")
    if position <= 10 and 0 < alternative <= 10 and alternative != position:
        position = 0
    layout = None if compression else RawLayout(width, height, 8)
    return ImagePart(record[cursor.at :], position, resolution, layout, impression)


def _type_14(fields: Fields) -> FilePart:
    if not fields.get(IMAGE):
        return OtherPart(f"{position_name(fields.whole(_POSITION))} (amputated or not printed)")
    bare = RawLayout(fields.whole(_WIDTH), fields.whole(_HEIGHT), (fields.whole(_DEPTH) + 7) // 8 * 8)
    layout = bare if fields.get(_COMPRESSION) == b"NONE" else None
    resolution = declared_resolution(*map(fields.whole, (_UNITS, _ACROSS, _DOWN)))
    return ImagePart(fields[IMAGE], fields.position(_POSITION), resolution, layout, fields.impression)


def _tagged_record(cursor: Cursor) -> bytes:
    """The next record, without the separator that ends it."""
    start = _LENGTH_FIELD.match(cursor.data, cursor.at)
    if start is None or int(start[2]) < len(start[0]):
        raise damaged(TRANSACTION, f"no record starts at byte {cursor.at:,}")
    return cursor.take(int(start[2]))[:-1]
