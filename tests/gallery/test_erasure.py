"""What was removed, replaced or renamed cannot be found in the files, even with the gallery's key."""

import hashlib
import os
import random
import re
import shutil
from dataclasses import replace

import pytest

from edged.gallery import eraser, files
from edged.gallery.change import Change
from edged.gallery.maintenance.backups import back_up
from edged.gallery.record import Record, new_id
from edged.gallery.store import prints
from tests.support.stores import (
    commit,
    connected,
    enrol,
    everything,
    left_on_disk,
    opened,
    prints_for,
    template_key,
)


@pytest.fixture
def closed(data):
    """Ten people. Only person-2 has the finger of seed 2."""
    with opened(data) as gallery:
        for number in range(10):
            enrol(gallery, f"person-{number}", seed=1 + (number == 2), details={"badge": f"badge-{number}"})
    return data


def traces(gallery, name):
    """The name, a detail, the template's key, a piece of the columns, and the key of the block that has those."""
    person = gallery.named(name)
    _, columns = gallery.prints_of(person.id)
    with connected(gallery.folder) as database:
        (block_key,) = prints.block_keys(database).values()
    texts = (name, person.details["badge"])
    return [*map(str.encode, texts), template_key(gallery.folder, name), columns.to_bytes()[16:80], block_key]


def found(folder, needles):
    left = left_on_disk(folder)
    return [needle in left for needle in needles]


def test_a_clean_stop_erases(closed):
    with opened(closed) as gallery:
        gone, staying = traces(gallery, "person-2"), traces(gallery, "person-3")[:-1]
        assert all(found(closed, gone))
        commit(gallery, Change(gone=[gallery.named("person-2").id]))
    assert not any(found(closed, gone))
    assert all(found(closed, staying))
    assert not (closed / f"{files.DATABASE}-wal").stat().st_size


def test_a_running_gallery_erases_and_reads_meanwhile(closed, monkeypatch):
    monkeypatch.setattr(eraser, "ERASE_SECONDS", 0)
    with opened(closed) as gallery:
        gone = [*traces(gallery, "person-2"), b"person-1", b"badge-5"]
        commit(gallery, Change(gone=[gallery.named("person-2").id]))
        commit(gallery, Change(records=[replace(gallery.named("person-1"), name="renamed")]))
        commit(gallery, Change(records=[replace(gallery.named("person-5"), details={})]))
        expected = everything(gallery)
        for waiting in (4, 1):  # a print stays for one more round, for the searches that are under way
            assert gallery.unerased == waiting
            gallery.tidy()
        assert not any(found(closed, gone))
        assert not (closed / f"{files.DATABASE}-wal").stat().st_size
        assert (everything(gallery), gallery.unerased, gallery.damaged) == (expected, 0, frozenset())


def test_no_copy_stays_in_the_unused_part_of_a_page(data):
    """SQLite leaves one there now and then when it repacks a page, so this takes thousands of changes."""
    dice = random.Random(0)
    present, gone, keys = {}, set(), set()

    def tagged(longest):
        return f"<{dice.randbytes(5).hex()}>" + "x" * dice.randrange(longest)

    with opened(data) as gallery:
        for _ in range(150):
            new = [Record(dice.getrandbits(62), tagged(60), details={"note": tagged(200)}) for _ in range(100)]
            new = [replace(person, cards=(person.name[:12],)) for person in new]
            leaving = dice.sample(sorted(present), min(len(present), 60))
            edited = [replace(present[each], details={"note": tagged(200)}) for each in leaving[40:]]
            for person in map(present.pop, leaving):
                gone |= {person.details["note"][:12], *[person.name[:12]] * (person.id in leaving[:40])}
            present |= {person.id: person for person in (*new, *edited)}
            fields = prints_for(gallery, new[0].id, (1, 2, 3), seed=dice.randint(1, 3))
            commit(gallery, Change(records=[*new, *edited], gone=leaving[:40], **fields))
            with connected(data) as database:
                keys |= {value[-32:] for (value,) in database.execute("SELECT value FROM templates")}
    with connected(data) as database:
        keys -= {value[-32:] for (value,) in database.execute("SELECT value FROM templates")}
    left = left_on_disk(data)
    tags = {tag.decode() for tag in re.findall(rb"<[0-9a-f]{10}>", left)}
    assert len(gone) > 10_000 < len(tags)
    assert tags & gone == set()
    hashes = {hashlib.blake2b(tag.encode(), digest_size=8).digest(): tag for tag in gone | tags}
    indexed = {hashes.get(left[start : start + 8]) for start in range(len(left))} - {None}
    assert indexed == {person.cards[0] for person in present.values()}
    assert len(keys) > 50
    assert [key for key in keys if key in left] == []


def test_a_removal_that_a_crash_cut_short_is_erased_later_and_is_in_no_backup(closed, tmp_path):
    crashed = tmp_path / "crashed"
    with opened(closed) as gallery:
        gone = traces(gallery, "person-2")
        commit(gallery, Change(gone=[gallery.named("person-2").id]))
        back_up(closed, tmp_path / "backup")
        shutil.copytree(closed, crashed)
        assert all(found(crashed, gone))
    with opened(crashed) as gallery:
        assert (gallery.unerased, gallery.snapshot.subjects, gallery.named("person-2")) == (1, 9, None)
    assert not any(found(crashed, gone) + found(tmp_path / "backup", gone))
    assert found(tmp_path / "backup", [b"person-3"]) == [True]


def test_erased_room_is_used_again(closed):
    sizes = []
    for _ in range(6):
        with opened(closed) as gallery:
            commit(gallery, Change(gone=[person.id for person in gallery.records()]))
        with opened(closed) as gallery:
            people = [Record(new_id(), f"new-{number}", details={"note": "x" * 500}) for number in range(10)]
            commit(gallery, Change(records=people, **prints_for(gallery, people[0].id, range(10))))
        sizes.append((closed / files.DATABASE).stat().st_size)
    assert sizes[-1] - sizes[0] < 12_000  # for the histories of the fifty who have left


def test_files_are_private_whatever_the_umask(data):
    previous = os.umask(0)
    try:
        with opened(data) as gallery:
            commit(gallery, Change(gone=[enrol(gallery, "ada").id]))
    finally:
        os.umask(previous)
    assert [path for path in (data, *data.rglob("*")) if path.stat().st_mode & 0o077] == []
