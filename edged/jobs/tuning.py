"""What `edged train` does: fit the PNN or the cascade to most of a site's subjects, and judge it on the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from edged.api.errors import BadRequestError
from edged.core import packing
from edged.core.template import Description, Template
from edged.extraction.extractor import describe
from edged.extraction.model import Model
from edged.index.cascade import Cascade, reliable
from edged.index.cascade_training import MOST_PRINTS, Lines, Recipe, Vectors, Windows, calibrated, fit_cascade
from edged.jobs.evaluation.samples import Sample
from edged.minutiae.histograms import BINS, Codebook
from edged.pattern import CLASSES, Classifier, bins
from edged.pattern.classes import error_rate
from edged.pattern.grids import Grid
from edged.pattern.registration import directions
from edged.pattern.training import MOST_PROTOTYPES, REJECTED, Examples, fit_to_site

Features: TypeAlias = Literal["learned", "histograms", "triplets", "quadruplets"]

HELD_OUT = 0.3
"""The share of subjects that fitting never sees."""
LEAST_FINGERS = 20
"""Fewest fingers to fit on. Fewer cannot show five classes, or set a window, on both sides of the split."""
FINGERS_FOR_NEW_LINES = 300
"""Fewest fingers for which new lines are chosen.

With fewer the shipped ones are better, and only windows are fitted.
"""
HIT_RATE = 0.99
KEPT_PER_LOST = 10
"""In judging a cascade, each 1% of mates lost beyond the hit rate is as bad as 10% of strangers kept."""
MOST_PROBES = 1000
_BINS = {"histograms": (BINS, BINS), "triplets": (BINS, 0), "quadruplets": (0, BINS)}


@dataclass(frozen=True)
class SitePrint:
    template: Template
    description: Description
    finger: int
    label: int | None
    held_out: bool


def site_prints(samples: Sequence[Sample], model: Model, dice: np.random.Generator) -> list[SitePrint]:
    """The usable prints, split by subject: two impressions of a finger on both sides would flatter the result."""
    usable = [(sample, sample.probe) for sample in samples if sample.probe is not None]
    subjects = sorted({sample.row.subject for sample, _ in usable})
    held_out = {subjects[index] for index in dice.permutation(len(subjects))[: round(HELD_OUT * len(subjects))]}
    fingers: dict[tuple[str, int], int] = {}
    prints = []
    for sample, probe in usable:
        template = packing.unpack(probe.template)
        label = CLASSES.index(sample.row.pattern) if sample.row.pattern and template.field else None
        finger = fingers.setdefault(sample.finger, len(fingers))
        prints.append(SitePrint(template, describe(template, model), finger, label, sample.row.subject in held_out))
    return prints


def some_subjects(subjects: Sequence[str], dice: np.random.Generator) -> set[str]:
    """Given each file's subject, as many whole subjects as fitting and judging can use."""
    names = sorted(set(subjects))
    affordable = len(names) * 2 * MOST_PRINTS // max(len(subjects), 1)
    return {names[index] for index in dice.permutation(len(names))[: max(affordable, LEAST_FINGERS)]}


def labelled(prints: Sequence[SitePrint]) -> list[SitePrint]:
    chosen = [print_ for print_ in prints if print_.label is not None]
    _require_fingers(chosen, f"The PNN needs images of {LEAST_FINGERS} fingers with a `pattern` column")
    return chosen


def repeated(prints: Sequence[SitePrint], kind: Features) -> list[SitePrint]:
    usable = [print_ for print_ in prints if kind != "learned" or reliable(print_.template)]
    counts = np.bincount([print_.finger for print_ in usable] or [0])
    chosen = [print_ for print_ in usable if counts[print_.finger] > 1]
    _require_fingers(chosen, f"The cascade needs {LEAST_FINGERS} fingers with two clear images or more each")
    return chosen


def _require_fingers(prints: Sequence[SitePrint], need: str) -> None:
    found = len({print_.finger for print_ in prints})
    held_out = len({print_.finger for print_ in prints if print_.held_out})
    if found < LEAST_FINGERS:
        raise BadRequestError(f"{need}. Found {found}.", reason="too_few_fingers")
    if held_out < 2 or found - held_out < LEAST_FINGERS / 2:
        message = f"{need}, spread over enough subjects for some to be held out."
        raise BadRequestError(message, reason="too_few_fingers")


