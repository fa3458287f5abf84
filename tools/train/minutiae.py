"""Train the network that says how likely a candidate minutia is to show again in another impression."""

import argparse

import numpy as np
import torch
from torch import nn

from edged.core.sampling import sample_cells
from edged.core.template import MOST_MINUTIAE, QUALITY, Floats, Template, X, Y
from edged.matching.warp import fit_warp, move
from edged.minutiae.detection import CUES
from tools.train import corpus, mining
from tools.train.learning import Perceptron, fit, save, seeded, weights

_CONFIDENCE, _OPPOSED = 1, 17
"""The cues that stand in for quality until the network exists."""


def provisional(impression: corpus.Impression) -> tuple[Template, Floats]:
    """The candidates in a rough order of merit, and their cues."""
    merit = impression.cues[:, _CONFIDENCE] * (1 - 0.7 * impression.cues[:, _OPPOSED])
    order = np.argsort(-merit)[: 2 * MOST_MINUTIAE]
    minutiae = impression.candidates[order]
    minutiae[:, QUALITY] = merit[order]
    return Template(minutiae, impression.field, 0), impression.cues[order]


def outcomes(own: Template, other: Template, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of `own`'s minutiae fall where the other print is clear and well aligned, and which it shows too."""
    x, y, pinned = move(fit_warp(own.minutiae, other.minutiae, pairs), *own.minutiae[:, [X, Y]].T.copy(), True)
    judged = (sample_cells(other.field.confidence[None], x, y)[:, 0] > 0.65) & (pinned > 0.3)
    return judged, np.isin(np.arange(len(x)), pairs[:, 0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    dice = seeded(parser.parse_args().seed)
    prints = [each for each in corpus.load() if not each.sample.held_out and each.sample.source != corpus.THINNED]
    templates, cues = zip(*map(provisional, prints), strict=True)
    inputs, targets = [], []
    for found in mining.alignments(dice, prints, templates, mining.untrained(dice, templates)).values():
        for first, second, pairs in found[:60]:
            for own, other, ordered in ((first, second, pairs), (second, first, pairs[:, ::-1].copy())):
                judged, repeated = outcomes(templates[own], templates[other], ordered)
                inputs.append(cues[own][judged])
                targets.append(repeated[judged])
    inputs, targets = torch.from_numpy(np.concatenate(inputs)), torch.from_numpy(np.concatenate(targets)).float()
    print(f"{len(targets)} candidates, {targets.mean():.1%} repeated")
    network = nn.ModuleDict({"quality": Perceptron(CUES, 32, 16, 1)})

    def losses() -> dict[str, torch.Tensor]:
        batch = dice.integers(len(targets), size=1024)
        logits = network.quality(inputs[batch])[:, 0]
        return {"repeated": nn.functional.binary_cross_entropy_with_logits(logits, targets[batch])}

    fit(network, losses, 2000)
    save("minutiae", weights(network, np.float32))


if __name__ == "__main__":
    main()
