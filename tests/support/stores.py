"""Helpers for tests that use a Gallery with no service around it."""

import functools
import os
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from edged.core import packing
from edged.core.cipher import decrypt
from edged.extraction.extractor import describe, extract
from edged.extraction.model import Model
from edged.gallery import files, projections
from edged.gallery.change import Change
from edged.gallery.folder import secret_of
from edged.gallery.gallery import Gallery
from edged.gallery.record import Record, new_id
from edged.gallery.store import prints, records, schema
from edged.gallery.stored_print import StoredPrint
from edged.index.columns import Columns
from edged.synthetic import Finger


def opened(folder, model=None, **options):
    return closing(Gallery(folder, model or Model.default(), **options))


def commit(gallery, change):
    with gallery.transaction() as transaction:
        return transaction.commit(change)


@functools.cache
def template(seed):
    return packing.rounded(extract(Finger(seed).impression(0), Model.default()))


@functools.cache
def _indexed(seed, finger, basis):
    description = describe(template(seed), basis.model)
    return packing.pack(template(seed), description), basis.columns(template(seed), description, finger)


def prints_for(gallery, person_id, fingers=(1,), seed=1):
    """The fields of a Change. Each print has a digest of its own, by which a test can know it."""
    made = [_indexed(seed, finger, gallery.snapshot.basis) for finger in fingers]
    new = [
        StoredPrint(person_id, finger, 0, 50, f"digest-{new_id()}", packed, "test", 0)
        for finger, (packed, _) in zip(fingers, made, strict=True)
    ]
    return {"prints": new, "columns": Columns.joined([row for _, row in made])}


def enrol(gallery, name, fingers=(1,), seed=1, events=(), **fields):
    person = Record(new_id(), name, **fields)
    commit(gallery, Change(records=[person], events=events, **prints_for(gallery, person.id, fingers, seed)))
    return gallery.record(person.id)


def everything(gallery):
    """Each name's record and prints."""
    return {person.name: (person, gallery.prints_of(person.id)[0]) for person in gallery.records()}


def unpack_fixture(name, folder):
    with tarfile.open(Path(__file__).parents[1] / f"fixtures/{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "gallery"


def connected(folder, key=None):
    return closing(schema.connect(folder / files.DATABASE, secret_of(folder, key)))


def left_on_disk(folder, key=None):
    """All that the gallery's key opens of a folder's files: every page, used or not, and the projections.

    The pages are read with SQLite's log and without it. Another process copies them, which leaves our locks alone.
    """
    found = b""
    for with_log in (True, False):
        with tempfile.TemporaryDirectory() as scratch:
            names = [files.DATABASE, *files.HEADERS, files.PROJECTIONS, *[f"{files.DATABASE}-wal"] * with_log]
            subprocess.run(["cp", *(path for name in names if (path := folder / name).exists()), scratch], check=True)
            with connected(Path(scratch), key) as database:
                found += database.serialize("main")
                keys, stamp = prints.block_keys(database), schema.State.read(database).stamp
            with projections.open_file(Path(scratch, files.PROJECTIONS)) as blocks, blocks.begin() as reading:
                for block, own in keys.items():
                    found += decrypt(own, reading.get(b"block %d" % block), f"block {block} {stamp}".encode()) or b""
    return found


def template_key(folder, name, key=None):
    """The key under which a subject's first print is stored."""
    with connected(folder, key) as database:
        print_id = prints.ids_of(database, records.named(database, name).id)[0]
        return schema.value_of(database, "templates", print_id)[-32:]


def flip(path, place, bit=0):
    with path.open("r+b") as file:
        byte = os.pread(file.fileno(), 1, place)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 1 << bit]), place)


def damage_print(folder, *names, key=None):
    """Flips a bit in a page that only the first print of each subject has. The gallery has no damage yet."""
    needles = [template_key(folder, name, key) for name in names]
    with connected(folder, key) as database:
        database.wal_checkpoint("main", apsw.SQLITE_CHECKPOINT_TRUNCATE)
        pages = database.serialize("main")
    for needle in needles:
        damage_page(folder, pages.index(needle) // schema.PAGE_BYTES + 1)


def pages_of(folder, table, key=None):
    """The numbers of a table's or an index's leaves, in order."""
    with connected(folder, key) as database:
        query = "SELECT pageno FROM dbstat WHERE name = ? AND pagetype = 'leaf' ORDER BY path"
        return [page for (page,) in database.execute(query, (table,))]


def damage_page(folder, page):
    flip(folder / files.DATABASE, (page - 1) * schema.PAGE_BYTES + 500)


@contextmanager
def moments(folder, monkeypatch):
    """Collects copies of the folder as a kill would leave it: before each step that changes its list of files."""
    copies, seen = [], set()

    def look():
        state = frozenset((str(path), path.stat().st_ino) for path in folder.rglob("*"))
        if state not in seen:
            seen.add(state)
            copy = folder.with_name(f"{folder.name}-moment-{len(copies)}")
            copies.append(shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("reserve")))

    def watched(real):
        def step(*arguments, **options):
            look()
            return real(*arguments, **options)

        return step

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink", "rmdir"):
            patch.setattr(os, name, watched(getattr(os, name)))
        yield copies
    look()
