"""The lists and their kernels against a plain statement of the same thing."""

import numpy as np
import pytest

from edged.core.intrinsics import CODE_BITS
from edged.core.vectors import unit
from edged.index.centroids import FILING_BREADTH, SIDE, Centroids
from edged.index.lists import Lists
from edged.index.policy import POLICY
from edged.index.postings import MOST_POSTED, NUMBER_AT, NUMBERS
from edged.index.visits import CREDIT, NUMBER, ONCE, OWN, SIGNS, TWICE, visits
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
    found = visits(centroids.products(descriptors), centroids, 300, POLICY.usual_weighing)
    assert 250 < len(found) <= 300
    every = sums(centroids)
    own_lists = centroids.file(descriptors) >> NUMBER_AT & NUMBERS - 1
    assert set(enumerate(own_lists)) <= set(zip(found[:, OWN], found[:, NUMBER], strict=True))
    left = (descriptors[found[:, OWN]] / 256 - every[found[:, NUMBER]]) @ centroids.axes.T
    signs, once, twice = (found[:, [column]] >> np.arange(CODE_BITS) & 1 for column in (SIGNS, ONCE, TWICE))
    assert np.mean(signs == (left > 0)) > 0.999
    assert np.mean(once + 2 * twice == np.minimum(np.rint(abs(left) / POLICY.usual_weighing.step), 3)) > 0.999
    assert np.all(found[:, CREDIT] > 0)
    assert len(visits(centroids.products(descriptors[:0]), centroids, 300, POLICY.usual_weighing)) == 0
