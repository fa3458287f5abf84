"""How much freed memory glibc keeps. Only edged's own processes set that, and never a program that embeds it."""

import ctypes
import functools
import platform
from collections.abc import Iterator
from contextlib import contextmanager

REUSED_BYTES = 32 * 2**20
"""Freed memory that is kept for reuse: more than one extraction's arrays, whose time fresh pages nearly double."""
FRUGAL_BYTES = 2**17
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
"""Numbers of mallopt's parameters, from glibc's malloc.h."""


@functools.lru_cache(1)
def keep_freed(size: int = REUSED_BYTES) -> None:
    """Anything larger goes back to the system when it is freed."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, size)


@contextmanager
def frugally() -> Iterator[None]:
    """Gives freed memory back while a gallery loads, whose passing arrays would leave holes of a quarter its size."""
    keep_freed(FRUGAL_BYTES)
    try:
        yield
    finally:
        keep_freed()
