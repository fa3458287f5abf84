"""Calls that wait for an event, and refusals that wait for the journal. Neither holds up a thread."""

import threading

import pytest

from edged.api.errors import BadRequestError
from edged.service.call import Delivery
from edged.service.journal import Event, Kind, note
from edged.service.principal import LOCAL, Principal
from edged.service.scheduling.lanes import MOST_FOLLOWERS

FOLLOW = {"op": "events", "wait_ms": 60_000, "timeout_ms": 600_000}


@pytest.fixture
def service(engine):
    engine.service.warm_up = lambda: None
    engine.service.start()
    return engine.service


def ops(answer):
    return [event["op"] for event in answer.result(60)["events"]]


def test_hundreds_wait_with_no_thread_each_up_to_the_limit(service, eventually):
    threads = set(threading.enumerate())
    answers = [service.call(LOCAL, FOLLOW | {"operation": "backup"}) for _ in range(MOST_FOLLOWERS)]
    eventually(lambda: len(service.followers) == MOST_FOLLOWERS)
    assert set(threading.enumerate()) <= threads
    assert service.call(LOCAL, FOLLOW).exception(60).reason == "followers"  # an event that they pass over
    note(service.settings.data, "backup")
    assert [ops(answer) for answer in answers] == [["backup"]] * MOST_FOLLOWERS
    eventually(lambda: not len(service.followers))


def test_a_wait_ends_with_its_time_or_its_client(service, eventually):
    gone = threading.Event()
    left = service.call(LOCAL, FOLLOW, Delivery(gone=gone.is_set))
    assert ops(service.call(LOCAL, FOLLOW | {"wait_ms": 20})) == []
    gone.set()
    assert left.exception(60).reason == "gone"


def test_a_follower_who_waits_for_one_subject_outlasts_their_renaming(service, engine, populate, eventually):
    populate(engine, [1])
    answer = service.call(LOCAL, FOLLOW | {"subject": "person-01", "operation": "update"})
    eventually(lambda: len(service.followers))
    engine.update("person-01", rename="ada")
    assert [event["subject"] for event in answer.result(60)["events"]] == ["ada"]


@pytest.mark.parametrize("change", [{"op": "revoke_key"}, {"op": "update_key", "groups": ["lab"]}])
def test_a_follower_hears_nothing_by_terms_that_ended_while_it_waited(service, engine, impression, eventually, change):
    service.call(LOCAL, {"op": "add_key", "name": "payroll", "role": "operator"}).result(60)
    (identity,) = service.keys.devices()
    answer = service.call(service.principal(identity), FOLLOW | {"operation": "enroll"})
    eventually(lambda: len(service.followers))
    service.call(LOCAL, change | {"name": "payroll"}).result(60)
    engine.enroll("ada", impression(1))
    assert (ops(answer), answer.result()["next"]) == ([], 1)


def test_whoever_brings_a_request_never_waits_for_the_journal_but_its_refusal_does(service, engine):
    entered, release = threading.Event(), threading.Event()

    def stuck():
        entered.set()
        release.wait(60)
        yield Event("identify", "gate")

    writer = threading.Thread(target=service.journal.append, args=(Kind.DECISION, stuck(), {}))
    writer.start()
    assert entered.wait(60)
    refusals = [
        service.call(Principal("door", "scanner"), {"op": "remove", "subject": "ada"}),
        service.refuse(LOCAL, BadRequestError("It is not msgpack.")),
    ]
    assert service.principal("a stranger") is None
    assert service.call(LOCAL, {"op": "ping"}).done()
    assert writer.is_alive()
    assert not any(refusal.done() for refusal in refusals)
    release.set()
    assert [refusal.exception(60).code for refusal in refusals] == ["forbidden", "bad_request"]
    assert [event["outcome"] for event in engine.events()["events"]] == ["ok", "forbidden", "bad_request", "forbidden"]


def test_a_stop_answers_those_who_wait_and_one_who_is_about_to(service, eventually, monkeypatch):
    waiting = service.call(LOCAL, FOLLOW)
    eventually(lambda: len(service.followers))
    arrived, add = threading.Event(), service.followers.add

    def add_late(call, pending):
        arrived.set()
        waiting.exception(20)
        add(call, pending)

    monkeypatch.setattr(service.followers, "add", add_late)
    late = service.call(LOCAL, FOLLOW)
    assert arrived.wait(60)
    service.close()
    assert waiting.exception(0).reason == late.exception(0).reason == "stopping"
