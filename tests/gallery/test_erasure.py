"""What was removed, replaced or renamed leaves the files."""

import os
import shutil
from dataclasses import replace

import pytest

from edged.gallery import eraser
from edged.gallery.backups import back_up
from edged.gallery.change import Change
from tests.support.stores import commit, enrol, everything, make_transparent, opened, prints_for

pytestmark = pytest.mark.usefixtures("small_segments")


@pytest.fixture
def closed(data, monkeypatch):
    """Ten people in three segments. Only person-2 has the finger of seed 2."""
    make_transparent(monkeypatch)
    with opened(data) as gallery:
        for number in range(10):
            enrol(gallery, f"person-{number}", seed=1 + (number == 2), details={"badge": f"badge-{number}"})
    return data


def traces(gallery, name):
    """The name, a detail, and pieces of the template and of the columns."""
    person = gallery.named(name)
    (stored,), columns = gallery.prints_of(person.id)
    row = columns.to_bytes()
    return [
        name.encode(),
        person.details["badge"].encode(),
        stored.record[20:60],
        stored.to_bytes()[-40:-20],
        row[16:80],
    ]


def test_a_clean_stop_erases(closed, holding):
    with opened(closed) as gallery:
        gone, staying = traces(gallery, "person-2"), traces(gallery, "person-3")
        assert all(holding(closed, trace) for trace in gone)
        commit(gallery, Change(gone=[gallery.named("person-2").id]))
    assert not any(holding(closed, trace) for trace in gone)
    assert all(holding(closed, trace) for trace in staying)


@pytest.mark.parametrize("updates", [0, 1, 12])
def test_old_names_and_details_go_however_many_cards_came_before(closed, holding, updates):
    """Twelve updates overfill the person's segment, so the card moves."""
    with opened(closed) as gallery:
        for name in ("person-1", "person-5", "person-8"):
            for update in range(updates):
                commit(gallery, Change(people=[replace(gallery.named(name), suspended=bool(update % 2))]))
        commit(gallery, Change(people=[replace(gallery.named("person-1"), name="renamed")]))
        commit(gallery, Change(people=[replace(gallery.named("person-5"), details={})]))
        commit(gallery, Change(gone=[gallery.named("person-8").id]))
        expected = everything(gallery)
    assert not any(holding(closed, trace) for trace in (b"person-1", b"badge-5", b"person-8", b"badge-8"))
    assert all(holding(closed, trace) for trace in (b"renamed", b"badge-1", b"person-5"))
    with opened(closed) as gallery:
        assert everything(gallery) == expected


def test_a_suspension_or_a_further_print_costs_no_rewrite(closed):
    with opened(closed) as gallery:
        person = gallery.named("person-1")
        commit(gallery, Change(people=[replace(person, suspended=True)]))
        commit(gallery, Change(**prints_for(gallery, person.id, [2])))
        assert gallery.unerased == 0


def test_a_running_gallery_erases_and_reads_meanwhile(closed, holding, monkeypatch, eventually):
    monkeypatch.setattr(eraser, "ERASE_SECONDS", 0.02)
    with opened(closed) as gallery:
        gone = traces(gallery, "person-2")
        commit(gallery, Change(gone=[gallery.named("person-2").id]))
        expected = everything(gallery)

        def erased():
            assert everything(gallery) == expected
            return not gallery.unerased

        eventually(erased)
        assert not any(holding(closed, trace) for trace in gone)
        assert (everything(gallery), gallery.quarantined) == (expected, 0)


def test_a_removal_that_a_crash_cut_short_is_erased_later_and_is_in_no_backup(closed, tmp_path, holding):
    crashed = tmp_path / "crashed"
    with opened(closed) as gallery:
        commit(gallery, Change(gone=[gallery.named("person-2").id]))
        shutil.copytree(closed, crashed)
        back_up(closed, tmp_path / "backup")
        assert holding(closed, b"person-2")
    shutil.copy(crashed / "segments/000000.mdb", crashed / "segments/000000.mdb.new")
    with opened(crashed) as gallery:
        assert (gallery.unerased, gallery.snapshot.subjects, gallery.named("person-2")) == (2, 9, None)
    assert holding(crashed, b"person-2") == holding(tmp_path / "backup", b"person-2") == []
    assert holding(tmp_path / "backup", b"person-3")


def test_erased_room_is_used_again(closed):
    with opened(closed) as gallery:
        commit(gallery, Change(gone=[gallery.named(f"person-{number}").id for number in range(4)]))
    with opened(closed) as gallery:
        for number in range(6):
            enrol(gallery, f"new-{number}")
    assert len(list(closed.glob("segments/*.mdb"))) == 3


def test_files_are_private_whatever_the_umask(data):
    previous = os.umask(0)
    try:
        with opened(data) as gallery:
            commit(gallery, Change(gone=[enrol(gallery, "ada").id]))
    finally:
        os.umask(previous)
    assert [path for path in (data, *data.rglob("*")) if path.stat().st_mode & 0o077] == []
