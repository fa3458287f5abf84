"""Asks the kernel for a large value's pages before LMDB touches them.

A gallery may be much larger than the page cache. py-lmdb touches every page of a value before it reveals the address,
and each touch is then its own trip to the disk. But a key is revealed freely, and in LMDB 0.9 the number of the
value's first page lies just behind it. What is read here is only ever used as a hint.
"""

import ctypes
import mmap
import struct

import numpy as np

_NODE = struct.Struct("<IHH")
"""Before each key: the value's length, flags, and the key's length."""
_ON_OWN_PAGES = 0x01
PAGE_HEADER = 16

_madvise = ctypes.PyDLL(None).madvise
_madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def read_ahead(key: memoryview) -> None:
    """`key` is a cursor's, in an open read transaction with `buffers=True`."""
    address = np.frombuffer(key, np.uint8).ctypes.data
    length, flags, _ = _NODE.unpack(ctypes.string_at(address - _NODE.size, _NODE.size))
    if flags & _ON_OWN_PAGES:
        leaf = address - address % mmap.PAGESIZE
        pages_on = _page_number(address + len(key)) - _page_number(leaf)
        _madvise(leaf + pages_on * mmap.PAGESIZE, PAGE_HEADER + length, mmap.MADV_WILLNEED)


def _page_number(address: int) -> int:
    return int.from_bytes(ctypes.string_at(address, 8), "little")
