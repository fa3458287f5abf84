"""Helpers for tests that use a Gallery with no service around it."""

import functools
import tarfile
from contextlib import closing
from pathlib import Path

from edged.core import record
from edged.extraction.extractor import describe, extract
from edged.extraction.model import Model
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery
from edged.gallery.person import Person, new_id
from edged.gallery.segment import Stored
from edged.index.columns import Columns
from edged.synthetic import Finger


def opened(folder, model=None, **options):
    return closing(Gallery(folder, model or Model.default(), **options))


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
    gallery.commit(Change(people=[person], events=events, **prints_for(gallery, person.id, fingers, seed)))
    return gallery.person(person.id)


def everything(gallery):
    """Each name's record and prints."""
    return {person.name: (person, gallery.prints_of(person.id)[0]) for person in gallery.people()}


def unpack_fixture(name, folder):
    with tarfile.open(Path(__file__).parents[1] / f"fixtures/{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "gallery"
