"""Train the descriptors, those of minutiae records and the print's vector, each with a contrastive loss."""

import argparse
import contextlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from edged.api.errors import PoorQualityError
from edged.core import network as inference
from edged.core.template import ANGLE, QUALITY, Floats, Minutiae, Template, X, Y
from edged.extraction.extractor import RECORD_QUALITY, from_minutiae
from edged.minutiae import surroundings
from edged.minutiae.surroundings import FLOW_INPUTS, NEIGHBOUR_INPUTS, RIDGE_INPUTS
from edged.model import load_arrays
from tools.train import corpus, mining, vendor
from tools.train.learning import Perceptron, fit, save, seeded, weights

LENGTH = 64
VECTOR_LENGTH = 64
FINGERS_A_BATCH = 128
PAIRS_A_FINGER = 6
VOTES = 20
TEMPERATURE = 0.05
"""Colder attends more to the likest strangers, which are the ones that a large gallery holds."""
THINNED_WEIGHT = 0.12
"""How often a thinned crop's finger is drawn, beside a whole print's: it has a tenth of the minutiae."""


class Pairs:
    """Draws batches of aligned impressions. A finger and its mirror image count as two."""

    def __init__(self, prints: list[corpus.Impression], templates: list[Template], found: dict, dice: Generator):
        self.dice = dice
        self.prints = prints
        self.templates = (templates, [corpus.mirrored(template) for template in templates])
        self.fingers = [(side, alignments) for side in (0, 1) for alignments in found.values()]
        odds = [
            THINNED_WEIGHT if prints[each[0].first].sample.source == corpus.THINNED else 1 for _, each in self.fingers
        ]
        self.odds = np.array(odds) / sum(odds)

    def draw(self) -> Iterator[tuple[int, mining.Alignment]]:
        for finger in self.dice.choice(len(self.fingers), FINGERS_A_BATCH, replace=False, p=self.odds):
            side, alignments = self.fingers[finger]
            first, second, pairs = alignments[self.dice.integers(len(alignments))]
            pairs = pairs[self.dice.permutation(len(pairs))[:PAIRS_A_FINGER]]
            yield side, mining.Alignment(first, second, pairs)


def shaken(dice: Generator, minutiae: Minutiae, pixels: float) -> Minutiae:
    """Moved a little, mostly along the ridge, where extractors disagree most."""
    moved = minutiae.copy()
    along, across, turn = dice.standard_normal((3, len(minutiae))) * pixels
    shift = (along + 0.5j * across) * np.exp(1j * minutiae[:, ANGLE])
    moved[:, X] += shift.real
    moved[:, Y] += shift.imag
    moved[:, ANGLE] += 0.04 * turn
    return moved


def image_inputs(dice: Generator, template: Template, chosen: np.ndarray, turn: np.ndarray) -> Floats:
    minutiae = shaken(dice, template.minutiae, 1)
    centres = minutiae[chosen]
    centres[:, ANGLE] += turn
    kept = minutiae[dice.random(len(minutiae)) > 0.08]
    return np.c_[surroundings.neighbours(centres, kept, template.pitch), surroundings.ridges(centres, template.field)]


def contrast(first: Tensor, second: Tensor, temperature: float = TEMPERATURE) -> Tensor:
    """Each row of `first` should pick out the same row of `second`, and the other way about."""
    logits = functional.normalize(first) @ functional.normalize(second).T / temperature
    rows = torch.arange(len(logits))
    return (functional.cross_entropy(logits, rows) + functional.cross_entropy(logits.T, rows)) / 2


def stacked(rows: list[Floats]) -> Tensor:
    """Alternate entries are the two sides of a pair: (2, count, inputs)."""
    return torch.from_numpy(np.stack([np.concatenate(rows[side::2]) for side in (0, 1)]))


def image_batch(pairs: Pairs, turned: bool) -> Tensor:
    """Turning both frames of a pair by one angle makes a new place to learn, which holds off memorising."""
    rows = []
    for side, (first, second, chosen) in pairs.draw():
        turn = turned * (pairs.dice.normal(0, 0.1, len(chosen)) + np.pi * (pairs.dice.random(len(chosen)) < 0.3))
        for index, column in zip((first, second), chosen.T, strict=True):
            rows.append(image_inputs(pairs.dice, pairs.templates[side][index], column, turn))
    return stacked(rows)


def train_with_ridges(training: Pairs, held_out: Pairs, steps: int) -> Perceptron:
    network = Perceptron(NEIGHBOUR_INPUTS + RIDGE_INPUTS, 384, 256, LENGTH)
    validation = [image_batch(held_out, False) for _ in range(6)]

    def report() -> str:
        return f"held out {np.mean([contrast(*network(batch)) for batch in validation]):.4f}"

    fit(network, lambda: {"contrast": contrast(*network(image_batch(training, True)))}, steps, report=report)
    return network


