"""Registration, the grids, the KL transform, the PNN, and the shipped classifier with its bins."""

import csv
import io

import cv2
import numpy as np
import pytest

from edged.api.errors import BadRequestError
from edged.core.arrays import digest, read_arrays
from edged.core.template import RidgeField, Template
from edged.extraction.extractor import extract
from edged.extraction.model import Model
from edged.pattern import CLASSES, NATURAL_SHARES, Classifier, archive, bins, grids, registration, views
from edged.pattern.classes import error_rate, natural_weights, rejection_threshold
from edged.pattern.karhunen_loeve import KarhunenLoeve
from edged.pattern.pnn import PNN, fit_sigma
from edged.pattern.training import Examples, fit_classifier
from edged.synthetic import Finger, Flow, random_flow

NO_MINUTIAE = np.empty((0, 5), np.float32)


def field_of(flow, turn=0.0, shift=0j, radius=215):
    """The flow on 64 x 64 cells, turned about their middle and then shifted."""
    y, x = (np.indices((64, 64)) - 31.5) * 8
    place = (x + 1j * y - shift) * np.exp(-1j * turn)
    orientation = (flow.orientation(place.real, place.imag) + turn) % np.pi
    planes = (orientation, np.full(x.shape, 9.5), np.zeros(x.shape), np.abs(place) < radius)
    return RidgeField(*(plane.astype(np.float32) for plane in planes))


def posterior(flow, **placing):
    return Classifier.default().posterior(Template(NO_MINUTIAE, field_of(flow, **placing), 50))


LOOP = Flow((4 - 36j,), (124 + 100j,), 0.3, 200, 0)


@pytest.mark.parametrize("turn", [0, 1, 2.5, -2])
def test_registration_finds_the_core_and_the_way_it_opens(turn):
    flow = registration.directions(field_of(LOOP, turn))
    ((column, row, angle),) = registration.cores(registration.symmetries(registration.smoothed(flow, 2), 2), 1, 5.0)
    assert abs(complex(column - 31.5, row - 31.5) * 8 - LOOP.cores[0] * np.exp(1j * turn)) < 12
    opens = np.pi - np.angle(LOOP.deltas[0] - LOOP.cores[0])  # the zero-pole model's ray along which ridges run
    assert abs(np.angle(np.exp(1j * (angle - turn - opens)))) < 0.25


def test_symmetries_are_the_two_complex_derivatives():
    smooth = np.random.default_rng(0).uniform(0.1, 1, (9, 11, 4)).astype(np.float32)
    down, across = np.gradient((smooth[..., 0] + 1j * smooth[..., 1]) / (smooth[..., 2] + registration.LEAST_COVER))
    core, delta = (3 * smooth[..., 2] * (across + sign * 1j * down) for sign in (-1, 1))
    expected = np.array([abs(core), abs(delta), core.real, core.imag])
    assert np.allclose(registration.symmetries(smooth, 3.0)[:, 1:-1, 1:-1], expected[:, 1:-1, 1:-1], atol=1e-4)


def test_sampling_is_bilinear_in_the_poses_frame():
    dice = np.random.default_rng(0)
    planes = dice.normal(size=(12, 12, 5)).astype(np.float32)
    points = views.POINTS
    places = 5 + 6j + (points @ [1, 1j]) * np.exp(0.7j)
    across, down = (np.maximum(1 - abs(part[:, None] - np.arange(12)), 0) for part in (places.real, places.imag))
    expected = np.einsum("pr,pc,rcv->pv", down, across, planes)
    turned = (expected[:, :2] @ [1, 1j]) * np.exp(-1.4j)
    expected[:, 0], expected[:, 1] = turned.real, turned.imag
    found = np.empty((len(points), views.CHANNELS), np.float32)
    symmetry = np.array([planes[..., 4] + 1, np.ones((12, 12))], np.float32)
    views._sample(views._cells(planes[..., :4].copy(), symmetry), np.float32([5, 6, 0.7]), 0, len(points), found)
    assert np.allclose(found, expected, atol=1e-4)


