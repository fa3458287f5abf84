"""Makes new fingers from real templates, by moving every minutia to a new place in the same ridge flow.

Describing a print is most of what it costs. So each host is scattered and described a few times, and a new finger takes
each of its minutiae from one of those variants. The host lends its class and projections.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.cli.output import progress
from edged.core import packing
from edged.core.template import DESCRIPTOR_SCALE, MOST_MINUTIAE, Description, Floats
from edged.core.vectors import unit
from edged.extraction.extractor import describe
from edged.gallery.change import Change
from edged.gallery.record import Record, new_id
from edged.gallery.stored_print import StoredPrint
from edged.index.cascade import LARGEST
from edged.index.columns import Basis, Columns, placed
from edged.index.postings import Words, posted
from edged.jobs import open_executor
from edged.minutiae.descriptors import to_integers
from tools.fill.donors import Donor
from tools.fill.moving import Mover
from tools.train.kmeans import clusters

PREFIX = "filler-"
VARIANTS = 12
"""Two prints of one host have one minutia in this many in common."""
CLUSTERS = 512
PULL = 0.6
"""Moved minutiae resemble a stranger's less than real ones do. This makes up for most of that: see `--hardness`."""
PROJECTION_JITTER = 2


class Variants(NamedTuple):
    """The first axis has all the variants of the first minutia, then those of the second, and so on."""

    minutiae: Floats
    descriptors: NDArray[np.int8]
    filed: Words


class Strangers:
    def __init__(self, hosts: Sequence[Donor], basis: Basis, seed: int) -> None:
        self.real = Columns.joined([host.probe.columns for host in hosts])
        self.basis = basis
        self.seed = seed
        self.movers = [Mover(host.template) for host in hosts]
        records = (packing.view(np.frombuffer(host.probe.template, np.uint8)) for host in hosts)
        vectors = np.concatenate([parts.descriptors for parts in records]) / np.float32(DESCRIPTOR_SCALE)
        self.middles = unit(clusters(vectors, min(CLUSTERS, len(vectors)), np.random.default_rng(seed), 3)[0])
        with open_executor() as jobs:
            self.variants = list(progress(jobs.map(self._variants, range(len(hosts))), len(hosts), "Describing"))

    def batch(self, numbers: range) -> Change:
        """The same numbers always give the same prints."""
        columns, drawn = self._drawn(numbers)
        people = [Record(new_id(), f"{PREFIX}{number:08}") for number in numbers]
        extractor = self.basis.model.extractor
        prints = []
        for number, person, (host, minutiae, descriptors) in zip(numbers, people, drawn, strict=True):
            template = self.movers[host](minutiae)
            packed = packing.pack(template, Description(descriptors, np.empty(0, np.float32)))
            prints.append(StoredPrint(person.id, 0, 0, template.quality, f"{number:032x}", packed, extractor))
        return Change(records=people, prints=prints, columns=columns)

    def columns(self, numbers: range) -> Columns:
        """Those of the batch, for an index with no gallery."""
        return self._drawn(numbers)[0]

    def _drawn(self, numbers: range) -> tuple[Columns, list[tuple[int, Floats, NDArray[np.int8]]]]:
        """With each row's host, minutiae and descriptors."""
        dice = np.random.default_rng([self.seed, numbers.start])
        hosts = dice.integers(len(self.real), size=len(numbers))
        columns = self.real[hosts]
        jitter = dice.integers(-PROJECTION_JITTER, PROJECTION_JITTER + 1, columns.projections.shape)
        columns.projections[:] = np.clip(columns.projections + jitter, -LARGEST, LARGEST)
        choices = dice.integers(VARIANTS, size=(len(numbers), MOST_MINUTIAE)) + VARIANTS * np.arange(MOST_MINUTIAE)
        drawn = []
        for row, host in enumerate(hosts.tolist()):
            variants = self.variants[host]
            chosen = choices[row, : len(variants.filed) // VARIANTS]
            minutiae, descriptors, filed = (array.take(chosen, axis=0) for array in variants)
            count = posted(len(chosen))
            columns.words[row, :count] = placed(filed[:count], replace(self.movers[host].template, minutiae=minutiae))
            drawn.append((host, minutiae, descriptors))
        return columns, drawn

    def _variants(self, host: int) -> Variants:
        """Each descriptor is drawn towards the middle of its cluster of real ones, where more strangers' lie."""
        dice = np.random.default_rng([self.seed, host, 1])
        mover = self.movers[host]
        minutiae = np.array([mover.scattered(dice) for _ in range(VARIANTS)])
        vectors = np.array([describe(mover(each), self.basis.model).descriptors for each in minutiae], np.float32)
        descriptors = to_integers(unit(unit(vectors) + PULL * self.middles[(vectors @ self.middles.T).argmax(axis=-1)]))
        minutiae, descriptors = (np.concatenate(array.swapaxes(0, 1)) for array in (minutiae, descriptors))
        return Variants(minutiae, descriptors, self.basis.centroids.file(descriptors))
