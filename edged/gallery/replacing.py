"""Replaces a whole gallery, all or nothing: a restore, a migration or a change of key builds the new one beside it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edged.api.durable import publish, sync
from edged.gallery import files, locks

UNFINISHED = ".unfinished"
JOURNAL = "journal.db"


@contextmanager
def staging(destination: Path) -> Iterator[Path]:
    """A folder to build a gallery in, which gets the name `destination` once it is whole and synced."""
    folder = destination.with_name(destination.name + UNFINISHED)
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(0o700)
    try:
        (folder / files.SEGMENTS).mkdir(0o700)
        yield folder
        for extra in (locks.OWNER, locks.WRITING, files.RESERVE):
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
    unfinished = folder / (files.RESTORED + UNFINISHED)
    if unfinished.exists():
        shutil.rmtree(unfinished)
    if not restored.exists():
        return
    with locks.writing(folder):
        # The root is last: whatever else has been moved, an older edged then finishes the move and sees its format.
        for new in sorted(restored.iterdir(), key=lambda path: path.name == files.ROOT):
            if (folder / new.name).is_dir():
                shutil.rmtree(folder / new.name)
            if new.name == JOURNAL:  # SQLite would apply the old journal's log to the new one
                for ending in ("-wal", "-shm"):
                    (folder / f"{JOURNAL}{ending}").unlink(missing_ok=True)
                sync(folder)
            publish(new, folder / new.name)
        restored.rmdir()
        sync(folder)
