"""Each search kernel against a plain statement of the same thing."""

import numpy as np
import pytest

from edged.core import record
from edged.core.cores import spread
from edged.core.intrinsics import LANES
from edged.core.template import MOST_CODES, Description, Template
from edged.gallery import snapshot
from edged.index import scan
from edged.index.cascade import ANYWHERE, USUAL
from edged.index.columns import PLACE_TURN, Basis, Columns, places
from edged.index.narrowing import narrow
from edged.index.query import COSINE_SCALE, Query
from edged.index.ranking import Ranking, rank
from edged.index.vote import TOLERANCES, vote
from edged.minutiae.descriptors import to_integers, unit
from edged.pattern import bins


def random_columns(dice, count, stages=4):
    columns = Columns.zeros(count, stages)
    columns.ids[:] = columns.owners[:] = np.arange(count)
    columns.counts[:] = dice.integers(1, MOST_CODES + 1, count)
    columns.codes[:] = dice.integers(0, 2**64, columns.codes.shape, np.uint64)
    columns.places[:] = dice.integers(-40, 40, columns.places.shape)
    return columns


def noisy(dice, codes, share):
    flips = np.packbits(dice.random((*codes.shape, 64)) < share, axis=-1).view(np.uint64)[..., 0]
    return codes ^ flips


def corners(codes):
    return np.where(np.unpackbits(codes.view(np.uint8)).reshape(-1, 64), 1 / 8, -1 / 8)


def likeness(query, codes):
    """(codes, lanes)"""
    return query.table[np.arange(8), codes.view(np.uint8).reshape(-1, 8)].sum(axis=1)


@pytest.mark.parametrize("minutiae", [5, 60])
def test_a_query_gives_the_cosine_of_each_descriptor_with_any_code(minutiae):
    dice = np.random.default_rng(minutiae)
    model = Basis.default().model
    descriptors = unit(dice.normal(size=(minutiae, 64)).astype(np.float32))
    description = Description(to_integers(descriptors), model.describer.codes(descriptors), None)
    packed = record.pack(Template(dice.uniform(0, 1, (minutiae, 5)).astype(np.float32), None, 50), description)
    query = Query.of(packed, random_columns(dice, 1), model)
    codes = np.r_[description.codes, noisy(dice, description.codes, 0.2), ~description.codes]
    cosines = corners(codes) @ (descriptors[:LANES] @ model.describer.projections).T
    found = likeness(query, codes)
    np.testing.assert_allclose(found[:, :minutiae] / COSINE_SCALE, cosines, atol=0.035)
    assert not found[:, minutiae:].any()


def test_a_query_of_codes_counts_the_bits_that_differ():
    dice = np.random.default_rng(0)
    prints = random_columns(dice, 1)
    prints.counts[0] = MOST_CODES
    own = prints.codes[0]
    codes = np.r_[own, noisy(dice, own, 0.2), ~own]
    cosines = 1 - np.bitwise_count(codes[:, None] ^ own[:LANES]) / 32
    np.testing.assert_allclose(likeness(Query.from_codes(prints, 0), codes) / COSINE_SCALE, cosines, atol=0.035)


def probe_and_gallery(dice, probe_count):
    """Half the prints have codes like the probe's, in the same places."""
    probe, gallery = random_columns(dice, 1), random_columns(dice, 200)
    probe.counts[0] = probe_count
    gallery.codes[:100] = noisy(dice, probe.codes.repeat(100, axis=0), 0.2)
    gallery.places[:100] = probe.places + dice.integers(-3, 4, (100, 3, MOST_CODES))
    gallery.codes[100] = 0
    return Query.from_codes(probe, 0), gallery, np.flatnonzero(dice.random(200) < 0.7)


@pytest.mark.parametrize("probe_count", [1, 7, 32, 40])
def test_scan_sums_the_cubed_gain_of_each_of_the_probes_minutiae(probe_count):
    query, gallery, rows = probe_and_gallery(np.random.default_rng(probe_count), probe_count)

    def plainly(row):
        codes = gallery.codes[row, : gallery.counts[row]]
        gains = np.maximum(likeness(query, codes).max(axis=0) - scan.FLOOR, 0)
        return (gains**3).sum() / np.sqrt(len(codes) + scan.COUNT_OFFSET)

    np.testing.assert_allclose(scan.scan(query, gallery, rows), [plainly(row) for row in rows], rtol=1e-5)
    assert len(scan.scan(query, gallery, rows[:0])) == 0


@pytest.mark.parametrize("probe_count", [1, 7, 32, 40])
def test_vote_is_the_best_support_of_any_pair(probe_count):
    query, gallery, rows = probe_and_gallery(np.random.default_rng(probe_count), probe_count)
    floor, shift, stretch, turn, count_power = TOLERANCES

    def plainly(row):
        alike = likeness(query, gallery.codes[row, : gallery.counts[row]])
        best = alike.max(axis=0)
        claims = {alike[:, own].argmax(): own for own in np.argsort(best, kind="stable") if best[own] > floor}
        own, other = (
            query.places[:, list(claims.values())].astype(int),
            gallery.places[row][:, list(claims)].astype(int),
        )
        here, there, turns = own[0] + 1j * own[1], other[0] + 1j * other[1], other[2] - own[2]
        apart = here - here[:, None]
        miss = there - there[:, None] - apart * np.exp(2j * np.pi * turns[:, None] / PLACE_TURN)
        twist = (turns - turns[:, None] + PLACE_TURN / 2) % PLACE_TURN - PLACE_TURN / 2
        fit = 1 - abs(miss) ** 2 / (shift**2 + abs(stretch * apart) ** 2) - (twist / turn) ** 2
        support = np.maximum(fit, 0) @ (best[list(claims.values())] - floor)
        return support.max(initial=0) / (min(probe_count, LANES) * len(alike)) ** count_power

    np.testing.assert_allclose(vote(query, gallery, rows), [plainly(row) for row in rows], rtol=1e-4)


