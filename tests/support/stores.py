"""Helpers for tests that use a Gallery with no service around it."""

import functools
import hashlib
import os
import shutil
import tarfile
from contextlib import closing, contextmanager
from pathlib import Path

import lmdb

from edged.core import record
from edged.extraction.extractor import describe, extract
from edged.extraction.model import Model
from edged.gallery import files
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.person import Person, new_id
from edged.gallery.sealing import Seal
from edged.gallery.segment import segment_of
from edged.gallery.stored import Stored
from edged.gallery.tables import key_of
from edged.index.columns import Columns
from edged.synthetic import Finger


def opened(folder, model=None, **options):
    return closing(Gallery(folder, model or Model.default(), **options))


def commit(gallery, change):
    with gallery.transaction() as transaction:
        return transaction.commit(change)


@functools.cache
def template(seed):
    return record.rounded(extract(Finger(seed).impression(0), Model.default()))


@functools.cache
def _indexed(seed, finger, basis):
    description = describe(template(seed), basis.model)
    return record.pack(template(seed), description), basis.columns(template(seed), description, finger)


def prints_for(gallery, person_id, fingers=(1,), seed=1):
    """The fields of a Change. Each print has a digest of its own, by which a test can know it."""
    made = [_indexed(seed, finger, gallery.snapshot.basis) for finger in fingers]
    prints = [
        Stored(person_id, finger, 0, 50, f"digest-{new_id()}", packed, "test", 0)
        for finger, (packed, _) in zip(fingers, made, strict=True)
    ]
    return {"prints": prints, "columns": Columns.joined([row for _, row in made])}


def enrol(gallery, name, fingers=(1,), seed=1, events=(), **fields):
    person = Person(new_id(), name, **fields)
    commit(gallery, Change(people=[person], events=events, **prints_for(gallery, person.id, fingers, seed)))
    return gallery.person(person.id)


def everything(gallery):
    """Each name's record and prints."""
    return {person.name: (person, gallery.prints_of(person.id)[0]) for person in gallery.people()}


def unpack_fixture(name, folder):
    with tarfile.open(Path(__file__).parents[1] / f"fixtures/{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "gallery"


def make_transparent(monkeypatch):
    """Seals then hide nothing, so that a test can look for what should have been erased."""

    def close(self, value, place):
        return hashlib.blake2b(place + value, digest_size=28).digest() + value

    def open_(self, sealed, place):
        return sealed[28:] if sealed and close(self, sealed[28:], place) == sealed else None

    monkeypatch.setattr(Seal, "close", close)
    monkeypatch.setattr(Seal, "open", open_)


def flip(path, place, bit=0):
    with path.open("r+b") as file:
        byte = os.pread(file.fileno(), 1, place)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 1 << bit]), place)


def stored_value(path, table, key):
    with lmdb.open(str(path), subdir=False, lock=False, readonly=True, max_dbs=8) as database:
        opened_table = database.open_db(table, create=False)
        with database.begin() as reading:
            return reading.get(key, db=opened_table)


def damage_print(folder, print_id):
    path = files.segment_path(folder, segment_of(print_id))
    flip(path, path.read_bytes().index(stored_value(path, b"prints", key_of(print_id) + b"\0")) + 500)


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
