"""The engine's operations, on synthetic prints."""

import io
from dataclasses import replace

import pytest
from PIL import Image

from edged import Engine
from edged.api.errors import BadRequestError, NotFoundError, PoorQualityError, StorageError
from edged.engine import STAGES
from edged.engine.search import searching
from edged.index import narrowing
from edged.index.policy import POLICY

BLANK = {"data": bytes([255]) * 300 * 300, "width": 300, "height": 300}


@pytest.fixture
def twelve(small_parts, engine, populate):
    populate(engine, range(1, 13))
    return engine


def test_mates_are_found_and_strangers_are_not(twelve, impression):
    for finger in (1, 6, 12):
        reply = twelve.identify(impression(finger, 1))
        assert reply["match"] == reply["candidates"][0]
        assert reply["match"]["subject"] == f"person-{finger:02}"
        assert reply["match"]["score"] > reply["threshold"] > reply["candidates"][1]["score"]
        assert reply["kept"]["gallery"] == 12 >= reply["kept"]["bins"] >= reply["kept"]["windows"]
    stranger = twelve.identify(impression(13), limit=5)
    assert stranger["match"] is None
    assert len(stranger["candidates"]) == 5


def test_an_empty_gallery_answers(engine, impression):
    for search in ("cascade", "exhaustive"):
        assert engine.identify(impression(1), search=search)["candidates"] == []
    assert engine.candidates(impression(1)) == {"candidates": [], "kept": {"gallery": 0, "bins": 0, "windows": 0}}
    assert engine.list() == {"subjects": [], "next": None}


def test_a_pair_scores_the_same_in_every_operation(twelve, impression, monkeypatch):
    monkeypatch.setattr(searching, "POLICY", replace(POLICY, exhaustive_batch=2))
    probe = impression(3, 1)
    everyone = twelve.identify(probe, search="exhaustive", limit=100)["candidates"]
    assert len(everyone) == 12
    assert twelve.identify(probe)["match"] == pytest.approx(everyone[0])
    for candidate in everyone[:3]:
        reply = twelve.verify(candidate["subject"], probe)
        assert reply["score"] == pytest.approx(candidate["score"], abs=0.001)
        assert reply["verified"] == (candidate["subject"] == "person-03")


def test_the_search_widens_when_the_bins_lose_the_mate(twelve, impression, monkeypatch):
    monkeypatch.setattr(narrowing, "bin_weights", lambda posterior, hit_rate: 0 * posterior)
    reply = twelve.identify(impression(5, 1))
    assert reply["kept"]["windows"] == 0
    assert reply["match"]["subject"] == "person-05"


def test_the_threshold_follows_the_rate_and_the_gallery(engine, populate, impression):
    populate(engine, [1])
    assert engine.identify(impression(1, 1), fpir=0.001)["threshold"] == pytest.approx(30)
    populate(engine, range(2, 11))
    assert engine.identify(impression(1, 1), fpir=0.0001)["threshold"] == pytest.approx(50, abs=0.01)
    assert not engine.verify("person-01", impression(1, 1), fmr=1e-300)["verified"]


def test_candidates_are_the_survivors_in_order(twelve, impression):
    whole = twelve.candidates(impression(4, 1), hit_rate=1.0)
    assert whole["kept"] == {"gallery": 12, "bins": 12, "windows": 12}
    assert whole["candidates"][0]["subject"] == "person-04"
    narrow = twelve.candidates(impression(4, 1), hit_rate=0.9)
    assert len(narrow["candidates"]) == narrow["kept"]["windows"] < 12
    assert twelve.candidates(impression(4, 1), hit_rate=1.0, limit=2)["candidates"] == whole["candidates"][:2]


def test_positions_narrow_the_search(engine, impression):
    engine.enroll("ada", {"data": impression(1), "finger": 2})
    engine.enroll("bob", impression(2))
    assert engine.identify({"data": impression(1, 1), "finger": 2})["match"]["finger"] == 2
    for search in ("cascade", "exhaustive"):
        elsewhere = engine.identify({"data": impression(1, 1), "finger": 3}, search=search)
        assert [candidate["subject"] for candidate in elsewhere["candidates"]] == ["bob"]
    assert engine.identify({"data": impression(2, 1), "finger": 3})["match"]["subject"] == "bob"
    assert not engine.verify("ada", {"data": impression(1, 1), "finger": 3})["verified"]


