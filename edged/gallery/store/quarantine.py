"""The prints that could not be read. They keep their place until they are removed, replaced or repaired."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from edged.gallery import files


class Quarantine:
    """Its file is only a hint of what to read again at the next start, so that an alert outlasts a restart."""

    def __init__(self, folder: Path) -> None:
        self.ids: frozenset[int] = frozenset()
        self._path = folder / files.QUARANTINE
        self._lock = threading.Lock()

    def hinted(self) -> list[int]:
        with suppress(OSError):
            return [int(word) for word in self._path.read_bytes().split() if word.isdigit() and len(word) < 19]
        return []

    def add(self, ids: Iterable[int]) -> int:
        """Returns how many are new."""
        with self._lock:
            if new := set(ids) - self.ids:
                self._save(self.ids | new)
        return len(new)

    def discard(self, ids: Iterable[int]) -> None:
        with self._lock:
            if self.ids or self._path.exists():
                self._save(self.ids.difference(ids))

    def _save(self, ids: frozenset[int]) -> None:
        self.ids = ids
        with suppress(OSError):
            self._path.unlink(missing_ok=True)
            if ids:
                with files.private_file(self._path) as file:
                    file.write(b" ".join(b"%d" % print_id for print_id in sorted(ids)))
