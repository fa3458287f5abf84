"""Reads the big-endian fields of the standard records."""

import struct

from edged.api.errors import UnreadableError


def damaged(record: str, fault: str) -> UnreadableError:
    return UnreadableError(f"The {record} is damaged: {fault}.", reason="damaged")


class Cursor:
    """A place in `data` that only moves forward, and never past the end. `record` names the format in errors."""

    def __init__(self, data: bytes, record: str, at: int = 0) -> None:
        self.data = data
        self.record = record
        self.at = at

    def take(self, count: int) -> bytes:
        if not 0 <= count <= len(self.data) - self.at:
            raise damaged(self.record, "it is cut off, or a length in it is wrong")
        self.at += count
        return self.data[self.at - count : self.at]

    def numbers(self, layout: str) -> tuple[int, ...]:
        """The next fields, given in the `struct` module's letters."""
        return struct.unpack(f">{layout}", self.take(struct.calcsize(f">{layout}")))

    def number(self, layout: str) -> int:
        return self.numbers(layout)[0]

    def representation(self, certified: bool) -> "Cursor":
        """Passes one representation of a 2011 ISO 19794 record, and returns a cursor on its finger position.

        Parts 2 and 4 of the standard open theirs alike: length, time, device, qualities and certificates.
        """
        inside = Cursor(self.take(self.number("I") - 4), self.record)
        inside.take(5 * inside.number("14xB"))
        if certified:
            inside.take(3 * inside.number("B"))
        return inside
