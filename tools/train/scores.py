"""Train the verifiers, and calibrate their outputs on pairs of different fingers."""

import argparse

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from edged.core.arrays import Arrays
from edged.core.template import Floats
from edged.matching.calibration import KINDS
from edged.matching.verification import EVIDENCE
from tools.train import population
from tools.train.calibration import calibrate
from tools.train.learning import Perceptron, fit, save, seeded, weights
from tools.train.trials import Trials, compare

VERIFIED_SHARE = 0.1
FALSE_COST = 4
"""The weight of the verified strangers beside the mates. More spends the network on the likest strangers."""
IMPOSTORS = {"images": 6_000_000, "mixed": 2_400_000, "records": 1_800_000}
"""Pairs that calibrate each kind. As many others train its verifier, with a twentieth as many mates."""


def train_verifier(dice: Generator, genuine: Floats, impostors: Floats) -> Arrays:
    network = nn.ModuleDict({"verifier": Perceptron(EVIDENCE, 64, 1)})
    evidence_range = np.quantile(np.r_[genuine, impostors], [0.0005, 0.9995], axis=0).astype(np.float32)
    mean = impostors.mean(axis=0)
    genuine, impostors = (torch.from_numpy(each.clip(*evidence_range) - mean) for each in (genuine, impostors))

    def losses() -> dict[str, torch.Tensor]:
        mates = network.verifier(genuine[dice.integers(len(genuine), size=1024)])
        strangers = network.verifier(impostors[dice.integers(len(impostors), size=3072)])
        return {
            "missed": nn.functional.softplus(-mates).mean(),
            "false": FALSE_COST * nn.functional.softplus(strangers).mean(),
        }

    fit(network, losses, 6000, decay=0.06)
    with torch.no_grad():
        # Standings are straight in the verdict only above zero, so most strangers are moved there.
        network.verifier[-1].bias -= network.verifier(impostors).quantile(0.2)
        network.verifier[0].bias -= network.verifier[0].weight @ torch.from_numpy(mean)
    return weights(network, np.float32) | {"evidence_range": evidence_range}


def _taught(trials: Trials) -> Floats:
    """Pairs of held-out fingers teach nothing, so that they show the calibration what a site's fingers will do."""
    return trials.evidence[~trials.conditions()["held out"][trials.verified]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--share", type=float, default=1, help="of the usual number of pairs, for a quick trial")
    arguments = parser.parse_args()
    dice, prints = seeded(arguments.seed), population.load()
    arrays = {}
    for kind in KINDS:
        sides, count = prints.sides(kind), round(arguments.share * IMPOSTORS[kind])
        gate = np.float32(np.quantile(compare(dice, *sides, False, 20_000, np.inf).strength, 1 - VERIFIED_SHARE))
        genuine, impostors = (
            compare(dice, *sides, True, count // 20, gate),
            compare(dice, *sides, False, count, gate),
        )
        verifier = train_verifier(dice, _taught(genuine), _taught(impostors)) | {"gate": gate}
        by_ridges = ("both tiny",) if kind == "images" else ()
        fitted = calibrate(dice, compare(dice, *sides, False, count, gate), verifier, by_ridges)
        arrays |= {f"{kind}.{name}": array for name, array in fitted.items()}
    save("scores", arrays)


if __name__ == "__main__":
    main()
