"""A door comes to hold what its head holds for it, whatever happened meanwhile."""

import time
from dataclasses import replace
from unittest.mock import patch

import pytest
from nats.aio.client import Client

from edged import Engine
from edged.api.errors import BadRequestError, ForbiddenError, StorageError
from edged.api.fleet import recovery_key
from edged.extraction.model import Model
from edged.fleet.admin import heads, members
from edged.fleet.protocol.charter import RecoveryKey
from edged.fleet.protocol.messages import PROTOCOL
from edged.fleet.replica import head_session, sync
from edged.gallery.change import Change
from tests.support.stores import commit, damage_print


def test_a_door_holds_its_groups_and_follows_every_kind_of_change(fleet, impression, prepared, eventually):
    head = fleet.head
    head("store", subject="ada", groups=["lab", "board"], details={"badge": "7"}, prints=[prepared(1)])
    fleet.enrol("bob", "office")
    fleet.enrol("cy", "store")
    fleet.enrol("loner")
    door, standby = fleet.door("wing", "lab", "store"), fleet.door("standby")
    assert door.names() == ["ada", "cy"]
    assert standby.names() == ["ada", "bob", "cy", "loner"]
    assert door.engine.get("ada") == head.engine.get("ada") | {"groups": ["lab"]}
    assert door.engine.identify(impression(1, 1))["match"]["subject"] == "ada"
    assert door.refusal("remove", subject="ada") == ("forbidden", "follower")

    head("update", subject="bob", groups=["lab", "store"])
    head("update", subject="cy", groups=["office"])
    fleet.holds(door, "ada", "bob")
    head("update", subject="ada", groups=["store"], suspended=True)
    eventually(lambda: door.engine.identify(impression(1, 1)).get("denied") == "suspended")
    head("store", subject="ada", mode="replace_all", prints=[prepared(2)])
    eventually(lambda: door.engine.get("ada")["prints"] == head.engine.get("ada")["prints"])
    assert not door.engine.identify(impression(1, 1)).get("denied")
    eventually(lambda: fleet.row("wing")["lag_seconds"] == 0)
    assert (fleet.row("wing")["state"], fleet.row("wing")["subjects"]) == ("current", 2)


def test_removal_erases_on_the_door_and_the_broker_stores_nothing(fleet, holding):
    fleet.enrol("ada-king", "lab", details={"badge": "B-70714"})
    fleet.enrol("bob", "lab")
    door = fleet.door("lab", "lab")
    fleet.head("remove", subject="ada-king")
    fleet.holds(door, "bob")
    door.stop()
    assert holding(door.data, b"ada-king") == holding(door.data, b"B-70714") == []
    assert not [path for path in fleet.broker.store.rglob("*") if path.is_file()]


def test_a_door_is_not_ready_until_it_has_loaded_and_lapses_when_cut_off(fleet, impression, eventually):
    probe = {"prints": [{"data": impression(0, 1)}]}
    fleet.enrol("ada", "lab")
    fleet.broker.kill()
    door = fleet.add("lab", "lab").start()
    assert door.refusal("identify", **probe) == ("busy", "loading")
    fleet.broker.start()
    eventually(lambda: door("fleet")["ready"])
    fleet.broker.kill()
    door.stop()
    with Engine(door.data) as alone:
        for op, given in (("identify", probe), ("remove", {"subject": "ada"})):
            with pytest.raises(ForbiddenError):
                alone.call(op, **given)
    door.start()
    assert door("identify", **probe)["match"]["subject"] == "ada"

    members.update_door(fleet.head.data, "lab", offline_days=1e-9)
    fleet.broker.start()
    eventually(lambda: not door("fleet")["ready"])
    fleet.broker.kill()
    door.stop()
    door.start()
    assert door.refusal("identify", **probe) == ("forbidden", "stale")
    assert door("fleet")["doors"][0]["state"] == "lapsed"


