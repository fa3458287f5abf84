import numpy as np
import pytest

from edged.core.sampling import sample_cells
from edged.core.template import CELL


@pytest.mark.parametrize("count", [1, 3, 8])
def test_cells_are_interpolated_linearly_and_fade_to_zero_beyond(count):
    dice = np.random.default_rng(count)
    planes = dice.normal(size=(count, 6, 9)).astype(np.float32)
    x, y = dice.uniform(-20, 90, (2, 300)).astype(np.float32)
    across, down = (
        np.maximum(1 - abs((pixels[:, None] + 0.5) / CELL - 0.5 - np.arange(cells)), 0)
        for pixels, cells in ((x, 9), (y, 6))
    )
    np.testing.assert_allclose(sample_cells(planes, x, y), np.einsum("pr,pc,vrc->pv", down, across, planes), atol=1e-4)


def test_a_place_that_is_no_number_reads_no_other_memory():
    wild = np.float32([np.nan, np.inf, -np.inf, 1e30])
    assert not sample_cells(np.ones((2, 3, 3), np.float32), wild, wild).any()
