"""Locks between processes: who owns a gallery, and whose turn it is to write a backup."""

import fcntl
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from edged.api.errors import StorageError
from edged.gallery import files

OWNER = "lock"

_held: weakref.WeakSet[BinaryIO] = weakref.WeakSet()


@contextmanager
def own(folder: Path) -> Iterator[None]:
    """Held by the one process that may change the gallery. Dying lets it go."""
    with files.private_file(folder / OWNER) as file:
        _held.add(file)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"Another process is using the gallery in {folder}. Stop its daemon, or let its command finish."
            raise StorageError(message, reason="locked") from None
        try:
            yield
        finally:
            if not file.closed:  # a forked child shares the lock until it has closed its copy
                fcntl.flock(file, fcntl.LOCK_UN)


@contextmanager
def in_turn(folder: Path) -> Iterator[None]:
    """Waits for whoever else is writing backups into the folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _leave_to_parent() -> None:
    for file in list(_held):
        file.close()


os.register_at_fork(after_in_child=_leave_to_parent)
