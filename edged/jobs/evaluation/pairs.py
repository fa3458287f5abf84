"""Scores every pair of mates, and every pair of strangers or a random share of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edged.extraction.model import Model
from edged.index.columns import Indices
from edged.jobs import Executor
from edged.jobs.evaluation.rates import REFUSED
from edged.matching.matcher import Matcher

PAIR = np.dtype([("first", np.int32), ("second", np.int32), ("score", np.float32)])
Pairs = NDArray[np.void]
PROBES_A_TASK = 8


@dataclass(frozen=True)
class _Work:
    templates: Sequence[bytes | None]
    fingers: Indices
    impostor_share: float
    model: Model


def score_pairs(
    templates: Sequence[bytes | None], fingers: Indices, most_impostors: int, model: Model, jobs: Executor
) -> Iterator[Pairs]:
    """For each print, its pairs with later ones. `fingers` labels the prints, and a refused one has no template."""
    counts = np.bincount(fingers)
    impostors = (len(fingers) ** 2 - int(counts @ counts)) // 2
    work = _Work(templates, fingers, min(1, most_impostors / max(impostors, 1)), model)
    return jobs.map(_score, range(len(templates)), work, batch=PROBES_A_TASK)


def genuine_and_impostor(scored: Iterable[Pairs], fingers: Indices) -> tuple[Pairs, Pairs]:
    pairs = np.concatenate(list(scored))
    mates = fingers[pairs["first"]] == fingers[pairs["second"]]
    return pairs[mates], pairs[~mates]


def _score(first: int, work: _Work) -> Pairs:
    mates = work.fingers[first + 1 :] == work.fingers[first]
    drawn = np.random.default_rng(first).random(len(mates)) < work.impostor_share
    later = first + 1 + np.flatnonzero(mates | drawn)
    pairs = np.zeros(len(later), PAIR)
    pairs["first"] = first
    pairs["second"] = later
    pairs["score"] = REFUSED
    if probe := work.templates[first]:
        others = [work.templates[index] for index in later.tolist()]
        usable = np.flatnonzero([other is not None for other in others])
        pairs["score"][usable] = Matcher.default().scores(probe, [other for other in others if other])
    return pairs