@pytest.mark.parametrize("degrees", [0, 37, 180, 300])
def test_vote_needs_the_same_codes_in_the_same_arrangement_at_any_rotation(degrees):
    dice = np.random.default_rng(degrees)
    minutiae = np.c_[dice.uniform(0, 350, (MOST_CODES, 2)), dice.uniform(0, 2 * np.pi, (MOST_CODES, 3))]
    turn = np.radians(degrees)
    turned = minutiae.copy()
    turned[:, :2] = minutiae[:, :2] @ np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) + 900
    turned[:, 2] += turn
    prints = random_columns(dice, 4)
    prints.counts[:] = MOST_CODES
    prints.codes[:3] = prints.codes[0]
    prints.places[:] = places(minutiae), places(turned), places(dice.permutation(turned)), places(minutiae)
    itself, mate, rearranged, other_codes = vote(Query.from_codes(prints, 0), prints, np.arange(4))
    assert itself >= mate > 0.85 * itself
    assert max(rearranged, other_codes) < 0.15 * itself


@pytest.mark.parametrize("hit_rate", [0.8, 0.99, 1.0])
@pytest.mark.parametrize("finger", [0, 3])
def test_narrowing_is_positions_then_bins_then_windows(hit_rate, finger):
    dice = np.random.default_rng(0)
    basis = Basis.default()
    gallery = random_columns(dice, 600, basis.cascade.stages)
    gallery.fingers[:] = dice.choice([0, 3, 8], 600)
    gallery.posteriors[:] = dice.dirichlet(np.full(5, 0.1), 600)
    spreads = dice.uniform(0, 1, (600, 1)) * basis.cascade.windows(0.9, USUAL)[USUAL]
    gallery.projections[:] = np.clip(dice.normal(0, spreads), -127, 127)
    gallery.grades[:] = dice.integers(0, ANYWHERE, 600)
    gallery.grades[::50] = ANYWHERE
    for row in (0, 1, 2):
        probe = gallery[[row]]
        probe.fingers[0] = finger
        possible = np.isin(gallery.fingers, [0, finger]) | (finger == 0)
        binned = possible & bins(gallery.posteriors, probe.posteriors[0], hit_rate)
        kept = binned & basis.cascade.survivors(gallery.placement, probe.placement, hit_rate)
        narrowed = narrow([gallery], probe, basis, hit_rate)
        assert narrowed.in_bins == binned.sum()
        assert narrowed.survivors[0].tolist() == np.flatnonzero(kept).tolist()
        assert narrowed.others[0].tolist() == np.flatnonzero(possible & ~kept).tolist()


def test_ranking_finds_a_noisy_mate_in_any_part():
    dice = np.random.default_rng(0)
    gallery = random_columns(dice, 6000)
    gallery.counts[4321] = 30
    probe = gallery[[4321]]
    probe.codes[:] = noisy(dice, probe.codes, 0.2)
    parts = [gallery[start : start + 2000] for start in (0, 2000, 4000)]
    ranking = rank(parts, [np.arange(2000)] * 3, Query.from_codes(probe, 0), 10)
    assert len(ranking.ids) < 600
    assert ranking.best(1).ids.tolist() == [4321]


def test_best_lists_each_subject_once_by_its_best_print():
    owners = np.array([7] * 9 + [8, 9, 8], np.uint64)
    ranking = Ranking(np.arange(12), owners, np.array([*range(20, 29), 3, 1, 5], np.float32))
    assert ranking.best(2).ids.tolist() == [8, 11]
    assert ranking.best(9).ids.tolist() == [8, 11, 10]


def test_columns_survive_their_stored_form():
    columns = random_columns(np.random.default_rng(0), 9)
    again = Columns.from_bytes(columns.to_bytes(), 4)
    assert all(np.array_equal(array, vars(again)[name]) for name, array in vars(columns).items())


def test_a_snapshot_holds_what_was_added_and_never_changes(monkeypatch):
    monkeypatch.setattr(snapshot, "PART_ROWS", 16)
    dice = np.random.default_rng(0)
    basis = Basis.default()
    everyone = random_columns(dice, 400, basis.cascade.stages)
    history = [(snapshot.Snapshot(basis), [])]
    start = 0
    for _ in range(80):
        latest, held = history[-1]
        added = list(range(start, start := start + dice.integers(5)))
        removed = [row for row in held if dice.random() < 0.04]
        history.append((latest.changed(everyone[added], everyone[removed]), sorted({*held, *added} - {*removed})))
    for past, held in history:
        found = Columns.joined([everyone[:0], *past.parts])
        assert found[np.argsort(found.ids)].to_bytes() == everyone[held].to_bytes()
        assert past.subjects == len(held)
    assert len(history[-1][0].parts) > 2


def test_spread_keeps_the_order_and_raises_what_a_helper_raised():
    assert spread(abs, range(0, -50, -1)) == list(range(50))
    with pytest.raises(ZeroDivisionError):
        spread(lambda number: 1 / number, range(-20, 20))
