"""Real training prints, extracted and ready to search with."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edged.api.errors import PoorQualityError
from edged.cli.output import progress
from edged.core.template import Template
from edged.engine.probes import Probe
from edged.engine.stopwatch import Stopwatch
from edged.extraction.extractor import extract
from edged.index.columns import Basis
from edged.index.query import Query
from edged.jobs import open_executor
from tools.data import Sample, samples


@dataclass(frozen=True)
class Donor:
    finger: str
    template: Template
    probe: Probe

    @property
    def query(self) -> Query:
        return Query.of(self.probe.record, Basis.default().centroids)


def extracted(chosen: list[Sample], mirrored: bool = False) -> list[Donor]:
    """A mirror image is a finger that belongs to nobody."""
    basis = Basis.default()

    def donor(sample: Sample) -> Donor | None:
        try:
            template = extract(np.ascontiguousarray(sample.image()[:, :: -1 if mirrored else 1]), basis.model)
        except PoorQualityError:
            return None
        return Donor(sample.finger + " mirrored" * mirrored, template, Probe.of(template, 0, basis, Stopwatch()))

    with open_executor() as jobs:
        return [found for found in progress(jobs.map(donor, chosen), len(chosen), "Extracting") if found]


def donors(folder: Path) -> list[Donor]:
    """Held-out fingers give nothing, so that they can be searched for as strangers or enrolled as mates."""
    chosen = [sample for sample in samples(folder=folder) if not sample.held_out]
    return extracted(chosen) + extracted(chosen, mirrored=True)
