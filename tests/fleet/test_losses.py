"""What a head has lost, its doors keep."""

import re
import shutil
import time
from dataclasses import replace

import pytest

from edged import Engine
from edged.api.errors import NotFoundError, StorageError, UnavailableError
from edged.api.fleet import binding_file, head_folder, recovery_key
from edged.extraction.model import Model
from edged.fleet.admin import heads
from edged.fleet.head.registry import Registry
from edged.fleet.protocol.charter import RecoveryKey
from edged.fleet.replica import sync
from edged.gallery import files
from edged.gallery.gallery import Gallery
from tests.support.stores import connected, damage_page, damage_print, pages_of

WAY_BACK = r"edged restore.*edged fleet promote"


GALLERY_FILES = (files.DATABASE, f"{files.DATABASE}-wal", *files.HEADERS, files.PROJECTIONS)


def delete_gallery(data):
    for name in GALLERY_FILES:
        (data / name).unlink(missing_ok=True)


def swap_gallery(data, other):
    delete_gallery(data)
    for name in GALLERY_FILES:
        if (other / name).exists():
            shutil.copy(other / name, data)


@pytest.fixture
def standby(fleet, cli):
    """It holds ada and bob. The head is stopped, and its folder `backup` has ada alone."""
    fleet.enrol("ada", "lab")
    assert cli("backup", fleet.folder / "backup", "--data", fleet.head.data).code == 0
    fleet.enrol("bob", "lab")
    door = fleet.door("standby")
    fleet.head.stop()
    return door


@pytest.fixture
def stranger(tmp_path, prepared):
    """Another site's gallery, which holds zed."""
    with Engine(tmp_path / "stranger") as engine:
        engine.call("store", subject="zed", prints=[prepared(1)])
    return tmp_path / "stranger"


@pytest.mark.parametrize("all_but_the_fleet", [False, True])
def test_nothing_begins_an_empty_gallery_on_a_head(fleet, standby, cli, impression, tmp_path, all_but_the_fleet):
    data = fleet.head.data
    delete_gallery(data)
    for path in data.iterdir():
        if all_but_the_fleet and path.is_file():
            path.unlink()
    with pytest.raises(StorageError, match=WAY_BACK):
        fleet.head.start()
    (tmp_path / "cy.png").write_bytes(impression(2))
    for words in (["enroll", "cy", tmp_path / "cy.png"], ["encrypt", "--gallery-key", tmp_path / "key"], ["list"]):
        result = cli(*words, "--data", data)
        assert (result.code, "edged fleet promote" in result.err) == (2, True), result.err
    assert not (data / files.DATABASE).exists()
    assert standby.names() == ["ada", "bob"]
    assert cli("restore", fleet.folder / "backup", "--data", data).code == 0
    fleet.head.start()
    fleet.holds(standby, "ada")


def test_a_daemon_without_its_gallery_does_not_start(fleet, standby, start_daemon):
    delete_gallery(fleet.head.data)
    with pytest.raises(UnavailableError, match=WAY_BACK):
        start_daemon(data=fleet.head.data)


def test_a_backup_from_before_the_fleet_can_be_restored(fleet, standby, stranger, cli):
    assert cli("backup", fleet.folder / "early", "--data", stranger).code == 0
    assert cli("restore", fleet.folder / "early", "--overwrite", "--data", fleet.head.data).code == 0
    fleet.head.start()
    fleet.holds(standby, "zed")


@pytest.mark.parametrize(("other", "name"), [("stranger", "zed"), ("backup", "ada")])
def test_another_gallery_or_an_older_copy_is_refused_until_it_is_adopted(fleet, standby, stranger, cli, other, name):
    swap_gallery(fleet.head.data, fleet.folder / other)
    with pytest.raises(StorageError, match=f"{WAY_BACK}.*edged fleet adopt"):
        fleet.head.start()
    assert standby.names() == ["ada", "bob"]
    assert cli("fleet", "adopt", "--data", fleet.head.data).code == 0
    fleet.head.start()
    fleet.holds(standby, name)
    fleet.head.stop()
    swap_gallery(fleet.head.data, fleet.folder / ("backup" if other == "stranger" else "stranger"))
    with pytest.raises(StorageError, match=WAY_BACK):
        fleet.head.start()


def indexes_of(data, table):
    with connected(data) as database:
        query = "SELECT name FROM sqlite_schema WHERE type = 'index' AND tbl_name = ?"
        return [name for (name,) in database.execute(query, (table,))]


