"""Room on the disk that is held back, so that people can be removed and erased when it is full."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from edged.api.durable import sync
from edged.api.errors import StorageError
from edged.gallery import files

EXTRA = 2**21
"""Beyond the largest segment: room to write down removals."""
STEP = 2**17
"""The reserve is taken in steps, so that a nearly full disk still yields what it has."""


class Reserve:
    def __init__(self, folder: Path, largest: Callable[[], int]) -> None:
        self._path = folder / files.RESERVE
        self._largest = largest

    def keep(self) -> None:
        """Holds enough of the disk to rewrite any segment. Without that, nothing more is enrolled."""
        wanted = (self._largest() // EXTRA + 2) * EXTRA
        with files.storage_errors(self._path):
            held = self._path.stat().st_size if self._path.exists() else 0
            for size in range(held, wanted, STEP):
                files.allocate(self._path, size + STEP)

    def even_if_full(self, write: Callable[[], None]) -> None:
        try:
            write()
        except StorageError as error:
            if error.reason != "disk_full":
                raise
            with files.storage_errors(self._path), files.private_file(self._path) as reserve:
                reserve.truncate(0)
                sync(self._path)
            try:
                write()
            finally:
                with suppress(StorageError):
                    self.keep()
