"""Held-up work of one kind must not hold up another. Events stand in for time, so nothing here is timed."""

import threading
from dataclasses import replace

import pytest

from edged.api.errors import BusyError
from edged.service.call import Delivery
from edged.service.principal import LOCAL, Principal
from edged.service.table import OPERATIONS

PATIENT = {"timeout_ms": 600_000}


@pytest.fixture
def service(engine, populate):
    populate(engine, [1, 2])
    engine.service.start()
    return engine.service


@pytest.fixture
def endless(monkeypatch):
    """Makes an exhaustive search go on until it is stopped. The semaphore counts those that have begun."""
    begun = threading.Semaphore(0)
    real = OPERATIONS["identify"]

    def handler(request, call):
        if request.search == "exhaustive":
            begun.release()
            while not threading.Event().wait(0.005):
                call.watch.pace()
        return real.handler(request, call)

    monkeypatch.setitem(OPERATIONS, "identify", replace(real, handler=handler))
    return begun


def identify(impression, **fields):
    return {"op": "identify", "prints": [{"data": impression(1, 1)}], **PATIENT, **fields}


def test_a_door_is_answered_while_changes_wait_for_the_gallery(service, impression):
    with service.gallery.transaction():
        changes = [service.call(LOCAL, {"op": "update", "subject": "person-02", **PATIENT}) for _ in range(8)]
        assert service.call(LOCAL, identify(impression)).result(60)["match"]["subject"] == "person-01"
        assert service.call(LOCAL, {"op": "list"}).result(60)["subjects"]
        assert not any(change.done() for change in changes)
    assert all(change.result(60) for change in changes)


def test_long_work_keeps_to_its_lane_and_stops_when_its_client_goes(service, endless, impression):
    gone = threading.Event()
    searches = [
        service.call(LOCAL, identify(impression, search="exhaustive"), Delivery(gone=gone.is_set)) for _ in range(4)
    ]
    assert endless.acquire(timeout=60)
    assert service.call(LOCAL, identify(impression)).result(60)["match"]
    gone.set()
    assert {search.exception(60).reason for search in searches} == {"gone"}


def test_long_work_stops_when_its_time_is_up_or_the_service_stops(service, endless, impression):
    assert (
        service.call(LOCAL, identify(impression, search="exhaustive", timeout_ms=50)).exception(60).reason == "timeout"
    )
    search = service.call(LOCAL, identify(impression, search="exhaustive"))
    follower = service.call(LOCAL, {"op": "events", "after": 2**40, "wait_ms": 60_000})
    service.close()
    assert search.exception(0).reason == follower.exception(0).reason == "stopping"


def test_a_real_exhaustive_search_looks_whether_its_client_is_there(service, impression):
    with pytest.raises(BusyError, match="gone"):
        service.call(LOCAL, identify(impression, search="exhaustive"), Delivery(gone=lambda: True)).result(60)


def test_long_work_gives_way_and_the_watchdog_starves_while_every_decision_is_stuck(service, impression, monkeypatch):
    entered, release = threading.Semaphore(0), threading.Event()
    service.loans.intercept = lambda *_: (entered.release(), release.wait(60))
    monkeypatch.setattr("edged.service.scheduling.lanes.YIELD_SECONDS", 60)
    assert service.lanes.answering(0)
    doors = [service.call(LOCAL, identify(impression)) for _ in range(service.lanes.sizes["decision"])]
    assert all(entered.acquire(timeout=60) for _ in doors)
    assert not service.lanes.answering(0)
    yielding = threading.Thread(target=service.lanes.give_way)
    yielding.start()
    yielding.join(0.05)
    assert yielding.is_alive()
    release.set()
    yielding.join(60)
    assert service.lanes.answering(0)


def test_a_scanner_cannot_ask_for_candidates_that_it_is_never_shown(service, impression):
    limits = []
    service.loans.intercept = lambda _, request: limits.append((request.limit, threading.current_thread().name))
    for role in ("scanner", "examiner"):
        service.call(Principal("device", role), identify(impression, limit=10_000)).result(60)
    assert limits == [(1, "edged-decision"), (10_000, "edged-long")]
