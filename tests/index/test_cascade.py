"""Iqbal and Namboodiri: the histograms, the choice of lines and the windows, and the shipped cascade."""

import io
import itertools
import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edged.api.errors import BadRequestError
from edged.core.arrays import digest, read_arrays
from edged.extraction.extractor import describe, extract, from_minutiae
from edged.extraction.model import Model
from edged.index.cascade import ANYWHERE, DOUBT, RADII, USUAL, Cascade, Placement, reliable
from edged.index.cascade_training import SPREAD_REACH, Recipe, Vectors, calibrated, choose, fit_cascade, lda_lines
from edged.minutiae.histograms import Codebook, quadruplets, triplets
from edged.pattern import archive
from edged.pattern.classes import BIN_MISS_SHARE
from edged.synthetic import Finger


def minutiae_at(points):
    return np.c_[np.reshape(points, (-1, 2)), np.zeros((len(points), 3))].astype(np.float32)


def scattered(count, seed=0):
    return minutiae_at(np.random.default_rng(seed).uniform(0, 300, (count, 2)))


def by_size(minutiae, corners):
    figures = [np.array(figure) for figure in itertools.combinations(minutiae[:, :2], corners)]
    convex = [figure for figure in figures if len(cv2.convexHull(figure)) == corners]
    sizes = np.array([max(math.dist(*pair) for pair in itertools.combinations(figure, 2)) for figure in convex])
    return [convex[index] for index in sizes.argsort()], np.sort(sizes)


def test_a_triplet_is_its_longest_side_and_the_angles_beside_it():
    assert triplets(minutiae_at([(0, 0), (30, 0), (0, 40)]))[0] == pytest.approx([50, 36.87, 53.13], abs=0.01)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 1, 3), (3, 1, 0, 2)])
def test_a_quadruplet_follows_equations_3_to_5_however_its_corners_are_listed(order):
    kite = np.array([(0, 0), (40, 30), (100, 0), (40, -30)])
    sides, area = [50, 50, math.hypot(60, 30), math.hypot(60, 30)], 100 * 60 / 2
    tau = math.sqrt(area / 2) + math.prod(sides) ** 0.25
    nu = math.sqrt(area) + math.sqrt(50 * 30)
    sharper = math.degrees(2 * math.atan(30 / 40) - 2 * math.atan(30 / 60))
    (found,) = quadruplets(minutiae_at(kite[list(order)]))
    assert found == pytest.approx([sharper, 0, 100, 60, 30, 50, 100 * math.log10(tau * nu)], abs=0.01)


@pytest.mark.parametrize(
    "points", [[], [(0, 0)] * 6, [(0, 0), (90, 0), (40, 80), (42, 30)], [(x, 2 * x) for x in range(30)]]
)
def test_concave_and_flat_figures_are_no_quadruplets(points):
    assert quadruplets(minutiae_at(points)).shape == (0, 7)


@pytest.mark.parametrize(("figures", "corners"), [(triplets, 3), (quadruplets, 4)])
def test_the_figures_are_the_smallest_of_all_combinations(figures, corners):
    minutiae = scattered(16)
    everything, sizes = by_size(minutiae, corners)
    most = int(np.searchsorted(sizes, sizes[150], side="right"))
    expected = np.concatenate([figures(minutiae_at(figure)) for figure in everything[:most]])
    assert np.allclose(np.sort(figures(minutiae, most), axis=0), np.sort(expected, axis=0), atol=0.01)


def test_histograms_count_800_and_1200_figures_in_50_bins_each_at_any_rotation():
    codebook = Codebook.fit([scattered(40, seed) for seed in range(4)], np.random.default_rng(0))
    minutiae = scattered(60, 9)
    counts = codebook(minutiae)
    assert (len(counts), counts[:50].sum(), counts[50:].sum()) == (100, 800, 1200)
    nearest = np.linalg.norm(triplets(minutiae)[:, None] - codebook.triplets, axis=2).argmin(axis=1)
    assert np.array_equal(counts[:50], np.bincount(nearest, minlength=50))
    turned = minutiae_at(minutiae[:, :2] @ [[0.6, 0.8], [-0.8, 0.6]] + 500)
    assert np.abs(codebook(turned) - counts).sum() <= 30  # only the figures of the last pair may differ


