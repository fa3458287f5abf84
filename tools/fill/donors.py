"""Real training prints, extracted and ready to search with."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edged.api.errors import PoorQualityError
from edged.cli.output import progress
from edged.core.template import Template
from edged.engine.prints.probes import Probe
from edged.engine.stopwatch import Stopwatch
from edged.extraction.extractor import extract
from edged.index.columns import Basis
from edged.index.query import Query
from edged.jobs import open_executor
from edged.matching.small import is_small
from tools.data import Sample, samples

IMPRESSIONS = 4
"""Of one finger on one sensor. More would add time, and little variety."""
WINDOW = (320, 256)
"""The pixels of a common live scanner. Most of the training fingers are rolled, and are cut down to this."""


@dataclass(frozen=True)
class Donor:
    finger: str
    template: Template
    probe: Probe

    @property
    def query(self) -> Query:
        return Query.of(self.probe.template, Basis.default().centroids)


def extracted(chosen: list[Sample], mirrored: bool = False, window: tuple[int, int] | None = None) -> list[Donor]:
    """A mirror image is a finger that belongs to nobody. A window is the height and width of the middle to keep."""
    basis = Basis.default()

    def donor(sample: Sample) -> Donor | None:
        image = sample.image()[:, :: -1 if mirrored else 1]
        if window:
            top, left = np.maximum(np.subtract(image.shape, window) // 2, 0)
            image = image[top : top + window[0], left : left + window[1]]
        try:
            template = extract(np.ascontiguousarray(image), basis.model)
        except PoorQualityError:
            return None
        return Donor(sample.finger + " mirrored" * mirrored, template, Probe.of(template, 0, basis, Stopwatch()))

    with open_executor() as jobs:
        return [found for found in progress(jobs.map(donor, chosen), len(chosen), "Extracting") if found]


def donors(folder: Path) -> list[Donor]:
    """Held-out fingers give nothing, so that they can be searched for as strangers or enrolled as mates."""
    fingers = defaultdict(list)
    for sample in samples(folder=folder):
        if not sample.held_out:
            fingers[sample.source, sample.finger].append(sample)
    chosen = [sample for impressions in fingers.values() for sample in impressions[:IMPRESSIONS]]
    found = extracted(chosen, window=WINDOW) + extracted(chosen, mirrored=True, window=WINDOW)
    return [donor for donor in found if not is_small(donor.probe.template)]


def held_out(mirrored: bool = False) -> list[Donor]:
    """The two Neurotechnology sensors saw the same fingers, so one is left out: its mates would cross sensors."""
    chosen = [sample for sample in samples() if sample.held_out and sample.source != "neurotech-crossmatch"]
    return extracted(chosen, mirrored)
