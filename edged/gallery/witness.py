"""Notes how far each segment has come. LMDB checks none of its own pages, and one flipped bit can undo a commit."""

import os
from contextlib import suppress
from pathlib import Path

from edged.api.durable import sync
from edged.gallery import files
from edged.gallery.sealing import Seal

SLOT_BYTES = 64
"""Divides a sector, so that a power cut does not tear a slot."""
_VERSION_BYTES = SLOT_BYTES - 28


class Witness:
    """A note is made after its commit, and is not synced. So it may be behind its segment, and is never ahead."""

    def __init__(self, folder: Path, seal: Seal) -> None:
        self.path = folder / files.WITNESS
        self._seal = seal

    def version(self, number: int) -> int | None:
        """0 if there is no note, and None if the note is damaged."""
        slot = b""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            slot = os.pread(file.fileno(), SLOT_BYTES, number * SLOT_BYTES)
        if not any(slot):
            return 0
        noted = self._seal.open(slot, b"witness %d" % number)
        return None if noted is None else int.from_bytes(noted, "little")

    def require(self, number: int, version: int, path: Path) -> None:
        if version < (self.version(number) or 0):
            raise files.damaged(path, "it has lost a change that was stored")

    def note(self, number: int, version: int) -> None:
        """The commit stands whether or not this succeeds."""
        slot = self._seal.close(version.to_bytes(_VERSION_BYTES, "little"), b"witness %d" % number)
        with suppress(OSError), files.private_file(self.path) as file:
            os.pwrite(file.fileno(), slot, number * SLOT_BYTES)

    def sync(self) -> None:
        with suppress(OSError):
            sync(self.path)