@pytest.mark.parametrize("head_restarts", [False, True])
def test_a_door_that_was_away_applies_what_it_missed(fleet, replies, head_restarts):
    for name in ("ada", "bob", "cy"):
        fleet.enrol(name, "lab")
    door = fleet.door("lab", "lab")
    door.stop()
    fleet.head("remove", subject="cy")
    for old, new in (("ada", "x"), ("bob", "ada"), ("x", "bob")):
        fleet.head("update", subject=old, rename=new)
    fleet.enrol("dee", "lab")
    if head_restarts:
        fleet.head.stop()
        fleet.head.start()
    replies.clear()
    door.start()
    for name in ("ada", "bob", "cy", "dee"):
        fleet.equal(door, name)
    assert replies.prints() == 1
    assert head_restarts or not any(reply.changes and reply.changes.from_start for reply in replies)


def test_a_name_that_comes_before_the_change_that_frees_it(fleet, small_pages):
    fleet.add_people(60, "lab")
    door = fleet.door("lab", "lab")
    door.stop()
    fleet.head("update", subject="lab-000", rename="ada")
    for number in range(2, 60):
        fleet.head("update", subject=f"lab-{number:03}", details={"badge": "7"})
    fleet.head("update", subject="lab-001", rename="lab-000")
    door.start()
    for name in ("lab-000", "ada", "lab-001"):
        fleet.equal(door, name)


def test_a_link_that_breaks_with_bytes_unsent_is_made_again(fleet, monkeypatch):
    close = Client._close

    async def with_unsent_bytes(client, *arguments):
        await close(client, Client.CLOSED, False)  # it would raise before its callbacks

    monkeypatch.setattr(Client, "_close", with_unsent_bytes)
    door = fleet.door("lab", "lab")
    fleet.broker.kill()
    fleet.broker.start()
    fleet.enrol("ada", "lab")
    fleet.holds(door, "ada")


def test_a_door_passes_over_a_dead_address_and_names_it(fleet, free_port, eventually):
    door = fleet.add("lab", "lab")
    dead = f"127.0.0.1:{free_port()}"
    door.ticket.but(servers=[dead, *door.ticket.servers]).write(door.file)
    door.start()
    eventually(lambda: door("fleet")["ready"])
    fleet.broker.kill()
    eventually(lambda: dead in (door("fleet")["problem"] or ""))


def test_a_door_takes_other_groups_with_a_new_ticket(fleet):
    fleet.enrol("ada", "lab")
    fleet.enrol("bob", "lab", "office")
    door = fleet.door("side", "lab")
    door.stop()
    members.revoke(fleet.head.data, "side")
    door.file.unlink()
    door = fleet.door("side", "office")
    assert (door.names(), door.engine.get("bob")["groups"]) == (["bob"], ["office"])


def test_an_update_changes_a_doors_groups_in_place_and_sends_no_print_again(fleet, replies, eventually):
    fleet.enrol("ada", "lab")
    fleet.enrol("bob", "lab", "office")
    fleet.enrol("cy", "office")
    fleet.enrol("dee")
    door = fleet.door("side", "lab")
    members.update_door(fleet.head.data, "side", groups=["office"])
    fleet.holds(door, "bob", "cy")
    eventually(lambda: door.engine.get("bob")["groups"] == ["office"])
    assert replies.prints() == 3
    eventually(lambda: (fleet.row("side")["groups"], fleet.row("side")["state"]) == (["office"], "current"))

    members.update_door(fleet.head.data, "side", groups=None)
    eventually(lambda: door.part.lease.stored().escrow)
    assert (door.names(), replies.prints()) == (["ada", "bob", "cy", "dee"], 5)

    members.update_door(fleet.head.data, "side", groups=["lab"])
    fleet.holds(door, "ada", "bob")
    door.stop()
    fleet.broker.kill()
    assert door.start()("fleet")["doors"][0]["groups"] == ["lab"]
    with pytest.raises(ForbiddenError, match="every group"):
        heads.promote(door.data, RecoveryKey.read(recovery_key(fleet.head.data), "a key"))


def test_a_restored_head_brings_doors_to_its_state_and_sends_only_what_they_lack(fleet, cli, tmp_path, replies):
    head = fleet.head
    for name in ("ada", "bob", "dee"):
        fleet.enrol(name, "lab")
    door = fleet.door("lab", "lab")
    assert cli("backup", tmp_path / "backup", "--data", head.data).code == 0
    head("remove", subject="bob")
    head("update", subject="ada", details={"after": "the backup"})
    fleet.enrol("ada", "lab", mode="replace_all")
    fleet.enrol("cy", "lab")
    for name in ("ada", "bob", "cy"):
        fleet.equal(door, name)
    head.stop()
    assert cli("restore", tmp_path / "backup", "--overwrite", "--removed-too", "--data", head.data).code == 0
    replies.clear()
    head.start()
    for name in ("ada", "bob", "cy", "dee"):
        fleet.equal(door, name)
    assert (door.engine.get("ada")["details"], replies.prints()) == ({}, 2)


