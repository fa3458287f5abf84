"""Loads that take many pages, and what overtakes them."""

import json

import pytest

from edged.fleet.admin import members
from edged.fleet.protocol import topics
from tools.fleet.relay import HOST, Network, Quality


@pytest.mark.parametrize("restarts", [False, True])
def test_a_person_larger_than_a_page_arrives_whole_before_the_door_is_ready(
    fleet, small_pages, replies, eventually, restarts
):
    fleet.add_people(1, "lab", prints=12)
    door, was_ready = fleet.add("lab", "lab"), []

    def note(reply):
        was_ready.append(door("fleet")["ready"] and door.gallery.snapshot.prints < 12)
        if restarts and replies.prints() == 5:
            fleet.broker.kill()

    replies.hooks.append(note)
    door.start()
    if restarts:
        eventually(lambda: door.gallery.snapshot.prints == 5)
        replies.hooks.clear()
        door.stop()
        fleet.broker.start()
        door.start()
    eventually(lambda: door("fleet")["ready"])
    assert door.gallery.snapshot.prints == replies.prints() == 12
    assert max(len(copy.prints) for reply in replies for copy in reply.copies) == 1
    assert not any(was_ready)
    fleet.equal(door, "lab-000")


def withdraw(fleet):
    fleet.head("remove", subject="lab-000")
    fleet.head("update", subject="lab-001", suspended=True)


def is_withdrawn(door):
    return door.gallery.named("lab-000") is None and door.gallery.named("lab-001").suspended


def test_withdrawals_and_edits_overtake_a_long_load(fleet, small_pages, replies, eventually):
    fleet.add_people(3, "lab")
    fleet.add_people(10, "store", prints=6)
    door = fleet.door("side", "lab")
    states = []

    def watch(reply):
        if states or replies.prints() == 10:
            if not states:
                withdraw(fleet)
                fleet.head("update", subject="lab-002", valid_until="2020-01-01T00:00:00Z")
            states.append((is_withdrawn(door), bool(door.gallery.named("lab-002").valid_until)))

    replies.hooks.append(watch)
    members.update_door(fleet.head.data, "side", groups=["lab", "store"])
    eventually(lambda: door.gallery.snapshot.prints == 62)
    # Each state is from before the door took that page.
    assert states[:4] == [(False, False), (False, False), (True, False), (True, True)]


def test_withdrawals_come_in_the_first_page_of_a_long_catch_up(fleet, small_pages, replies, eventually):
    fleet.add_people(2, "lab")
    door = fleet.door("side", "lab", "store")
    door.stop()
    fleet.add_people(600, "store", prints=0)
    withdraw(fleet)
    states = []
    replies.hooks.append(lambda reply: reply.changes and states.append((is_withdrawn(door), reply.changes.digest)))
    door.start()
    eventually(lambda: door.gallery.snapshot.subjects == 601)
    assert states[:2] == [(False, None), (True, None)]


def test_a_door_earns_its_lease_though_the_head_changes_before_every_page(fleet, replies, eventually):
    fleet.add_people(2, "lab")
    replies.hooks.append(lambda _: fleet.enrol(f"new-{len(replies)}", "lab"))
    door = fleet.door("lab", "lab")
    first = door.part.lease.stored().proved
    eventually(lambda: door.part.lease.stored().proved > first)
    replies.hooks.clear()


def test_people_with_six_prints_load_over_a_slow_link_with_losses(fleet, eventually):
    fleet.add_people(3, "lab", prints=6)
    door = fleet.add("lab", "lab")
    with Network() as network:
        relay = network.relay(int(door.ticket.servers[0].rpartition(":")[2]), Quality(256_000, 0.3, 0.01))
        door.ticket.but(servers=[f"{HOST}:{relay.port}"]).write(door.file)
        door.start()
        eventually(lambda: door("fleet")["ready"])
        assert door.gallery.snapshot.prints == 18
        door.stop()


def test_a_broker_that_cannot_write_its_store_holds_back_no_removal(fleet, program, eventually):
    """A limit on the size of its files fails its writes as a full disk does, which deadlocks nats-server 2.9.10."""
    fleet.broker.kill()
    members.add_subscriber(fleet.head.data, "payroll", fleet.folder / "payroll.fleet")
    fleet.broker.start(program("prlimit"), "--fsize=50000")
    fleet.add_people(2, "lab")
    door = fleet.door("lab", "lab")
    fleet.await_stream()
    with fleet.client() as client:
        client.run(client.publish(topics.EVENTS, json.dumps("x" * 60_000).encode()))
    fleet.head("update", subject="lab-000", details={"badge": "7"})
    eventually(lambda: "subscribers get no events" in (fleet.head("fleet")["problem"] or ""))
    withdraw(fleet)
    eventually(lambda: is_withdrawn(door))
    assert fleet.door("new", "lab").names() == ["lab-001"]
