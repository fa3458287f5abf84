"""Makes new fingers from real templates, by moving every minutia to a new place in the same ridge flow.

Describing a print is most of what it costs. So each host is scattered and described a few times, and a new finger takes
each of its minutiae from one of those variants. The host lends its class and projections.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.cli.output import progress
from edged.core import record
from edged.core.template import DESCRIPTOR_SCALE, Description, Floats
from edged.extraction.extractor import describe
from edged.gallery.change import Change
from edged.gallery.person import Person, new_id
from edged.gallery.segment import Stored
from edged.index.cascade import LARGEST
from edged.index.columns import Basis, Columns, placed
from edged.index.postings import Words, posted
from edged.jobs import open_executor
from edged.minutiae.descriptors import to_integers, unit
from tools.fill.donors import Donor
from tools.fill.moving import Mover
from tools.train.kmeans import clusters

PREFIX = "filler-"
VARIANTS = 12
"""Two prints of one host have one minutia in this many in common."""
USUAL_MINUTIAE = 35
CLUSTERS = 512
PULL = 0.6
"""Moved minutiae resemble a stranger's less than real ones do. This makes up for most of that: see `--hardness`."""
PROJECTION_JITTER = 2


class Variants(NamedTuple):
    """The first two axes are the variant and the minutia."""

    minutiae: Floats
    descriptors: NDArray[np.int8]
    filed: Words


class Strangers:
    def __init__(self, hosts: Sequence[Donor], basis: Basis, seed: int) -> None:
        self.real = Columns.joined([host.probe.columns for host in hosts])
        self.basis = basis
        self.seed = seed
        self.movers = [Mover(host.template) for host in hosts]
        # Three in ten training prints are rolled. This makes the mean size a live scan's, as at most sites.
        self.weights = np.array([max(len(host.template.minutiae), USUAL_MINUTIAE) ** -3.0 for host in hosts])
        self.weights /= self.weights.sum()
        records = (record.view(np.frombuffer(host.probe.record, np.uint8)) for host in hosts)
        vectors = np.concatenate([parts.descriptors for parts in records]) / np.float32(DESCRIPTOR_SCALE)
        self.middles = unit(clusters(vectors, min(CLUSTERS, len(vectors)), np.random.default_rng(seed), 3)[0])
        with open_executor() as jobs:
            self.variants = list(progress(jobs.map(self._variants, range(len(hosts))), len(hosts), "Describing"))

    def batch(self, numbers: range) -> Change:
        """The same numbers always give the same prints."""
        dice = np.random.default_rng([self.seed, numbers.start])
        hosts = dice.choice(len(self.real), len(numbers), p=self.weights)
        columns = self.real[hosts]
        jitter = dice.integers(-PROJECTION_JITTER, PROJECTION_JITTER + 1, columns.projections.shape)
        columns.projections[:] = np.clip(columns.projections + jitter, -LARGEST, LARGEST)
        people = [Person(new_id(), f"{PREFIX}{number:08}") for number in numbers]
        prints = []
        for row, (number, person, host) in enumerate(zip(numbers, people, hosts.tolist(), strict=True)):
            count = self.variants[host].filed.shape[1]
            chosen = (dice.integers(VARIANTS, size=count), np.arange(count))
            minutiae, descriptors, filed = (array[chosen] for array in self.variants[host])
            template = self.movers[host](minutiae)
            columns.words[row, : posted(count)] = placed(filed[: posted(count)], template)
            packed = record.pack(template, Description(descriptors, np.empty(0, np.float32)))
            extractor = self.basis.model.extractor
            prints.append(Stored(person.id, 0, 0, template.quality, f"{number:032x}", packed, extractor))
        return Change(people=people, prints=prints, columns=columns)

    def _variants(self, host: int) -> Variants:
        """Each descriptor is drawn towards the middle of its cluster of real ones, where more strangers' lie."""
        dice = np.random.default_rng([self.seed, host, 1])
        mover = self.movers[host]
        minutiae = np.array([mover.scattered(dice) for _ in range(VARIANTS)])
        vectors = np.array([describe(mover(each), self.basis.model).descriptors for each in minutiae], np.float32)
        descriptors = to_integers(unit(unit(vectors) + PULL * self.middles[(vectors @ self.middles.T).argmax(axis=-1)]))
        return Variants(minutiae, descriptors, np.array([self.basis.centroids.file(each) for each in descriptors]))
