"""Reads the fingers of an ANSI/NIST-ITL transaction in the traditional encoding: records of types 4 and 14."""

import re
from collections.abc import Iterator

from edged.api.files import at_most
from edged.formats.cursor import Cursor, damaged
from edged.formats.limits import MOST_PARTS_A_FILE
from edged.formats.parts import INCH, ImagePart, OtherPart, Part, RawLayout, Resolution, declared_resolution
from edged.formats.positions import position_name

_RECORD = "ANSI/NIST-ITL file"
_FIELD_END, _SUBFIELD_END, _ITEM_END = b"\x1d", b"\x1e", b"\x1f"
_LENGTH_FIELD = re.compile(rb"(\d{1,2})\.0{0,8}1:(\d{1,10})[\x1c\x1d]")
_TAG = re.compile(rb"\d{1,2}\.(\d{1,9}):")
_NUMBER = re.compile(rb"\d{1,9}(\.\d{1,9})?")
_BINARY_TYPES = range(3, 9)
_DESCRIPTIVE_TYPE = 2
_OTHER_TYPES = {8: "signature", 9: "minutiae", 10: "photograph", 13: "latent print", 15: "palm", 17: "iris", 19: "sole"}

_CONTENTS, _TRANSMITTED_RESOLUTION = 3, 12
"""Fields of type 1."""
_WIDTH, _HEIGHT, _UNITS, _ACROSS, _DOWN, _COMPRESSION, _DEPTH, _POSITION, _IMAGE = *range(6, 14), 999
"""Fields of type 14."""


def is_transaction(data: bytes) -> bool:
    start = _LENGTH_FIELD.match(data)
    return start is not None and int(start[1]) == 1


def parse(data: bytes) -> Iterator[Part]:
    cursor = Cursor(data, _RECORD)
    header = _fields(_tagged_record(cursor))
    contents = header.get(_CONTENTS, b"")
    at_most(MOST_PARTS_A_FILE, contents.count(_SUBFIELD_END), "records", "prints")
    dpi = _number(header.get(_TRANSMITTED_RESOLUTION, b"")) * 10 * INCH
    for entry in contents.split(_SUBFIELD_END)[1:]:
        kind = int(_number(entry.partition(_ITEM_END)[0]))
        record = cursor.take(cursor.number("I") - 4) if kind in _BINARY_TYPES else _tagged_record(cursor)
        if kind == 4:
            yield _type_4(record, (dpi, dpi))
        elif kind == 14:
            yield _type_14(_fields(record))
        elif kind != _DESCRIPTIVE_TYPE:
            yield OtherPart(f"{_OTHER_TYPES.get(kind, 'record')} (type {kind})")


def _type_4(record: bytes, resolution: Resolution) -> ImagePart:
    cursor = Cursor(record, _RECORD)
    position, alternative, width, height, compression = cursor.numbers("2xBB5xHHB")
    if position <= 10 and 0 < alternative <= 10 and alternative != position:
        position = 0
    return ImagePart(record[cursor.at :], position, resolution, None if compression else RawLayout(width, height, 8))


def _type_14(fields: dict[int, bytes]) -> Part:
    def whole(field: int) -> int:
        return int(_number(fields.get(field, b"")))

    position = whole(_POSITION)
    if not fields.get(_IMAGE):
        return OtherPart(f"{position_name(position)} (amputated or not printed)")
    if position <= 10 and _SUBFIELD_END in fields.get(_POSITION, b""):
        position = 0
    layout = RawLayout(whole(_WIDTH), whole(_HEIGHT), (whole(_DEPTH) + 7) // 8 * 8)
    resolution = declared_resolution(whole(_UNITS), whole(_ACROSS), whole(_DOWN))
    return ImagePart(fields[_IMAGE], position, resolution, layout if fields.get(_COMPRESSION) == b"NONE" else None)


def _tagged_record(cursor: Cursor) -> bytes:
    """The next record, without the separator that ends it."""
    start = _LENGTH_FIELD.match(cursor.data, cursor.at)
    if start is None or int(start[2]) < len(start[0]):
        raise damaged(_RECORD, f"no record starts at byte {cursor.at:,}")
    return cursor.take(int(start[2]))[:-1]


def _fields(record: bytes) -> dict[int, bytes]:
    """Fields by number. The image comes last and may hold any byte, separators too."""
    fields: dict[int, bytes] = {}
    at = 0
    for _ in range(_IMAGE):
        tag = _TAG.match(record, at)
        if tag is None:
            break
        number = int(tag[1])
        end = -1 if number == _IMAGE else record.find(_FIELD_END, at)
        if end < 0:
            return fields | {number: record[tag.end() :]}
        fields[number] = record[tag.end() : end]
        at = end + 1
    raise damaged(_RECORD, "a field has no tag")


def _number(text: bytes) -> float:
    """The number that `text` starts with, or 0."""
    found = _NUMBER.match(text)
    return float(found[0]) if found else 0