def as_record(dice: Generator, own: Minutiae, vendors: Minutiae | None, chosen: np.ndarray) -> Floats:
    """The inputs of the chosen minutiae as a record would give them: NBIS's where it has them, or a rough copy."""
    minutiae = shaken(dice, own, dice.uniform(1, 3.5))
    centres = minutiae[chosen]
    if vendors is not None and dice.random() < 0.5:
        minutiae = vendors
        apart = np.hypot(*(own[chosen, None, axis] - minutiae[:, axis] for axis in (X, Y)))
        apart += 20 * (1 - np.cos(own[chosen, None, ANGLE] - minutiae[:, ANGLE]))
        near = apart.min(axis=1) < 13
        centres[near] = minutiae[apart.argmin(axis=1)[near]]
    else:
        minutiae = minutiae[(own[:, QUALITY] > dice.uniform(0.2, 0.7)) & (dice.random(len(own)) > dice.uniform(0, 0.2))]
        minutiae[:, QUALITY] = RECORD_QUALITY
    return surroundings.neighbours(centres, minutiae, 1.0)


def train_minutiae_only(pairs: Pairs, with_ridges: inference.Perceptron, steps: int) -> Perceptron:
    network = Perceptron(NEIGHBOUR_INPUTS, 384, 256, LENGTH)
    targets = [[with_ridges(mining.inputs(template)) for template in side] for side in pairs.templates]
    found = vendor.load()
    vendors = defaultdict(lambda: None)
    for index, impression in enumerate(pairs.prints):
        if impression.damaged or impression.sample.path not in found:
            continue
        with contextlib.suppress(PoorQualityError):
            template = replace(from_minutiae(found[impression.sample.path]), field=impression.field)
            vendors[0, index], vendors[1, index] = template.minutiae, corpus.mirrored(template).minutiae

    def losses() -> dict[str, Tensor]:
        rows, images = [], []
        for side, (first, second, chosen) in pairs.draw():
            for index, column in zip((first, second), chosen.T, strict=True):
                rows.append(as_record(pairs.dice, pairs.templates[side][index].minutiae, vendors[side, index], column))
                images.append(targets[side][index][column])
        records, images = network(stacked(rows)), stacked(images)
        mixed = contrast(records[0], images[1]) + contrast(records[1], images[0])
        return {"mixed": mixed / 2, "records": 0.4 * contrast(*records)}

    fit(network, losses, steps)
    return network


def train_pooling(training: Pairs, held_out: Pairs, steps: int) -> Perceptron:
    network = Perceptron(FLOW_INPUTS, 192, 128, VECTOR_LENGTH)

    def batch(pairs: Pairs) -> Tensor:
        rows = []
        for side, alignment in pairs.draw():
            for index in alignment[:2]:
                template = pairs.templates[side][index]
                quality = template.minutiae[:, QUALITY]
                order = np.argsort(pairs.dice.exponential(size=len(quality)) / quality)
                rows.append(
                    surroundings.ridges(template.minutiae[np.resize(order, VOTES)], template.field)[
                        None, :, :FLOW_INPUTS
                    ]
                )
        return stacked(rows)

    def loss(votes: Tensor) -> Tensor:
        return contrast(*network(votes).sum(2), 0.15)

    validation = [batch(held_out) for _ in range(4)]
    fit(network, lambda: {"contrast": loss(batch(training))}, steps, report=lambda: np.mean([*map(loss, validation)]))
    return network


def inferred(network: Perceptron) -> inference.Perceptron:
    return inference.Perceptron.load(weights(nn.ModuleDict({"network": network})), "network")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2400)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    dice, steps = seeded(arguments.seed), arguments.steps
    minutia_quality = inference.Perceptron.load(load_arrays("minutiae"), "quality")
    prints, templates = zip(*corpus.accepted(minutia_quality), strict=True)

    found = mining.alignments(dice, prints, templates, mining.untrained(dice, templates))
    parts = ({k: v for k, v in found.items() if prints[v[0].first].sample.held_out == held} for held in (False, True))
    training, held_out = (Pairs(prints, templates, part, dice) for part in parts)
    networks = nn.ModuleDict({"with_ridges": train_with_ridges(training, held_out, steps)})
    networks["minutiae_only"] = train_minutiae_only(training, inferred(networks.with_ridges), steps)
    networks["pooling"] = train_pooling(training, held_out, steps // 4)
    save("descriptors", weights(networks))


if __name__ == "__main__":
    main()
