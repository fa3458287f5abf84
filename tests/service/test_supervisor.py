"""Threads that die, and the order in which they stop."""

import threading
from dataclasses import replace

import pytest

from edged import Engine
from edged.gallery.fitting import NextSnapshot
from edged.index.cascade import Cascade
from edged.service import supervisor as module
from edged.service.principal import LOCAL
from edged.service.supervisor import Job, Stage, Supervisor
from edged.service.table import OPERATIONS


@pytest.fixture
def supervisor(monkeypatch):
    monkeypatch.setattr(module, "RESTART_SECONDS", 0.001)
    monkeypatch.setattr(module, "RECOVERY_SECONDS", 3600)
    supervisor = Supervisor()
    yield supervisor
    supervisor.stop()


def failing(*_):
    raise ValueError(bytes.fromhex("736563726574").decode())


def test_a_thread_that_keeps_dying_stays_dead_and_is_logged_once_with_no_text(supervisor, eventually, caplog):
    supervisor.start(Job("eraser", Stage.UPKEEP, failing))
    eventually(lambda: supervisor.deaths > 3)
    assert not supervisor.is_healthy
    (message,) = caplog.messages
    assert ("eraser" in message, "ValueError" in message, "secret" in message) == (True, True, False)


def test_a_thread_that_ends_early_begins_again_and_recovers(supervisor, eventually, monkeypatch):
    monkeypatch.setattr(module, "RECOVERY_SECONDS", 0)
    lives = iter([lambda _: None, threading.Event.wait])
    supervisor.start(Job("worker", Stage.LANES, lambda stopping: next(lives)(stopping)))
    eventually(lambda: supervisor.deaths == 1 and supervisor.is_healthy)


def test_work_that_is_done_once_may_end_and_is_reported_if_it_fails(supervisor, eventually):
    done = supervisor.start(Job("done", Stage.UPKEEP, lambda _: None, restarts=False))
    failed = supervisor.start(Job("failed", Stage.UPKEEP, failing, essential=False, restarts=False))
    eventually(lambda: not (done.is_running or failed.is_running))
    assert (supervisor.dead(), supervisor.deaths, supervisor.is_healthy) == ([failed], 1, True)


def test_a_chore_that_fails_keeps_no_other_from_its_turn(supervisor):
    turns = threading.Semaphore(0)
    supervisor.repeat("keeper", {failing: 0, turns.release: 0.01})
    assert all(turns.acquire(timeout=60) for _ in range(3))


def test_stages_stop_in_order(supervisor):
    ended = []
    for stage in (Stage.SOCKETS, Stage.LOG, Stage.LANES, Stage.UPKEEP, Stage.NETWORK):
        supervisor.start(Job("any", stage, lambda stopping, stage=stage: (stopping.wait(), ended.append(stage))))
    supervisor.stop(Stage.UPKEEP)
    assert ended == [Stage.LANES, Stage.NETWORK, Stage.SOCKETS, Stage.UPKEEP]


@pytest.mark.usefixtures("supervisor")
def test_a_dead_worker_answers_its_call_is_reported_and_works_again(engine, monkeypatch, eventually):
    def exiting(*_):
        raise SystemExit

    service = engine.service
    service.warm_up = lambda: None
    lanes = service.start()
    monkeypatch.setitem(OPERATIONS, "list", replace(OPERATIONS["list"], handler=exiting))
    for _ in range(lanes.sizes["read"] + 1):
        assert service.call(LOCAL, {"op": "list", "timeout_ms": 600_000}).exception(60).code == "internal"
    eventually(lambda: service.metrics.registry.get_sample_value("edged_thread_deaths") == lanes.sizes["read"] + 1)
    assert service.metrics.registry.get_sample_value("edged_dead_threads") >= 1
    assert "thread" in [concern["reason"] for concern in engine.summary()["attention"]]


def test_a_stop_ends_the_re_indexing_that_a_worker_waits_for(data, monkeypatch, eventually):
    def build(following):
        """Lasts until it is stopped, and dies if that takes long."""
        eventually(following._pause, 20)

    Engine(data).close()
    shorter = Cascade.default().stopped(4)
    monkeypatch.setattr(Cascade, "default", lambda: shorter)
    monkeypatch.setattr(NextSnapshot, "build", build)
    with Engine(data) as engine:
        service = engine.service
        service.warm_up = lambda: None
        lanes = service.start()
        eventually(lambda: service.gallery._next)
        service.call(LOCAL, {"op": "install", "reset": True})
        eventually(lambda: not lanes.depth)
    assert service.supervisor.deaths == 0


def test_an_engine_leaves_no_thread_behind(engine):
    threads = [job._thread for job in engine.service.supervisor._jobs]
    engine.close()
    assert threads
    assert not any(thread.is_alive() for thread in threads)
