"""The prints that scores are fitted and measured on: the corpus, other sensors' views of it, and garbled ones."""

import contextlib
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from edged.api.errors import PoorQualityError
from edged.core import packing
from edged.core.template import ANGLE, DPI, MOST_MINUTIAE, Floats, Grey, Minutiae, Template, X, Y
from edged.extraction.extractor import describe, extract, untested_record
from edged.extraction.model import Model
from edged.matching.calibration import profile_of
from edged.synthetic import Finger
from tools.data import THINNED, WORK, Sample, samples
from tools.train import corpus, vendor
from tools.train.garblings import GARBLINGS, MISREADINGS, garble, window

UNTAUGHT = tuple(kind for kind in tuple(GARBLINGS)[::2] if kind not in ("serpentine", "moire"))
"""No score is fitted on these garblings, so they show how it meets a fault that nobody listed.

The two exceptions look so like fingers by their traits that they beat the stated rate unless they are taught.
"""
TAUGHT = tuple(kind for kind in GARBLINGS if kind not in UNTAUGHT)
_ODD_SHARE = 0.15
_SYNTHETIC_SEEDS = range(10_000, 10_250)
"""Their ridges are smoother than skin's, as are a sensor's that enhances its images. Smooth ridges agree cheaply."""


@dataclass(frozen=True)
class Print:
    sample: Sample
    form: str
    """A corpus.Form, or "plain", "coarse", "tiny", "scaled", "synthetic", "garbled" or "odd"."""
    group: str
    """Its sensor, or its sensor's fault. Only prints of one group are compared."""
    mirrored: bool
    template: bytes

    @cached_property
    def profile(self) -> Floats:
        return profile_of(packing.view(np.frombuffer(self.template, np.uint8)))


@dataclass(frozen=True)
class Population:
    images: list[Print]
    records: list[Print]

    def sides(self, kind: str) -> tuple[list[Print], list[Print]]:
        return self.templates if kind == "records" else self.images, self.images if kind == "images" else self.records

    def add(self, like: Print, template: Template, minutiae: Minutiae | None, model: Model) -> None:
        """The template and a record of those minutiae, with the mirror images of real prints."""
        self.images.extend(_packed(like, template, model))
        if minutiae is not None:
            self.add_record(like, minutiae, model)

    def add_record(self, like: Print, minutiae: Minutiae, model: Model) -> None:
        with contextlib.suppress(PoorQualityError):
            self.templates.extend(_packed(like, untested_record(minutiae), model))


def _packed(like: Print, template: Template, model: Model) -> Iterator[Print]:
    for mirrored in (False,) if like.form == "garbled" else (False, True):
        side = corpus.mirrored(template) if mirrored else template
        yield replace(like, mirrored=mirrored, template=packing.pack(side, describe(side, model)))


def unguarded() -> Model:
    """The model with the finger test off, so that the score has to defend itself."""
    return replace(Model.default(), finger_test=None)


def odd_record(dice: Generator, minutiae: Minutiae) -> Minutiae:
    """What a poor extractor or a wrong resolution gives: any density, along a plausible or a trivial flow."""
    odd = minutiae[dice.integers(len(minutiae), size=dice.integers(8, MOST_MINUTIAE + 1))]
    places = np.abs(odd[:, [X, Y]] + dice.normal(0, 15, (len(odd), 2)))
    odd[:, [X, Y]] = places * np.exp(dice.normal(0, 0.35))
    flips = dice.random(len(odd)) < dice.choice([0, 0.5])
    angles = odd[:, ANGLE] if dice.random() < 0.6 else dice.normal(0, dice.uniform(0, 0.3), len(odd))
    odd[:, ANGLE] = (angles + np.pi * flips) % (2 * np.pi)
    return odd


def resized(image: Grey, factor: float) -> Grey:
    return cv2.resize(
        image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    )


def other_views(dice: Generator, sample: Sample) -> Iterator[tuple[str, Grey]]:
    """As a flat sensor shows a rolled print, as one of 160 to 330 dpi does, and as a tiny one or at another size."""
    image = sample.image()
    plain = window(image, (int(dice.integers(260, 380)), int(dice.integers(220, 300))), tuple(dice.normal(0, 20, 2)))
    if sample.family == "sd4":
        yield "plain", plain
    coarseness = np.exp(dice.uniform(np.log(1.5), np.log(3.1)))
    yield "coarse", resized(resized(plain, 1 / coarseness), coarseness)
    if dice.random() < 0.5:
        yield "tiny", window(image, tuple(dice.integers(88, 160, 2).tolist()), tuple(dice.normal(0, 30, 2)))
    else:
        yield "scaled", resized(plain, np.exp(dice.choice([-1, 1]) * dice.uniform(0.15, 0.55)))


def garbled(dice: Generator, kinds: tuple[str, ...], faults: int, fingers: int) -> Population:
    """For each fault of each kind, one scanner's view of several fingers."""
    model, found = unguarded(), Population([], [])
    live = [*{sample.finger: sample for sample in samples() if sample.family != "sd4"}.values()]
    for kind in kinds:
        for seed in dice.integers(2**31, size=faults):
            for sample in dice.choice(live, fingers, replace=False):
                # One seed would give every finger the same texture.
                own = np.random.default_rng(seed if GARBLINGS[kind] in MISREADINGS else dice.integers(2**31))
                with contextlib.suppress(PoorQualityError):
                    template = extract(garble(kind, own, sample.image()), model)
                    group = f"{kind} {seed if GARBLINGS[kind] in MISREADINGS else 0}"
                    found.add(Print(sample, "garbled", group, False, b""), template, template.true_minutiae, model)
    return found


def _gathered(dice: Generator) -> Population:
    """Records are NBIS's of whole prints, and otherwise our own minutiae alone."""
    model, vendors = unguarded(), vendor.load()
    found = garbled(dice, TAUGHT, 8, 24)
    for impression, template in corpus.accepted(model.minutia_quality):
        sample = impression.sample
        like = Print(sample, impression.form, sample.source, False, b"")
        real = impression.form == "whole" and sample.source != THINNED
        found.add(like, template, vendors[sample.path] if real else template.minutiae, model)
        if dice.random() < _ODD_SHARE and len(template.minutiae):
            found.add_record(replace(like, form="odd"), odd_record(dice, template.minutiae), model)
    for sample in samples():
        for form, image in other_views(dice, sample):
            with contextlib.suppress(PoorQualityError):
                template = extract(image, model)
                found.add(Print(sample, form, sample.source, False, b""), template, template.true_minutiae, model)
    for finger in map(Finger, _SYNTHETIC_SEEDS):
        for number in range(3):
            sample = Sample(Path(f"{finger.seed}-{number}"), "synthetic", str(finger.seed), DPI, None)
            image = finger.impression(number)
            press = window(image, tuple(dice.integers(100, 240, 2).tolist()), tuple(dice.normal(0, 25, 2)))
            for each in (image, press):
                with contextlib.suppress(PoorQualityError):
                    found.add(Print(sample, "synthetic", "synthetic", False, b""), extract(each, model), None, model)
    return found


def load() -> Population:
    """It is gathered on first use with each model."""
    model = Model.default()
    file = WORK / f"population-{model.extractor}-{model.name}.pickle"
    if not file.exists():
        file.write_bytes(pickle.dumps(_gathered(np.random.default_rng(0))))
    return pickle.loads(file.read_bytes())
