"""A large gallery is searched at a glance, and with more care if that finds nobody."""

from dataclasses import replace

import numpy as np
import pytest

from edged.engine.prints.probes import Probe
from edged.engine.search import searching
from edged.engine.stopwatch import Stopwatch
from edged.extraction.extractor import extract, from_minutiae
from edged.extraction.model import Model
from edged.index import ranking
from edged.index.columns import Basis
from edged.index.policy import POLICY
from edged.synthetic import Finger


@pytest.fixture
def looks(monkeypatch):
    """Each look so far: its care, or "wide". The first loses the prints whose owners are in `looks.lost`."""

    class Looks(list):
        lost = ()

    taken, shortlist = Looks(), searching.shortlist

    def watched(*arguments):
        found = shortlist(*arguments)
        taken.append("wide" if arguments[-1].wide else arguments[-1].care)
        return found if len(taken) > 1 else found[np.flatnonzero(~np.isin(found.owners, taken.lost))]

    monkeypatch.setattr(searching, "POLICY", replace(POLICY, glance_from=3))
    monkeypatch.setattr(ranking, "POLICY", replace(POLICY, sifted_from=0.01))
    monkeypatch.setattr(searching, "shortlist", watched)
    return taken


@pytest.fixture
def five(engine, impression):
    for finger in range(5):
        engine.enroll(f"person-{finger}", impression(finger))
    return engine


def test_a_match_takes_one_look_which_lists_everybody_who_has_the_finger(five, impression, looks):
    five.enroll("twin", impression(2, 2), allow_duplicate=True)
    reply = five.identify(impression(2, 1))
    assert {each["subject"] for each in reply["candidates"] if each["score"] >= reply["threshold"]} == {
        "person-2",
        "twin",
    }
    assert looks == [POLICY.glance_care]


def test_the_second_look_finds_whom_the_first_lost_and_lists_nobody_twice(five, impression, looks):
    looks.lost = np.array([five.service.gallery.named("person-2").id], np.uint64)
    reply = five.identify(impression(2, 1))
    assert reply["match"]["subject"] == "person-2"
    assert looks == [POLICY.glance_care, "wide"]
    assert reply["candidates"] == five.identify(impression(2, 1), search="exhaustive")["candidates"]


def test_a_stranger_gets_both_looks_unless_the_gallery_is_small(five, impression, looks, monkeypatch):
    assert five.identify(impression(9))["match"] is None
    monkeypatch.setattr(searching, "POLICY", replace(POLICY, glance_from=5))
    monkeypatch.setattr(ranking, "POLICY", replace(POLICY, sifted_from=1))
    assert five.identify(impression(9))["match"] is None
    assert looks == [POLICY.glance_care, "wide", 1]


def test_a_glance_with_no_promising_vote_is_not_matched(five, impression, looks, monkeypatch):
    matched, original = [], searching._matched
    monkeypatch.setattr(searching, "_matched", lambda *given: matched.append(looks[-1]) or original(*given))
    assert five.identify(impression(9))["match"] is None
    assert five.identify(impression(2, 1))["match"]["subject"] == "person-2"
    assert matched == ["wide", POLICY.glance_care]


def test_a_minutiae_record_gets_the_careful_look_at_once():
    minutiae = extract(Finger(2).impression(1), Model.default()).minutiae
    probe = Probe.of(from_minutiae(minutiae), 0, Basis.default(), Stopwatch())
    ((length,),) = searching.looks(10**6, 10, [probe])
    assert (length.wide, length.faint) == (True, True)
