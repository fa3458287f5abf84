"""Train the cascade's signature of the ridge flow, then fit the cascade on it. Run tools.train.pattern first."""

import argparse
from collections import defaultdict

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from edged.pattern.embedding import Embedding
from edged.pattern.registration import mirrored
from edged.pattern.views import views
from tools.train.cascade import rebuild
from tools.train.learning import fit, seeded, weights
from tools.train.pattern_copies import Build
from tools.train.pattern_data import Field, real_fields, synthetic_finger
from tools.train.view_network import ViewNetwork

LENGTH = 12
IMPRESSIONS = 3
"""Of each made-up finger: a real one, mirrored or not, with a new size, shape and ridge spacing."""
FINGER_WEIGHTS = {"flat": 5, "rolled": 3, "thinned": 1}
"""Flat fingers are few, and are what a scanner sends."""
PARTIAL = {"flat": 0.3, "rolled": 0.85, "damaged": 0.1, "thinned": 0.6, "synthetic": 0.9}
SYNTHETIC_SHARE = 0.25
"""Of the made-up fingers, which are zero-pole fields. They cost the held-out real fingers nothing."""
DAMAGED_WEIGHT = 0.25
MATE_WEIGHT = 6
"""A lost mate costs this many kept strangers. So a print that shows little gets a large radius."""
RADIUS_POWER = 1.25
"""Real prints differ more in how far their mates lie than made-up ones do."""
BATCH = 128
DROPOUT = 0.2
CURVING = 0.0015
"""How much a made-up finger is bent from its real one. Without it the network learns the few real fingers by heart."""


def made_up_fingers(fields: list[Field], count: int, dice: Generator) -> np.ndarray:
    """(count, IMPRESSIONS, guesses, view length)"""
    by_finger = defaultdict(list)
    for field in fields:
        by_finger[field.finger].append(field)
    groups = list(by_finger.values())
    chances = np.array([FINGER_WEIGHTS.get(group[0].kind, 1) for group in groups])
    fingers = []
    for index in dice.choice(len(groups), count, p=chances / chances.sum()):
        synthetic = dice.random() < SYNTHETIC_SHARE
        group, curving = ([synthetic_finger(dice)], CURVING / 2) if synthetic else (groups[index], CURVING)
        build, flipped = Build.random(dice, curving), dice.random() < 0.5
        order = np.argsort([dice.exponential() / (DAMAGED_WEIGHT if f.kind == "damaged" else 1) for f in group])
        chosen = (group[place] for place in np.resize(order, IMPRESSIONS))
        fingers.append(np.array([f.copy(build, dice.random() < PARTIAL[f.kind], flipped, dice) for f in chosen]))
    return np.array(fingers)


def train_signature(fingers: np.ndarray, steps: int, dice: Generator) -> Embedding:
    """Each print is a ball. Mates' are drawn to overlap and strangers' pushed apart, which is what windows test.

    The last output is twice the logarithm of the diameter.
    """
    network = ViewNetwork(hidden=448, pooled=192, outputs=LENGTH + 1, dropout=DROPOUT)
    owner = torch.arange(BATCH).repeat_interleave(IMPRESSIONS)
    strangers = owner[:, None] != owner
    mates = ~strangers & ~torch.eye(len(owner), dtype=torch.bool)

    def losses() -> dict[str, torch.Tensor]:
        outputs = network(fingers[dice.choice(len(fingers), BATCH, replace=False)]).flatten(0, 1)
        signatures, radii = outputs[:, :-1], (outputs[:, -1] / 2).exp() / 2
        beyond = 6 * (torch.cdist(signatures, signatures) / (radii[:, None] + radii) - 1)
        softplus = nn.functional.softplus
        return {"mates": MATE_WEIGHT * softplus(beyond[mates]).mean(), "strangers": softplus(-beyond[strangers]).mean()}

    fit(network, losses, steps, decay=0.15)
    return Embedding(weights(network))


def standardised(signature: Embedding, fields: list[Field]) -> Embedding:
    """The loss sees only ratios. This makes the usual length of a signature 1, and the usual radius too."""
    flows = [field.flow for field in fields if field.kind != "thinned"]
    outputs = np.array([signature(views(each)) for flow in flows for each in (flow, mirrored(flow))])
    mean = outputs.mean(axis=0)
    length = np.linalg.norm((outputs - mean)[:, :-1], axis=1).mean()
    gains = np.append(np.full(LENGTH, 1 / length), RADIUS_POWER / 2)
    weight, bias = (signature.arrays[f"pooled.1.{name}"] for name in ("weight", "bias"))
    last = {"pooled.1.weight": gains[:, None] * weight, "pooled.1.bias": gains * (bias - mean)}
    return Embedding(signature.arrays | {name: array.astype(weight.dtype) for name, array in last.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--fingers", type=int, default=80_000)
    parser.add_argument("--steps", type=int, default=4000)
    arguments = parser.parse_args()
    dice = seeded(arguments.seed)
    training = [field for field in real_fields() if not field.held_out]
    signature = train_signature(made_up_fingers(training, arguments.fingers, dice), arguments.steps, dice)
    rebuild(standardised(signature, training), arguments.seed)


if __name__ == "__main__":
    main()
