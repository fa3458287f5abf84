"""Makes new fingers from real templates, by moving every minutia to a new place in the same ridge flow.

A minutia is a point around which the ridges' phase winds a turn. Moving that winding with it gives ridges that fit the
new minutiae, and the model then describes them like any others. The host lends its class and projections.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edged.core import record
from edged.core.kernels import kernel
from edged.core.template import ANGLE, CELL, Description, Floats, Minutiae, Template, X, Y
from edged.gallery.change import Change
from edged.gallery.person import Person, new_id
from edged.gallery.segment import Stored
from edged.index.cascade import LARGEST
from edged.index.columns import Basis, Columns, places
from edged.minutiae.descriptors import to_integers, unit
from tools.fill.donors import Donor
from tools.train.mining import inputs

PREFIX = "filler-"
STEP = 40
"""The deviation of a minutia's move, in pixels. At half of it, two prints of one host can pass for one finger."""
TRIES = 8
"""Places offered to each minutia. It takes the first where the ridges are clear and run roughly its way."""
LEAST_CONFIDENCE = 0.3
LEAST_ALIGNMENT = 0.7
USUAL_MINUTIAE = 35
CLUSTERS = 512
PULL = 0.7
"""Moved minutiae resemble a stranger's less than real ones do. This makes up for that, as `--hardness` shows."""
PROJECTION_JITTER = 2


class Strangers:
    def __init__(self, hosts: Sequence[Donor], basis: Basis, seed: int) -> None:
        self.templates = [host.template for host in hosts]
        self.real = Columns.joined([host.probe.columns for host in hosts])
        self.model = basis.model
        self.seed = seed
        self.middles = _cluster_middles(hosts, seed)
        # Three in ten training prints are rolled. This makes the mean size a live scan's, as at most sites.
        self.weights = np.array([max(len(template.minutiae), USUAL_MINUTIAE) ** -2.0 for template in self.templates])
        self.weights /= self.weights.sum()

    def batch(self, numbers: range) -> Change:
        """The same numbers always give the same prints."""
        dice = np.random.default_rng([self.seed, numbers.start])
        hosts = dice.choice(len(self.real), len(numbers), p=self.weights)
        columns = self.real[hosts]
        jitter = dice.integers(-PROJECTION_JITTER, PROJECTION_JITTER + 1, columns.projections.shape)
        columns.projections[:] = np.clip(columns.projections + jitter, -LARGEST, LARGEST)
        people = [Person(new_id(), f"{PREFIX}{number:08}") for number in numbers]
        prints = []
        for row, (number, host) in enumerate(zip(numbers, hosts, strict=True)):
            template = _rearranged(self.templates[host], dice)
            description = self._description(template)
            count = len(description.codes)
            columns.codes[row, :count] = description.codes
            columns.places[row, :, :count] = places(template.minutiae[:count])
            packed = record.pack(template, description)
            prints.append(
                Stored(people[row].id, 0, 0, template.quality, f"{number:032x}", packed, self.model.extractor)
            )
        return Change(people=people, prints=prints, columns=columns)

    def _description(self, template: Template) -> Description:
        """Each descriptor is drawn towards the middle of its cluster of real ones, where more strangers' lie."""
        describer = self.model.describer
        vectors = unit(describer.with_ridges(inputs(template)))
        vectors = unit(vectors + PULL * self.middles[(vectors @ self.middles.T).argmax(axis=1)])
        return Description(to_integers(vectors), describer.codes(vectors), np.empty(0, np.float32))


def _cluster_middles(hosts: Sequence[Donor], seed: int) -> Floats:
    """Two rounds of k-means."""
    records = (record.view(np.frombuffer(host.probe.record, np.uint8)) for host in hosts)
    vectors = unit(np.concatenate([parts.descriptors for parts in records], dtype=np.float32))
    middles = np.random.default_rng(seed).permutation(vectors)[:CLUSTERS]
    for _ in range(2):
        nearest = np.concatenate([(some @ middles.T).argmax(axis=1) for some in np.array_split(vectors, 50)])
        middles = np.zeros_like(middles)
        np.add.at(middles, nearest, vectors)
        middles = unit(middles)
    return middles


def _rearranged(template: Template, dice: np.random.Generator) -> Template:
    field = template.field
    steps = dice.normal(0, STEP, (len(template.minutiae), TRIES, 2))
    minutiae = _moved(template.minutiae, field.orientation, field.confidence, steps)
    rows, columns = np.nonzero(field.mask)
    x, y = (np.float32(CELL) * cells.astype(np.float32) + np.float32((CELL - 1) / 2) for cells in (columns, rows))
    along = field.orientation[rows, columns]
    real, imaginary = _rewinding(template.minutiae, minutiae, x, y, np.cos(along), np.sin(along))
    phase = field.phase.copy()
    phase[rows, columns] += np.arctan2(imaginary, real)
    return Template(minutiae, replace(field, phase=phase), template.quality)


@kernel
def _moved(minutiae: Minutiae, orientation: Floats, confidence: Floats, steps: NDArray[np.float64]) -> Minutiae:
    moved = minutiae.copy()
    for index, minutia in enumerate(moved):
        for step in steps[index]:
            x, y = minutia[X] + step[0], minutia[Y] + step[1]
            row, column = math.floor(y / CELL), math.floor(x / CELL)
            if not (0 <= row < confidence.shape[0] and 0 <= column < confidence.shape[1]):
                continue
            alignment = math.cos(orientation[row, column] - minutia[ANGLE])
            if confidence[row, column] > LEAST_CONFIDENCE and abs(alignment) > LEAST_ALIGNMENT:
                minutia[X], minutia[Y] = x, y
                minutia[ANGLE] = orientation[row, column] + (0 if alignment > 0 else math.pi)
                break
    return moved


@kernel
def _rewinding(
    before: Minutiae, after: Minutiae, x: Floats, y: Floats, cosine: Floats, sine: Floats
) -> tuple[Floats, Floats]:
    """At each point z, a complex number whose argument is the sum over the minutiae of arg((z - after) / (z - before)).

    A term changes sign where the ridges' direction, given by `cosine` and `sine`, is against its minutia's.
    """
    real = np.ones(len(x), np.float32)
    imaginary = np.zeros(len(x), np.float32)
    for index in range(len(before)):
        old_x, old_y, new_x, new_y = before[index, X], before[index, Y], after[index, X], after[index, Y]
        heading_x, heading_y = math.cos(before[index, ANGLE]), math.sin(before[index, ANGLE])
        for point in range(len(x)):
            dot = (x[point] - new_x) * (x[point] - old_x) + (y[point] - new_y) * (y[point] - old_y) + np.float32(1e-3)
            cross = (y[point] - new_y) * (x[point] - old_x) - (x[point] - new_x) * (y[point] - old_y)
            cross = cross if cosine[point] * heading_x + sine[point] * heading_y > 0 else -cross
            size = abs(dot) + abs(cross)
            turned = (real[point] * dot - imaginary[point] * cross) / size
            imaginary[point] = (real[point] * cross + imaginary[point] * dot) / size
            real[point] = turned
    return real, imaginary
