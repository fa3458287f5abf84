"""Replaces a whole gallery, all or nothing: a restore, a conversion or a change of key builds the new one beside it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edged.api.durable import publish, sync
from edged.gallery import files
from edged.gallery.store import locks

UNFINISHED = ".unfinished"
_OUTDATED = (files.QUARANTINE, files.FAULT, "segments", "writing")
"""What goes when a new gallery.db arrives. The last two belong to the formats before."""


@contextmanager
def staging(destination: Path) -> Iterator[Path]:
    """A folder to build a gallery in, which gets the name `destination` once it is whole and synced."""
    folder = destination.with_name(destination.name + UNFINISHED)
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(0o700)
    try:
        yield folder
        for extra in (locks.OWNER, files.RESERVE):
            (folder / extra).unlink(missing_ok=True)
        for path in (*folder.rglob("*"), folder):
            sync(path)
        publish(folder, destination)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacement(folder: Path) -> Iterator[Path]:
    """For the owner of `folder`, who has none of its files open when this ends."""
    with staging(folder / files.RESTORED) as new:
        yield new
    settle(folder)


def settle(folder: Path) -> None:
    """Moves a whole replacement into place, and deletes part of one. Every step may be repeated after a crash."""
    restored = folder / files.RESTORED
    _delete(folder / (files.RESTORED + UNFINISHED))
    if not restored.exists():
        return
    for new in sorted(restored.iterdir(), key=lambda path: (path.name != files.DATABASE, path.name)):
        logs = [f"{new.name}-wal", f"{new.name}-shm"] if new.suffix == ".db" else []
        for name in (*logs, *(_OUTDATED if new.name == files.DATABASE else ())):
            _delete(folder / name)
        sync(folder)  # or SQLite might apply an old log to the new file
        publish(new, folder / new.name)
    restored.rmdir()
    sync(folder)


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