def test_fingers_add_up_and_repeats_do_not(twelve, impression):
    twelve.enroll("ada", [impression(13), impression(14)])
    one, other = (twelve.verify("ada", impression(finger, 1))["score"] for finger in (13, 14))
    assert twelve.verify("ada", [impression(13, 1)] * 3)["score"] == pytest.approx(one, abs=0.01)
    best = max(one, twelve.verify("ada", impression(13, 2))["score"])
    assert twelve.verify("ada", [impression(13, 1), impression(13, 2)])["score"] <= best
    both = twelve.identify([impression(13, 1), impression(14, 1)])["match"]
    assert both["subject"] == "ada"
    assert both["score"] > max(one, other) + 20


def test_one_finger_under_two_positions_counts_once(engine, impression):
    engine.enroll("ada", [impression(1), {"data": impression(1), "finger": 2}])
    once = engine.verify("ada", {"data": impression(1, 1), "finger": 2})["score"]
    twice = engine.verify("ada", [{"data": impression(1, 1), "finger": finger} for finger in (2, 3)])["score"]
    assert twice == pytest.approx(once, abs=0.01)


def test_a_poor_print_is_an_error_that_names_it(twelve, impression):
    with pytest.raises(PoorQualityError) as refusal:
        twelve.identify([impression(1, 1), BLANK])
    assert refusal.value.details["print"] == 1
    with pytest.raises(PoorQualityError):
        twelve.verify("nobody", BLANK)
    with pytest.raises(NotFoundError):
        twelve.verify("nobody", impression(1))


def test_list_pages_through_every_segment_in_order(twelve, prepared):
    twelve.call("store", subject="person-01", prints=[prepared(1, 1)], mode="add")
    twelve.call("store", subject="person-0", prints=[prepared(13)])
    twelve.remove("person-06")
    first = twelve.list(limit=6)
    second = twelve.list(after=first["next"], limit=6)
    assert first["subjects"] + second["subjects"] == ["person-0"] + [f"person-{n:02}" for n in range(1, 13) if n != 6]
    assert second["next"] is None
    assert twelve.list(after="person-0", limit=1)["subjects"] == ["person-01"]


def test_remove_takes_a_finger_or_the_subject_at_once(engine, impression):
    engine.enroll("ada", [{"data": impression(1), "finger": 2}, {"data": impression(2), "finger": 7}])
    assert engine.remove("ada", finger=7) == {"removed": 1}
    assert engine.identify(impression(2, 1))["match"] is None
    assert [print_["finger"] for print_ in engine.get("ada")["prints"]] == [2]
    with pytest.raises(NotFoundError, match="left index"):
        engine.remove("ada", finger=7)
    assert engine.remove("ada") == {"removed": 1}
    assert engine.identify(impression(1, 1))["candidates"] == []
    assert (engine.info()["subjects"], engine.info()["prints"]) == (0, 0)
    with pytest.raises(NotFoundError):
        engine.get("ada")


def test_somebody_removed_during_a_search_is_not_let_in(twelve, impression, monkeypatch):
    def remove_then_narrow(*arguments):
        monkeypatch.setattr(searching, "possible", narrowing.possible)
        twelve.remove("person-02")
        return narrowing.possible(*arguments)

    monkeypatch.setattr(searching, "possible", remove_then_narrow)
    assert twelve.identify(impression(2, 1))["match"] is None


def test_classify_and_enhance(engine, impression):
    reply = engine.classify(impression(1))
    assert reply["confidence"] == reply["posterior"][reply["pattern"]] == max(reply["posterior"].values())
    assert sum(reply["posterior"].values()) == pytest.approx(1, abs=0.001)
    names = ("contextual", "localized", "directional10", "directional6")
    images = {engine.enhance(impression(1), filter=name)["image"] for name in names}
    assert len(images) == 4
    assert {Image.open(io.BytesIO(png)).size for png in images} == {Image.open(io.BytesIO(impression(1))).size}
    with pytest.raises(BadRequestError, match="minutiae record"):
        engine.enhance(b"".join(b"%d %d %d 50\n" % (50 + 9 * n, 50 + n * 37 % 200, 11 * n) for n in range(30)))


def test_stages_are_timed(twelve, impression):
    registry = twelve.service.metrics.registry
    twelve.identify(impression(1, 1))
    timed = {
        stage for stage in STAGES if registry.get_sample_value("edged_stage_duration_seconds_count", {"stage": stage})
    }
    assert timed == set(STAGES) - {"enhance", "store"}


def test_a_closed_or_absent_gallery_says_so(engine, tmp_path):
    engine.close()
    with pytest.raises(StorageError, match="closed"):
        engine.info()
    with pytest.raises(NotFoundError):
        Engine(tmp_path / "misspelt", create=False)
    assert not (tmp_path / "misspelt").exists()
