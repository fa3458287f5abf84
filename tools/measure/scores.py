"""Print the tables of docs/accuracy.md that come from the training sets: calibration, quality and sensor size."""

import argparse
from itertools import combinations, pairwise

import numpy as np
from numpy.random import Generator

from edged.api.errors import PoorQualityError
from edged.core import record
from edged.core.template import CELL
from edged.extraction.extractor import describe, extract
from edged.extraction.model import Model
from edged.jobs.evaluation.rates import Tradeoff
from edged.matching.calibration import KINDS
from edged.matching.decision import threshold
from edged.matching.matcher import Matcher
from tools.data import samples
from tools.train import population
from tools.train.trials import Trials, compare

LEVELS = (20, 30, 40, 50)
VERIFY = threshold(1e-5)
SENSORS = ((256, 288), (192, 192), (160, 160), (128, 128), (96, 96))


def table(header: list[str], rows: list[list[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def poorer_quality(trials: Trials) -> np.ndarray:
    return trials.both(lambda each: record.view(np.frombuffer(each.record, np.uint8)).quality).min(axis=0)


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
    held_out = trials.conditions()["held out"]
    rows = []
    for low, high in pairwise((0, 10, 20, 30, 40, 60, 80, 101)):
        chosen = held_out & (low <= poorer) & (poorer < high)
        rows.append([f"{low} to {high - 1}", f"{chosen.sum():,}", f"{100 * np.mean(scores[chosen] < VERIFY):.1f}"])
    table(["Quality of the poorer print", "Pairs", "Missed %"], rows)


def sensors(dice: Generator, model: Model) -> None:
    """Each held-out live scan is cropped around its centre, placed with a scatter of 15 pixels."""
    prints = [sample for sample in samples() if sample.held_out and sample.source == "neurotech-uareu"]
    images = [sample.image() for sample in prints]
    centres = [np.argwhere(extract(image, model).field.mask).mean(axis=0) * CELL for image in images]
    pairs = np.array([*combinations(range(len(prints)), 2)])
    mates = np.array([prints[i].finger == prints[j].finger for i, j in pairs])

    def packed(image: np.ndarray) -> bytes | None:
        try:
            template = extract(image, model)
        except PoorQualityError:
            return None
        return record.pack(template, describe(template, model))

    def score(first: bytes | None, second: bytes | None) -> float:
        return Matcher.default().scores(first, [second])[0] if first and second else -1

    whole, rows = [*map(packed, images)], []
    for width, height in SENSORS:
        crops = []
        for image, centre in zip(images, centres, strict=True):
            size = np.array([height, width])
            top, left = np.clip(centre + dice.normal(0, 15, 2) - size / 2, 0, image.shape - size).astype(int)
            crops.append(packed(image[top : top + height, left : left + width]))
        both = np.array([score(crops[i], crops[j]) for i, j in pairs])
        against_whole = np.array([score(crops[i], whole[j]) for i, j in pairs[mates]])
        figures = (
            np.mean([crop is None for crop in crops]),
            Tradeoff.of(both[mates], both[~mates]).equal_error,
            np.mean(both[mates] < VERIFY),
            np.mean(against_whole < VERIFY),
        )
        rows.append([f"{width} x {height}", *(f"{100 * figure:.1f}" for figure in figures)])
    table(["Sensor", "Refused %", "EER %", "Missed %", "Missed %, enrolled whole"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--impostors", type=int, default=2_000_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    dice, model = np.random.default_rng(arguments.seed), Model.default()
    sensors(dice, model)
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
