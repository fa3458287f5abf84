"""Train the verifiers, and calibrate their outputs on pairs of different fingers."""

import argparse
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from edged import network as inference
from edged.extraction import from_minutiae
from edged.minutiae.descriptors import Describer
from edged.model import load_arrays
from edged.search import record
from edged.search.calibration import KINDS
from edged.search.matcher import examine
from edged.search.verification import EVIDENCE
from edged.template import Floats, Template
from tools import corpus, vendor
from tools.data import Sample
from tools.learning import Perceptron, fit, save, seeded, weights

VERIFIED_SHARE = 0.1
HIGHEST_SCORE = 300


@dataclass(frozen=True)
class Print:
    sample: Sample
    damaged: bool
    mirrored: bool
    record: bytes


@dataclass(frozen=True)
class Trials:
    """Compared pairs. Evidence is kept only for those that passed the gate."""

    first: np.ndarray
    second: np.ndarray
    strength: Floats
    verified: np.ndarray
    evidence: Floats


def packed_prints() -> tuple[list[Print], list[Print]]:
    """Templates of images, and of NBIS's records, each with its mirror image."""
    describer = Describer.load(load_arrays("descriptors"))
    minutia_quality = inference.Perceptron.load(load_arrays("minutiae"), "quality")
    found = vendor.load()

    def both_ways(sample: Sample, damaged: bool, template: Template) -> list[Print]:
        sides = (template, corpus.mirrored(template))
        return [Print(sample, damaged, i == 1, record.pack(side, describer(side))) for i, side in enumerate(sides)]

    images, records = [], []
    for impression in corpus.load():
        template = impression.template(minutia_quality)
        if len(template.minutiae) < corpus.LEAST_MINUTIAE:
            continue
        images += both_ways(impression.sample, impression.damaged, template)
        minutiae = template.minutiae if impression.damaged else found.get(impression.sample.path, template.minutiae)
        if len(minutiae) >= corpus.LEAST_MINUTIAE:
            records += both_ways(impression.sample, impression.damaged, from_minutiae(minutiae))
    return images, records


def compare(
    dice: Generator, probes: list[Print], others: list[Print], genuine: bool, count: int, gate: float
) -> Trials:
    """About `count` pairs, each from one set. Of the two ways to mirror a pair, one is taken."""
    sets = defaultdict(list)
    for index, other in enumerate(others):
        sets[other.sample.source].append(index)
    sets = {source: np.array(members) for source, members in sets.items()}
    numbers = {name: i for i, name in enumerate({each.sample.finger for each in probes + others})}
    fingers = np.array([2 * numbers[each.sample.finger] + each.mirrored for each in others])
    parts, gates = [], np.full(len(KINDS), gate, np.float32)
    unmirrored = [index for index, probe in enumerate(probes) if not probe.mirrored]
    for index in unmirrored:
        probe = probes[index]
        members = sets[probe.sample.source]
        members = members[(fingers[members] == 2 * numbers[probe.sample.finger]) == genuine]
        members = dice.permutation(members)[: -(-count // len(unmirrored))]
        members = np.array([i for i in members if not genuine or others[i].sample != probe.sample], np.intp)
        _, strength, evidence = examine(probe.record, [others[i].record for i in members], gates)
        parts.append((np.full(len(members), index), members, strength, strength >= gate, evidence[strength >= gate]))
    return Trials(*map(np.concatenate, zip(*parts, strict=True)))


def train_verifier(dice: Generator, genuine: Floats, impostors: Floats) -> Perceptron:
    network = Perceptron(EVIDENCE, 48, 1)
    genuine, impostors = torch.from_numpy(genuine), torch.from_numpy(impostors)

    def losses() -> dict[str, torch.Tensor]:
        mates = network(genuine[dice.integers(len(genuine), size=1024)])
        strangers = network(impostors[dice.integers(len(impostors), size=4096)])
        return {"missed": nn.functional.softplus(-mates).mean(), "false": 10 * nn.functional.softplus(strangers).mean()}

    fit(network, losses, 3000, rate=0.02, decay=0.03)
    return network


def curves(strength: Floats, verdicts: Floats, gate: float) -> dict[str, Floats]:
    """Knots at measured quantiles down to 30 impostors, and from there a straight line fitted to the last two decades."""
    passed = len(verdicts) / len(strength)
    floor, reach = -10 * np.log10(passed), -10 * np.log10(30 / len(strength))
    weak = np.linspace(0, floor, 12)
    strengths = np.quantile(strength, 1 - 10 ** (-weak / 10))
    strengths[-1] = gate
    strong = np.linspace(floor, reach, 24)
    knots = np.quantile(verdicts, np.clip(1 - 10 ** (-strong / 10) / passed, 0, 1))
    tail = strong > reach - 20
    slope = np.polyfit(strong[tail], knots[tail], 1)[0]
    verdict_curve = [[*knots, knots[-1] + slope * (HIGHEST_SCORE - reach)], [*strong, HIGHEST_SCORE]]
    print(f"{len(strength):,} impostor pairs: measured up to a score of {reach:.0f}, then {1 / slope:.2f} a unit")
    return {
        "strength_curve": np.array([strengths, weak], np.float32),
        "verdict_curve": np.array(verdict_curve, np.float32),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--impostors", type=int, default=3_000_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    dice = seeded(arguments.seed)
    images, records = packed_prints()
    arrays = {}
    for kind, probes, others in zip(KINDS, (images, images, records), (images, records, records), strict=True):
        gate = float(np.quantile(compare(dice, probes, others, False, 20_000, np.inf).strength, 1 - VERIFIED_SHARE))
        genuine = compare(dice, probes, others, True, arguments.impostors // 20, gate)
        impostors = compare(dice, probes, others, False, arguments.impostors // 3, gate)
        verifier = weights(
            nn.ModuleDict({"verifier": train_verifier(dice, genuine.evidence, impostors.evidence)}), np.float32
        )
        impostors = compare(dice, probes, others, False, arguments.impostors, gate)
        verdicts = inference.Perceptron.load(verifier, "verifier")(impostors.evidence)[:, 0]
        arrays |= {
            f"{kind}.{name}": array for name, array in (verifier | curves(impostors.strength, verdicts, gate)).items()
        }
    save("scores", arrays)


if __name__ == "__main__":
    main()
