"""People, changes and restarts."""

import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import msgpack
import numpy as np
import pytest

from edged.api.errors import ExistsError, StorageError
from edged.gallery import gallery as module
from edged.gallery import indexing
from edged.gallery.change import Change
from edged.gallery.record import Record, new_id
from edged.gallery.store import header, locks, prints, records
from tests.support.stores import commit, enrol, everything, opened, prints_for

pytestmark = pytest.mark.usefixtures("small_parts")
GROUPS = ("lab", "office", "yard")


def change_at_random(gallery, expected, dice):
    name, other = dice.sample(["a", "a ", "ab", "B", "b", "é", "李", "z"], 2)
    groups = tuple(dice.sample(GROUPS, dice.randint(0, 2)))
    kind = dice.choice(["add", "drop", "update", "rename", "remove"]) if name in expected else "new"
    person, prints = expected.pop(name, (Record(new_id(), name, groups), []))
    if kind in ("new", "add"):
        fields = prints_for(gallery, person.id, range(1, dice.randint(2, 3)))
        change = Change(records=[person] if kind == "new" else [], **fields)
        prints = sorted(prints + fields["prints"], key=lambda stored: stored.finger)
    elif kind == "drop" and len(prints) > 1:
        change = Change(removed=gallery.prints_of(person.id)[1].ids[:1].tolist())
        prints = prints[1:]
    elif kind == "remove":
        commit(gallery, Change(gone=[person.id]))
        assert gallery.record(person.id) is None
        return
    else:
        person = replace(person, groups=groups, erase_at=dice.choice([None, 5.0, 50.0]))
        if kind == "rename" and other not in expected:
            person = replace(person, name=other, details={"was": name})
        change = Change(records=[person])
    expected[person.name] = (replace(person, sequence=commit(gallery, change)), prints)


def assert_holds(gallery, expected):
    assert list(everything(gallery).items()) == sorted(expected.items())
    snapshot = gallery.snapshot
    people = [person for person, _ in expected.values()]
    assert (snapshot.subjects, snapshot.prints) == (len(people), sum(len(prints) for _, prints in expected.values()))
    assert all(gallery.named(person.name) == gallery.record(person.id) == person for person in people)
    assert gallery.groups() == Counter(group for person in people for group in person.groups)
    assert sorted(gallery.due(10)) == sorted(person.id for person in people if person.erase_at == 5)
    for groups in map(frozenset, (["lab"], ["office", "yard"], ["none"], [])):
        inside = {person.id: len(prints) for person, prints in expected.values() if groups & set(person.groups)}
        members = snapshot.members(groups)
        found = [part.owners[mask].tolist() for part, mask in zip(snapshot.parts, members.masks, strict=True)]
        assert Counter(owner for owners in found for owner in owners) == inside
        assert members[:2] == (len(inside), sum(inside.values()))
        assert {person.id for person in gallery.records(groups=groups)} == set(inside)


def test_any_run_of_changes_and_restarts_matches_a_dictionary(data, monkeypatch):
    monkeypatch.setattr(prints, "BLOCK_PRINTS", 4)
    monkeypatch.setattr("edged.gallery.memory.snapshot.TAIL_ROWS", 1)
    monkeypatch.setattr(module, "FIRST_PAGE", 1)
    monkeypatch.delattr(indexing, "describe")  # a restart works nothing out again
    dice = random.Random(0)
    expected = {}
    for run in range(4):
        with opened(data) as gallery:
            assert (gallery.sequence, gallery.unerased) == (30 * run, 0)
            for _ in range(30):
                assert_holds(gallery, expected)
                change_at_random(gallery, expected, dice)


