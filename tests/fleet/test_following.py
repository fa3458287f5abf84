"""A door comes to hold what its head holds for it, whatever happened meanwhile."""

import time
from dataclasses import fields, replace

import lmdb
import pytest
from nats.aio.client import Client

from edged import Engine
from edged.api.errors import BadRequestError, ForbiddenError, StorageError
from edged.extraction.model import Model
from edged.fleet import administration, caller, liaison, office, postings, publisher, reader
from edged.fleet.postings import Label
from edged.fleet.replica import Replica
from edged.gallery.change import Change
from edged.gallery.person import Person
from edged.gallery.stored import Stored
from tests.support.stores import commit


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


def test_removal_erases_on_the_door_and_in_the_brokers_files(fleet, holding, eventually):
    fleet.enrol("ada-king", "lab", details={"badge": "B-70714"})
    fleet.enrol("bob", "lab")
    door = fleet.door("lab", "lab")
    hers = f".{fleet.head.gallery.named('ada-king').id:x}."
    (sealed,) = (message.data[-64:] for message in fleet.messages(door.ticket.feed) if hers in message.subject)
    eventually(lambda: holding(fleet.broker.store, sealed))
    assert not holding(fleet.broker.store, b"ada-king")
    fleet.head("remove", subject="ada-king")
    fleet.holds(door, "bob")
    eventually(lambda: not holding(fleet.broker.store, sealed))
    door.stop()
    assert holding(door.data, b"ada-king") == holding(door.data, b"B-70714") == []


def test_a_person_larger_than_a_message_arrives_whole(fleet, monkeypatch):
    monkeypatch.setattr(reader, "LANES", 2)
    monkeypatch.setattr(reader, "SPAN", 2)
    door = fleet.door("lab", "lab")
    fleet.enrol("ada", "lab")
    gallery = fleet.head.gallery
    ada = gallery.named("ada")
    (stored,), columns = gallery.prints_of(ada.id)
    count = 5 * postings.PART_BYTES // len(stored.record)
    many = [stored._replace(digest=f"{number:032x}") for number in range(count)]
    commit(gallery, Change([replace(ada, changed_at=time.time())], prints=many, columns=columns[[0] * count]))
    fleet.enrol("bob", "lab")
    fleet.holds(door, "ada", "bob")
    assert door.gallery.prints_of(ada.id)[0] == [stored, *many]
    assert max(Label.of(message.subject).parts for message in fleet.messages(door.ticket.feed)) > 4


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

    door.stop()
    door.ticket.but(offline_days=1e-9).write(door.file)
    door.start()
    assert door.refusal("identify", **probe) == ("forbidden", "stale")
    assert door("fleet")["doors"][0]["state"] == "lapsed"


@pytest.mark.parametrize("broker_loses_disk", [False, True])
def test_a_door_that_was_away_applies_what_it_missed(fleet, broker_loses_disk):
    for name in ("ada", "bob", "cy"):
        fleet.enrol(name, "lab")
    door, witness = fleet.door("lab", "lab"), fleet.door("witness", "lab")
    door.stop()
    fleet.head("remove", subject="cy")
    for old, new in (("ada", "x"), ("bob", "ada"), ("x", "bob")):
        fleet.head("update", subject=old, rename=new)
    if broker_loses_disk:
        fleet.holds(witness, "ada", "bob")
        fleet.broker.lose_disk()
        fleet.broker.start()
    fleet.enrol("dee", "lab")
    fleet.holds(witness, "ada", "bob", "dee")
    ada = fleet.head.engine.get("ada")
    if not broker_loses_disk:
        fleet.head.stop()  # the stream is enough
    fleet.holds(door.start(), "ada", "bob", "dee")
    fleet.eventually(lambda: door.engine.get("ada") == ada)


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
    administration.revoke(fleet.head.data, "side")
    door.file.unlink()
    door = fleet.door("side", "office")
    assert (door.names(), door.engine.get("bob")["groups"]) == (["bob"], ["office"])


def test_notices_of_removal_do_not_pile_up(fleet, monkeypatch, eventually):
    monkeypatch.setattr(publisher, "SPARE_MESSAGES", 1)
    names = ["a", "b", "c", "d"]
    for name in names:
        fleet.enrol(name, "lab")
    door = fleet.door("lab", "lab")
    door.stop()
    fleet.head.stop()
    with Engine(fleet.head.data) as alone:
        for name in names[1:]:
            alone.remove(name)
    fleet.head.start()
    fleet.holds(door.start(), "a")
    eventually(lambda: fleet.head.part._feeds[door.ticket.feed].in_step and len(fleet.messages(door.ticket.feed)) == 1)


