"""Print the tables of docs/accuracy.md that come from the training sets: calibration and quality."""

import argparse
from itertools import pairwise

import numpy as np

from edged.core import packing
from edged.matching.calibration import KINDS
from edged.matching.decision import threshold
from edged.matching.matcher import Matcher
from tools.train import population
from tools.train.trials import Trials, compare

LEVELS = (20, 30, 40, 50)
VERIFY = threshold(1e-5)


def table(header: list[str], rows: list[list[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def poorer_quality(trials: Trials) -> np.ndarray:
    return trials.both(lambda each: packing.view(np.frombuffer(each.template, np.uint8)).quality).min(axis=0)


def calibration(kind: str, trials: Trials, scores: np.ndarray) -> None:
    rows, poor = [], {"quality under 25": poorer_quality(trials) < 25}
    for name, chosen in ({"all": np.ones(len(scores), bool)} | trials.conditions() | poor).items():
        if not chosen.any():
            continue
        ratios = [f"{np.mean(scores[chosen] >= level) * 10 ** (level / 10):.2f}" for level in LEVELS]
        rows.append([name, f"{chosen.sum():,}", *ratios, f"{scores[chosen].max():.0f}"])
    table([f"Observed over stated rate, {kind}", "Pairs", *map(str, LEVELS), "Highest"], rows)


def quality(trials: Trials, scores: np.ndarray) -> None:
    poorer = poorer_quality(trials)
    held_out = trials.conditions()["held out"] & ~trials.conditions()["thinned crops"]
    rows = []
    for low, high in pairwise((0, 10, 20, 30, 40, 60, 80, 101)):
        chosen = held_out & (low <= poorer) & (poorer < high)
        rows.append([f"{low} to {high - 1}", f"{chosen.sum():,}", f"{100 * np.mean(scores[chosen] < VERIFY):.1f}"])
    table(["Quality of the poorer print", "Pairs", "Missed %"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--impostors", type=int, default=2_000_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    dice = np.random.default_rng(arguments.seed)
    prints = population.load()
    for scorer, kind in zip(Matcher.default().scorers, KINDS, strict=True):
        sides, gate = prints.sides(kind), scorer.verifier.gate
        if kind == "images":
            genuine = compare(dice, *sides, True, 100_000, gate)
            quality(genuine, genuine.scores(scorer))
        impostors = compare(dice, *sides, False, arguments.impostors // (1 if kind == "images" else 3), gate)
        calibration(kind, impostors, impostors.scores(scorer))


if __name__ == "__main__":
    main()