def test_a_print_that_is_replaced_under_the_same_digest_is_replaced_at_the_door(fleet, prepared):
    fleet.head("store", subject="ada", groups=["lab"], prints=[prepared(0)])
    door = fleet.door("lab", "lab")
    gallery = fleet.head.gallery
    fleet.head("store", subject="bob", prints=[prepared(1)])
    ada, bob = gallery.named("ada"), gallery.named("bob")
    ((old,), old_rows), ((new,), rows) = gallery.prints_of(ada.id), gallery.prints_of(bob.id)
    prints, removed = [old._replace(template=new.template)], old_rows.ids.tolist()
    commit(gallery, Change([replace(ada, changed_at=time.time())], prints=prints, columns=rows, removed=removed))
    fleet.equal(door, "ada")


def test_a_door_on_another_model_describes_prints_itself(fleet, impression):
    fleet.enrol("ada", "lab")
    gallery = fleet.head.gallery
    ada = gallery.named("ada")
    (stored,), columns = gallery.prints_of(ada.id)
    columns.words[:] = 0
    change = Change([replace(ada, changed_at=1.0)], prints=[stored], columns=columns, removed=columns.ids.tolist())
    commit(gallery, change)
    door = fleet.door("lab", "lab", model=replace(Model.default(), name="another"))
    assert door.gallery.prints_of(ada.id)[1].words.any()
    assert door.engine.identify(impression(0, 1))["match"]["subject"] == "ada"
    fleet.eventually(lambda: fleet.row("lab")["model"] == "another")


def test_a_door_on_another_protocol_says_so_and_so_does_the_head(fleet, monkeypatch, eventually):
    monkeypatch.setattr(head_session, "PROTOCOL", 99)
    door = fleet.add("lab", "lab").start()
    eventually(lambda: f"protocol {PROTOCOL} and this door 99" in (door("fleet")["problem"] or ""))
    eventually(lambda: "99" in (fleet.row("lab")["problem"] or ""))
    assert not door("fleet")["ready"]


def test_a_door_with_a_full_disk_still_shuts_people_out(fleet, monkeypatch, eventually):
    fleet.enrol("ada", "lab")
    fleet.enrol("bob", "lab")
    door = fleet.door("lab", "lab")
    fleet.enrol("dee", "lab")
    fleet.equal(door, "dee")
    with fleet.failing(door, lambda change: change.prints):
        with fleet.head.gallery.transaction():
            fleet.enrol("cy", "lab")
            fleet.head("remove", subject="bob")
            fleet.enrol("dee", "lab", mode="replace_all")
        eventually(lambda: fleet.row("lab")["problem"] == "The disk is full.")
        assert (door.names(), door.gallery.snapshot.prints) in ((["ada", "dee"], 1), (["ada", "cy", "dee"], 1))
        assert door("fleet")["ready"]
    monkeypatch.setattr(sync, "RETRY_SECONDS", 0)
    for name in ("cy", "dee"):
        fleet.equal(door, name)


@pytest.mark.parametrize(
    ("op", "fields"),
    [("remove", {}), ("update", {"suspended": True}), ("update", {"valid_until": "2020-01-01T00:00:00Z"})],
)
def test_a_door_that_can_write_nothing_refuses_until_it_has_the_withdrawal(fleet, impression, eventually, op, fields):
    fleet.enrol("ada", "lab")
    door = fleet.door("lab", "lab")
    probe = {"prints": [{"data": impression(0, 1)}]}
    with fleet.failing(door, lambda change: True):
        fleet.head(op, subject="ada", **fields)
        eventually(lambda: not door("fleet")["ready"])
        assert door.refusal("identify", **probe) == ("forbidden", "stale")
    eventually(lambda: door("fleet")["ready"])
    assert door("identify", **probe)["match"] is None


