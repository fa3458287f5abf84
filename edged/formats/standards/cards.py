"""Takes the records out of a PIV card's fingerprint object, and of a passport's DG3. No signature is checked."""

import re
from collections.abc import Iterator
from itertools import islice

from asn1crypto import parser

from edged.api.errors import UnreadableError
from edged.api.files import at_most
from edged.formats.limits import MOST_PRINTS_A_FILE
from edged.formats.standards.cursor import Cursor, damaged

_LENGTH = rb"(?:[\0-\x7f]|\x81.|\x82..|\x83...|\x84....)"
_ELEMENT = re.compile(
    rb"(?:[\x1f\x3f\x5f\x7f\x9f\xbf\xdf\xff][\0-\x7f]|[^\x1f\x3f\x5f\x7f\x9f\xbf\xdf\xff])" + _LENGTH, re.DOTALL
)
"""A BER element's tag and definite length. Tags have at most two bytes: the library takes quadratic time over more."""
_PIV = re.compile(
    rb"(?:\x53%b)?(?:\xbc%b)?(?=\x03[\0\x0d\x0f]\0.{5}\0\x1b[\x02\x04\x05]\x01)" % (_LENGTH, _LENGTH), re.DOTALL
)
"""The card's answer, the object in it, or only the object's CBEFF header, which names an INCITS format."""
_DATA_GROUP = re.compile(rb"[\x63\x75\x76]%b(?=\x7f\x61)" % _LENGTH, re.DOTALL)
ISO_39794 = rb"[\x62-\x66]%b\xa0.\x80\x01.\x81\x02" % _LENGTH
"""The tag of the modality, and then the version block."""

_PIV_HEADER_BYTES = 88
_ENCRYPTED = 0x0F
_GROUP, _TEMPLATE, _HEADER, _SUBTYPE, _BLOCK = b"\x7f\x61", b"\x7f\x60", b"\xa1", b"\x82", b"\x5f\x2e"
_PASSPORT = "passport's data group"


def is_card(data: bytes) -> bool:
    return bool(_PIV.match(data) or _DATA_GROUP.match(data))


def records(data: bytes) -> list[tuple[bytes, int]]:
    """Each record, with the finger position that the card gives it, or 0."""
    if start := _PIV.match(data):
        cursor = Cursor(data, "PIV fingerprint object", start.end())
        security, length = cursor.numbers(f"xBI{_PIV_HEADER_BYTES - 6}x")
        if security == _ENCRYPTED:
            raise UnreadableError("The PIV object is encrypted, and is not read.", reason="unsupported")
        return [(cursor.take(length), 0)]
    group = _first(_first(data, data[:1]), _GROUP)
    templates = [contents for tag, contents in _few(group) if tag == _TEMPLATE]
    return [_passport_record(dict(_few(template))) for template in templates]


def _passport_record(template: dict[bytes, bytes]) -> tuple[bytes, int]:
    if _BLOCK not in template:
        raise UnreadableError(
            "The passport's prints are enciphered or in ISO/IEC 39794, and are not read.", reason="unsupported"
        )
    subtype = int.from_bytes(dict(_few(template.get(_HEADER, b""))).get(_SUBTYPE, b"")[:1], "big")
    digit, side = divmod(subtype, 4)
    return template[_BLOCK], 5 * (side - 1) + digit if side in (1, 2) and 1 <= digit <= 5 else 0


def _first(data: bytes, tag: bytes) -> bytes:
    found, contents = next(_elements(data), (None, b""))
    if found != tag:
        raise damaged(_PASSPORT, "it holds no group of templates")
    return contents


def _few(data: bytes) -> list[tuple[bytes, bytes]]:
    elements = list(islice(_elements(data), MOST_PRINTS_A_FILE + 2))
    at_most(MOST_PRINTS_A_FILE, len(elements) - 1, "or more templates", "prints")
    return elements


def _elements(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The tag and contents of each BER-TLV element."""
    while data:
        try:
            if not _ELEMENT.match(data):
                raise ValueError
            _, _, number, header, contents, _ = parser.parse(data)
        except ValueError as error:
            raise damaged(_PASSPORT, "it is cut off, or a length in it is wrong") from error
        yield header[: 1 + (number > 30)], contents
        data = data[len(header) + len(contents) :]
