"""Writes ISO/IEC 19794-2 and ANSI INCITS 378 minutiae records."""

import struct
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edged.api.errors import TooLargeError
from edged.core.template import ANGLE, CELL, DPI, KIND, QUALITY, Template, X, Y
from edged.formats.parts import INCH
from edged.formats.standards.impressions import for_record
from edged.formats.standards.minutiae_records import ANSI_STEPS, COORDINATE_BITS, ISO_STEPS, SIGNATURE

PER_CENTIMETRE = round(DPI / INCH)
UNKNOWN_VENDOR = 0x0103
"""The vendor's number for "unknown" in the register of biometric organisations. ANSI 378 requires a number."""
MOST_VIEWS_A_FINGER = 16

_UNKNOWN_TIME = b"\xff" * 9
_SIX_BYTES_AND_SKELETON_ENDINGS = 0x61
_NO_EXTENSIONS = b"\0\0"


@dataclass(frozen=True)
class _View:
    template: Template
    finger: int
    number: int
    impression: int

    @property
    def size(self) -> tuple[int, int]:
        """The image is not kept, so this is the width and height that hold all that was found in it."""
        field = self.template.field
        extent = np.rint(self.template.true_minutiae[:, [X, Y]].max(axis=0, initial=0)) + 1
        width, height = np.maximum(
            extent, np.multiply(field.period.shape[::-1], CELL / self.template.scale) if field else 0
        )
        return int(width), int(height)

    def minutiae(self, steps: int) -> bytes:
        """The minutiae's count, each one's six bytes, and an empty block of extensions."""
        minutiae = self.template.true_minutiae
        fields = np.zeros(len(minutiae), ">u2, >u2, u1, u1")
        x, y = np.rint(minutiae[:, [X, Y]]).clip(0, 2**COORDINATE_BITS - 1).T
        types = np.select([minutiae[:, KIND] > 0, minutiae[:, KIND] < 0], [1, 2])
        fields["f0"] = x + (types << COORDINATE_BITS)
        fields["f1"] = y
        fields["f2"] = np.rint(-minutiae[:, ANGLE] * steps / (2 * np.pi)) % steps
        fields["f3"] = np.rint(100 * minutiae[:, QUALITY]).clip(1, 100)
        return bytes([len(minutiae)]) + fields.tobytes() + _NO_EXTENSIONS


def write(prints: Sequence[tuple[int, Template, int]], edition: str) -> bytes:
    """One record with a view for each finger position, template and impression type.

    `edition` is a key of EDITIONS.
    """
    seen: Counter[int] = Counter()
    views = []
    for finger, template, impression in sorted(prints, key=lambda print_: print_[0]):
        views.append(_View(template, finger, seen[finger], impression))
        seen[finger] += 1
    if max(seen.values()) > MOST_VIEWS_A_FINGER:
        raise TooLargeError(f"One record holds at most {MOST_VIEWS_A_FINGER} views of a finger.", reason="prints")
    return EDITIONS[edition](views)


def _iso_2005(views: list[_View]) -> bytes:
    return _record(b" 20\0", "I", _views_of_one_size(views, ISO_STEPS))


def _ansi_2004(views: list[_View]) -> bytes:
    body = struct.pack(">H2x", UNKNOWN_VENDOR) + _views_of_one_size(views, ANSI_STEPS)
    return _record(b" 20\0", "H" if len(body) + 10 < 2**16 else "2xI", body)


def _views_of_one_size(views: list[_View], steps: int) -> bytes:
    width, height = np.max([view.size for view in views], axis=0)
    body = struct.pack(">2x4HBx", width, height, PER_CENTIMETRE, PER_CENTIMETRE, len(views))
    for view in views:
        impression = for_record(view.impression, short=True)
        body += bytes([view.finger, view.number << 4 | impression, view.template.quality]) + view.minutiae(steps)
    return body


def _iso_2011(views: list[_View]) -> bytes:
    body = struct.pack(">Hx", len(views))
    for view in views:
        inside = _UNKNOWN_TIME + struct.pack(">5xBBH2x", 1, view.template.quality, UNKNOWN_VENDOR)
        inside += struct.pack(">BBHH", view.finger, view.number, PER_CENTIMETRE, PER_CENTIMETRE)
        inside += struct.pack(">BHH", for_record(view.impression, short=False), *view.size)
        inside += bytes([_SIX_BYTES_AND_SKELETON_ENDINGS]) + view.minutiae(ISO_STEPS)
        body += struct.pack(">I", 4 + len(inside)) + inside
    return _record(b"030\0", "I", body)


def _ansi_2009(views: list[_View]) -> bytes:
    body = struct.pack(">H5xBx", UNKNOWN_VENDOR, len(views))
    for view in views:
        impression = for_record(view.impression, short=False)
        body += struct.pack(">4BHH", view.finger, view.number, impression, view.template.quality, UNKNOWN_VENDOR, 1)
        body += struct.pack(">4H", *view.size, PER_CENTIMETRE, PER_CENTIMETRE) + view.minutiae(ANSI_STEPS)
    return _record(b"030\0", "I", body)


def _record(version: bytes, length_field: str, body: bytes) -> bytes:
    length = struct.Struct(f">{length_field}")
    return SIGNATURE + version + length.pack(len(SIGNATURE + version) + length.size + len(body)) + body


EDITIONS: dict[str, Callable[[list[_View]], bytes]] = {
    "iso2005": _iso_2005,
    "iso2011": _iso_2011,
    "ansi2004": _ansi_2004,
    "ansi2009": _ansi_2009,
}
