import numpy as np
import pytest

from edged.core.intrinsics import CODE_BITS
from edged.index.lists import Lists
from edged.index.postings import MOST_POSTED, NUMBER_AT
from edged.index.sift import COMMON_COST, HIT_BONUS, hits_in


@pytest.mark.parametrize("rows", [0, 1, 9, 700])
def test_the_hits_are_the_visited_postings_with_credit_left(rows):
    dice = np.random.default_rng(rows)
    numbers = dice.choice([0, 1, 2, 500, 65535], (rows, MOST_POSTED), p=[0.01, 0.9, 0.02, 0.05, 0.02])
    words = np.sort(numbers << NUMBER_AT | dice.integers(2**NUMBER_AT, size=numbers.shape))
    lists = Lists.of(words, dice.integers(4, size=rows).astype(np.uint8))
    visits = np.array(
        [
            (number, own, dice.integers(20, 45), *dice.integers(2**CODE_BITS, size=3), 600)
            for own, number in enumerate([65535, 1, 7, 0, 500, 1, 2])
        ],
        np.int32,
    )
    expected = []
    for number, own, credit, signs, once, twice, longest in visits.tolist():
        postings = lists.postings[lists.starts[number] : lists.starts[number + 1]].tolist()
        credit -= COMMON_COST * (len(postings) > longest)
        for posting in postings[:longest]:
            left = credit - ((posting ^ signs) & once).bit_count() - 2 * ((posting ^ signs) & twice).bit_count()
            if left > 0:
                expected.append(posting >> CODE_BITS << CODE_BITS | own << 8 | left + HIT_BONUS)
    assert hits_in(lists.starts, lists.postings, visits).tolist() == expected
    assert rows < 700 or len(expected) > 300
