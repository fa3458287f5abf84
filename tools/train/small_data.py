"""What small sensors would see of the training fingers, and images that are no finger at all."""

from collections import defaultdict
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from edged.core.template import Floats, Grey
from edged.extraction.model import Model
from edged.matching.small.waves import CONFIDENCE, waves_of
from edged.ridges.analysis import analyse
from tools.data import Sample, samples
from tools.train.garblings import MISREADINGS, garble
from tools.train.textures import TEXTURES

SPREAD = 25
"""Pixels by which a press typically misses the middle of the finger, in each direction."""
ODD = "odd"
"""The source of the sittings that are of no finger."""
_LEAST_CELLS = 40


@dataclass(frozen=True)
class Sitting:
    """One finger on one sensor: presses to enrol, and presses of other impressions to verify."""

    sample: Sample
    mirrored: bool
    side: float
    enrolled: list[Floats]
    whole: Floats
    probes: list[Floats]


def fingers() -> list[list[Sample]]:
    grouped = defaultdict(list)
    for sample in samples():
        grouped[sample.source, sample.subject].append(sample)
    return list(grouped.values())


def middle(image: Grey) -> np.ndarray:
    """The x and y of the middle of the ridges."""
    moments = cv2.moments(1e-3 + np.diff(image.astype(np.float32), axis=0)[8:-8, 8:-8] ** 2)
    return 8 + np.array([moments["m10"], moments["m01"]]) / moments["m00"]


def window(image: Grey, centre: np.ndarray, size: np.ndarray) -> tuple[Grey, np.ndarray]:
    """What a sensor of that width and height sees, and where its corner is."""
    corner = np.rint(centre - size / 2)
    shift = np.c_[np.eye(2), -corner]
    return cv2.warpAffine(image, shift, size.tolist(), borderValue=float(np.quantile(image[::8, ::8], 0.9))), corner


def sensor(dice: Generator) -> np.ndarray:
    """A width and a height. One sensor in four is oblong."""
    side = np.exp(dice.uniform(np.log(76), np.log(192)))
    aspect = np.exp(dice.uniform(-0.45, 0.45)) if dice.random() < 0.25 else 1
    return np.rint([side * aspect, side / aspect]).astype(int)


def seen(images: list[Grey]) -> list[Floats]:
    """The waves of those that show any ridges."""
    waves = [waves_of(analyse(image, Model.default().flow).field) for image in images]
    return [each for each in waves if np.count_nonzero(each[..., CONFIDENCE]) >= _LEAST_CELLS]


def sittings(dice: Generator, impressions: list[Sample], count: int) -> list[Sitting]:
    """A mirror image counts as another finger, and every other sitting is of it."""
    upright = [sample.image() for sample in impressions]
    found = []
    for number in range(count):
        images = [upright[i][:, :: -1 if number % 2 else 1].copy() for i in dice.permutation(len(upright))]
        size, used = sensor(dice), min(dice.integers(2, 5), len(images) - 1)
        centres = [middle(image) for image in images]
        chosen = [i % used for i in range(dice.integers(4, 11))], dice.integers(used, len(images), size=6)
        enrolled, probes = (
            seen([window(images[i], dice.normal(centres[i], SPREAD), size)[0] for i in each]) for each in chosen
        )
        if enrolled and probes:
            side = float(np.sqrt(size.prod()))
            found.append(Sitting(impressions[0], number % 2 == 1, side, enrolled, seen(images[:1])[0], probes))
    return found


def drawn(dice: Generator) -> Grey:
    """Stripes, arcs, rings, a loop or waves: a finger's flow with none of its detail."""
    y, x = np.mgrid[-160:160, -160:160].astype(np.float32)
    angle = dice.choice([0, np.pi / 2, dice.uniform(0, np.pi)])
    x, y = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    courses = (
        y,
        np.hypot(x, y + dice.uniform(100, 600)),
        np.hypot(x * dice.uniform(0.7, 1), y),
        np.hypot(np.maximum(x, 0), y),
        y + dice.uniform(2, 25) * np.cos(x / dice.uniform(25, 60)),
    )
    ridges = 100 * np.cos(2 * np.pi * courses[dice.integers(len(courses))] / dice.choice([8, 9, dice.uniform(7, 12)]))
    return np.clip(127 + ridges + dice.normal(0, dice.choice([0, 10, 40]), x.shape), 0, 255).astype(np.uint8)


def odd_sitting(dice: Generator, sample: Sample) -> list[Sitting]:
    """Each fault comes in one form, so that several prints are garbled alike, as they would be by one scanner."""
    if dice.random() < 0.4:
        image = drawn(dice)
    elif dice.random() < 0.3:
        image = garble(dice.choice(TEXTURES).__name__, dice, sample.image())
    else:
        fault = dice.integers(len(MISREADINGS))
        image = garble(MISREADINGS[fault].__name__, np.random.default_rng(fault), sample.image())
    size = sensor(dice)
    presses = seen([window(image, dice.normal(middle(image), SPREAD), size)[0] for _ in range(6)])
    if len(presses) < 6:
        return []
    side = float(np.sqrt(size.prod()))
    return [Sitting(replace(sample, source=ODD), False, side, presses[:3], presses[0], presses[3:])]


def all_sittings(dice: Generator, held_out_only: bool = False) -> list[Sitting]:
    """Live fingers sit six times, inked ones twice, and each also lends a print to an oddity."""
    found = []
    for impressions in fingers():
        if held_out_only and not impressions[0].held_out:
            continue
        found += sittings(dice, impressions, min(len(impressions), 6))
        found += odd_sitting(dice, impressions[0])
    return found
