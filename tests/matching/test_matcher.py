import csv
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edged.core import packing
from edged.core.template import ANGLE, DESCRIPTOR_SCALE, RidgeField, Template, X, Y
from edged.core.traits import TRAITS, similarities
from edged.extraction.extractor import describe, extract, from_minutiae, untested_record
from edged.matching.calibration import calibrated, profile_of
from edged.matching.matcher import Matcher
from edged.matching.pairing import pair_up
from edged.matching.verification import EVIDENCE
from edged.matching.warp import fit_warp, move

FINGERS = 12


def scattered(dice, count):
    columns = [*dice.uniform(0, 300, (2, count)), dice.uniform(0, 2 * np.pi, count), np.ones(count), dice.random(count)]
    return np.stack(columns, axis=1).astype(np.float32)


def moved(minutiae, angle):
    result = minutiae.copy()
    places = (minutiae[:, X] + 1j * minutiae[:, Y]) * np.exp(1j * angle) + 500 + 450j
    result[:, X], result[:, Y], result[:, ANGLE] = places.real, places.imag, minutiae[:, ANGLE] + angle
    return result


@pytest.fixture(scope="module")
def records(packed, image):
    return [packed(image(finger, number)) for finger in range(FINGERS) for number in range(2)]


@pytest.mark.parametrize("seed", range(5))
def test_similarities_are_cosines(seed):
    dice = np.random.default_rng(seed)
    first, second = (dice.integers(-127, 128, (dice.integers(1, 50), 64), np.int8) for _ in range(2))
    expected = first.astype(float) @ second.T / DESCRIPTOR_SCALE**2
    np.testing.assert_allclose(similarities(first, second), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_geometry_picks_the_true_pairs_from_among_better_looking_ones(seed):
    dice = np.random.default_rng(seed)
    first = scattered(dice, 35)
    second = moved(np.r_[first[:15], scattered(dice, 20)], dice.uniform(0, 6))
    similarity = np.diag(np.r_[[0.6] * 15, [0.8] * 20]).astype(np.float32)

    pairs = pair_up(first, second, similarity).pairs

    assert {(i, i) for i in range(15)} <= set(map(tuple, pairs))
    assert len(pairs) <= 16
    landed = move(fit_warp(first, second, pairs[:12]), first[:, X].copy(), first[:, Y].copy(), False)
    np.testing.assert_allclose(landed[:2, :15].T, second[:15, :2], atol=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_a_record_keeps_its_template_and_rounds_only_once(model, packed, seed):
    dice = np.random.default_rng(seed)
    shape = dice.integers(1, 50, 2)
    confidence = dice.uniform(0.01, 1, shape) * (dice.random(shape) < 0.6)
    planes = (dice.uniform(0, np.pi, shape), dice.uniform(5, 20, shape), dice.uniform(0, 2 * np.pi, shape), confidence)
    field = RidgeField(*np.float32(planes))
    template = Template(scattered(dice, 20), field, 61)

    stored = packing.unpack(packed(template))

    def wave(field):
        across = 2 * np.cos(field.orientation) - np.sin(field.orientation)
        return (field.confidence * np.cos(field.phase + 2 * np.pi * across / field.period))[confidence > 0]

    assert stored.quality == 61
    assert np.array_equal(stored.field.mask, field.mask)
    np.testing.assert_allclose(stored.minutiae, template.minutiae, atol=0.26)
    np.testing.assert_allclose(wave(stored.field), wave(field), atol=0.06)
    assert packed(packing.unpack(packed(stored))) == packed(stored)


def test_a_record_that_is_cut_short_raises(records):
    for length in range(0, len(records[0]), 97):
        with pytest.raises(ValueError, match="cut short"):
            packing.unpack(records[0][:length])


def test_descriptors_of_another_length_are_never_compared(model, records):
    template = packing.unpack(records[0])
    description = describe(template, model)
    other = packing.pack(template, replace(description, descriptors=description.descriptors[:, :32]))
    with pytest.raises(ValueError, match="two models"):
        Matcher.default().scores(records[0], [other])


def test_mates_stand_far_above_strangers(model, records):
    scores = np.array([Matcher.default().scores(probe, records[::2]) for probe in records[1::2]])
    assert np.median(np.diag(scores)) > 100
    assert np.diag(scores).min() > 50
    assert scores[~np.eye(FINGERS, dtype=bool)].max() < 40


def test_a_score_depends_on_its_pair_alone(model, records):
    together = Matcher.default().scores(records[0], records)
    assert together.tolist() == [Matcher.default().scores(other, [records[0]])[0] for other in records]
    assert len(Matcher.default().scores(records[0], [])) == 0


def test_a_mirror_image_is_a_stranger(score, image):
    assert score(image(2), image(2)[:, ::-1]) < 45


def test_minutiae_alone_match_images_and_each_other(model, score, image):
    first, second, stranger = (
        from_minutiae(extract(image(*which), model).minutiae) for which in [(0, 0), (0, 1), (1, 0)]
    )
    assert min(score(first, image(0, 1)), score(first, second)) > 60
    assert max(score(stranger, image(0, 1)), score(stranger, second)) < 40


def test_scores_never_fall_as_the_pairing_grows_stronger(records):
    profiles = np.tile(profile_of(packing.view(np.frombuffer(records[0], np.uint8))), (50, 2, 1))
    for scorer in Matcher.default().scorers:
        strengths = np.linspace(0, 0.99 * scorer.verifier.gate, 50, dtype=np.float32)
        scores, _ = calibrated(scorer, strengths, np.empty((0, EVIDENCE), np.float32), profiles)
        assert scores[0] == 0
        assert (np.diff(scores) > 0).all()
        assert scores[-1] < 15


def test_a_print_with_no_minutiae_is_stored_and_scores_nothing(model, packed, records):
    template = packing.unpack(records[0])
    bare = packed(replace(template, minutiae=template.minutiae[:0]))
    assert packing.ridge_area(bare) == packing.unpack(bare).field.area == template.field.area
    assert Matcher.default().scores(bare, [bare, records[0]]).tolist() == [0, 0]


def test_real_prints_match_and_their_scores_mean_what_they_say(shared, model, packed):
    folder = shared / "test/fvc2002-db1b"
    rows = list(csv.DictReader((folder / "manifest.csv").read_text().splitlines()))
    prints = [packed(cv2.imread(str(folder / row["path"]), cv2.IMREAD_GRAYSCALE)) for row in rows]
    scores = np.array([Matcher.default().scores(probe, prints) for probe in prints])
    same = np.equal.outer(*[[row["subject"] for row in rows]] * 2)

    assert np.mean(scores[same] < 50) < 0.03
    assert np.mean(scores[~same] >= 20) < 0.03
    assert scores[~same].max() < 60


def test_crowded_records_of_parallel_minutiae_do_not_match_each_other(model, packed):
    crowds = [scattered(np.random.default_rng(seed), 128) * np.float32([0.9, 0.9, 0, 1, 1]) for seed in range(12)]
    probe, *others = (packed(untested_record(crowd)) for crowd in crowds)
    assert Matcher.default().scores(probe, others).max() < 40


def test_a_record_in_the_layout_of_0_1_0_unpacks_at_its_true_scale(packed, records):
    header = np.frombuffer(records[0][:12], "<u2").copy()
    header[4] = 1
    old = header.tobytes() + records[0][12 + 2 * (2 + TRAITS) :]
    assert packing.unpack(old).scale == 1
    assert packing.ridge_area(old) == packing.ridge_area(records[0])
    assert packed(packing.unpack(old)) == records[0]


def test_every_real_capture_matches_itself_however_unusual(shared, packed):
    for path in sorted(shared.glob("test/fvc2002-db1b/*.png")):
        own = packed(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
        assert Matcher.default().scores(own, [own])[0] > 90, path.name
