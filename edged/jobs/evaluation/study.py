"""An evaluation from start to end: extract, score the pairs, search, and sum up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edged import __version__
from edged.api.errors import BadRequestError
from edged.api.files import at_most
from edged.api.wire import error_fields
from edged.core.progress import Progress
from edged.engine import STAGES
from edged.formats.sheets.manifest import Row
from edged.index.columns import Basis
from edged.jobs import Executor
from edged.jobs.evaluation import figures
from edged.jobs.evaluation.labels import mixed_subjects
from edged.jobs.evaluation.pairs import genuine_and_impostor, score_pairs
from edged.jobs.evaluation.samples import Sample, extract_rows
from edged.jobs.evaluation.searches import Bench, Outcome, run_searches

MOST_FILES = 100_000
"""Most files in an evaluation. Every worker holds all the templates, at about 10 KB each."""
MOST_GENUINE_PAIRS = 10_000_000
MOST_SEARCHES = 5000
"""Most probes that are searched for: enough to see a miss rate of 0.1%. More are sampled down to this."""


@dataclass(frozen=True)
class Study:
    results: dict[str, Any]
    """The results as the JSON holds them. A section that the prints cannot fill is None."""
    worst: dict[str, list[tuple[Sample, Sample]]]
    """The samples behind results["worst_pairs"]."""


def evaluate(
    rows: Sequence[Row], defaults: dict[str, Any], basis: Basis, jobs: Executor, most_impostors: int, progress: Progress
) -> Study:
    at_most(MOST_FILES, len(rows), "files in one evaluation", "prints")
    files = progress(extract_rows(rows, defaults, basis, jobs), len(rows), "Extracting")
    everything = [sample for samples in files for sample in samples]
    samples = [sample for sample in everything if sample.was_read]
    _require_usable(everything)
    numbers: dict[tuple[str, int], int] = {}
    fingers = np.array([numbers.setdefault(sample.finger, len(numbers)) for sample in samples])
    counts = np.bincount(fingers)
    mates = int(counts @ (counts - 1)) // 2
    at_most(MOST_GENUINE_PAIRS, mates, "pairs of prints of one finger", "prints")

    results: dict[str, Any] = {
        "version": __version__,
        "model": basis.model.name,
        "site_fitted": basis.stamp != Basis.default().stamp,
        "prints": len(samples),
        "fingers": len(numbers),
        "refused": _errors(samples),
        "unread": _errors(sample for sample in everything if not sample.was_read),
        "mixed_subjects": [],
        **dict.fromkeys(("verification", "quality", "worst_pairs", "identification", "index")),
        "patterns": figures.patterns(samples),
    }
    worst: dict[str, list[tuple[Sample, Sample]]] = {}
    outcomes: list[Outcome] = []
    if mates and len(numbers) > 1:
        templates = [sample.probe.template if sample.probe else None for sample in samples]
        scored = progress(
            score_pairs(templates, fingers, most_impostors, basis.model, jobs), len(templates), "Matching"
        )
        genuine, impostor = genuine_and_impostor(scored, fingers)
        unplaced = {index: each.row for index, each in enumerate(samples) if each.probe and not each.position}
        results["mixed_subjects"] = mixed_subjects(unplaced, genuine)
        results["verification"] = figures.verification(genuine, impostor)
        results["quality"] = figures.quality(genuine, samples)
        results["worst_pairs"] = {}
        for kind, pairs in figures.worst_pairs(genuine, impostor).items():
            worst[kind] = [(samples[first], samples[second]) for first, second, _ in pairs]
            results["worst_pairs"][kind] = [
                {"score": score, "prints": [sample.label() for sample in pair]}
                for score, pair in zip(pairs["score"].tolist(), worst[kind], strict=True)
            ]
        bench, outcomes = _search(samples, basis, jobs, progress)
        if outcomes:
            results["identification"] = figures.identification(outcomes, bench)
            results["index"] = figures.index(outcomes)
    measured = [sample.seconds for sample in samples] + [outcome.seconds or {} for outcome in outcomes]
    return Study(results | {"timings": figures.timings(measured, STAGES)}, worst)


def _search(samples: list[Sample], basis: Basis, jobs: Executor, progress: Progress) -> tuple[Bench, list[Outcome]]:
    """Enrols each finger's first usable impression, and searches with its others."""
    enrolled: dict[tuple[str, int], Sample] = {}
    for sample in samples:
        if sample.probe:
            enrolled.setdefault(sample.finger, sample)
    places = {finger: place for place, finger in enumerate(enrolled)}
    bench = Bench([sample.probe for sample in enrolled.values() if sample.probe], basis)
    others = [sample for sample in samples if sample is not enrolled.get(sample.finger)]
    drawn = np.sort(np.random.default_rng(0).permutation(len(others))[:MOST_SEARCHES])
    probes = [(others[index].probe, places.get(others[index].finger, 0)) for index in drawn]
    return bench, list(progress(run_searches(probes, bench, jobs), len(probes), "Searching"))


def _require_usable(samples: list[Sample]) -> None:
    if not any(sample.probe for sample in samples):
        first = _errors(samples[:1])[0]
        raise BadRequestError(f"No print is usable. The first is {first['path']}: {first['error']['message']}")


def _errors(samples: Iterable[Sample]) -> list[dict[str, Any]]:
    return [sample.label() | {"error": error_fields(sample.error)} for sample in samples if sample.error]