def test_stored_columns_are_those_that_were_given(data):
    with opened(data) as gallery:
        person = Record(new_id(), "ada")
        fields = prints_for(gallery, person.id, (7, 2))
        commit(gallery, Change(records=[person], **fields))
        prints, columns = gallery.prints_of(person.id)
    assert prints == fields["prints"][::-1]
    assert columns.owners.tolist() == [person.id] * 2
    unnamed = replace(columns, ids=np.zeros(2, np.int64), owners=np.zeros(2, np.uint64))
    assert unnamed.to_bytes() == fields["columns"][[1, 0]].to_bytes()


def test_people_are_paged_and_searched(data):
    with opened(data) as gallery:
        enrol(gallery, "Zoë Straße", details={"badge": "B-70714"}, groups=("lab",))
        for name in ("al", "al ", "alan"):
            enrol(gallery, name)

        def names(**options):
            return [person.name for person in gallery.records(**options)]

        assert names(after="al") == ["al ", "alan"]
        assert names(search="zoe strasse") == names(search="b-707") == names(search="Ë") == ["Zoë Straße"]
        assert names(search="badge") == names(search="lab") == []
        assert gallery.named("a") is gallery.named("al\0[]") is gallery.named("\udc80") is None


def test_names_may_be_swapped_but_not_shared(data):
    with opened(data) as gallery:
        ada, bao = enrol(gallery, "ada"), enrol(gallery, "bao")
        with pytest.raises(ExistsError):
            commit(gallery, Change(records=[replace(bao, name="ada")]))
        commit(gallery, Change(records=[replace(ada, name="bao"), replace(bao, name="ada")]))
        assert (gallery.named("ada").id, gallery.named("bao").id) == (bao.id, ada.id)
        commit(gallery, Change(records=[replace(ada, name="ada")], gone=[bao.id]))
        assert [(person.id, person.name) for person in gallery.records()] == [(ada.id, "ada")]


def test_events_and_marks_are_kept_with_their_change(data):
    heard = []
    with opened(data) as gallery:
        commit(gallery, Change(marks={"place": b"1", "key": b"k"}))
        gallery.listeners.append(lambda sequence, change: heard.append((sequence, len(change.removed))))
        people = [enrol(gallery, f"p{number}", events=[{"number": number}]) for number in range(6)]
        commit(gallery, Change(gone=[people[0].id], events=[{"op": "remove"}], marks={"place": b"2"}))
        epoch = gallery.epoch
    assert heard == [*((sequence, 0) for sequence in range(2, 8)), (8, 1)]
    with opened(data) as gallery:
        assert (gallery.mark("place"), gallery.mark("key"), gallery.mark("other")) == (b"2", b"k", None)
        assert gallery.epoch == epoch
        assert list(gallery.changes(6)) == [(7, [{"number": 5}]), (8, [{"op": "remove"}])]
        assert len(list(gallery.changes(0))) == 7
        gallery.forget_changes(7)
        enrol(gallery, "next")
    with opened(data) as gallery:
        assert [sequence for sequence, _ in gallery.changes(0)] == [8]


def test_names_that_begin_alike_are_listed_in_order_from_anywhere(data, monkeypatch):
    monkeypatch.setattr(module, "FIRST_PAGE", 2)
    dice = random.Random(0)
    starts = ("", "x" * (records.PREFIX_BYTES - 1), "x" * records.PREFIX_BYTES, "李" * 14)
    names = sorted({dice.choice(starts) + "".join(dice.choices("ab é", k=dice.randint(1, 3))) for _ in range(60)})
    people = [Record(new_id(), name, ("odd",) * (row % 2) + ("few",) * (row < 3)) for row, name in enumerate(names)]
    with opened(data) as gallery:
        commit(gallery, Change(records=dice.sample(people, len(people))))
        for after in ("", *starts, *names):
            following = [person for person in people if person.name > after]
            assert [one.name for one in gallery.records(after)] == [one.name for one in following]
            for group in ("odd", "few"):
                members = [one.name for one in following if group in one.groups]
                assert [one.name for one in gallery.records(after, frozenset([group]))] == members
            assert [one.name for one in gallery.records(after, search="B")] == [
                o.name for o in following if "b" in o.name
            ]


