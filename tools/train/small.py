"""Train the dense matcher of small presses, and calibrate it on held-out fingers."""

import argparse
import time
from itertools import chain

import numpy as np
from numpy.random import Generator

from edged.matching.small.dense import CURVES, DenseMatcher
from edged.matching.small.placing import place
from tools.train.learning import save, seeded, weights
from tools.train.small_data import ODD, all_sittings, fingers
from tools.train.small_patches import train_patches, twins_of
from tools.train.small_trials import Bench, Trials
from tools.train.small_verifier import train_verifier, verifier

LOCKED_SHARE = 0.25
"""Of strangers' placings. A mate that is placed less strongly would hardly ever reach a threshold."""
HARD = -3.5
EASY_SHARE = 0.07
"""The second verifier learns from the strangers that the first put above HARD, and this share of the rest."""
ENOUGH = 10
"""Strangers above a verdict for its rate to count as measured."""
LEAST_PAIRS = 3000
TAIL = 100
CAUTION = 0.8
"""Beyond what is measured, scores rise this much as fast as the strongest TAIL strangers suggest."""
HIGHEST_SCORE = 300


def patch_network(dice: Generator) -> dict[str, np.ndarray]:
    twins: dict[bool, list] = {False: [], True: []}
    for number, impressions in enumerate(fingers()):
        held_out = impressions[0].held_out
        if not held_out:
            twins[False] += twins_of(dice, impressions, 2 * number, False)
            twins[False] += twins_of(dice, impressions, 2 * number + 1, True)
        elif number % 4 == 0:
            twins[True] += twins_of(dice, impressions, 2 * number, False)
    return train_patches(dice, twins[False], twins[True], 1500)


def calibrate(strangers: Trials, curve: str) -> np.ndarray:
    """At each verdict, the score in whichever condition strangers reach it most often."""
    kind = strangers.curves == CURVES.index(curve)
    ranked = np.sort(strangers.verdicts[kind & np.isfinite(strangers.verdicts)])
    slope = CAUTION * 10 * np.log10(np.e) / max(ranked[-TAIL:].mean() - ranked[-TAIL], 1)
    knots = np.linspace(np.quantile(ranked, 0.01), ranked[-ENOUGH], 40)
    curves = []
    for name, chosen in strangers.conditions().items():
        verdicts = np.sort(strangers.verdicts[chosen & kind])
        if len(verdicts) < LEAST_PAIRS:
            continue
        above = len(verdicts) - np.searchsorted(verdicts, knots)
        last = np.count_nonzero(above >= ENOUGH)
        measured = -10 * np.log10(above[:last] / len(verdicts))
        curves.append(np.r_[measured, measured[-1] + slope * (knots[last:] - knots[last - 1])])
        print(f"{name}: {len(verdicts):,} pairs, {measured[-1]:.0f} at {knots[last - 1]:.1f}, top {verdicts[-1]:.1f}")
    scores = np.min(curves, axis=0)
    top = knots[-1] + (HIGHEST_SCORE - scores[-1]) / slope
    print(f"{curve} targets: {scores[-1]:.0f} at {knots[-1]:.1f}, and then {slope:.1f} a unit")
    return np.array([[knots[0] - 1, *knots, top], [0, *scores, HIGHEST_SCORE]], np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    dice, start = seeded(parser.parse_args().seed), time.process_time()
    arrays = patch_network(dice) | weights(verifier()) | {"gate": np.float32(0), "curves": np.empty(0)}
    sittings = all_sittings(dice)

    # Mosaics are joined by verdicts, so a first verifier has to learn without them.
    bench = Bench([each for each in sittings[::3] if not each.sample.held_out], DenseMatcher.load(arrays), joined=False)
    everyone = ~bench.held_out
    placings = [place(press, bench.targets[other]) for _, press, (other,) in bench.pairs(dice, False, 1, everyone)]
    arrays["gate"] = np.float32(np.quantile([placing.strength for placing in placings], 1 - LOCKED_SHARE))
    bench.matcher = DenseMatcher.load(arrays)
    mates, strangers = list(bench.fits(dice, True, 2, everyone)), list(bench.fits(dice, False, 10, everyone))
    arrays |= train_verifier(dice, mates, strangers, 600)

    bench = Bench(sittings, DenseMatcher.load(arrays), joined=True)
    mates = list(bench.fits(dice, True, 3, ~bench.held_out))
    odd = ~bench.held_out & (bench.sources == ODD)
    fits = chain(bench.fits(dice, False, 26, ~bench.held_out), bench.fits(dice, False, 30, odd))
    strangers = [fit for fit in fits if bench.matcher.verdict(fit) > HARD or dice.random() < EASY_SHARE]
    arrays |= train_verifier(dice, mates, strangers, 2500)

    bench.matcher = DenseMatcher.load(arrays)
    trials = bench.verdicts(dice, False, 90, bench.held_out)
    arrays["curves"] = np.array([calibrate(trials, curve) for curve in CURVES])
    save("small", arrays)
    print(f"{time.process_time() - start:.0f} s of processor time")


if __name__ == "__main__":
    main()