def fingers(count, seed, spread=0):
    """Four prints each. Six directions tell fingers apart, and the other fourteen are noise. Radii are true."""
    dice = np.random.default_rng(seed)
    who = np.repeat(np.arange(count), 4)
    grades = dice.integers(USUAL - spread, USUAL + spread + 1, len(who), np.uint8)
    rows = dice.normal(size=(len(who), 20)) * np.repeat([0.25, 1], [6, 14]) * 2 * RADII[grades, None]
    rows[:, :6] += dice.normal(size=(count, 6))[who]
    return Vectors(rows.astype(np.float32), who, grades)


def placed(templates):
    return Cascade.default().place([(template, describe(template, Model.default())) for template in templates])


def fitted(recipe):
    return fit_cascade(Cascade.default().reader, fingers(200, 0), fingers(800, 1), recipe, np.random.default_rng(0))


def lost_and_kept(cascade, hit_rate, fresh=None):
    fresh = fresh or fingers(400, 2)
    prints = Placement(cascade.values(fresh.rows), fresh.grades)
    kept = np.array([cascade.survivors(prints[::4], prints[[row]], hit_rate) for row in range(1600) if row % 4])
    same = np.repeat(np.eye(400, dtype=bool), 3, axis=0)
    return 1 - kept[same].mean(), kept[~same].mean()


@pytest.mark.parametrize("rule", ["spread", "widest"])
def test_lines_are_chosen_greedily_by_equation_9_on_what_earlier_stages_left(rule):
    dice, prints = np.random.default_rng(0), fingers(150, 0)
    projections = (10 * prints.rows[:, :7] @ dice.normal(size=(7, 60))).astype(np.float32)
    pairs = [prints.mates(900, dice), prints.impostors(3000, dice)]
    mates, impostors = (np.abs(projections[each[:, 0]] - projections[each[:, 1]]) for each in pairs)
    widths = mates.max(axis=0) if rule == "widest" else SPREAD_REACH * np.sqrt((mates**2).mean(axis=0))
    expected = []
    for _ in range(8):
        scores = (impostors > widths).mean(axis=0) / (1 + (mates > widths).mean(axis=0))
        scores[expected] = -1
        expected.append(best := scores.argmax())
        mates, impostors = (each[each[:, best] <= widths[best]] for each in (mates, impostors))
    chosen, windows = choose(projections, *pairs, Recipe(8, windows=rule))
    assert chosen == expected
    assert np.allclose(windows, widths[expected])


def test_the_first_lda_line_maximises_equation_2():
    prints, dice = fingers(300, 0), np.random.default_rng(0)
    centred = prints.rows - prints.rows.mean(axis=0)

    def ratio(lines):
        projected = (centred @ lines).reshape(300, 4, -1)
        return projected.mean(axis=1).var(axis=0) / projected.var(axis=1).mean(axis=0)

    ratios = ratio(lda_lines(centred, prints.mates(2000, dice)))
    assert ratios[0] > ratio(dice.normal(size=(20, 3000))).max()
    assert ratios[:6].min() > 10 * ratios[6:].max()


@pytest.mark.parametrize("hit_rate", [0.8, 0.95, 0.99])
def test_windows_lose_their_share_of_unseen_mates(hit_rate):
    lost, kept = lost_and_kept(fitted(Recipe(subspace=6)), hit_rate)
    assert lost == pytest.approx((1 - hit_rate) * (1 - BIN_MISS_SHARE), rel=0.35, abs=0.005)
    assert kept < 0.1


def test_each_kind_of_line_can_be_chosen_and_lda_sees_through_noise():
    kinds = ("random", "pca", "lda", "all")
    kept = {kind: lost_and_kept(fitted(Recipe(6, kind, subspace=None)), 0.99)[1] for kind in kinds}
    assert max(kept["lda"], kept["all"]) < 0.1 < kept["random"] < 0.97
    assert kept["lda"] <= kept["pca"] + 0.01


