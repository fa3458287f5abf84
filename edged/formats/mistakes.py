"""Names what was sent in place of a print, and what to send."""

import re

from edged.api.errors import UnreadableError
from edged.formats.images.layouts import best_fit
from edged.formats.standards.cards import ISO_39794

SENSOR_BUFFERS = {
    36_864: "256x288 at 4 bits or 192x192 at 8",
    73_728: "256x288 at 8 bits",
    18_432: "192x192 at 4 bits",
    25_600: "160x160 at 8 bits",
    92_160: "256x360 at 8 bits",
}
"""What the common hobby and embedded sensors send."""
SMALLEST_TEMPLATE, LARGEST_TEMPLATE = 64, 8192
"""Range of the sizes of vendors' templates, in bytes. The pixels of a usable print take more."""

_READABLE = "PNG, BMP, TIFF, JPEG, JPEG 2000, PGM, WSQ, an ISO 19794, ANSI or NIST record, a card's object, or xyt"
_EXAMINED_BYTES = 4096
_MOST_RAW_BYTES = 2**23
_FLAT_LEVELS = 8
"""Number of byte values up to which data is an image's blank margin, even if they happen to be letters."""
_PROSE = re.compile(rb"[ -~\s]*")
_PACKET = re.compile(rb"\xef\x01.{4}[\x02\x07\x08][\x00\x01]", re.DOTALL)
_TEXT_CODES = {
    "hexadecimal": re.compile(rb"[\s\"']*(?:(?:0x)?[0-9A-Fa-f]{2}[\s,]*){16,}[0-9A-Fa-fx\s\"']{0,3}"),
    "base64": re.compile(rb"(?:b?[\"'])?(?:data:[\w/+.-]*;base64,)?[\w+/\r\n-]{32,}={0,2}[\s\"']*"),
}
_OTHER_FORMATS = {
    "an ISO/IEC 39794 record": ISO_39794,
    "a GIF image": rb"GIF8",
    "a WebP image": rb"RIFF....WEBP",
    "a HEIC or AVIF image": rb"....ftyp",
    "a PDF document": rb"%PDF",
    "a ZIP archive": rb"PK\x03\x04",
    "compressed with gzip": rb"\x1f\x8b\x08",
    "XML or HTML": rb"(\xef\xbb\xbf)?\s*<[?!A-Za-z][\w :=\"'.-]{3}",
    "JSON": rb"\s*\[?\s*\{\s*\"",
}


def diagnose(data: bytes, width: int | None = None, height: int | None = None) -> UnreadableError:
    """The error for `data`, which is in no format that is read and does not fill the size, if one was given."""
    start = data[:_EXAMINED_BYTES]
    if not data:
        return UnreadableError("The print is empty.", reason="empty")
    if _PACKET.match(start) or len(_PACKET.findall(start)) > 1:
        return UnreadableError(
            "This is a sensor's serial dump with its EF01 packet headers left in: "
            "drop the first 9 and last 2 bytes of each data packet, and send the rest with a width and height.",
            reason="packet_headers",
        )
    for code, pattern in _TEXT_CODES.items():
        if len(set(start)) > _FLAT_LEVELS and pattern.fullmatch(start):
            return UnreadableError(f"This is {code} text: decode it, and send the bytes.", reason=code)
    if width and height:
        return UnreadableError(
            f"{len(data):,} bytes are not {width}x{height} pixels, which take {width * height:,} at 8 bits "
            f"or {(width * height + 1) // 2:,} at 4.{_likely_size(data)}",
            reason="raw_length",
        )
    for name, signature in _OTHER_FORMATS.items():
        if re.match(signature, start, re.DOTALL):
            return UnreadableError(f"This is {name}, which is not read. Send {_READABLE}.", reason="unsupported")
    if len(data) < SMALLEST_TEMPLATE or (b" " in start and _PROSE.fullmatch(start)):
        return UnreadableError(f"This is not a print. Send the contents of {_READABLE}.", reason="unsupported")
    if len(data) < LARGEST_TEMPLATE:
        return UnreadableError(
            f"These {len(data):,} bytes are in no standard format, and may be a vendor's proprietary template: "
            "have the device give an image, or an ISO 19794-2 or ANSI 378 record.",
            reason="proprietary_template",
        )
    return UnreadableError(
        f"These {len(data):,} bytes are not {_READABLE}. Raw pixels need a width and a height.{_likely_size(data)}",
        reason="raw_size_missing",
    )


def _likely_size(data: bytes) -> str:
    if len(data) <= _MOST_RAW_BYTES and (fit := best_fit(data)):
        return f" {fit.advice(len(data))}"
    return f" That length fits {SENSOR_BUFFERS[len(data)]}." if len(data) in SENSOR_BUFFERS else ""
