"""Turns scores and outcomes into the sections of an evaluation's JSON. Every rate is a share from 0 to 1."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from edged.api.wire import DEFAULT_FMR, DEFAULT_FPIR
from edged.jobs.evaluation import rates
from edged.jobs.evaluation.pairs import Pairs
from edged.jobs.evaluation.samples import Sample
from edged.jobs.evaluation.searches import HIT_RATES, RANKS, STAGED_HIT_RATE, Bench, Outcome
from edged.matching.decision import threshold
from edged.pattern.classes import CLASSES, natural_weights

Section: TypeAlias = dict[str, Any]

CURVE_POINTS = 200
WORST_PAIRS = 6
REJECTED = np.arange(51) / 100
ASKED_RATES = 10 ** -np.arange(0.5, 7.1, 0.25)
STATED_FMR = 0.001
"""The rate at which matchers' misses are usually compared."""


def verification(genuine: Pairs, impostor: Pairs) -> Section:
    curve = rates.Tradeoff.of(genuine["score"], impostor["score"])
    default = threshold(DEFAULT_FMR)
    compared = impostor["score"][impostor["score"] > rates.REFUSED]
    asked = ASKED_RATES[ASKED_RATES * len(compared) >= 0.1]
    return {
        "genuine_pairs": len(genuine),
        "impostor_pairs": len(impostor),
        "equal_error": curve.equal_error,
        "stated_fmr": STATED_FMR,
        "missed_at_stated_fmr": curve.misses_at(STATED_FMR),
        "default_fmr": DEFAULT_FMR,
        "missed_by_default": float(np.mean(genuine["score"] < default)),
        "false_matches_by_default": int(np.sum(compared >= default)),
        "det": corners(curve),
        "calibration": {
            "asked": asked.tolist(),
            "observed": rates.share_at_least(compared, [threshold(rate) for rate in asked]).tolist(),
            "pairs": len(compared),
        },
    }


def worst_pairs(genuine: Pairs, impostor: Pairs) -> dict[str, Pairs]:
    """The lowest mates and the highest strangers, among the pairs that were scored."""
    mates, strangers = (pairs[pairs["score"] > rates.REFUSED] for pairs in (genuine, impostor))
    return {
        "genuine": mates[np.argsort(mates["score"], kind="stable")[:WORST_PAIRS]],
        "impostor": strangers[np.argsort(-strangers["score"], kind="stable")[:WORST_PAIRS]],
    }


def quality(genuine: Pairs, samples: Sequence[Sample]) -> Section:
    """Whether quality predicts misses: the misses left among mates as pairs with the poorest print are set aside."""
    qualities = np.array([sample.probe.quality if sample.probe else -1 for sample in samples])
    poorer = np.minimum(qualities[genuine["first"]], qualities[genuine["second"]])
    missed = genuine["score"] < threshold(DEFAULT_FMR)
    return {
        "rejected": REJECTED.tolist(),
        "missed": rates.error_against_reject(missed, poorer, np.ones(len(missed)), REJECTED).tolist(),
        "least_quality": np.quantile(poorer, REJECTED, method="higher").clip(0).tolist(),
    }


def identification(outcomes: Sequence[Outcome], bench: Bench) -> Section:
    scores = np.array([outcome.score for outcome in outcomes])
    strangers = np.array([outcome.stranger_score for outcome in outcomes])
    return {
        "gallery": len(bench.enrolled),
        "probes": len(outcomes),
        "default_fpir": DEFAULT_FPIR,
        "threshold": bench.threshold,
        "missed_by_default": float(np.mean(scores < bench.threshold)),
        "wrong_people": sum(outcome.wrong_score >= bench.threshold for outcome in outcomes),
        "strangers_matched": int(np.sum(strangers >= bench.threshold)),
        "found_by_rank": rates.found_within([outcome.rank for outcome in outcomes], range(1, RANKS + 1)).tolist(),
        "open_set": corners(rates.Tradeoff.of(scores, strangers)),
    }


def index(outcomes: Sequence[Outcome]) -> Section | None:
    """A refused probe is a miss, and has no part in the share of the gallery that is kept."""
    searched = [outcome for outcome in outcomes if outcome.seconds is not None]
    if not searched:
        return None

    def means(tables: list[Any]) -> Section:
        hit, penetration = np.mean(tables, axis=0).T
        return {"hit": (hit * len(searched) / len(outcomes)).tolist(), "penetration": penetration.tolist()}

    depths = np.unique([*(outcome.penetration for outcome in searched), 1])
    depths = depths[_spread_out(len(depths))]
    hits = rates.found_within([outcome.penetration for outcome in outcomes], depths)
    return {
        "ranked": {"penetration": depths.tolist(), "hit": hits.tolist()},
        "filtered": {"hit_rate": list(HIT_RATES), **means([outcome.by_hit_rate for outcome in searched])},
        "by_stage": {"hit_rate": STAGED_HIT_RATE, **means([outcome.by_stage for outcome in searched])},
    }


def patterns(samples: Sequence[Sample]) -> Section | None:
    """Classes are weighted as they occur in people. A refused print is an error with no confidence."""
    labelled = [(sample.row.pattern, sample.probe) for sample in samples if sample.row.pattern]
    if not labelled:
        return None
    truth = [label for label, _ in labelled]
    answers = [CLASSES[probe.columns.posteriors.argmax()] if probe else None for _, probe in labelled]
    confidence = [probe.columns.posteriors.max() if probe else 0 for _, probe in labelled]
    wrong = [answer != label for answer, label in zip(answers, truth, strict=True)]
    weights = natural_weights(np.array([CLASSES.index(label) for label in truth]))
    return {
        "prints": len(labelled),
        "classes": list(CLASSES),
        "confusion": rates.confusion(truth, answers, CLASSES).tolist(),
        "rejected": REJECTED.tolist(),
        "error": rates.error_against_reject(wrong, confidence, weights, REJECTED).tolist(),
    }


def timings(measured: Sequence[dict[str, float]], stages: Sequence[str]) -> Section:
    """Milliseconds, for each stage that ran."""
    spent = {stage: [1000 * seconds[stage] for seconds in measured if stage in seconds] for stage in stages}
    return {
        stage: {"median_ms": float(np.median(times)), "p95_ms": float(np.quantile(times, 0.95))}
        for stage, times in spent.items()
        if times
    }


def corners(curve: rates.Tradeoff) -> Section:
    """The corners alone: for each false match rate that misses can be traded for, the fewest misses."""
    fewest_false = np.flatnonzero(np.diff(curve.misses, append=2) > 0)
    corners = fewest_false[np.diff(curve.false_matches[fewest_false], prepend=2) < 0]
    corners = corners[_spread_out(len(corners))]
    return {
        "threshold": [value if np.isfinite(value) else None for value in curve.thresholds[corners].tolist()],
        "false_matches": curve.false_matches[corners].tolist(),
        "missed": curve.misses[corners].tolist(),
    }


def _spread_out(count: int) -> Any:
    """At most CURVE_POINTS indices, densest at both ends, where logarithmic axes spread a curve."""
    if count <= CURVE_POINTS:
        return np.arange(count)
    half = np.geomspace(1, count / 2, CURVE_POINTS // 2).astype(int)
    return np.unique(np.concatenate((half - 1, count - half)))
