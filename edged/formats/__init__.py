"""Bytes to images and minutiae, and back.

`read` and `Capture` load on first use, so that commands can import `edged.formats.sheets.manifest` without numpy.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edged.formats.reading import Capture, read

__all__ = ["Capture", "read"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    from edged.formats import reading

    return getattr(reading, name)
