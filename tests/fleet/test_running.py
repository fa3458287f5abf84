"""The fleet's work starts again after any fault, and says meanwhile that it has stopped."""

import asyncio

import pytest

from edged.fleet.admin import broker
from edged.fleet.head.head import Head
from edged.fleet.head.registry import Registry
from edged.fleet.replica.lease import Lease


def test_a_daemon_whose_fleet_cannot_start_says_so_and_tries_again(
    lay_out, start_daemon, cli, free_port, scrape, eventually
):
    fleet = lay_out(broker.own_broker(f"127.0.0.1:{free_port()}"))
    door = fleet.add("lab", "lab")
    fleet.broker.start()
    registry = Registry.path(fleet.head.data)
    sound = registry.read_bytes()
    registry.write_bytes(sound[:-20])
    address = f"127.0.0.1:{free_port()}"
    head = start_daemon("--metrics", address, data=fleet.head.data).client
    fleet.enrol("ada", "lab", at=head.call)

    eventually(lambda: "fleet.json is damaged" in (head.call("fleet")["problem"] or ""))
    problem = head.call("fleet")["problem"]
    assert {"reason": "fleet", "message": problem} in head.call("summary")["attention"]
    assert problem in cli("fleet", "list", "--data", fleet.head.data).err
    metrics = scrape(address)
    assert [metrics(f"edged_fleet_{name}") for name in ("connected", "troubled", "ready")] == [0, 1, 1]

    registry.write_bytes(sound)
    fleet.holds(door.start(), "ada")
    eventually(lambda: head.call("fleet")["problem"] is None)
    metrics = scrape(address)
    assert [metrics(f"edged_fleet_{name}") for name in ("connected", "troubled")] == [1, 0]


def test_a_head_that_lacks_the_extra_says_so_until_it_is_installed(fleet, monkeypatch, eventually):
    fleet.head.stop()
    with monkeypatch.context() as patch:
        patch.setattr("edged.fleet.find_spec", lambda name: None)
        fleet.head.start()
        eventually(lambda: "edged[fleet]" in (fleet.head("fleet")["problem"] or ""))
    eventually(lambda: fleet.head("fleet")["connected"])


@pytest.mark.parametrize("fault", [ValueError("a template"), asyncio.CancelledError()])
@pytest.mark.parametrize("role", ["head", "door"])
def test_work_that_dies_later_is_reported_and_begun_again(fleet, monkeypatch, eventually, role, fault):
    door = fleet.door("lab", "lab")
    node, method = (fleet.head, (Head, "_follow_registry")) if role == "head" else (door, (Lease, "save"))
    reported = f"The fleet's work has stopped, and is tried again: a bug, {type(fault).__name__}."

    def fail(*_, **__):
        raise fault

    with monkeypatch.context() as patch:
        patch.setattr(*method, fail)
        eventually(lambda: (node("fleet")["problem"], node("fleet")["connected"]) == (reported, False))
        assert node("fleet")["ready"]
        eventually(lambda: node.engine.service.metrics.registry.get_sample_value("edged_fleet_troubled") == 1)
    fleet.enrol("ada", "lab")
    fleet.holds(door, "ada")
    eventually(lambda: node("fleet")["problem"] is None)


def test_a_stopped_head_calls_no_door_current(fleet, cli, eventually):
    fleet.enrol("ada", "lab")
    fleet.holds(fleet.add("lab", "lab").start(), "ada")
    eventually(lambda: fleet.head("fleet")["doors"][0]["state"] == "current")
    fleet.head.stop()
    assert cli("fleet", "list", "--data", fleet.head.data, "--json").json["doors"][0]["state"] == "silent"


def test_a_broker_that_missed_a_new_door_learns_of_it_when_the_head_connects(fleet, monkeypatch, eventually):
    eventually(lambda: fleet.head("fleet")["connected"])
    fleet.head.stop()
    with monkeypatch.context() as patch:
        patch.setattr(broker, "reload", lambda data: None)
        door = fleet.add("lab", "lab")
    fleet.head.start()
    fleet.enrol("ada", "lab")
    fleet.holds(door.start(), "ada")
