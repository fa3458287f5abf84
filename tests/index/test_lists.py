"""The lists and their kernels against a plain statement of the same thing."""

import numpy as np
import pytest

from edged.core.intrinsics import CODE_BITS
from edged.core.vectors import unit
from edged.index import support
from edged.index.centroids import CODE_REACH, FILING_BREADTH, SIDE, Centroids
from edged.index.lists import Lists
from edged.index.postings import LEVELS, MOST_POSTED, NUMBER_AT, NUMBERS, places
from edged.index.query import LIKENESS_SCALE, Query
from edged.index.visits import CREDIT, NUMBER, ONCE, OWN, SIGNS, TWICE, WEIGHING, visits
from edged.index.vote import COUNT_POWER, FLOOR, vote
from edged.minutiae.descriptors import to_integers


def random_words(dice, rows, lists):
    numbers = dice.choice(np.r_[0, NUMBERS - 1, dice.integers(NUMBERS, size=lists)], (rows, MOST_POSTED))
    words = numbers << NUMBER_AT | dice.integers(2**NUMBER_AT, size=numbers.shape)
    counts = dice.integers(MOST_POSTED + 1, size=rows).astype(np.uint8)
    return np.where(np.arange(MOST_POSTED) < counts[:, None], np.sort(words), 0), counts


def same(first, second):
    return all(np.array_equal(one, other) for one, other in zip(first, second, strict=True))


def sums(centroids):
    return (centroids.coarse[:, None] + centroids.fine).reshape(NUMBERS, -1)


@pytest.mark.parametrize(("rows", "lists"), [(1, 1), (40, 3), (900, 200), (NUMBERS, 30_000)])
def test_lists_give_back_their_rows_however_they_were_made(rows, lists):
    dice = np.random.default_rng(rows)
    words, counts = random_words(dice, rows, lists)
    whole = Lists.of(words, counts)
    asked = np.r_[dice.integers(rows, size=500), 0, rows - 1]
    assert same(whole.words(asked), (words[asked], counts[asked]))
    cut = rows * 2 // 3
    assert same(Lists.of(words[:cut], counts[:cut]).followed_by(Lists.of(words[cut:], counts[cut:])), whole)
    kept = dice.random(rows) < 0.8
    assert same(whole.keeping(kept), Lists.of(words[kept], counts[kept]))


def test_a_descriptor_is_filed_under_its_nearest_centroid_with_the_signs_of_the_rest(fingers):
    centroids = Centroids.default()
    descriptors = to_integers(fingers.new(20)[1])
    every = sums(centroids)
    for descriptor, word in zip(descriptors / 256, centroids.file(descriptors), strict=True):
        cosines = (unit(every) @ descriptor).reshape(SIDE, SIDE)
        cosines[np.argsort(centroids.coarse @ descriptor)[:-FILING_BREADTH]] = -1
        number = word >> NUMBER_AT & NUMBERS - 1
        assert number == cosines.argmax()
        assert np.array_equal(word >> np.arange(CODE_BITS) & 1, centroids.axes @ (descriptor - every[number]) > 0)


def test_visits_go_to_the_nearest_lists_and_weigh_each_bit_by_its_distance(fingers):
    centroids = Centroids.default()
    descriptors = to_integers(fingers.new(6)[1])
    found = visits(centroids.products(descriptors), centroids, 300)
    assert 250 < len(found) <= 300
    every = sums(centroids)
    own_lists = centroids.file(descriptors) >> NUMBER_AT & NUMBERS - 1
    assert set(enumerate(own_lists)) <= set(zip(found[:, OWN], found[:, NUMBER], strict=True))
    left = (descriptors[found[:, OWN]] / 256 - every[found[:, NUMBER]]) @ centroids.axes.T
    signs, once, twice = (found[:, [column]] >> np.arange(CODE_BITS) & 1 for column in (SIGNS, ONCE, TWICE))
    assert np.mean(signs == (left > 0)) > 0.999
    assert np.mean(once + 2 * twice == np.minimum(np.rint(abs(left) / WEIGHING.step), 3)) > 0.999
    assert np.all(found[:, CREDIT] > 0)
    assert len(visits(centroids.products(descriptors[:0]), centroids, 300)) == 0


def plain_vote(probe, descriptors, words, centroids):
    signs = (words[:, None] >> np.arange(CODE_BITS) & 1) * 2 - 1
    meant = sums(centroids)[words >> NUMBER_AT & NUMBERS - 1] + CODE_REACH * signs @ centroids.axes
    likeness = LIKENESS_SCALE * descriptors @ meant.T
    claims = {likeness[own].argmax(): own for own in np.argsort(likeness.max(axis=1))}
    other, own = np.array([pair for pair in claims.items() if likeness[pair[::-1]] > FLOOR]).T
    (angle, x, y), (other_angle, u, v) = (
        each >> np.array([[30], [36], [42]]) & LEVELS - 1 for each in (probe[own], words[other])
    )
    turn = np.exp(2j * np.pi * (other_angle - angle) / LEVELS)
    mean = (turn[:, None] + turn) / 2
    near, far = (np.subtract.outer(spots, spots) for spots in (x + 1j * y, u + 1j * v))
    miss = abs(far - near * mean) ** 2 / (support.SHIFT**2 + abs(support.STRETCH * near) ** 2)
    fit = np.maximum(1 - miss - 4 * (1 - abs(mean) ** 2) / support.TURN**2, 0)
    return (fit @ (likeness[own, other] - FLOOR)).max() / (len(probe) * len(words)) ** COUNT_POWER


@pytest.mark.parametrize("count", [5, 30, 64])
def test_the_vote_is_the_best_anchors_support(fingers, count):
    centroids = fingers.basis.centroids
    finger = fingers.new(count)
    template, description = fingers.described(finger)
    query = Query._made(centroids.products(description.descriptors), places(template.minutiae, 1.0))
    mates = [fingers.again(finger, turn=turn) for turn in (0, 1, 3, 5)]
    shuffled = (fingers.dice.permutation(mates[0][0]), mates[0][1])
    columns = fingers.columns([*mates, shuffled, fingers.new(0)])
    scores = vote(query, columns.words, columns.counts)
    for score, words, size in zip(scores[:4], columns.words, columns.counts, strict=False):
        assert score == pytest.approx(plain_vote(query.places, finger[1], words[:size], centroids), rel=0.06)
    assert scores[:4].min() > 1.5 * scores[4]
    assert scores[5] == 0
