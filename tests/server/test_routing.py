"""A reply belongs to the connection that asked, whatever routing ids the peers choose."""

import pytest

from edged.api.client import DeviceKey


def slow(impression):
    return {"prints": [{"data": impression(0, number)} for number in range(1, 6)], "timeout_ms": 600_000}


@pytest.mark.parametrize("leaves", [True, False])
def test_a_key_that_takes_anothers_routing_id_gets_none_of_its_replies(
    site, add_key, wire, impression, eventually, leaves
):
    operators, scanners = (DeviceKey.read(add_key("--role", role, "--rate", 1000)) for role in ("operator", "scanner"))
    start = site.client.events(latest=True, limit=1)["next"]
    operator = wire(site.tcp, operators, b"scanner0")
    for number in range(8):
        operator.send("identify", id=number, **slow(impression))
    operator.send("ping", id="ping")
    early = list(iter(operator.receive, {"ok": True, "id": "ping"}))
    if leaves:
        operator.socket.close()
    scanner = wire(site.tcp, scanners, b"scanner0")
    assert scanner.call("ping", id="first") == {"ok": True, "id": "first"}
    eventually(lambda: len(site.client.events(after=start, operation="identify")["events"]) == 8)
    assert scanner.call("ping", id="last") == {"ok": True, "id": "last"}
    if not leaves:
        assert sorted(reply["id"] for reply in early + [operator.receive() for _ in range(8 - len(early))]) == list(
            range(8)
        )


@pytest.mark.parametrize("local", [True, False])
def test_a_device_that_comes_back_under_its_own_id_is_served(site, add_key, wire, local):
    where = (site.endpoint, None) if local else (site.tcp, DeviceKey.read(add_key()))
    for number in range(20):
        device = wire(*where, b"door")
        assert device.call("ping", id=number)["id"] == number
        if number % 2:  # otherwise it is as if its cable were pulled
            device.socket.close()


def test_a_follower_that_hangs_up_frees_its_worker(site, wire, scrape, eventually):
    def given_up():
        return scrape(site.metrics)("edged_requests_total", op="events", outcome="busy")

    before = given_up()
    follower = wire(site.endpoint)
    follower.send("events", operation="none", wait_ms=60_000)
    assert follower.call("ping")["ok"]
    follower.socket.close()
    eventually(lambda: given_up() > before, 30)
