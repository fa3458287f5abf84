"""Iqbal and Namboodiri's Table 1 and the data of their Figures 4 to 8.

The lines and windows come from the training prints, and are measured on the four FVC2002 B sets. As in the paper, half
of each finger's impressions are enrolled and a search hits if any of them survives. Ten fingers would be a tenth of
the gallery each, so every print's mirror image is enrolled too, as a stranger.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from edged.api.errors import PoorQualityError
from edged.core.template import Description, Floats, Template
from edged.extraction.extractor import describe, extract
from edged.extraction.model import Model
from edged.index.cascade import MOST_STAGES, Cascade
from edged.index.cascade_training import Recipe, Vectors, fit_cascade
from edged.index.columns import Basis, Columns
from edged.index.narrowing import narrow
from edged.minutiae.histograms import BINS, Codebook
from edged.pattern import NATURAL_SHARES, Classifier, bins
from tools.data import TRAIN, Sample, samples
from tools.train.corpus import mirrored

PAPER = Recipe(MOST_STAGES, "random", "widest", None)
ASKED_RATES = 1 - np.geomspace(0.8, 0.001, 40)
STAGE_COUNTS = (1, 2, 5, 10, 20, 50, 100)
GALLERY_SIZES = (400, 4_000, 40_000, 400_000)


@dataclass(frozen=True)
class Print:
    sample: Sample
    number: int
    """Which impression of its finger, or -1 for a mirror image."""
    template: Template
    description: Description
    posterior: Floats


def extracted(chosen: Sequence[Sample], with_mirrors: bool) -> list[Print]:
    model, classifier, prints = Model.default(), Classifier.default(), []
    for index, sample in enumerate(chosen):
        number = sum((other.source, other.subject) == (sample.source, sample.subject) for other in chosen[:index])
        try:
            template = extract(sample.image(), model)
        except PoorQualityError:
            print(f"Refused, and left out: {sample.path}")
            continue
        forms = [(number, template), (-1, mirrored(template))] if with_mirrors else [(number, template)]
        prints += [Print(sample, n, each, describe(each, model), classifier.posterior(each)) for n, each in forms]
    return prints


class Trial:
    """One cascade on each set of prints."""

    def __init__(self, cascade: Cascade, prints: list[Print], binned: bool = False) -> None:
        self.cascade = cascade
        self.placed = cascade.place([(each.template, each.description) for each in prints])
        self.posteriors = np.array([each.posterior if binned else NATURAL_SHARES for each in prints])
        self.numbers = np.array([each.number for each in prints])
        self.sources = np.array([each.sample.source for each in prints])
        self.subjects = np.array([each.sample.subject for each in prints])

    def point(
        self, asked: float, source: str = "", enrolled: int = 4, stages: int | None = None
    ) -> tuple[float, float]:
        """The hit rate and the penetration."""
        hits, kept = [], []
        for probe in np.flatnonzero((self.numbers >= 4) & np.char.endswith(self.sources, source)):
            gallery = (self.numbers < enrolled) & (self.sources == self.sources[probe])
            alive = self.cascade.inside(self.placed[gallery], self.placed[[probe]], asked)[:, :stages].all(axis=1)
            alive &= bins(self.posteriors[gallery], self.posteriors[probe], asked)
            hits.append(alive[((self.subjects == self.subjects[probe]) & (self.numbers >= 0))[gallery]].any())
            kept.append(alive.mean())
        return float(np.mean(hits)), float(np.mean(kept))

    def curve(self, **options: Any) -> list[tuple[float, float]]:
        return [self.point(asked, **options) for asked in ASKED_RATES]

    def penetration(self, hit_rate: float = 0.99, **options: Any) -> float:
        """The least that reaches the hit rate."""
        return min((kept for hit, kept in self.curve(**options) if hit >= hit_rate), default=1.0)


def paper_cascades(training: list[Print], dice: Generator) -> dict[str, Cascade]:
    both = Codebook.fit([each.template.minutiae for each in training], dice)
    described = [(each.template, each.description) for each in training]
    vectors = Vectors.of(both, described, [each.sample.source + each.sample.subject for each in training])

    def fitted(codebook: Codebook, columns: slice, recipe: Recipe = PAPER) -> Cascade:
        chosen = replace(vectors, rows=vectors.rows[:, columns])
        return fit_cascade(codebook, chosen, chosen, recipe, dice)

    return {
        "both": fitted(both, slice(None)),
        "triplets": fitted(replace(both, quadruplets=both.quadruplets[:0]), slice(BINS)),
        "quadruplets": fitted(replace(both, triplets=both.triplets[:0]), slice(BINS, None)),
        **{
            f"both, {kind} lines": fitted(both, slice(None), replace(PAPER, lines=kind))
            for kind in ("pca", "lda", "all")
        },
    }


def microseconds(trial: Trial, size: int) -> float:
    """For the engine's own kernel to filter this many prints for one probe."""
    columns = Columns.zeros(size, trial.cascade.stages)
    columns.projections[:] = np.resize(trial.placed.values, columns.projections.shape)
    columns.grades[:] = np.resize(trial.placed.grades, size)
    columns.posteriors[:] = np.resize(trial.posteriors, columns.posteriors.shape)
    basis, spans = replace(Basis.default(), cascade=trial.cascade), []
    for probe in range(15):
        start = time.process_time()
        narrow([columns], columns[[probe]], basis, 0.99)
        spans.append(time.process_time() - start)
    return float(np.median(spans)) * 1e6


def figures(dice: Generator) -> dict[str, Any]:
    training = extracted([sample for sample in samples() if not sample.pattern], with_mirrors=False)
    tested = extracted([s for s in samples(folder=TRAIN.parent / "test") if s.family == "fvc2002"], with_mirrors=True)
    trials = {name: Trial(cascade, tested) for name, cascade in paper_cascades(training, dice).items()}
    trials |= {"edged, windows": Trial(Cascade.default(), tested), "edged": Trial(Cascade.default(), tested, True)}
    main = {"paper": trials["both"], "edged": trials["edged"]}
    sets = [f"db{number}b" for number in range(1, 5)]
    return {
        "table_1": {
            name: {"db2b": t.penetration(source="db2b"), "all": t.penetration(), "microseconds": microseconds(t, 400)}
            for name, t in main.items()
        },
        "figure_4": {name: {source: t.curve(source=source) for source in sets} for name, t in main.items()},
        "figure_4_at_99": {name: {source: t.penetration(source=source) for source in sets} for name, t in main.items()},
        "figure_5": {name: {size: microseconds(t, size) for size in GALLERY_SIZES} for name, t in main.items()},
        "figure_6": {name: {n: t.point(0.99, stages=n) for n in STAGE_COUNTS} for name, t in main.items()},
        "figure_7": {name: {n: t.penetration(0.95, enrolled=n) for n in range(1, 5)} for name, t in main.items()},
        "figure_8": {name: {hit: t.penetration(hit) for hit in (0.9, 0.95, 0.99)} for name, t in trials.items()},
        "asked_and_found": {asked: main["edged"].point(asked, enrolled=1) for asked in (0.9, 0.95, 0.99, 0.999)},
    }
