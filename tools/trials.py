"""Large runs of the matcher over the training corpus, for fitting scores and for measuring them."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edged.extraction import from_minutiae
from edged.minutiae.descriptors import Describer
from edged.model import load_arrays
from edged.network import Perceptron
from edged.quality import LEAST_MINUTIAE
from edged.search import record
from edged.search.calibration import KINDS
from edged.search.matcher import examine
from edged.template import Floats, Template
from tools import corpus, vendor
from tools.data import THINNED, Sample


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
            "quality under 30": self.both(lambda each: each.quality < 30).any(axis=0),
            "one person's fingers": (person[0] == person[1]) & whole,
            "held out": self.both(lambda each: each.sample.held_out).all(axis=0),
        }


def packed_prints() -> dict[str, tuple[list[Print], list[Print]]]:
    """The two sides of each kind of pair. Records are NBIS's of whole prints, and otherwise our own minutiae alone."""
    describer = Describer.load(load_arrays("descriptors"))
    minutia_quality = Perceptron.load(load_arrays("minutiae"), "quality")
    found = vendor.load()

    def both_ways(impression: corpus.Impression, template: Template) -> list[Print]:
        records = [record.pack(side, describer(side)) for side in (template, corpus.mirrored(template))]
        return [Print(impression.sample, impression.form, i == 1, template.quality, records[i]) for i in (0, 1)]

    images, records = [], []
    for impression, template in corpus.accepted(minutia_quality):
        images += both_ways(impression, template)
        minutiae = found.get(impression.sample.path, ()) if impression.form == "whole" else template.minutiae
        if len(minutiae) >= LEAST_MINUTIAE:
            records += both_ways(impression, from_minutiae(minutiae))
    return dict(zip(KINDS, ((images, images), (images, records), (records, records)), strict=True))


def compare(dice: Generator, probes: list[Print], others: list[Print], mates: bool, count: int, gate: float) -> Trials:
    """Up to about `count` pairs of two images of one set. A probe's partners are mostly of its own form."""
    sets = defaultdict(list)
    for index, other in enumerate(others):
        sets[other.sample.source].append(index)
    sets = {source: np.array(members) for source, members in sets.items()}
    fingers = np.array([hash((each.sample.finger, each.mirrored)) for each in others])
    images = np.array([hash(each.sample.path) for each in others])
    forms = np.array([each.form for each in others])
    drawn = [index for index, each in enumerate(probes) if not each.mirrored and each.sample.source != THINNED]
    parts, gates = [], np.full(len(KINDS), gate, np.float32)
    for index in drawn:
        probe = probes[index]
        members = sets[probe.sample.source]
        same_finger = fingers[members] == hash((probe.sample.finger, False))
        members = members[(same_finger == mates) & (images[members] != hash(probe.sample.path))]
        order = np.argsort(dice.exponential(size=len(members)) * np.where(forms[members] == probe.form, 1, 5))
        members = members[order[: -(-count // len(drawn))]]
        _, strength, evidence = examine(probe.record, [others[i].record for i in members], gates)
        parts.append((np.full(len(members), index), members, strength, strength >= gate, evidence[strength >= gate]))
    return Trials(probes, others, *map(np.concatenate, zip(*parts, strict=True)))
