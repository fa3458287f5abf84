"""Train the network that tells a finger from a garbled image or a texture. It needs the flow and minutiae models."""

import argparse
import functools
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from edged.api.errors import PoorQualityError
from edged.core import network
from edged.core.network import sigmoid
from edged.core.template import Floats, Grey, Template
from edged.extraction.likeness import cues
from edged.extraction.quality import quality, require_minutiae, require_ridges
from edged.extraction.resolution import at_working_period
from edged.minutiae.detection import find_candidates, select
from edged.model import load_arrays
from edged.ridges.unet import FlowNetwork
from edged.synthetic import Finger
from tools.data import Sample, samples
from tools.train import sensors
from tools.train.garblings import GARBLINGS, garble
from tools.train.learning import Perceptron, fit, save, seeded, weights

WHOLE, ALTERED = "whole", "altered"
"""The kinds of example that are fingers. Any other kind is a garbling."""
ALTERED_COPIES, GARBLED_COPIES = 5, 6
SYNTHETIC_FINGERS = 60
_LEAST_AREA = 60**2
JITTER = 0.35
"""Noise on the cues, in their spread among fingers. More spares unseen sensors, and lets more garblings by."""
BENEFIT_OF_DOUBT = 1.0
"""Added to the log odds of a finger. It trades the same way."""


@dataclass(frozen=True)
class Examples:
    cues: Floats
    asked: np.ndarray
    """Whether the other checks of extraction let it by."""
    kinds: np.ndarray
    sources: np.ndarray
    held_out: np.ndarray

    @property
    def fingers(self) -> np.ndarray:
        return np.isin(self.kinds, (WHOLE, ALTERED))

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        return Examples(*(column[rows] for column in vars(self).values()))


def cues_of(image: Grey) -> tuple[Floats, bool] | None:
    """What the finger test sees, if there are ridges at all, and whether extraction would get as far as asking it."""
    flow, minutia_quality = _networks()
    image = np.ascontiguousarray(image)
    _, ridges, scale = at_working_period(image, flow)
    if ridges.field.area < _LEAST_AREA:
        return None
    candidates, merits = find_candidates(ridges)
    minutiae = select(candidates, sigmoid(minutia_quality(merits)[:, 0]))
    template = Template(minutiae, ridges.field, quality(minutiae), scale)
    try:
        require_ridges(ridges.field)
        require_minutiae(template)
    except PoorQualityError:
        return cues(image, ridges, template), False
    return cues(image, ridges, template), True


@functools.cache
def _networks() -> tuple[FlowNetwork, network.Perceptron]:
    return FlowNetwork.load(load_arrays("flow")), network.Perceptron.load(load_arrays("minutiae"), "quality")


def examples_of(sample: Sample | int, seed: list[int]) -> list[tuple[Floats, bool, str, str, bool]]:
    """From a training print, or from the synthetic finger of that number."""
    dice = np.random.default_rng(seed)
    real = isinstance(sample, Sample)
    image = sample.image() if real else Finger(1_000_000 + sample).impression(0)
    images = [(WHOLE, image)]
    for _ in range(ALTERED_COPIES):
        altered = sensors.pressed(dice, image)
        images.append((ALTERED, sensors.stored(dice, sensors.worn(dice, altered) if dice.random() < 0.35 else altered)))
    for kind in dice.choice(list(GARBLINGS), GARBLED_COPIES):
        source = sensors.worn(dice, image[:900, :900]) if dice.random() < 0.1 else image
        garbled = garble(kind, dice, source)
        images.append((kind, sensors.stored(dice, garbled) if dice.random() < 0.3 else garbled))
    origin = (sample.source, sample.held_out) if real else ("synthetic", False)
    return [(*found, kind, *origin) for kind, each in images if (found := cues_of(_laid(dice, each)))]


def _laid(dice: Generator, image: Grey) -> Grey:
    """Neither a finger nor a fault depends on which way up the sensor is."""
    return (image.T if dice.random() < 0.2 else image)[:, :: dice.choice([1, -1])]


def gather(seed: int) -> Examples:
    origins = [*samples(), *range(SYNTHETIC_FINGERS)]
    groups = [examples_of(origin, [seed, index]) for index, origin in enumerate(origins)]
    return Examples(*map(np.array, zip(*(example for group in groups for example in group), strict=True)))


def train(dice: Generator, learnt: Examples, steps: int = 2000) -> dict[str, np.ndarray]:
    """The weights of a network whose output is below zero for what it refuses."""
    middle, spread = learnt.cues[learnt.fingers].mean(0), learnt.cues[learnt.fingers].std(0)
    inputs = torch.from_numpy((learnt.cues - middle) / spread)
    fingers, garbled = (inputs[rows] for rows in (learnt.fingers & learnt.asked, ~learnt.fingers))
    twin = nn.ModuleDict({"finger": Perceptron(inputs.shape[1], 64, 32, 1, dropout=0.1)})

    def losses() -> dict[str, torch.Tensor]:
        real, other, base = (each[dice.integers(len(each), size=256)] for each in (fingers, garbled, fingers))
        # Half of a garbling's cues must be enough, because the next garbling will share only some with these.
        strange = base + (other - base) * (torch.rand(base.shape) < 0.5)
        batch = torch.cat((real, other, strange))
        scores = twin.finger(batch + JITTER * torch.randn(batch.shape))[:, 0].reshape(3, -1)
        cost = nn.functional.softplus(scores * torch.tensor([[-1], [1], [1]])).mean(1)
        return {"fingers": 3 * cost[0], "garbled": cost[1], "strange": 0.3 * cost[2]}

    fit(twin, losses, steps, decay=0.05)
    arrays = weights(twin, np.float32)
    arrays["finger.0.weight"] /= spread
    arrays["finger.0.bias"] -= arrays["finger.0.weight"] @ middle
    arrays["finger.2.bias"] += BENEFIT_OF_DOUBT
    return arrays


def scores_of(arrays: dict[str, np.ndarray], examples: Examples) -> Floats:
    return network.Perceptron.load(arrays, "finger")(examples.cues)[:, 0]


def percent(chosen: np.ndarray) -> str:
    return f"{chosen.sum()} of {len(chosen)} ({chosen.mean() if len(chosen) else 0:.2%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    examples = gather(seed)
    arrays = train(seeded(seed), examples[~examples.held_out])
    judged = examples[examples.held_out & examples.asked]
    passed = scores_of(arrays, judged) >= 0
    for kind in (WHOLE, ALTERED):
        print(f"held-out fingers refused, {kind}: {percent(~passed[judged.kinds == kind])}")
    print(f"their garblings passed: {percent(passed[~judged.fingers])}")
    save("finger", arrays)


if __name__ == "__main__":
    main()