def tune_classifier(prints: Sequence[SitePrint], grid: Grid | None, dice: np.random.Generator) -> Classifier:
    """Fits a classifier to the prints. With no grid, the shipped embedding reads them."""
    training = [print_ for print_ in prints if not print_.held_out][:MOST_PROTOTYPES]
    reader = grid or Classifier.default().reader
    flows = [directions(print_.template.field) for print_ in training if print_.template.field]
    labels, fingers = np.array([(print_.label, print_.finger) for print_ in training]).T
    return fit_to_site(Examples.of(reader, flows, labels, fingers), reader, dice)


def judge_classifier(classifier: Classifier, prints: Sequence[SitePrint]) -> dict[str, float]:
    judged = [print_ for print_ in prints if print_.held_out]
    posteriors = np.array([classifier.posterior(print_.template) for print_ in judged])
    labels = np.array([print_.label for print_ in judged])
    return {
        "error": error_rate(posteriors, labels),
        "error_with_rejects": error_rate(posteriors, labels, REJECTED),
    }


def tune_cascade(
    prints: Sequence[SitePrint],
    kind: Features,
    dice: np.random.Generator,
    lines: Lines | None = None,
    windows: Windows | None = None,
    stages: int | None = None,
) -> Cascade:
    training = [print_ for print_ in prints if not print_.held_out]
    minutiae = [print_.template.minutiae for print_ in training]
    shipped, learned = Cascade.default(), kind == "learned"
    reader = shipped.reader if learned else Codebook.fit(minutiae, dice, _BINS[kind])
    described = [(print_.template, print_.description) for print_ in training]
    vectors = Vectors.of(reader, described, [print_.finger for print_ in training])
    fingers = dice.permutation(np.unique(vectors.fingers))
    stages = stages or shipped.stages
    if learned and not (lines or windows) and len(fingers) < FINGERS_FOR_NEW_LINES and stages <= shipped.stages:
        return calibrated(shipped.stopped(stages), vectors, dice)
    sets_windows = np.isin(vectors.fingers, fingers[::3])
    recipe = Recipe(stages, lines or Recipe.lines, windows or Recipe.windows, Recipe.subspace if learned else None)
    return fit_cascade(reader, vectors.where(~sets_windows), vectors.where(sets_windows), recipe, dice)


def judge_cascade(cascade: Cascade, classifier: Classifier, prints: Sequence[SitePrint]) -> dict[str, float]:
    """The shares of held-out mates that bins and windows lose, and of strangers that they keep."""
    judged = [print_ for print_ in prints if print_.held_out]
    posteriors = np.array([classifier.posterior(print_.template) for print_ in judged])
    placed = cascade.place([(print_.template, print_.description) for print_ in judged])
    fingers = np.array([print_.finger for print_ in judged])
    probes = np.arange(len(judged))[:: 1 + len(judged) // MOST_PROBES]
    kept = np.array(
        [bins(posteriors, posteriors[i], HIT_RATE) & cascade.survivors(placed, placed[[i]], HIT_RATE) for i in probes]
    )
    same = fingers[probes, None] == fingers
    mates = same & (probes[:, None] != np.arange(len(judged)))
    return {"mates_lost": float(1 - kept[mates].mean()), "strangers_kept": float(kept[~same].mean())}


def comparison(before: dict[str, float], after: dict[str, float], prints: Sequence[SitePrint]) -> dict[str, Any]:
    def cost(figures: dict[str, float]) -> float:
        if "error" in figures:
            return figures["error"]
        return figures["strangers_kept"] + KEPT_PER_LOST * max(figures["mates_lost"] - (1 - HIT_RATE), 0)

    held_out = sum(print_.held_out for print_ in prints)
    counts = {"training_prints": len(prints) - held_out, "held_out_prints": held_out}
    return counts | {"before": before, "after": after, "worse": cost(after) > cost(before)}