def test_a_head_gives_up_people_only_for_its_doors_too(fleet, standby, cli):
    data = fleet.head.data
    shutil.copytree(data, fleet.folder / "sound")
    for table in ("records", "subjects", *indexes_of(data, "subjects")):
        damage_page(data, pages_of(fleet.folder / "sound", table)[0])
    repair = ("check", "--repair", "--accept-loss", "--data", data)
    root = (data / files.DATABASE).read_bytes()
    refusal = cli(*repair)
    assert (refusal.code, (data / files.DATABASE).read_bytes() == root) == (2, True)
    assert re.search(f"every door.*{WAY_BACK}.*edged fleet adopt", refusal.err)
    assert cli("fleet", "adopt", "--data", data).code == cli(*repair).code == 0
    fleet.head.start()
    fleet.holds(standby)


def test_encrypting_keeps_a_gallery_the_heads_own(fleet, standby, cli, tmp_path):
    assert cli("encrypt", "--gallery-key", tmp_path / "key", "--data", fleet.head.data).code == 0
    with Engine(fleet.head.data, gallery_key=tmp_path / "key") as engine:
        assert engine.call("list")["subjects"] == ["ada", "bob"]


def test_a_head_of_an_earlier_version_is_known_by_its_gallerys_mark(fleet, standby, stranger):
    data = fleet.head.data
    binding_file(data).unlink()
    assert fleet.head.start().names() == ["ada", "bob"]
    fleet.head.stop()
    binding_file(data).unlink()
    swap_gallery(data, stranger)
    with pytest.raises(StorageError, match=WAY_BACK):
        fleet.head.start()


def test_a_registry_that_is_put_beside_a_running_empty_gallery_wipes_no_door(fleet, standby, start_daemon, eventually):
    spare = start_daemon(data=fleet.folder / "spare")
    (fleet.folder / "copy").mkdir()
    shutil.copy(Registry.path(fleet.head.data), fleet.folder / "copy")
    (fleet.folder / "copy").rename(head_folder(spare.data))
    eventually(lambda: re.search(WAY_BACK, spare.client.call("fleet")["problem"] or ""))
    assert standby.names() == ["ada", "bob"]


def test_a_standby_that_lost_its_gallery_cannot_lead_and_loads_again(fleet, standby):
    recovery = RecoveryKey.read(recovery_key(fleet.head.data), "a key")
    standby.stop()
    delete_gallery(standby.data)
    with pytest.raises(NotFoundError, match="no gallery"):
        heads.promote(standby.data, recovery)
    Engine(standby.data).close()
    heads.promote(standby.data, recovery)
    with pytest.raises(StorageError, match=WAY_BACK):
        standby.start()
    shutil.rmtree(head_folder(standby.data))
    fleet.head.start()
    fleet.holds(standby.start(), "ada", "bob")


@pytest.mark.parametrize("head_restarts", [False, True])
def test_an_unreadable_record_is_no_removal_and_holds_up_nobody(fleet, monkeypatch, eventually, head_restarts):
    """The door misses a change to bob, which may have shut him out, and none to ada."""
    head = fleet.head
    for name in ("ada", "bob", "cy"):
        fleet.enrol(name, "lab")
    door = fleet.door("lab", "lab")
    door.stop()
    head("update", subject="bob", valid_until="2020-01-01T00:00:00Z")
    bad, person = {head.gallery.named(name).id for name in ("ada", "bob")}, Gallery.record

    def reading(gallery, subject):
        if gallery.folder == head.data and subject in bad:
            raise StorageError("A page is damaged.", reason="damaged")
        return person(gallery, subject)

    monkeypatch.setattr(Gallery, "record", reading)
    if head_restarts:
        head.stop()
        head.start()
    head("remove", subject="cy")
    fleet.enrol("dee", "lab")
    before = door.start().part.lease.stored().proved
    eventually(lambda: door.part.lease.stored().proved > before)
    assert {each.name: each.suspended for each in door.gallery.records()} == {"ada": False, "bob": True, "dee": False}
    assert door.gallery.snapshot.prints == 3
    eventually(lambda: fleet.row("lab")["state"] == "current" and fleet.row("lab")["lag_seconds"] == 0)
    assert fleet.door("new", "lab").names() == ["dee"]

    bad.clear()
    monkeypatch.setattr(sync, "RETRY_SECONDS", 0)
    head.stop()
    head.start()
    fleet.equal(door, "bob")
    assert not door.gallery.named("bob").suspended


@pytest.mark.parametrize("repairs", [False, True])
def test_a_bad_page_of_records_at_the_head_costs_the_doors_nothing(fleet, standby, cli, eventually, repairs):
    """The backup lacks bob, so a repair from it leaves a stand-in for him."""
    head, bob = fleet.head, standby.gallery.named("bob")
    damage_page(head.data, pages_of(head.data, "records")[0])
    if repairs:
        cli("check", "--repair", "--from", fleet.folder / "backup", "--data", head.data)
    started = time.time()
    assert head.start().gallery.lost_records == ((bob.id,) if repairs else ())
    eventually(lambda: standby.part.lease.stored().proved > started)
    assert standby.names() == ["ada", "bob"]
    assert replace(standby.gallery.record(bob.id), suspended=False, sequence=0) == replace(bob, sequence=0)
    assert standby.gallery.snapshot.prints == 2


