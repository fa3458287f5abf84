"""Print how strangers score with the finger test off, on garblings that no score was fitted on."""

import argparse

import numpy as np

from edged.matching.calibration import KINDS, Scorer
from edged.matching.matcher import Matcher
from tools.measure.scores import table
from tools.train import population
from tools.train.trials import compare

LEVELS = (20, 30, 40)
EVERY_PAIR = 10_000_000


def undiscounted(scorer: Scorer) -> Scorer:
    return scorer._replace(curve=scorer.curve._replace(whitening=0 * scorer.curve.whitening))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=6, help="of each kind")
    parser.add_argument("--fingers", type=int, default=30, help="for each fault")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    dice = np.random.default_rng(arguments.seed)
    prints = population.garbled(dice, population.UNTAUGHT, arguments.faults, arguments.fingers)
    for scorer, kind in zip(Matcher.default().scorers, KINDS, strict=True):
        trials = compare(dice, *prints.sides(kind), False, EVERY_PAIR, scorer.verifier.gate)
        scores, plain = trials.scores(scorer), trials.scores(undiscounted(scorer))
        garblings = trials.both(lambda each: each.group.split()[0])[0]
        rows = []
        for name in ["all", *(np.unique(garblings) if kind == "images" else [])]:
            chosen = (garblings == name) | (name == "all")
            ratios = [f"{np.mean(scores[chosen] >= level) * 10 ** (level / 10):.2f}" for level in LEVELS]
            rows.append(
                [name, f"{chosen.sum():,}", *ratios, f"{scores[chosen].max():.0f}", f"{plain[chosen].max():.0f}"]
            )
        table([f"Observed over stated rate, {kind}", "Pairs", *map(str, LEVELS), "Highest", "Undiscounted"], rows)


if __name__ == "__main__":
    main()
