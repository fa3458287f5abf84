"""The journal's way into a backup, and back."""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from edged.api.errors import StorageError
from edged.gallery.history import Journalled
from edged.service.journal import queries
from edged.service.journal.database import FILE, connect, connect_to_read, storage_error


def back_up_journal(folder: Path, backup: Path) -> list[str]:
    """Returns why it was left out, if it was: a damaged journal must not cost the gallery its backup."""
    try:
        _copy(folder, backup)
    except StorageError as error:
        if error.reason != "damaged":
            raise
        (backup / FILE).unlink(missing_ok=True)
        return [f"{error.message} It is not in the backup."]
    return []


def restore_journal(backup: Path, folder: Path, new: Path) -> None:
    """The present journal knows what happened after the backup, so the backup's is taken only where there is none.

    `new` is the gallery that is about to replace the one in `folder`.
    """
    if not (backup / FILE).exists():
        return
    if (folder / FILE).exists():
        try:
            with closing(connect(folder)) as present:
                if queries.last(present):  # a new site's daemon has made an empty one
                    return
        except sqlite3.Error:
            return  # the daemon sets it aside
    for stray in folder.glob(f"{FILE}-*"):
        stray.unlink()
    (new / FILE).touch(0o600)
    shutil.copyfile(backup / FILE, new / FILE)


def journalled(folder: Path) -> Journalled:
    """What a folder's journal knows of removals and changes. A missing or damaged one knows nothing."""
    try:
        with closing(connect_to_read(folder)) as database:
            return Journalled(queries.departures(database), queries.changes(database))
    except sqlite3.Error:
        return Journalled()


def last_time(folder: Path) -> float | None:
    """Of the last event in a folder's journal."""
    with suppress(sqlite3.Error), closing(connect_to_read(folder)) as database:
        return queries.last_time(database)
    return None


def _copy(folder: Path, destination: Path) -> None:
    """Puts a folder's journal, if it has one, into another folder, as of one moment and as one file."""
    if not (folder / FILE).exists():
        return
    (destination / FILE).touch(0o600)
    try:
        with closing(connect(folder)) as source, closing(sqlite3.connect(destination / FILE)) as copy:
            source.backup(copy)
            copy.execute("DELETE FROM marks WHERE name = 'identity'")
            copy.commit()
    except sqlite3.Error as error:
        raise storage_error(error) from error
