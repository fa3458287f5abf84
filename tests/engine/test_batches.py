import pytest

from edged.engine.enrol import batches


@pytest.fixture
def store_many(engine, prepared, monkeypatch):
    monkeypatch.setattr(batches, "LONGEST_SECONDS", 600)

    def call(*people, **fields):
        subjects = [{"subject": name, "prints": [prepared(*print_)], **fields} for name, *print_ in people]
        return engine.call("store_many", subjects=subjects)["stored"]

    return call


def test_a_batch_is_one_commit_with_an_event_for_each(engine, store_many, impression):
    before = engine.service.gallery.sequence
    assert store_many(("ada", 1), ("bob", 2), ("cy", 3), groups=["lab"]) == 3
    assert engine.service.gallery.sequence == before + 1
    assert engine.identify(impression(2, 1), groups=["lab"])["match"]["subject"] == "bob"
    events = engine.events(operation="store")["events"]
    assert [event["subject"] for event in events] == ["ada", "bob", "cy"]


@pytest.mark.parametrize("troubled", [("twin", 1, 1), ("twin", 2, 1), ("ada", 4), ("bob", 4), (" bob", 4)])
def test_a_batch_stops_before_a_finger_or_a_name_that_is_taken(engine, store_many, troubled):
    assert store_many(("ada", 1)) == 1
    assert store_many(("bob", 2), troubled, ("cy", 3)) == 1
    assert engine.list()["subjects"] == ["ada", "bob"]


@pytest.mark.parametrize("rival", [("twin", 2, 1), ("bob", 4)])
def test_whoever_is_enrolled_during_a_batch_comes_first(engine, store_many, prepared, monkeypatch, rival):
    real = batches.Draft.add

    def add(draft, request):
        added = real(draft, request)
        if request.subject == "cy":
            engine.call("store", subject=rival[0], prints=[prepared(*rival[1:])])
        return added

    monkeypatch.setattr(batches.Draft, "add", add)
    assert store_many(("ada", 1), ("bob", 2), ("cy", 3)) == 1
    assert engine.list()["subjects"] == ["ada", rival[0]]
