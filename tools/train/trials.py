"""Large runs of the matcher over the training corpus, for fitting scores and for measuring them."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edged.api.errors import PoorQualityError
from edged.core import record
from edged.core.network import Perceptron
from edged.core.template import ANGLE, MOST_MINUTIAE, Floats, Minutiae, Template, X, Y
from edged.extraction.extractor import from_minutiae
from edged.matching.calibration import KINDS
from edged.matching.matcher import examine
from edged.minutiae.descriptors import Describer
from edged.model import load_arrays
from tools.data import THINNED, Sample
from tools.train import corpus, vendor

_ODD_SHARE = 0.15


@dataclass(frozen=True)
class Print:
    sample: Sample
    form: corpus.Form
    mirrored: bool
    quality: int
    record: bytes


@dataclass(frozen=True)
class Trials:
    """Compared pairs. `evidence` has rows only for those that were verified."""

    probes: list[Print]
    others: list[Print]
    first: np.ndarray
    second: np.ndarray
    strength: Floats
    verified: np.ndarray
    evidence: Floats

    def both(self, fact) -> np.ndarray:
        """(2, pairs): a fact about each side."""
        sides = ((self.probes, self.first), (self.others, self.second))
        return np.stack([np.array([*map(fact, prints)])[indices] for prints, indices in sides])

    def poorer_quality(self) -> np.ndarray:
        return self.both(lambda each: each.quality).min(axis=0)

    def conditions(self) -> dict[str, np.ndarray]:
        """Kinds of pair, which overlap. A score must keep its meaning in each."""
        whole = self.both(lambda each: each.form == "whole" and each.sample.source != THINNED).all(axis=0)
        rolled = self.both(lambda each: each.sample.family == "sd4").all(axis=0)
        small = self.both(lambda each: each.form == "small")
        person = self.both(lambda each: hash((each.sample.person, each.mirrored)))
        return {
            "live scans": whole & ~rolled,
            "rolled ink": whole & rolled,
            "damaged": self.both(lambda each: each.form == "damaged").all(axis=0),
            "both small": small.all(axis=0),
            "one small": small.sum(axis=0) == 1,
            "one person's fingers": (person[0] == person[1]) & whole,
            "odd records": self.both(lambda each: each.form == "odd").any(axis=0),
            "held out": self.both(lambda each: each.sample.held_out).all(axis=0),
        }


def odd_record(dice: Generator, minutiae: Minutiae) -> Minutiae:
    """What a poor extractor or a wrong resolution gives: any density, along a plausible or a trivial flow."""
    odd = minutiae[dice.integers(len(minutiae), size=dice.integers(8, MOST_MINUTIAE + 1))]
    places = np.abs(odd[:, [X, Y]] + dice.normal(0, 15, (len(odd), 2)))
    odd[:, [X, Y]] = places * np.exp(dice.normal(0, 0.35))
    flips = dice.random(len(odd)) < dice.choice([0, 0.5])
    odd[:, ANGLE] = (odd[:, ANGLE] * (dice.random() < 0.6) + np.pi * flips) % (2 * np.pi)
    return odd


def packed_prints(dice: Generator) -> dict[str, tuple[list[Print], list[Print]]]:
    """The two sides of each kind of pair. Records are NBIS's of whole prints, and otherwise our own minutiae alone."""
    describer = Describer.load(load_arrays("descriptors"))
    minutia_quality = Perceptron.load(load_arrays("minutiae"), "quality")
    found = vendor.load()

    def both_ways(sample: Sample, form: corpus.Form, template: Template) -> list[Print]:
        records = [record.pack(side, describer(side)) for side in (template, corpus.mirrored(template))]
        return [Print(sample, form, i == 1, template.quality, records[i]) for i in (0, 1)]

    images, records = [], []
    for impression, template in corpus.accepted(minutia_quality):
        images += both_ways(impression.sample, impression.form, template)
        minutiae = found.get(impression.sample.path) if impression.form == "whole" else template.minutiae
        if minutiae is None:
            continue
        with contextlib.suppress(PoorQualityError):
            records += both_ways(impression.sample, impression.form, from_minutiae(minutiae))
            if dice.random() < _ODD_SHARE:
                records += both_ways(impression.sample, "odd", from_minutiae(odd_record(dice, minutiae)))
    return dict(zip(KINDS, ((images, images), (images, records), (records, records)), strict=True))


def compare(dice: Generator, probes: list[Print], others: list[Print], mates: bool, count: int, gate: float) -> Trials:
    """Up to about `count` pairs of two images of one set. Partners of the probe's form and person are favoured."""
    sets = defaultdict(list)
    for index, other in enumerate(others):
        sets[other.sample.source].append(index)
    sets = {source: np.array(members) for source, members in sets.items()}
    fingers = np.array([hash((each.sample.finger, each.mirrored)) for each in others])
    images = np.array([hash(each.sample.path) for each in others])
    people = np.array([hash((each.sample.person, each.mirrored)) for each in others])
    forms = np.array([each.form for each in others])
    drawn = [index for index, each in enumerate(probes) if not each.mirrored and each.sample.source != THINNED]
    parts, gates = [], np.full(len(KINDS), gate, np.float32)
    for index in drawn:
        probe = probes[index]
        members = sets[probe.sample.source]
        same_finger = fingers[members] == hash((probe.sample.finger, False))
        members = members[(same_finger == mates) & (images[members] != hash(probe.sample.path))]
        if mates:
            members = members[(forms[members] != "odd") & (probe.form != "odd")]
        odds = np.where(forms[members] == probe.form, 5, 1) * np.where(
            people[members] == hash((probe.sample.person, False)), 5, 1
        )
        order = np.argsort(dice.exponential(size=len(members)) / odds)
        members = members[order[: -(-count // len(drawn))]]
        _, strength, evidence, _ = examine(probe.record, [others[i].record for i in members], gates)
        parts.append((np.full(len(members), index), members, strength, strength >= gate, evidence[strength >= gate]))
    return Trials(probes, others, *map(np.concatenate, zip(*parts, strict=True)))