def damage(node, name):
    """Spoils a person's first print on disk, and has the node find that out."""
    print_id = min(node.gallery.prints_of(node.gallery.named(name).id)[1].ids.tolist())
    node.stop()
    damage_print(node.data, name)
    assert node.start().gallery.fetch([print_id]) == {}


@pytest.mark.parametrize("model", [None, replace(Model.default(), name="another")], ids=["same", "another"])
def test_a_door_keeps_a_print_that_is_damaged_at_the_head_and_takes_every_edit(fleet, prepared, impression, model):
    head = fleet.head
    prints = [prepared(0) | {"finger": 1}, prepared(1) | {"finger": 2}, prepared(2) | {"finger": 3}]
    head("store", subject="ada", groups=["lab"], prints=prints)
    door = fleet.door("lab", "lab", model=model)
    damage(head, "ada")

    def edit(op, **fields):
        head(op, subject="ada", **fields)
        changed = head.gallery.named("ada").changed_at
        fleet.eventually(lambda: door.gallery.named("ada").changed_at == changed)
        return [stored.finger for stored in door.gallery.prints_of(door.gallery.named("ada").id)[0]]

    assert edit("update", suspended=True) == [1, 2, 3]
    assert door.engine.identify(impression(0, 1))["denied"] == "suspended"
    assert edit("update", suspended=False) == [1, 2, 3]
    assert edit("remove", finger=2) == [1, 3]
    assert door.engine.identify(impression(0, 1))["match"]["subject"] == "ada"
    assert edit("remove", finger=1) == [3]


def test_a_door_keeps_no_print_that_was_replaced_by_one_now_damaged(fleet, prepared, eventually):
    fleet.head("store", subject="ada", groups=["lab"], prints=[prepared(0)])
    door = fleet.door("lab", "lab")
    door.stop()
    fleet.head("store", subject="ada", mode="replace_all", prints=[prepared(1)])
    damage(fleet.head, "ada")
    ada = fleet.head.gallery.named("ada")
    door.start()
    eventually(lambda: door.gallery.named("ada").changed_at == ada.changed_at)
    assert door.gallery.prints_of(ada.id)[0] == []


def test_a_print_that_the_heads_disk_refuses_holds_back_no_removal(fleet, monkeypatch, eventually):
    fleet.enrol("ada", "lab")
    fleet.enrol("bob", "lab")
    door, gallery = fleet.door("lab", "lab"), fleet.head.gallery
    prints_of, bad = gallery.prints_of, {gallery.named("ada").id}

    def reading(subject):
        if subject in bad:
            raise StorageError("Cannot use gallery.db: disk I/O error.", reason="io")
        return prints_of(subject)

    with gallery.transaction():
        fleet.head("update", subject="ada", valid_until="2020-01-01T00:00:00Z")
        monkeypatch.setattr(gallery, "prints_of", reading)
    eventually(lambda: "cannot" in (fleet.row("lab")["problem"] or "").lower())
    fleet.head("remove", subject="bob")
    fleet.holds(door, "ada")
    assert door.gallery.named("ada").suspended
    assert "head cannot read" in door("fleet")["problem"]

    bad.clear()
    monkeypatch.setattr(sync, "RETRY_SECONDS", 0)
    eventually(lambda: not door.gallery.named("ada").suspended and not fleet.row("lab")["problem"])
    assert door.gallery.named("ada").valid_until


def test_a_change_that_is_damaged_before_a_door_has_listed_it_shuts_out(
    fleet, small_pages, replies, monkeypatch, eventually
):
    head = fleet.head
    fleet.enrol("bob", "lab")
    door = fleet.door("lab", "lab")
    door.stop()
    fleet.add_people(300, "lab", prints=0)
    head("update", subject="bob", valid_until="2020-01-01T00:00:00Z")
    bob, record = head.gallery.named("bob").id, Gallery.record

    def reading(gallery, subject):
        if (gallery.folder, subject) == (head.data, bob):
            raise StorageError("A page is damaged.", reason="damaged")
        return record(gallery, subject)

    def damage_after_the_first_page(reply):
        if reply.changes:
            replies.hooks.clear()
            head.stop()
            monkeypatch.setattr(Gallery, "record", reading)
            head.start()

    replies.hooks.append(damage_after_the_first_page)
    before = door.start().part.lease.stored().proved
    eventually(lambda: door.part.lease.stored().proved > before)
    assert door.gallery.named("bob").suspended
