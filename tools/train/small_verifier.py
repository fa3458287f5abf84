"""Train the dense matcher's verifier: one network weighs each cell of an overlap, and another their sums."""

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from edged.matching.small.dense import USUAL_OVERLAP, Fit
from edged.matching.small.overlap import CELL_EVIDENCE, WHOLE_EVIDENCE
from tools.train.learning import Perceptron, fit, weights

_SUMS = 8
_BATCH = 64
_STRANGERS_WEIGHT = 3


def verifier() -> nn.ModuleDict:
    by_cell, by_whole = Perceptron(CELL_EVIDENCE, 32, 16, _SUMS), Perceptron(2 * _SUMS + WHOLE_EVIDENCE, 32, 1)
    return nn.ModuleDict({"by_cell": by_cell, "by_whole": by_whole})


def verdicts(network: nn.ModuleDict, fits: list[Fit]) -> torch.Tensor:
    """The trainable twin of DenseMatcher.verdict."""
    counts = torch.tensor([len(each.cells) for each in fits])
    cells = network.by_cell(torch.from_numpy(np.concatenate([each.cells for each in fits])))
    sums = torch.zeros(len(fits), _SUMS).index_add(0, torch.repeat_interleave(counts), cells)
    whole = torch.from_numpy(np.stack([each.whole for each in fits]))
    return network.by_whole(torch.cat([sums / USUAL_OVERLAP, sums / counts[:, None], whole], 1))[:, 0]


def train_verifier(dice: Generator, mates: list[Fit], strangers: list[Fit], steps: int) -> dict[str, np.ndarray]:
    network = verifier()

    def losses() -> dict[str, torch.Tensor]:
        drawn = [fits[index] for fits in (mates, strangers) for index in dice.integers(len(fits), size=_BATCH)]
        same, different = verdicts(network, drawn).split(_BATCH)
        softplus = nn.functional.softplus
        return {"missed": softplus(-same).mean(), "false": _STRANGERS_WEIGHT * softplus(different).mean()}

    fit(network, losses, steps, decay=0.03)
    return weights(network, np.float32)
