import numpy as np
import pytest

from edged.core.template import Description, Template
from edged.core.vectors import unit
from edged.index.columns import Basis, Columns
from edged.minutiae.descriptors import to_integers


class Fingers:
    """Prints of random descriptors and places, which need no image."""

    def __init__(self, seed):
        self.dice = np.random.default_rng(seed)
        self.basis = Basis.default()

    def new(self, count=30):
        minutiae = np.c_[self.dice.uniform(100, 450, (count, 2)), self.dice.uniform(0, 2 * np.pi, count)]
        return minutiae, unit(self.dice.normal(size=(count, self.basis.centroids.coarse.shape[1])))

    def again(self, finger, noise=0.5, turn=2.0):
        minutiae, descriptors = finger
        spots = (minutiae[:, 0] + 1j * minutiae[:, 1] - 275 - 275j) * np.exp(1j * turn) + 400 + 400j
        blurred = unit(descriptors + noise * unit(self.dice.normal(size=descriptors.shape)))
        return np.c_[spots.real, spots.imag, minutiae[:, 2] + turn], blurred

    def described(self, finger):
        minutiae, descriptors = finger
        template = Template(np.c_[minutiae, np.ones((len(minutiae), 2))].astype(np.float32), None, 50)
        return template, Description(to_integers(descriptors), np.zeros(64, np.float32))

    def columns(self, fingers):
        columns = Columns.joined([self.basis.columns(*self.described(finger)) for finger in fingers])
        columns.ids[:] = columns.owners[:] = np.arange(len(columns))
        return columns


@pytest.fixture
def fingers():
    return Fingers(0)
