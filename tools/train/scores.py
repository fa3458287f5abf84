"""Train the verifiers, and calibrate their outputs on pairs of different fingers."""

import argparse

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from edged.core import network as inference
from edged.core.template import Floats
from edged.matching.calibration import BAND_EDGES, quality_bands
from edged.matching.verification import EVIDENCE
from tools.train.learning import Perceptron, fit, save, seeded, weights
from tools.train.trials import Trials, compare, packed_prints

VERIFIED_SHARE = 0.1
HIGHEST_SCORE = 300
ENOUGH = 30
"""Impostors above a point for its rate to count as measured."""


def train_verifier(dice: Generator, genuine: Floats, impostors: Floats) -> dict[str, np.ndarray]:
    network = nn.ModuleDict({"verifier": Perceptron(EVIDENCE, 48, 1)})
    evidence_range = np.quantile(np.r_[genuine, impostors], [0.0005, 0.9995], axis=0).astype(np.float32)
    genuine, impostors = (torch.from_numpy(evidence.clip(*evidence_range)) for evidence in (genuine, impostors))

    def losses() -> dict[str, torch.Tensor]:
        mates = network.verifier(genuine[dice.integers(len(genuine), size=1024)])
        strangers = network.verifier(impostors[dice.integers(len(impostors), size=4096)])
        return {"missed": nn.functional.softplus(-mates).mean(), "false": 10 * nn.functional.softplus(strangers).mean()}

    fit(network, losses, 3000, decay=0.03)
    return weights(network, np.float32) | {"evidence_range": evidence_range}


def worst_scores(values: Floats, conditions: list[np.ndarray], knots: Floats, slope: float) -> Floats:
    """At each knot, the score in whichever condition strangers reach it most often.

    Where a condition has too few pairs left to measure, its score rises by `slope` a unit.
    """
    curves = []
    for condition in conditions:
        above = np.count_nonzero(condition) - np.searchsorted(np.sort(values[condition]), knots)
        if last := np.count_nonzero(above >= ENOUGH):
            measured = -10 * np.log10(above[:last] / np.count_nonzero(condition))
            curves.append(np.r_[measured, measured[-1] + slope * (knots[last:] - knots[last - 1])])
    return np.min(curves, axis=0)


def tail_knots(verdicts: Floats) -> tuple[Floats, Floats]:
    """Verdicts at even steps of score, from the lowest of a verified pair to the highest that counts as measured."""
    verified = verdicts[np.isfinite(verdicts)]
    floor, reach = -10 * np.log10(np.array([len(verified), ENOUGH]) / len(verdicts))
    scores = np.linspace(floor, reach, 30)
    return np.quantile(verified, 1 - 10 ** ((floor - scores) / 10)), scores


def calibrate(impostors: Trials, verifier: dict[str, np.ndarray], gate: float) -> dict[str, Floats]:
    """Beyond the measured pairs each curve is straight, with the slope of all bands' last two decades."""
    verdicts = np.full(len(impostors.strength), -np.inf)
    evidence = impostors.evidence.clip(*verifier["evidence_range"])
    verdicts[impostors.verified] = inference.Perceptron.load(verifier, "verifier")(evidence)[:, 0]
    knots, scores = tail_knots(verdicts)
    tail = scores > scores[-1] - 20
    slope = np.polyfit(knots[tail], scores[tail], 1)[0]
    bands, kinds_of_pair = quality_bands(impostors.poorer_quality()), impostors.conditions().values()
    strengths = np.linspace(0, gate, 16)
    curves = {"strength_curves": [], "verdict_curves": []}
    for band in range(len(BAND_EDGES) + 1):
        conditions = [bands == band, *((bands == band) & chosen for chosen in kinds_of_pair)]
        conditions = [chosen for chosen in conditions if np.count_nonzero(chosen & impostors.verified) >= 10 * ENOUGH]
        knots, measured = tail_knots(verdicts[bands == band])
        scores = worst_scores(verdicts, conditions, knots, slope)
        top = knots[-1] + (HIGHEST_SCORE - scores[-1]) / slope
        curves["strength_curves"].append([strengths, worst_scores(impostors.strength, conditions, strengths, 0)])
        curves["verdict_curves"].append([[*knots, top], [*scores, HIGHEST_SCORE]])
        print(f"band {band}: {conditions[0].sum():,} pairs, measured to {scores[-1]:.0f} ({measured[-1]:.0f} pooled)")
    return {name: np.array(curve, np.float32) for name, curve in curves.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--impostors", type=int, default=3_000_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    dice, count = seeded(arguments.seed), arguments.impostors
    arrays = {}
    for kind, sides in packed_prints(dice).items():
        gate = float(np.quantile(compare(dice, *sides, False, 20_000, np.inf).strength, 1 - VERIFIED_SHARE))
        genuine, impostors = (
            compare(dice, *sides, True, count // 20, gate),
            compare(dice, *sides, False, count // 3, gate),
        )
        verifier = train_verifier(dice, genuine.evidence, impostors.evidence)
        curves = calibrate(compare(dice, *sides, False, count, gate), verifier, gate)
        arrays |= {f"{kind}.{name}": array for name, array in (verifier | curves).items()}
    save("scores", arrays)


if __name__ == "__main__":
    main()
