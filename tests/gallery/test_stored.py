import numpy as np
import pytest

from edged.core import packing
from edged.core.template import Description, RidgeField, Template
from edged.extraction.extractor import describe
from edged.gallery.stored_print import StoredPrint
from tests.support.stores import template


@pytest.mark.parametrize("seed", range(12))
def test_any_record_comes_back_bit_for_bit(seed):
    dice = np.random.default_rng(seed)
    count, shape = dice.integers(0 if seed % 3 else 1, 60), dice.integers(1, 40, 2)
    planes = dice.random((4, *shape), np.float32) * np.float32([3, 20, 6, 1])[:, None, None]
    planes[1] += 1
    planes[3] *= dice.random(shape) < seed / 11
    minutiae = dice.random((count, 5), np.float32) * np.float32([300, 300, 6, 1, 1])
    made = Template(minutiae, RidgeField(*planes) if seed % 3 else None, 50)
    packed = packing.pack(made, Description(dice.integers(-127, 128, (count, 64), np.int8), np.empty(0)))
    stored = StoredPrint(2**62, 3, 1, 50, "digest", packed, "extractor", 2)
    assert StoredPrint.from_bytes(stored.to_bytes()) == stored


def test_a_print_is_stored_in_less_than_its_record(model):
    packed = packing.pack(template(1), describe(template(1), model))
    assert len(StoredPrint(1, 0, 0, 50, "", packed).to_bytes()) < 0.85 * len(packed)
