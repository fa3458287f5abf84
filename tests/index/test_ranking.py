import numpy as np
import pytest

from edged.core import packing
from edged.index import narrowing
from edged.index.cascade import ANYWHERE, RADII, USUAL
from edged.index.columns import Basis, Columns
from edged.index.lists import Lists
from edged.index.narrowing import Centre, Sample, Sieve, Sieved, closeness, narrow, possible
from edged.index.query import Query
from edged.index.ranking import Effort, Ranking, Shard, rank
from edged.index.sift import sift
from edged.pattern import bins


def ranking(fingers, gallery, probe, wanted=None, parts=3):
    """With so little effort that the lists decide who gets a vote."""
    basis = fingers.basis
    pieces = np.array_split(np.arange(len(gallery)), parts)
    lists = [Lists.of(gallery.words[rows], gallery.counts[rows]) for rows in pieces]
    wanted = np.ones(len(gallery), bool) if wanted is None else wanted
    query = Query.of(packing.pack(*fingers.described(probe)), basis.centroids)
    sieve = Sieve.of(fingers.columns([probe]), basis, 0.95)
    masks = [wanted[rows] for rows in pieces]
    shards = [Shard.of(gallery[rows], own) for rows, own in zip(pieces, lists, strict=True)]
    return rank(shards, masks, query, sieve, basis.centroids, Effort(1500, 100, 30))


@pytest.mark.parametrize("hit_rate", [0.8, 0.99, 1.0])
@pytest.mark.parametrize("finger", [0, 3])
def test_narrowing_is_positions_then_bins_then_windows(hit_rate, finger, monkeypatch):
    monkeypatch.setattr(narrowing, "SAMPLED", 200)
    dice = np.random.default_rng(0)
    basis = Basis.default()
    gallery = Columns.zeros(600, basis.cascade.stages)
    gallery.fingers[:] = dice.choice([0, 3, 8], 600)
    gallery.posteriors[:] = dice.dirichlet(np.full(5, 0.1), 600)
    spreads = dice.uniform(0, 1, (600, 1)) * basis.cascade.windows(0.9, USUAL)[USUAL]
    gallery.projections[:] = np.clip(dice.normal(0, spreads), -127, 127)
    gallery.grades[:] = dice.integers(0, ANYWHERE, 600)
    gallery.grades[::50] = ANYWHERE
    for row in (0, 1, 2):
        probe = gallery[[row]]
        probe.fingers[0] = finger
        placed = np.isin(gallery.fingers, [0, finger]) | (finger == 0)
        binned = placed & bins(gallery.posteriors, probe.posteriors[0].astype(np.float32), hit_rate)
        kept = binned & basis.cascade.survivors(gallery.placement, probe.placement, hit_rate)
        narrowed = narrow([gallery], probe, basis, hit_rate)
        assert narrowed.in_bins == binned.sum()
        assert narrowed.survivors[0].tolist() == np.flatnonzero(kept).tolist()
        sample = Sample.of([gallery], basis.cascade.stages)
        counts = sample.kept(possible([gallery], probe), Sieve.of(probe, basis, hit_rate))
        assert counts == (3 * binned[::3].sum(), 3 * kept[::3].sum())


def test_the_lists_find_mates_in_any_part_and_only_among_the_wanted(fingers):
    people = [fingers.new() for _ in range(600)]
    gallery = fingers.columns(people)
    for row in (0, 321, 599):
        probe = fingers.again(people[row])
        found = ranking(fingers, gallery, probe)
        assert len(found.ids) < 100
        assert found.best(1).ids.tolist() == [row]
        wanted = np.arange(600) % 2 != row % 2
        assert wanted[ranking(fingers, gallery, probe, wanted).ids].all()


def test_many_prints_of_one_finger_hide_no_other_subject_who_has_it(fingers):
    finger = fingers.new()
    copies = [fingers.again(finger, 0.1) for _ in range(150)]
    gallery = fingers.columns([*copies, fingers.again(finger, 0.6), *(fingers.new() for _ in range(100))])
    gallery.owners[:150] = 0
    assert ranking(fingers, gallery, finger, parts=1).best(2).owners.tolist() == [0, 150]


def test_a_probe_that_hits_nothing_still_gets_a_full_list(fingers):
    gallery = fingers.columns([fingers.new(0)] * 200)
    assert len(ranking(fingers, gallery, fingers.new(4)).ids) >= 30


def test_best_lists_each_subject_once_by_its_best_print():
    owners = np.array([7] * 9 + [8, 9, 8], np.uint64)
    ranking = Ranking(np.arange(12), owners, np.array([*range(20, 29), 3, 1, 5], np.float32))
    assert ranking.best(2).ids.tolist() == [8, 11]
    assert ranking.best(9).ids.tolist() == [8, 11, 10]


def test_columns_survive_their_stored_form(fingers):
    columns = fingers.columns([fingers.new(count) for count in (0, 9, 128)])
    again = Columns.from_bytes(columns.to_bytes(), fingers.basis.cascade.stages)
    assert all(np.array_equal(array, vars(again)[name]) for name, array in vars(columns).items())


def test_closeness_falls_with_the_distance_in_radii_and_asks_nothing_of_a_record():
    dice = np.random.default_rng(0)
    cascade = Basis.default().cascade
    gallery = Columns.zeros(300, cascade.stages)
    gallery.projections[:] = np.clip(dice.normal(0, dice.uniform(0, 1, (300, 1)) / cascade.scales / 3), -127, 127)
    gallery.projections[0] = 3
    gallery.grades[:] = dice.integers(0, ANYWHERE, 300)
    gallery.grades[[0, 1]] = USUAL, ANYWHERE
    apart = np.linalg.norm((gallery.projections - 3.0) * cascade.scales, axis=1)
    beyond = apart / (RADII[USUAL] + RADII[gallery.grades]) - narrowing.USUAL_DISTANCE
    expected = 1 / np.clip(1 + narrowing.FALLING * beyond, 1, narrowing.FARTHEST)
    rows = dice.permutation(300)
    found = closeness(Centre.of(gallery, 0, cascade.scales), Sieved.of(gallery), rows)
    assert found == pytest.approx(expected[rows], rel=1e-4)
    assert len(np.unique(found)) > 50
    assert np.all(closeness(Centre.of(gallery, 1, cascade.scales), Sieved.of(gallery), rows) == 1)


def test_of_equal_hits_the_sift_keeps_those_whose_projections_are_close(fingers):
    minutiae, descriptors = finger = fingers.new()
    gallery = fingers.columns([(minutiae[:2], descriptors[:2])])[np.zeros(90, int)]
    gallery.grades[:] = USUAL
    gallery.projections[:60] = 100
    shard = Shard.of(gallery, Lists.of(gallery.words, gallery.counts))
    query = Query.of(packing.pack(*fingers.described(finger)), fingers.basis.centroids)
    centre = Centre.of(gallery, 89, fingers.basis.cascade.scales)
    visited = Effort(1500, 90, 30).visits(query, fingers.basis.centroids)
    kept = sift(shard.lists, shard.sieved, np.ones(90, bool), visited, query.places, centre, 90, 30)
    assert sorted(kept) == list(range(60, 90))
