"""Room on the disk that is held back, so that people can be removed and erased when it is full."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from edged.api.durable import sync
from edged.api.errors import StorageError
from edged.gallery import files

LEAST_BYTES = 2**22
"""Room for SQLite's log of some hundred removals, and for its index of that log."""
URGENT_BYTES = 3 * 2**20
"""The part that only removals, suspensions and erasure may use."""
STEP = 2**17
"""The reserve is taken in steps, so that a nearly full disk still yields what it has."""

Result = TypeVar("Result")


class Reserve:
    def __init__(self, folder: Path) -> None:
        self._path = folder / files.RESERVE

    def keep(self, more: int = 0) -> None:
        """Holds LEAST_BYTES and so many `more`, in real blocks."""
        with files.storage_errors(self._path), files.private_file(self._path) as file:
            for size in range(os.fstat(file.fileno()).st_size, LEAST_BYTES + more, STEP):
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), size, STEP)
                else:
                    os.pwrite(file.fileno(), bytes(STEP), size)

    def even_if_full(self, write: Callable[[], Result], keeping: int = 0) -> Result:
        try:
            return write()
        except StorageError as error:
            if error.reason != "disk_full":
                raise
        with files.storage_errors(self._path), files.private_file(self._path) as reserve:
            reserve.truncate(min(keeping, os.fstat(reserve.fileno()).st_size))
            sync(self._path)
        try:
            return write()
        finally:
            with suppress(StorageError):
                self.keep()
