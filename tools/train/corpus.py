"""Extract every training print, and damaged copies of it, for the commands that train on templates."""

import argparse
import contextlib
import functools
import pickle
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from edged.api.errors import PoorQualityError
from edged.core.network import Perceptron, sigmoid
from edged.core.template import ANGLE, CELL, LEAST_MINUTIAE, Floats, Grey, Minutiae, RidgeField, Template, X
from edged.extraction.quality import has_minutiae, quality, require_minutiae, require_ridges
from edged.minutiae.detection import find_candidates, select
from edged.model import load_arrays
from edged.ridges.analysis import analyse
from edged.ridges.unet import FlowNetwork
from tools.data import THINNED, WORK, Sample, samples
from tools.train import damage
from tools.train.teacher import blur

Form = Literal["whole", "damaged", "small"]

FILE = WORK / "corpus.pickle"
COPIES = {"sd4": 4, "fvc2004": 3, "neurotech": 2}


@dataclass(frozen=True)
class Impression:
    sample: Sample
    damaged: bool
    candidates: Minutiae
    cues: Floats
    field: RidgeField
    small: bool = False
    """Damaged only by being cropped to a small sensor."""

    @property
    def form(self) -> Form:
        return "small" if self.small else "damaged" if self.damaged else "whole"

    def template(self, minutia_quality: Perceptron) -> Template:
        minutiae = select(self.candidates, sigmoid(minutia_quality(self.cues)[:, 0]))
        return Template(minutiae, self.field, quality(minutiae))


def mirrored(template: Template) -> Template:
    """The template of the mirror image: a realistic finger that belongs to nobody."""
    field, minutiae = template.field, template.minutiae.copy()
    width = field.phase.shape[1] * CELL if field else minutiae[:, X].max() + CELL
    minutiae[:, X] = width - 1 - minutiae[:, X]
    minutiae[:, ANGLE] = (np.pi - minutiae[:, ANGLE]) % (2 * np.pi)
    if field:
        planes = (np.pi - field.orientation, field.period, -field.phase % (2 * np.pi), field.confidence)
        field = RidgeField(*(np.ascontiguousarray(plane[:, ::-1]) for plane in planes))
    return replace(template, minutiae=minutiae, field=field)


def another_impression(dice: Generator, image: Grey, mask: np.ndarray) -> Grey:
    """Part of the print, turned, stretched and damaged."""
    height, width = shape = (int(dice.integers(240, 420)), int(dice.integers(200, 340)))
    y, x = (axis.astype(np.float32) for axis in np.mgrid[:height, :width])
    x, y = x - width / 2, y - height / 2
    angle = dice.normal(0, 0.3)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) + dice.normal(0, 0.025, (2, 2))
    centre = np.argwhere(mask).mean(0)[::-1] * CELL + dice.normal(0, 25, 2)
    maps = [
        (row[0] * x + row[1] * y + middle + dice.uniform(0, 2.5) * damage.noise(dice, shape, 48)).astype(np.float32)
        for row, middle in zip(turn, centre, strict=True)
    ]
    moved = cv2.remap(image, *maps, cv2.INTER_LINEAR, borderValue=float(np.quantile(image, 0.9))) / np.float32(255)
    harm = dice.uniform(0.1, 0.9)
    if dice.random() < 0.6:
        touch = cv2.remap(blur(mask, 0.8), maps[0] / CELL - 0.44, maps[1] / CELL - 0.44, cv2.INTER_LINEAR)
        radius = np.hypot(x / width, y / height) + 0.02 * damage.noise(dice, shape, 16, 32)
        touch *= np.clip((dice.uniform(0.45, 0.7) - radius) * 15, 0, 1)
        moved = 1 - damage.ink(dice, damage.darkness_of(moved), touch, harm).clip(0, 1)
    return damage.spoil(dice, moved, harm)[0]


def small_sensor(dice: Generator, image: Grey, mask: np.ndarray) -> Grey:
    size = dice.integers(128, 257, 2)
    top, left = np.maximum(np.argwhere(mask).mean(0) * CELL + dice.normal(0, 25, 2) - size / 2, 0).astype(int)
    return image[top : top + size[0], left : left + size[1]]


@functools.cache
def _flow_network() -> FlowNetwork:
    return FlowNetwork.load(load_arrays("flow"))


def impressions(sample: Sample, seed: list[int]) -> list[Impression]:
    dice, network = np.random.default_rng(seed), _flow_network()

    def extracted(image: Grey, damaged: bool) -> Impression:
        ridges = analyse(image, network)
        return Impression(sample, damaged, *find_candidates(ridges), ridges.field)

    image = sample.image()
    found = [extracted(image, False)]
    if sample.source != THINNED and found[0].field.mask.any():
        for _ in range(COPIES[sample.family]):
            found.append(extracted(another_impression(dice, image, found[0].field.mask), True))
        found.append(replace(extracted(small_sensor(dice, image, found[0].field.mask), True), small=True))
    return [impression for impression in found if len(impression.candidates) >= LEAST_MINUTIAE]


def load() -> list[Impression]:
    return pickle.loads(FILE.read_bytes())


def accepted(minutia_quality: Perceptron) -> list[tuple[Impression, Template]]:
    """The impressions that can be matched by their minutiae, with their templates."""
    found = []
    for impression in load():
        with contextlib.suppress(PoorQualityError):
            require_ridges(impression.field)
            template = impression.template(minutia_quality)
            require_minutiae(template)
            if has_minutiae(template):
                found.append((impression, template))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    groups = [impressions(sample, [seed, i]) for i, sample in enumerate(samples(thinned=True))]
    WORK.mkdir(parents=True, exist_ok=True)
    FILE.write_bytes(pickle.dumps([impression for group in groups for impression in group]))
    print(f"{sum(map(len, groups))} impressions of {len(groups)} prints")


if __name__ == "__main__":
    from tools.train.corpus import main  # so that the pickle names this module, not __main__

    main()
