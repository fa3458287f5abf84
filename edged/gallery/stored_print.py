"""A print as the gallery holds it, with its template compressed by about a quarter and nothing lost."""

import threading
from typing import NamedTuple

import msgpack
import numpy as np
import zstandard

from edged.core.kernels import kernel
from edged.core.packing import CONFIDENCE, ORIENTATION, PERIOD, PHASE, Bytes, bounds
from edged.formats.standards.impressions import UNKNOWN

_SMOOTH = (ORIENTATION, PERIOD, CONFIDENCE)
"""These change little from one cell to the next, and a phase by any amount."""


class StoredPrint(NamedTuple):
    owner: int
    finger: int
    cluster: int
    quality: int
    digest: str
    template: bytes
    extractor: str = ""
    """The name of what made the template from an image."""
    impression: int = UNKNOWN
    """ISO's impression type."""

    @classmethod
    def from_bytes(cls, data: bytes) -> "StoredPrint":
        owner, finger, cluster, quality, digest, parts, extractor, impression = msgpack.unpackb(data)
        head, descriptors, mask, phases, steps = parts
        cells = _cells(np.frombuffer(phases, np.uint8), np.frombuffer(_zstd.expand(steps), np.uint8))
        template = b"".join((head, _zstd.expand(descriptors), mask, cells.data))
        return cls(owner, finger, cluster, quality, digest, template, extractor, impression)

    def to_bytes(self) -> bytes:
        template = self.template
        descriptors_at, mask_at, cells_at = bounds(template)
        cells = np.frombuffer(template, np.uint8, offset=cells_at).reshape(-1, 4).T
        steps = np.diff(cells[list(_SMOOTH)], prepend=np.uint8(0))
        parts = (
            template[:descriptors_at],
            _zstd.shrink(template[descriptors_at:mask_at]),
            template[mask_at:cells_at],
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
