"""What the finger test lets by of garblings that it never saw, or with FOLDERS, how many real prints it refuses."""

import argparse
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from edged.api.errors import PoorQualityError
from edged.core.template import Grey
from edged.extraction.extractor import extract
from edged.extraction.model import Model
from tools.data import samples
from tools.train.finger_test import gather, percent, scores_of, train
from tools.train.garblings import GARBLINGS, window
from tools.train.learning import seeded

FOLDS = 5
FORMS: dict[str, Callable[[np.random.Generator, Grey], Grey]] = {
    "whole": lambda dice, image: image,
    "x0.6": lambda dice, image: cv2.resize(image, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA),
    "x1.6": lambda dice, image: cv2.resize(image, None, fx=1.6, fy=1.6, interpolation=cv2.INTER_CUBIC),
    "96x96": lambda dice, image: window(image, (96, 96), dice.normal(0, 25, 2)),
    "160x160": lambda dice, image: window(image, (160, 160), dice.normal(0, 25, 2)),
}


def unseen_garblings(seed: int) -> None:
    """Each kind is judged, on held-out fingers, by a network that was trained without it."""
    examples, kinds = gather(seed), list(GARBLINGS)
    passed = {}
    for fold in range(FOLDS):
        unseen = np.isin(examples.kinds, kinds[fold::FOLDS])
        arrays = train(seeded(seed), examples[~unseen & ~examples.held_out])
        judged = examples[unseen & examples.held_out & examples.asked]
        passed |= {kind: (scores_of(arrays, judged) >= 0)[judged.kinds == kind] for kind in kinds[fold::FOLDS]}
    for kind in kinds:
        print(f"{kind}: {percent(passed[kind])}")
    print(f"all: {percent(np.concatenate(list(passed.values())))}")


def real_prints(folder: Path, seed: int) -> None:
    dice, tried, refused = np.random.default_rng(seed), Counter[str](), Counter[tuple[str, str]]()
    for sample in samples(folder=folder):
        image = sample.image()
        for name, form in FORMS.items():
            tried[name] += 1
            try:
                extract(form(dice, image), Model.default())
            except PoorQualityError as refusal:
                refused[name, sample.source] += refusal.reason == "not_a_finger"
    for name, count in tried.items():
        by_set = {source: each for (form, source), each in refused.items() if form == name and each}
        print(f"{folder.name}, {name}: {sum(by_set.values())} of {count} refused {by_set}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="each holds sets, which are folders with a manifest.csv")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for folder in arguments.folders:
        real_prints(folder, arguments.seed)
    if not arguments.folders:
        unseen_garblings(arguments.seed)


if __name__ == "__main__":
    main()
