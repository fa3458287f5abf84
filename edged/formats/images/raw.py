"""Bare pixels, from a sensor or from inside a container."""

import numpy as np

from edged.api.errors import UnreadableError
from edged.core.template import Grey
from edged.formats.images.tones import stretched
from edged.formats.limits import check_pixels
from edged.formats.parts import RawLayout


def sensor_layout(length: int, width: int, height: int) -> RawLayout | None:
    """The depth at which `length` bytes fill the size, if there is one."""
    layouts = (RawLayout(width, height, bits) for bits in (8, 4))
    return next((layout for layout in layouts if length in _lengths(layout)), None)


def unpack(data: bytes, layout: RawLayout) -> Grey:
    width, height = layout.width, layout.height
    check_pixels(width, height)
    if layout.bits not in (4, 8, 16, 24):
        raise UnreadableError(f"Uncompressed pixels of {layout.bits} bits are not read.", reason="unsupported")
    if not data or len(data) not in _lengths(layout):
        raise UnreadableError(
            f"{len(data):,} bytes are not {width}x{height} pixels of {layout.bits} bits.", reason="raw_length"
        )
    stored = np.frombuffer(data, np.uint8)
    match layout.bits:
        case 4:
            halves = np.column_stack((stored >> 4, stored & 15)).ravel() * np.uint8(17)
            stride = len(halves) // height if len(data) == (width + 1) // 2 * height else width
            return halves[: stride * height].reshape(height, stride)[:, :width]
        case 16:
            return stretched(stored.view(">u2").reshape(height, width))
        case 24:
            return np.asarray(stored.reshape(height, width, 3).mean(axis=2, dtype=np.float32), np.uint8)
    return stored.reshape(height, width)


def _lengths(layout: RawLayout) -> tuple[int, int]:
    """The pixels' length with each row starting on a byte, and unpadded. The two differ for an odd width at 4 bits."""
    row = layout.width * layout.bits
    return (row + 7) // 8 * layout.height, (row * layout.height + 7) // 8
