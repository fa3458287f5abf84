"""Who may change a gallery's files, and when others may read them."""

import fcntl
import os
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from edged.api.errors import BusyError, StorageError
from edged.gallery import files

OWNER = "lock"
WRITING = "writing"
LOCK_SECONDS = 10
"""How long a write waits for a backup or check to let go of the files. They hold them for one segment at a time."""
BRIEF_SECONDS = 0.02

_held: weakref.WeakSet[BinaryIO] = weakref.WeakSet()


@contextmanager
def own(folder: Path) -> Iterator[bool]:
    """Held by the one process that may change the gallery. Dying lets it go, and the next owner is told so."""
    with _lockable(files.private_file(folder / OWNER)) as file:
        if not _try_lock(file.fileno()):
            message = f"Another process is using the gallery in {folder}. Stop its daemon, or let its command finish."
            raise StorageError(message, reason="locked")
        crashed = os.fstat(file.fileno()).st_size > 0
        file.truncate(1)  # a length needs no room on the disk
        try:
            yield crashed
        finally:
            if not file.closed:
                file.truncate(0)


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Held by the owner for each change to a file, to keep out those who hold `at_rest`."""
    deadline = time.monotonic() + LOCK_SECONDS
    with _lockable(files.private_file(folder / WRITING)) as file:
        while not _try_lock(file.fileno()):
            if time.monotonic() > deadline:
                raise BusyError("A backup or check holds the gallery's files.", reason="backup", retry_after_ms=1000)
            time.sleep(0.001)
        yield


@contextmanager
def at_rest(folder: Path) -> Iterator[None]:
    """While this is held no file changes, so any process may read them. A backup has no such lock, nor any writer."""
    if not (folder / WRITING).exists():
        yield
        return
    with _lockable((folder / WRITING).open("rb", buffering=0)) as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        start = time.monotonic()
        yield
    # flock has no queue, so a reader that came straight back would keep a waiting change out.
    if (held := time.monotonic() - start) > BRIEF_SECONDS:
        time.sleep(min(held / 10, 0.1))


@contextmanager
def in_turn(folder: Path) -> Iterator[None]:
    """Waits for whoever else is writing backups into the folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


@contextmanager
def _lockable(file: BinaryIO) -> Iterator[BinaryIO]:
    """A forked child shares the lock until it has closed its copy, so closing ours would not be enough."""
    _held.add(file)
    with file:
        try:
            yield file
        finally:
            if not file.closed:
                fcntl.flock(file, fcntl.LOCK_UN)


def _leave_to_parent() -> None:
    for file in list(_held):
        file.close()


os.register_at_fork(after_in_child=_leave_to_parent)