def test_a_restored_head_brings_doors_back_even_with_its_clock_set_back(fleet, cli, tmp_path, monkeypatch, eventually):
    head = fleet.head
    fleet.enrol("ada", "lab")
    fleet.enrol("bob", "lab")
    door = fleet.door("lab", "lab")
    assert cli("backup", tmp_path / "backup", "--data", head.data).code == 0
    head.stop()
    monkeypatch.setattr(office, "time_ns", lambda: 2**62)
    head.start()
    head("remove", subject="bob")
    head("update", subject="ada", details={"after": "the backup"})
    fleet.enrol("cy", "lab")
    fleet.holds(door, "ada", "cy")
    head.stop()
    monkeypatch.setattr(office, "time_ns", lambda: 1)
    assert cli("restore", tmp_path / "backup", "--overwrite", "--removed-too", "--data", head.data).code == 0
    head.start()
    fleet.holds(door, "ada", "bob")
    eventually(lambda: door.engine.get("ada")["details"] == {})
    assert fleet.door("new", "lab").names() == ["ada", "bob"]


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
    monkeypatch.setattr(caller, "PROTOCOL", 99)
    door = fleet.add("lab", "lab").start()
    eventually(lambda: "protocol 1 and this door 99" in (door("fleet")["problem"] or ""))
    eventually(lambda: "99" in (fleet.row("lab")["problem"] or ""))
    assert not door("fleet")["ready"]


def test_the_protocol_must_rise_when_a_record_changes():
    person = "id name groups details valid_from valid_until erase_at suspended enrolled_at changed_at distinct sequence"
    stored = "owner finger group quality digest record extractor impression"
    found = (caller.PROTOCOL, [field.name for field in fields(Person)], list(Stored._fields))
    assert found == (1, person.split(), stored.split())


def test_a_door_with_a_full_disk_still_shuts_people_out(fleet, monkeypatch, eventually):
    fleet.enrol("ada", "lab")
    fleet.enrol("bob", "lab")
    door = fleet.door("lab", "lab")
    commit = door.gallery._commit

    def full(change):
        if change.prints:
            raise StorageError("The disk is full.", reason="disk_full")
        return commit(change)

    with monkeypatch.context() as patch:
        patch.setattr(door.gallery, "_commit", full)
        fleet.enrol("cy", "lab")
        fleet.head("remove", subject="bob")
        fleet.holds(door, "ada")
        eventually(lambda: fleet.row("lab")["problem"] == "The disk is full.")
    monkeypatch.setattr("edged.fleet.replica.RETRY_SECONDS", 0)
    fleet.holds(door, "ada", "cy")


def test_a_new_door_is_not_loaded_by_holding_what_the_head_once_held(fleet, monkeypatch, eventually):
    monkeypatch.setattr(liaison, "LATE_SECONDS", 0)
    first = fleet.door("first", "lab")
    fleet.enrol("ada", "lab")
    fleet.holds(first, "ada")
    monkeypatch.setattr(Replica, "take", lambda *_: True)
    door = fleet.add("lab", "lab").start()
    eventually(lambda: fleet.row("lab")["state"] == "loading" and door.part._caller._absorbed)
    assert not door("fleet")["ready"]


def test_a_print_that_is_damaged_on_a_door_is_fetched_again(fleet, impression, eventually):
    fleet.enrol("ada", "lab")
    door = fleet.door("lab", "lab")
    ada = door.gallery.named("ada").id
    (print_id,) = door.gallery.prints_of(ada)[1].ids.tolist()
    (segment,) = door.gallery._store.segments
    door.stop()
    with lmdb.open(str(segment.path), subdir=False, max_dbs=16, lock=False) as database, database.begin() as reading:
        sealed = max(reading.cursor(database.open_db(b"prints", reading)).iternext(keys=False), key=len)
    segment.path.write_bytes(segment.path.read_bytes().replace(sealed[100:132], bytes(32)))
    assert door.start().gallery.fetch([print_id]) == {}
    eventually(lambda: door.gallery.prints_of(ada)[0] and not door.gallery.quarantined)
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