def test_each_subjects_last_change_or_removal_is_listed_in_order(data):
    with opened(data) as gallery:
        ada, bao, chidi = (enrol(gallery, name) for name in ("ada", "bao", "chidi"))
        commit(gallery, Change(gone=[bao.id]))
        commit(gallery, Change(records=[replace(ada, suspended=True)]))
        expected = [(3, chidi.id), (4, bao.id), (5, ada.id)]
        assert gallery.changed_since((0, 0), 9) == expected
        assert [gallery.changed_since(after, 1) for after in expected] == [expected[1:2], expected[2:], []]
        commit(gallery, Change(records=[bao]))
        assert gallery.changed_since((3, chidi.id), 9) == [(5, ada.id), (6, bao.id)]


def test_a_record_is_stored_by_the_names_of_its_fields(data):
    """So a field that is added with a default changes nothing that is stored."""
    body = records.body_of(Record(1, "ada", enrolled_at=2.0, changed_at=3.0))
    assert msgpack.unpackb(body.partition(b"\0")[2]) == {"id": 1, "name": "ada", "enrolled_at": 2.0, "changed_at": 3.0}


def test_a_second_owner_is_refused(data):
    with opened(data), pytest.raises(StorageError, match="Another process") as refusal, opened(data):
        pass
    assert refusal.value.reason == "locked"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_refused_and_leaves_the_parent_alone(data):
    (told, tell), (released, release) = os.pipe(), os.pipe()
    with opened(data) as gallery:
        ada, bao = enrol(gallery, "ada"), enrol(gallery, "bao")
        commit(gallery, Change(gone=[bao.id]))
        files = {path: path.stat().st_ino for path in data.rglob("*")}
        child = os.fork()
        if not child:
            try:
                try:
                    commit(gallery, Change(gone=[ada.id]))
                except StorageError as error:
                    gallery.close()
                    os.write(tell, error.reason.encode())
                    os.read(released, 1)
            finally:
                os._exit(0)
        os.close(tell)
        try:
            assert os.read(told, 100) == b"forked"
            assert {path: path.stat().st_ino for path in data.rglob("*")} == files
            with pytest.raises(StorageError, match="Another process"), opened(data):
                pass
            enrol(gallery, "chidi")
            gallery.close()
            with opened(data) as again:
                assert list(everything(again)) == ["ada", "chidi"]
        finally:
            os.write(release, b"x")
            os.waitpid(child, 0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_outlives_a_killed_owner_does_not_keep_the_folder(data):
    (told, tell), (released, release) = os.pipe(), os.pipe()
    data.mkdir()
    owner = os.fork()
    if not owner:
        try:
            with locks.own(data):
                if not os.fork():
                    os.write(tell, b"x")
                    os.read(released, 1)
                os._exit(0)
        finally:
            os._exit(1)
    os.close(tell)
    os.waitpid(owner, 0)
    try:
        assert os.read(told, 1)
        with opened(data) as gallery:
            assert gallery.unused
    finally:
        os.write(release, b"x")


def test_a_new_record_is_never_read_beside_the_snapshot_before_it(data, monkeypatch):
    with opened(data) as gallery, ThreadPoolExecutor(1) as pool:
        ada, note_commit, reads = enrol(gallery, "ada", suspended=True), header.note_commit, []

        def after_the_write(*arguments):
            reads.append(pool.submit(lambda: (gallery.record(ada.id).suspended, gallery.snapshot.prints)))
            wait(reads, timeout=0.2)
            note_commit(*arguments)

        monkeypatch.setattr(header, "note_commit", after_the_write)
        removed = gallery.snapshot.holdings([ada.id])[ada.id]
        commit(gallery, Change(records=[replace(ada, suspended=False)], removed=removed))
        assert reads[0].result() == (False, 0)
