"""Events, from a door to the head's journal and on to other programs."""

import json

from edged.fleet import administration, caller
from edged.fleet.calls import Visit
from edged.fleet.ticket import Subscription
from edged.service.journal import Event


def visits(node, **wanted):
    return [(event["time"], event.get("subject")) for event in node("events", operation="identify", **wanted)["events"]]


def test_events_arrive_once_through_lost_answers_and_a_restored_journal(fleet, impression, monkeypatch, eventually):
    monkeypatch.setattr(caller, "MOST_EVENTS", 2)
    head = fleet.head
    fleet.enrol("ada", "lab")
    door = fleet.door("lab-door", "lab")
    head.stop()
    journal = (head.data / "journal.db").read_bytes()
    for _ in range(5):
        door.engine.identify(impression(0, 1))
    hear, lost = door.part._caller.hear, []

    def losing(answer):
        if door.part._caller._pending[0].events and len(lost) < 3:
            lost.append(answer)
            raise caller.UnheardError("lost")
        return hear(answer)

    monkeypatch.setattr(door.part._caller, "hear", losing)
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


def test_a_subscriber_reads_the_heads_events_without_names(fleet, impression, tmp_path, eventually):
    file = tmp_path / "payroll.fleet"
    administration.add_subscriber(fleet.head.data, "payroll", file)
    access = Subscription.read(file, "a subscription")
    ada = fleet.enrol("ada-king", "lab")["id"]
    fleet.door("lab-door", "lab").engine.identify(impression(0, 1))
    eventually(lambda: list(fleet.broker.store.rglob(access.stream)))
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


def test_every_field_of_an_event_travels_and_a_strange_one_blocks_nothing():
    assert {*Visit.model_fields, "door"} == set(vars(Event("identify", "gate")))
    event = Event("identify", "gate", "match", 7, sequence=5, note="x" * 1000)
    assert Visit.of(vars(event)).subject == 7
    assert Visit.of(vars(event) | {"time": 1e300}).outcome == "damaged"
