"""Writes a new gallery.db from nothing, for a first start, a conversion or a copy."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edged.core import sqlite
from edged.gallery import files, projections
from edged.gallery.store import header, schema
from edged.gallery.store.keyring import Keyring
from edged.gallery.store.schema import Database, State

CACHE_KB = 32_768
"""Enough for the indexes of a million subjects, which grow in no order."""


def new_database(path: Path, secret: bytes) -> Database:
    """With empty tables. Nothing is journalled or synced, so the file is of use only once it is complete."""
    sqlite.create(path)
    database = sqlite.connect(path, schema.key_of(secret))
    settings = {"page_size": schema.PAGE_BYTES, "journal_mode": "off", "synchronous": "off", "cache_size": -CACHE_KB}
    try:
        for name, value in {**settings, "secure_delete": True}.items():
            database.pragma(name, value)
        database.execute(schema.SCHEMA)
    except BaseException:
        database.close(True)
        raise
    return database


@contextmanager
def new_gallery(folder: Path, keyring: Keyring) -> Iterator[Database]:
    """For a staged folder. The caller fills the tables, the state among them.

    One that will be served gets a write-ahead log now, since its owner could not begin one while a backup is reading.
    """
    with files.storage_errors(folder):
        with closing(new_database(folder / files.DATABASE, keyring.secret)) as database:
            database.execute("BEGIN")
            yield database
            database.execute("COMMIT")
            header.write(folder, keyring, State.read(database))
            if folder.stem == files.RESTORED:
                database.pragma("journal_mode", "wal")
        projections.begin_again(folder)
