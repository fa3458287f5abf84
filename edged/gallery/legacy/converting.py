"""Tells a gallery of an earlier format, and fills the tables of today's from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from edged.core.progress import Progress
from edged.gallery import files, projections
from edged.gallery.legacy import format2, old
from edged.gallery.legacy.format1 import Format1
from edged.gallery.legacy.old import OldGallery
from edged.gallery.store import prints, records
from edged.gallery.store.keyring import Keyring
from edged.gallery.store.schema import FIRST_ID, Database

LEFTOVERS = (old.SEGMENTS, old.WRITING)


def earlier_format(folder: Path) -> int | None:
    """1 or 2, if the folder has such a gallery or part of one."""
    if (folder / files.DATABASE).exists() or (folder / files.RESTORED).exists():
        return None
    if projections.is_sound(folder / old.ROOT):
        with old.opened(folder / old.ROOT) as file:
            if (stated := file.get(projections.FORMAT_KEY)) in (b"1", b"2"):
                return int(stated)
    return 2 if any((folder / old.SEGMENTS).glob("*.mdb")) else None


def keyring_of(folder: Path, key: Path | None) -> Keyring:
    """Format 1 has no key, and gets a new one each time."""
    return Keyring.new(None) if earlier_format(folder) == 1 else format2.read_root(folder, key)[0]


@contextmanager
def opened(folder: Path, key: Path | None) -> Iterator[OldGallery]:
    with old.at_rest(folder):
        yield Format1(folder) if earlier_format(folder) == 1 else format2.Format2(folder, key)


def convert(gallery: OldGallery, database: Database, progress: Progress) -> None:
    """Columns that the old gallery lacks are worked out when the new one is opened."""
    subjects = 0
    for record in gallery.records():
        records.put(database, record)
        subjects += 1
    ids = range(FIRST_ID, FIRST_ID)
    for print_id, each in enumerate(progress(gallery.prints(), gallery.print_count, "Converting"), FIRST_ID):
        ids = range(FIRST_ID, print_id + 1)
        prints.add(database, print_id, each.subject, each.finger, each.digest)
        if each.packed:
            prints.put_values(database, "templates", [(print_id, prints.value_of(each.packed))])
        if each.columns:
            prints.put_values(database, prints.columns_table(0), [(print_id, each.columns)])
    prints.renew_block_keys(database, ids)
    database.executemany("INSERT INTO fitted VALUES (?, ?)", gallery.fitted.items())
    database.executemany("INSERT INTO events VALUES (?, ?)", gallery.events.items())
    replace(gallery.state, subjects=subjects, prints=len(ids), next_print=ids.stop).write(database)
