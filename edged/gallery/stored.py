"""A print as the gallery holds it, with its record compressed by about a quarter and nothing lost."""

import threading
from typing import NamedTuple

import msgpack
import numpy as np
import zstandard

from edged.core.kernels import kernel
from edged.core.record import CONFIDENCE, ORIENTATION, PERIOD, PHASE, Bytes, bounds
from edged.formats.impressions import UNKNOWN

_SMOOTH = (ORIENTATION, PERIOD, CONFIDENCE)
"""These change little from one cell to the next, and a phase by any amount."""


class Stored(NamedTuple):
    owner: int
    finger: int
    group: int
    quality: int
    digest: str
    record: bytes
    extractor: str = ""
    """The name of what made the template from an image."""
    impression: int = UNKNOWN
    """ISO's impression type."""

    @classmethod
    def from_bytes(cls, data: bytes) -> "Stored":
        owner, finger, group, quality, digest, parts, extractor, impression = msgpack.unpackb(data)
        head, descriptors, mask, phases, steps = parts
        cells = _cells(np.frombuffer(phases, np.uint8), np.frombuffer(_zstd.expand(steps), np.uint8))
        record = b"".join((head, _zstd.expand(descriptors), mask, cells.data))
        return cls(owner, finger, group, quality, digest, record, extractor, impression)

    def to_bytes(self) -> bytes:
        record = self.record
        descriptors_at, mask_at, cells_at = bounds(record)
        cells = np.frombuffer(record, np.uint8, offset=cells_at).reshape(-1, 4).T
        steps = np.diff(cells[list(_SMOOTH)], prepend=np.uint8(0))
        parts = (
            record[:descriptors_at],
            _zstd.shrink(record[descriptors_at:mask_at]),
            record[mask_at:cells_at],
            cells[PHASE].tobytes(),
            _zstd.shrink(steps.tobytes()),
        )
        return bytes(msgpack.packb((*self[:5], parts, *self[6:])))


@kernel
def _cells(phases: Bytes, steps: Bytes) -> Bytes:
    count = min(len(phases), len(steps) // len(_SMOOTH))
    cells = np.empty((count, 4), np.uint8)
    orientation = period = confidence = 0
    for cell in range(count):
        orientation += steps[cell]
        period += steps[count + cell]
        confidence += steps[2 * count + cell]
        cells[cell, ORIENTATION], cells[cell, PERIOD], cells[cell, CONFIDENCE] = orientation, period, confidence
        cells[cell, PHASE] = phases[cell]
    return cells.reshape(-1)


class _Zstd(threading.local):
    """A context serves one thread, and takes longer to make than to use."""

    def __init__(self) -> None:
        self.shrink = zstandard.ZstdCompressor(level=1).compress
        self.expand = zstandard.ZstdDecompressor().decompress


_zstd = _Zstd()
