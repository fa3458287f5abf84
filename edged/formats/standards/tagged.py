"""The tagged fields of an ANSI/NIST-ITL record."""

import re

from edged.formats.standards.cursor import damaged
from edged.formats.standards.impressions import UNKNOWN
from edged.formats.standards.positions import FINGERS

TRANSACTION = "ANSI/NIST-ITL file"
FIELD_END, SUBFIELD_END, ITEM_END = b"\x1d", b"\x1e", b"\x1f"
IMAGE = 999
_IMPRESSION = 3
_TAG = re.compile(rb"\d{1,2}\.(\d{1,9}):")
_NUMBER = re.compile(rb"\d{1,9}(\.\d{1,9})?")


class Fields(dict[int, bytes]):
    """A record's fields by number. The image comes last and may hold any byte, separators too."""

    def __init__(self, record: bytes) -> None:
        at = 0
        for _ in range(IMAGE):
            tag = _TAG.match(record, at)
            if tag is None:
                break
            end = -1 if int(tag[1]) == IMAGE else record.find(FIELD_END, at)
            self[int(tag[1])] = record[tag.end() : end if end >= 0 else None]
            if end < 0:
                return
            at = end + 1
        raise damaged(TRANSACTION, "a field has no tag")

    def whole(self, field: int) -> int:
        return int(number(self.get(field, b"")))

    def position(self, field: int) -> int:
        """Unknown, if the field lists several fingers that it may be."""
        position = self.whole(field)
        return 0 if position < len(FINGERS) and SUBFIELD_END in self.get(field, b"") else position

    @property
    def impression(self) -> int:
        code = self.whole(_IMPRESSION)
        return code if self.get(_IMPRESSION) and code < 100 else UNKNOWN


def number(text: bytes) -> float:
    """The number that `text` starts with, or 0."""
    found = _NUMBER.match(text)
    return float(found[0]) if found else 0
