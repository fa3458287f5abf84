"""Events, from a door to the head's journal and on to other programs."""

import json
import shutil
import time
from datetime import datetime

from edged.api.fleet import recovery_key
from edged.fleet.admin import broker, heads, members
from edged.fleet.head import jetstream
from edged.fleet.protocol.charter import RecoveryKey
from edged.fleet.protocol.messages import DoorEvent
from edged.fleet.protocol.ticket import Subscription
from edged.fleet.replica import head_session
from edged.service.journal import Event
from tools.fleet.brokers import Server


def visits(node, **wanted):
    return [(event["time"], event.get("subject")) for event in node("events", operation="identify", **wanted)["events"]]


def test_events_arrive_once_through_lost_answers_and_a_restored_journal(fleet, impression, monkeypatch, eventually):
    monkeypatch.setattr(head_session, "MOST_EVENTS", 2)
    head = fleet.head
    fleet.enrol("ada", "lab")
    door = fleet.door("lab-door", "lab")
    head.stop()
    journal = (head.data / "journal.db").read_bytes()
    for _ in range(5):
        door.engine.identify(impression(0, 1))
    take, lost = door.part._session.take, []

    def losing(answer):
        if door.part._session._asked[0].events and len(lost) < 3:
            lost.append(answer)
            raise head_session.BadReplyError("lost")
        return take(answer)

    monkeypatch.setattr(door.part._session, "take", losing)
    head.start()
    eventually(lambda: len(visits(head)) >= 5)
    assert visits(head, door="lab-door") == visits(door)
    assert {name for _, name in visits(head)} == {"ada"}

    head.stop()
    (head.data / "journal.db").write_bytes(journal)
    door.engine.identify(impression(0, 1))
    head.start()
    eventually(lambda: len(visits(head)) >= 6)
    assert visits(head, door="lab-door") == visits(door)


def test_a_door_whose_disk_is_put_back_to_an_old_image_goes_on_reporting(fleet, impression, tmp_path, eventually):
    fleet.enrol("ada", "lab")
    door = fleet.door("lab-door", "lab")
    door.engine.identify(impression(0, 1))
    door.stop()
    image = shutil.copytree(door.data, tmp_path / "image")
    door.start()
    for _ in range(5):
        door.engine.identify(impression(0, 1))
    eventually(lambda: len(visits(fleet.head)) == 6)
    door.stop()
    shutil.rmtree(door.data)
    image.rename(door.data)
    door.start()
    eventually(lambda: door.engine.service.journal.last > 6)
    door.engine.identify(impression(0, 1))
    eventually(lambda: len(visits(fleet.head)) == 7)
    assert [event["reason"] for event in fleet.head("events", operation="repair")["events"]] == ["journal"]


def test_a_subscriber_reads_the_heads_events_without_names(fleet, impression, tmp_path, eventually):
    file = tmp_path / "payroll.fleet"
    members.add_subscriber(fleet.head.data, "payroll", file)
    access = Subscription.read(file, "a subscription")
    ada = fleet.enrol("ada-king", "lab")["id"]
    fleet.door("lab-door", "lab").engine.identify(impression(0, 1))
    fleet.await_stream()
    with fleet.client(access) as client:
        events = client.run(client.jetstream().pull_subscribe(access.subject, "payroll", access.stream))

        def take():
            (message,) = client.run(events.fetch(1, 60))
            client.run(message.ack())
            assert b"ada-king" not in message.data
            return json.loads(message.data)

        enrolment, visit = take(), take()
        fleet.head.stop()
        fleet.head.start()("remove", subject="ada-king")
        assert take()["op"] == "remove"
    assert enrolment["subject_id"] == visit["subject_id"] == ada
    assert (visit["door"], visit["outcome"]) == ("lab-door", "match")
    assert not client.errors


def test_a_store_that_fails_is_tried_ever_more_rarely_and_reported_until_it_works(fleet, monkeypatch, eventually):
    """Each try costs a deadlocked broker memory that it never gets back."""
    tries = []

    async def failing(*_):
        tries.append(time.monotonic())
        raise TimeoutError

    with monkeypatch.context() as patch:
        patch.setattr(jetstream.JetStreamWorker, "_open_stream", failing)
        members.add_subscriber(fleet.head.data, "payroll", fleet.folder / "payroll.fleet")
        eventually(lambda: len(tries) >= 4)
        assert tries[3] - tries[2] > 3 * jetstream.LOOK_SECONDS
        assert "restart the broker" in fleet.head("fleet")["problem"]
    eventually(lambda: not fleet.head("fleet")["problem"])


def test_an_event_keeps_its_identity_and_its_door_through_a_promotion(lay_out, free_port, impression, eventually):
    first, second = (f"127.0.0.1:{free_port()}" for _ in range(2))
    fleet = lay_out(broker.own_broker(first, [first, second]))
    file = fleet.folder / "payroll.fleet"
    members.add_subscriber(fleet.head.data, "payroll", file)
    access = Subscription.read(file, "a subscription")
    fleet.broker.start()
    fleet.head.start()
    fleet.enrol("ada", "lab")
    doors = _, standby = fleet.door("lab", "lab"), fleet.door("standby")

    def presses(server, store, count):
        fleet.await_stream(store)
        found = []
        with fleet.client(access.but(servers=[server])) as client:
            events = client.run(client.jetstream().pull_subscribe(access.subject, "payroll", access.stream))
            while len(found) < count:
                (message,) = client.run(events.fetch(1, 60))
                found += [event] if (event := json.loads(message.data))["op"] == "identify" else []
        return sorted(found, key=lambda event: datetime.fromisoformat(event["time"]))

    for door in doors * 2:
        door.engine.identify(impression(0, 1))
    before = presses(first, fleet.broker.store, 4)
    assert [event["door"] for event in before] == ["lab", "standby"] * 2
    assert len({(event["journal"], event["sequence"]) for event in before}) == 4
    fleet.head.stop()
    fleet.broker.kill()
    setup = heads.promote(standby.data, RecoveryKey.read(recovery_key(fleet.head.data), "a key"), second)
    with Server(broker.configuration_of(standby.data, setup)) as server:
        eventually(lambda: standby("fleet")["role"] == "head" and standby("fleet")["connected"])
        standby.engine.identify(impression(0, 1))
        *again, new = presses(second, server.store, 5)
    assert (again, "door" in new) == (before, False)
    assert len(visits(standby, door="standby")) == 2


def test_every_field_of_an_event_travels_and_a_strange_one_blocks_nothing():
    heads_own = "door", "origin", "changes"  # a door changes no record itself
    assert {*DoorEvent.model_fields, *heads_own} == set(vars(Event("identify", "gate")))
    event = Event("identify", "gate", "match", 7, sequence=5, note="x" * 1000)
    assert DoorEvent.of(vars(event)).subject == 7
    assert DoorEvent.of(vars(event) | {"time": 1e300}).outcome == "damaged"