def test_a_restart_does_not_forget_a_removal_that_could_not_be_written(fleet, eventually):
    fleet.enrol("ada", "lab")
    door = fleet.door("lab", "lab")
    with fleet.failing(door, lambda change: True):
        fleet.head("remove", subject="ada")
        eventually(lambda: not door("fleet")["ready"])
        fleet.broker.kill()
        door.stop()
    assert (door.start().names(), door("fleet")["ready"]) == (["ada"], False)
    fleet.broker.start()
    eventually(lambda: door("fleet")["ready"])
    assert door.names() == []


@pytest.mark.parametrize(("op", "fields"), [("remove", {}), ("update", {"suspended": True})])
def test_a_door_whose_disk_fails_to_read_refuses_until_it_has_the_withdrawal(fleet, eventually, op, fields):
    fleet.enrol("ada", "lab")
    door = fleet.door("lab", "lab")
    failure = StorageError("Cannot use gallery.db: disk I/O error.", reason="io")
    with fleet.failing(door, lambda change: True), patch.object(door.gallery, "record", side_effect=failure):
        fleet.head(op, subject="ada", **fields)
        eventually(lambda: door("fleet")["problem"])
        assert not door("fleet")["ready"]
    eventually(lambda: door("fleet")["ready"])
    assert all(record.suspended for record in door.gallery.records())


def test_a_door_decides_again_once_it_has_erased_by_itself_whom_it_could_not_remove(fleet, eventually):
    fleet.enrol("ada", "lab")
    door = fleet.door("lab", "lab")
    transaction = door.gallery.transaction
    with fleet.failing(door, lambda change: True):
        fleet.head("remove", subject="ada")
        eventually(lambda: not door("fleet")["ready"])
        with transaction() as real:
            real.commit(Change(gone=[door.gallery.named("ada").id]))
    eventually(lambda: door("fleet")["ready"])


def test_a_door_erases_once_whom_its_head_erases_later(fleet, replies, monkeypatch, eventually):
    """A head that has been switched off erases nobody until it trusts its clock again."""
    fleet.enrol("ada", "lab")
    door = fleet.door("lab", "lab")
    monkeypatch.setattr(fleet.head.gallery, "due", lambda now: [])
    ada = fleet.head.gallery.named("ada")
    commit(fleet.head.gallery, Change([replace(ada, erase_at=time.time() + 1)]))
    fleet.holds(door)
    replies.clear()
    eventually(lambda: len(replies) > 10)
    assert door.names() == []
    assert len(door("events", operation="remove")["events"]) <= 1
    assert (fleet.row("lab")["state"], fleet.row("lab")["problem"]) == ("current", None)
    commit(fleet.head.gallery, Change([ada]))
    fleet.holds(door, "ada")


def test_a_suspension_spares_at_a_door_whoever_is_settled_to_be_somebody_else(fleet, impression):
    fleet.enrol("ada", "lab")
    fleet.enrol("twin", "lab")
    fleet.head("settle", subject="ada", other="twin")
    fleet.head("update", subject="twin", suspended=True)
    for node in (fleet.head, fleet.door("lab", "lab")):
        assert node("verify", subject="ada", prints=[{"data": impression(0, 1)}])["verified"]


def test_a_print_that_is_damaged_on_a_door_is_fetched_again(fleet, impression, eventually):
    fleet.enrol("ada", "lab")
    door = fleet.door("lab", "lab")
    ada = door.gallery.named("ada").id
    (print_id,) = door.gallery.prints_of(ada)[1].ids.tolist()
    door.stop()
    damage_print(door.data, "ada")
    assert door.start().gallery.fetch([print_id]) == {}
    eventually(lambda: door.gallery.prints_of(ada)[0] and not door.gallery.damaged)
    assert door.engine.identify(impression(0, 1))["match"]["subject"] == "ada"


def test_following_never_erases_a_gallery_of_its_own(fleet, prepared):
    door = fleet.add("lab", "lab")
    with Engine(door.data) as engine:
        engine.call("store", subject="local", prints=[prepared(1)])
    with pytest.raises(BadRequestError, match="empty folder"):
        door.start()
    door.stop()
    fleet.head.stop()
    with pytest.raises(BadRequestError, match="head's gallery"):
        fleet.node("head", door.file).start()
