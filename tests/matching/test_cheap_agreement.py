"""The score's own defence, with the finger test off."""

import contextlib
from dataclasses import replace

import numpy as np
import pytest

from edged.api.errors import PoorQualityError
from edged.extraction.extractor import extract, untested_record
from edged.matching.matcher import Matcher
from tools.train.garblings import GARBLINGS, garble

FINGERS = 12
UNTAUGHT = tuple(GARBLINGS)[::2]


def strangers(matcher, records):
    return np.concatenate([matcher.scores(probe, records[:index]) for index, probe in enumerate(records)])


def undiscounted():
    scorers = Matcher.default().scorers
    return Matcher(tuple(s._replace(curve=s.curve._replace(whitening=0 * s.curve.whitening)) for s in scorers))


def test_strangers_on_a_scanner_with_a_fault_that_was_never_taught_do_not_match(model, packed, image):
    unguarded, scores, plain = replace(model, finger_test=None), [], []
    for kind in ("swapped", "other_width", "by_column", "colour_as_grey", "packets", "lost_bytes"):
        assert kind in UNTAUGHT
        for fault in range(2):
            records = []
            for finger in range(FINGERS):
                with contextlib.suppress(PoorQualityError):
                    records.append(
                        packed(extract(garble(kind, np.random.default_rng(fault), image(finger)), unguarded))
                    )
            if records:
                scores.extend(strangers(Matcher.default(), records))
                plain.extend(strangers(undiscounted(), records))
    assert len(scores) > 150
    assert max(scores) < 20 < max(plain)


@pytest.mark.parametrize("spread", [0, 0.1])
def test_records_of_near_parallel_minutiae_on_one_lattice_do_not_match(packed, spread):
    dice, lattice = np.random.default_rng(0), 35 * np.argwhere(np.ones((8, 9))) + 10
    records = []
    for _ in range(FINGERS):
        places = dice.permutation(lattice)[:50] + dice.normal(0, 2, (50, 2))
        minutiae = np.c_[places, 1 + dice.normal(0, spread, 50), np.ones((50, 2))]
        records.append(packed(untested_record(minutiae.astype(np.float32))))
    assert strangers(Matcher.default(), records).max() < 25
