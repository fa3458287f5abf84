"""Large runs of the matcher over a population, for fitting scores and for measuring them."""

import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edged.core.kernels import kernel
from edged.core.packing import Bytes
from edged.core.template import Floats
from edged.matching.calibration import Scorer, calibrated
from edged.matching.matcher import examine, joined
from edged.matching.pairing import Indices
from edged.matching.verification import EVIDENCE
from tools.data import THINNED
from tools.train.population import Print

_FAVOUR = 6
"""How much likelier a partner is for being of the probe's form, and again for being of its person."""
_SHARES = {"whole": 2, "plain": 3, "coarse": 2, "synthetic": 2}
"""Of the pairs, for each probe of these forms beside one of another. Ordinary prints' tail matters most."""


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

    def both(self, fact: Callable[[Print], object]) -> np.ndarray:
        """(2, pairs): a fact about each side."""
        sides = ((self.probes, self.first), (self.others, self.second))
        return np.stack([np.array([*map(fact, prints)])[indices] for prints, indices in sides])

    def profiles(self) -> Floats:
        return np.ascontiguousarray(self.both(lambda each: each.profile).swapaxes(0, 1))

    def scores(self, scorer: Scorer) -> Floats:
        return np.divide(*calibrated(scorer, self.strength, self.evidence, self.profiles()))

    def conditions(self) -> dict[str, np.ndarray]:
        """Kinds of pair, which overlap. A score must keep its meaning in each."""

        def having(*forms: str) -> np.ndarray:
            return self.both(lambda each: each.form in forms).sum(axis=0)

        whole, real = having("whole") == 2, having("garbled", "odd") == 0
        rolled = self.both(lambda each: each.sample.family == "sd4")[0]
        thinned = self.both(lambda each: each.sample.source == THINNED)[0]
        person = self.both(lambda each: _number(each.sample.person, each.mirrored))
        return {
            "live scans": whole & ~rolled & ~thinned,
            "rolled ink": whole & rolled & ~thinned,
            "middles of rolled ink": having("plain") == 2,
            "thinned crops": thinned & real,
            "160 to 330 dpi": having("coarse") == 2,
            "both damaged": having("damaged") == 2,
            "both small": having("small") == 2,
            "one small": having("small") == 1,
            "both tiny": having("tiny") == 2,
            "synthetic": having("synthetic") == 2,
            "another scale": having("scaled") > 0,
            "one person's fingers": (person[0] == person[1]) & real,
            "held out": self.both(lambda each: each.sample.held_out).all(axis=0) & real,
            "odd records": having("odd") > 0,
            "garbled": having("garbled") > 0,
        }


def _number(*facts: object) -> int:
    return zlib.crc32(repr(facts).encode())


def compare(dice: Generator, probes: list[Print], others: list[Print], mates: bool, count: int, gate: float) -> Trials:
    """Up to about `count` pairs of two images of one group."""
    groups = defaultdict(list)
    for index, other in enumerate(others):
        if not (mates and other.form in ("odd", "garbled")):
            groups[other.group].append(index)
    groups = {group: np.array(members) for group, members in groups.items()}
    fingers = np.array([_number(each.sample.finger, each.mirrored) for each in others])
    images = np.array([_number(each.sample.path) for each in others])
    people = np.array([_number(each.sample.person, each.mirrored) for each in others])
    forms = np.array([_number(each.form) for each in others])
    drawn = [
        index
        for index, each in enumerate(probes)
        if not each.mirrored and each.group in groups and not (mates and each.form == "odd")
    ]
    shares = np.array([_SHARES.get(probes[i].form, 1) if probes[i].sample.source != THINNED else 1 for i in drawn])
    parts = []
    for index, wanted in zip(drawn, np.ceil(count * shares / shares.sum()).astype(int), strict=True):
        probe, sample = probes[index], probes[index].sample
        members = groups[probe.group]
        same_finger = fingers[members] == _number(sample.finger, False)
        members = members[(same_finger == mates) & (images[members] != _number(sample.path))]
        likeness = (forms[members] == _number(probe.form)) * 1 + (people[members] == _number(sample.person, False))
        members = members[np.argsort(dice.exponential(size=len(members)) / _FAVOUR**likeness)[:wanted]]
        records = joined([others[member].template for member in members])
        strength, verified, evidence = _examined(np.frombuffer(probe.template, np.uint8), *records, gate)
        parts.append((np.full(len(members), index), members, strength, verified, evidence[verified]))
    return Trials(probes, others, *map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _examined(probe: Bytes, records: Bytes, bounds: Indices, gate: float) -> tuple[Floats, np.ndarray, Floats]:
    count = len(bounds) - 1
    strengths, verified = np.empty(count, np.float32), np.zeros(count, np.bool_)
    evidence = np.empty((count, EVIDENCE), np.float32)
    for index in range(count):
        strength, found, _, _ = examine(probe, records[bounds[index] : bounds[index + 1]], gate)
        strengths[index] = strength[0]
        for row in found:
            verified[index], evidence[index] = True, row
    return strengths, verified, evidence