def test_stopping_earlier_keeps_more():
    cascade = fitted(Recipe(100, subspace=6))
    assert cascade.stages == 100
    lost, kept = np.array([lost_and_kept(cascade.stopped(stages), 0.99) for stages in (1, 4, 100)]).T
    assert lost[0] <= lost[1] <= lost[2]
    assert kept[0] > kept[1] > kept[2]


def test_windows_widen_with_the_hit_rate_until_nothing_drops():
    cascade = Cascade.default()
    widths = np.array([cascade.windows(rate, USUAL)[USUAL] for rate in (1e-9, 0.5, 0.9, 0.99, 0.999, 0.999999, 1)])
    assert (np.diff(widths, axis=0) >= 0).all()
    assert (np.diff(widths.sum(axis=1)) > 0).all()
    corners = Placement(np.repeat(np.int8([[-127], [127]]), cascade.stages, axis=1), np.zeros(2, np.uint8))
    assert cascade.survivors(corners, corners[[1]], 1).all()


def test_true_radii_keep_fewer_strangers_at_the_same_hit_rate():
    cascade, dice = fitted(Recipe(subspace=6)), np.random.default_rng(0)
    graded = [fingers(count, seed, spread=14) for count, seed in ((800, 1), (400, 2))]
    alike = [replace(prints, grades=np.full_like(prints.grades, USUAL)) for prints in graded]
    (lost, kept), (_, kept_alike) = (
        lost_and_kept(calibrated(cascade, validation, dice), 0.99, fresh) for validation, fresh in (graded, alike)
    )
    assert lost < 0.015
    assert kept < 0.7 * kept_alike


def test_the_shipped_cascade_keeps_mates_and_drops_strangers():
    templates = [
        extract(finger.impression(number), Model.default()) for finger in map(Finger, range(14)) for number in (0, 1)
    ]
    prints = placed(templates)
    kept = np.array([Cascade.default().survivors(prints[::2], prints[[row]], 0.99) for row in range(1, 28, 2)])
    assert kept.trace() >= 13
    assert kept[~np.eye(14, dtype=bool)].mean() < 0.5


def test_a_record_passes_every_window_on_either_side():
    templates = [extract(Finger(seed).impression(0), Model.default()) for seed in (0, 1)]
    prints = placed([*templates, from_minutiae(templates[0].minutiae)])
    kept = [Cascade.default().survivors(prints, prints[[row]], 1e-9).tolist() for row in range(3)]
    assert kept == [[True, False, True], [False, True, True], [True, True, True]]


def test_a_poor_or_unclear_print_has_a_larger_radius():
    good = extract(Finger(0).impression(0), Model.default())
    unclear = replace(good, field=replace(good.field, confidence=good.field.confidence / 2))
    usual, *doubtful = placed([good, replace(good, quality=10), unclear]).grades
    assert all(usual + DOUBT <= grade < ANYWHERE for grade in doubtful)


def test_the_tip_of_a_finger_has_a_larger_radius_than_the_whole():
    images = [Finger(seed).impression(0) for seed in range(6)]
    wholes = placed([extract(image, Model.default()) for image in images])
    tips = [extract(image[: len(image) * 2 // 5], Model.default()) for image in images]
    assert sum(map(reliable, tips)) >= 3
    assert (placed(tips).grades > wholes.grades).all()


def test_storage_is_exact():
    assert digest(read_arrays(Cascade.default().to_bytes())) == digest(read_arrays(archive.shipped("cascade")))


def test_a_damaged_cascade_is_refused_whichever_array_is_wrong():
    arrays = dict(np.load(io.BytesIO(archive.shipped("cascade"))))
    for name, array in arrays.items():
        for damaged in (array[..., :2], array * np.nan, np.array("text")):
            with pytest.raises(BadRequestError, match="not a fitted cascade"):
                Cascade.from_bytes(archive.packed(arrays | {name: damaged}))