def test_the_unequal_grid_solves_the_papers_two_equations_with_ten_dense_tiles():
    assert grids.VECTORS_PER_TILE.shape == (15, 16)
    assert [(count == grids.VECTORS_PER_TILE).sum() for count in (1, 4, 16)] == [80, 150, 10]
    assert grids.VECTORS_PER_TILE[grids.MEDIAN_CORE[0] // 4, grids.MEDIAN_CORE[1] // 4] == 16


def test_grid_vectors_are_means_of_the_finest_ones():
    flow = np.random.default_rng(0).normal(size=(60, 64, 3)).astype(np.float32)
    equal = grids.grid_vectors(flow, "equal", register=False).reshape(28, 30, 2)
    assert np.allclose(equal[3, 5], flow[8:10, 12:14, :2].mean(axis=(0, 1)))
    unequal = grids.grid_vectors(flow, "unequal", register=False).reshape(840, 2)
    areas = np.repeat([1, 4, 16], [160, 600, 80])
    assert np.allclose(areas @ unequal, flow[..., :2].sum(axis=(0, 1)), atol=1e-3)


@pytest.mark.parametrize("grid", ["equal", "unequal"])
def test_registration_undoes_a_shift(grid):
    here, there = (registration.directions(field_of(LOOP, shift=shift)) for shift in (0, 32 - 24j))
    assert np.allclose(grids.grid_vectors(here, grid), grids.grid_vectors(there, grid), atol=1e-4)
    assert not np.allclose(grids.grid_vectors(here, grid, False), grids.grid_vectors(there, grid, False), atol=0.5)


def test_kl_features_are_uncorrelated_and_have_the_covariances_eigenvalues_in_order():
    dice = np.random.default_rng(0)
    vectors = (dice.normal(size=(400, 20)) @ dice.normal(size=(20, 20)) + 5).astype(np.float32)
    features = KarhunenLoeve.fit(vectors, 6)(vectors)
    assert np.allclose(features.mean(axis=0), 0, atol=1e-3)
    assert np.allclose(np.cov(features.T), np.diag(np.linalg.eigvalsh(np.cov(vectors.T))[:-7:-1]), atol=0.01)


@pytest.fixture
def clusters():
    dice = np.random.default_rng(0)
    labels = dice.choice(5, 700, p=[0.4, 0.1, 0.2, 0.2, 0.1])
    points = (dice.normal(0, 1.2, (5, 30))[labels] + dice.normal(size=(700, 30))) * 0.85 ** np.arange(30)
    return points.astype(np.float32), labels


@pytest.mark.parametrize("pruning", [np.inf, 4, 1, 0])
def test_the_pnn_is_equation_10_over_the_set_of_equation_9(clusters, pruning):
    points, labels = clusters
    prototypes, labels, queries, sigma = points[:600], labels[:600], points[600:], 0.6
    distances = ((queries[:, None].astype(float) - prototypes) ** 2).sum(axis=2)
    eligible = distances <= 2 * sigma**2 * pruning * np.log(10) + distances.min(axis=1, keepdims=True)
    terms = np.exp(-distances / (2 * sigma**2)) * eligible
    activations = np.array([NATURAL_SHARES[i] * terms[:, labels == i].mean(axis=1) for i in range(5)]).T
    expected = activations / activations.sum(axis=1, keepdims=True)
    assert np.allclose(PNN(prototypes, labels, sigma).posterior(queries, pruning), expected, atol=1e-3)


def test_pruning_changes_no_answer_even_far_from_every_prototype(clusters):
    points, labels = clusters
    pnn, queries = PNN(points[:600], labels[:600], 0.5), np.r_[points[600:], 100 * points[600:]]
    whole, pruned = pnn.posterior(queries, np.inf), pnn.posterior(queries)
    assert np.array_equal(whole.argmax(axis=1), pruned.argmax(axis=1))
    assert np.allclose(whole, pruned, atol=0.02)


def test_sigma_is_fitted_on_other_fingers_and_beats_narrower_and_wider_ones(clusters):
    points, labels = clusters
    first, second = slice(350), slice(350, None)
    sigma, posteriors = fit_sigma(points[first], labels[first], points[first], labels[first], np.eye(350, dtype=bool))
    assert 0 < error_rate(posteriors, labels[first]) < 0.3

    def loss(sigma):
        posteriors = PNN(points[first], labels[first], sigma).posterior(points[second])
        return -natural_weights(labels[second]) @ np.log(posteriors[range(350), labels[second]] + 0.003)

    assert loss(sigma) < min(loss(sigma / 3), loss(sigma * 3))


def test_the_error_is_wrong_over_accepted_with_natural_weights():
    labels = np.array([0, 1, 1, 2, 3, 4])
    posteriors = np.eye(5)[[1, 1, 2, 2, 3, 4]] * np.array([0.3, 0.9, 0.8, 0.9, 0.9, 0.4])[:, None]
    assert error_rate(posteriors, labels) == pytest.approx(0.037 + 0.338 / 2)
    assert rejection_threshold(posteriors, labels, 0.1) == 0.4
    assert error_rate(posteriors, labels, 0.1) == pytest.approx(0.338 / 2 / (1 - 0.037))


@pytest.mark.parametrize("grid", ["equal", "unequal"])
def test_a_classifier_on_the_papers_grid_learns_and_survives_storage(grid):
    dice = np.random.default_rng(0)
    labels = np.arange(100) % 5
    fields = [field_of(random_flow(CLASSES[label], dice), shift=complex(*dice.normal(0, 20, 2))) for label in labels]
    examples = Examples.of(grid, [*map(registration.directions, fields[:70])], labels[:70], np.arange(70))
    classifier = Classifier.from_bytes(fit_classifier(grid, examples, examples).to_bytes())
    assert classifier.pnn.prototypes.shape == (140, 96)
    posteriors = np.array([classifier.posterior(Template(NO_MINUTIAE, field, 50)) for field in fields[70:]])
    assert error_rate(posteriors, labels[70:]) < 0.1


@pytest.mark.parametrize("pattern", "ALRW")
def test_the_shipped_classifier_knows_a_pattern_at_any_rotation(pattern):
    dice = np.random.default_rng(1)
    answers = [posterior(random_flow(pattern, dice), turn=dice.uniform(0, 7)).argmax() for _ in range(20)]
    assert answers.count(CLASSES.index(pattern)) >= 17


def test_a_print_that_shows_no_pattern_is_rejected():
    classifier, dice = Classifier.default(), np.random.default_rng(0)
    assert posterior(LOOP).max() > classifier.threshold
    tips = []
    for pattern in "LRW" * 5:
        field = field_of(random_flow(pattern, dice), radius=1000)
        field.confidence[20:] = field.confidence[:, :20] = field.confidence[:, 44:] = 0
        tips.append(classifier.posterior(Template(NO_MINUTIAE, field, 50)).max())
    assert np.mean(np.array(tips) < classifier.threshold) > 0.7


def test_extracted_prints_are_classified():
    classifier, patterns = Classifier.default(), "LRW" * 3
    images = [np.rot90(Finger(seed, pattern).impression(0), seed).copy() for seed, pattern in enumerate(patterns)]
    answers = [CLASSES[classifier.posterior(extract(image, Model.default())).argmax()] for image in images]
    assert sum(answer == pattern for answer, pattern in zip(answers, patterns, strict=True)) >= 7


def test_real_rolled_prints_are_classified(shared):
    folder = shared / "train/sd4"
    rows = list(csv.DictReader((folder / "manifest.csv").read_text().splitlines()))[::5]
    templates = (extract(cv2.imread(str(folder / row["path"]), cv2.IMREAD_GRAYSCALE), Model.default()) for row in rows)
    posteriors = np.array([Classifier.default().posterior(template) for template in templates])
    assert error_rate(posteriors, np.array([CLASSES.index(row["pattern"]) for row in rows])) < 0.08


def test_bins_part_sure_classes_and_keep_doubtful_ones():
    left, right = np.eye(5, dtype=np.float32)[1:3]
    gallery = np.array([left, right, (left + right) / 2, 0.05 * left + 0.95 * right])
    assert bins(gallery, left, 0.98).tolist() == [True, False, True, False]
    assert bins(gallery, left, 0.999).tolist() == [True, False, True, True]
    assert bins(gallery, left, 1.0).all()


@pytest.mark.parametrize("hit_rate", [0.01, 0.9, 0.99])
def test_a_minutiae_record_is_in_every_bin(hit_rate):
    unknown, sure = Classifier.default().posterior(Template(NO_MINUTIAE, None, 50)), np.eye(5, dtype=np.float32)
    assert bins(sure, unknown, hit_rate).all()
    assert all(bins(unknown[None].astype(np.float16), probe, hit_rate)[0] for probe in sure)


def test_storage_is_exact():
    assert digest(read_arrays(Classifier.default().to_bytes())) == digest(read_arrays(archive.shipped("pattern")))


@pytest.mark.parametrize(
    "damage",
    [
        lambda array: array[..., :-1] if array.ndim else array[None][:0],
        lambda array: array * np.nan,
        lambda array: np.array("text"),
    ],
)
def test_a_damaged_classifier_is_refused_whichever_array_is_wrong(damage):
    arrays = dict(np.load(io.BytesIO(archive.shipped("pattern"))))
    for name, array in arrays.items():
        with pytest.raises(BadRequestError, match="not a fitted classifier"):
            Classifier.from_bytes(archive.packed(arrays | {name: damage(array)}))


@pytest.mark.parametrize("data", [b"", b"junk", archive.shipped("pattern")[:9000], archive.shipped("cascade")], ids=len)
def test_other_bytes_are_refused(data):
    with pytest.raises(BadRequestError, match="not a fitted classifier"):
        Classifier.from_bytes(data)
