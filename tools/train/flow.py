"""Train the flow network to recover, from a damaged crop, what the teacher saw in the undamaged print."""

import argparse
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from edged.core.template import CELL, USUAL_PERIOD, Floats, Grey
from edged.ridges.contrast import SHRINK, normalise
from tools.data import Sample, samples
from tools.train import damage
from tools.train.learning import fit, save, seeded, weights
from tools.train.teacher import COSINE, INSIDE, LOG_PERIOD, OUTSIDE, SINE, TRUST, blur, labels

CROP = 192
BATCH = 16
SHAPE = (CROP, CROP)
# name: inputs, outputs, size, stride
LAYERS = {
    "stem": (2, 16, 6, 2),
    "to_fine": (16, 32, 4, 2),
    "fine": (32, 32, 3, 1),
    "to_middle": (32, 48, 2, 2),
    "middle": (48, 48, 3, 1),
    "to_coarse": (48, 64, 2, 2),
    "coarse": (64, 64, 3, 1),
    "coarse_again": (64, 64, 3, 1),
    "from_coarse": (64, 48, 1, 1),
    "middle_again": (48, 48, 3, 1),
    "from_middle": (48, 32, 1, 1),
    "fine_again": (32, 32, 3, 1),
    "from_fine": (32, 16, 1, 1),
    "detail": (16, 16, 3, 1),
}


class Network(nn.ModuleDict):
    """The trainable twin of edged.ridges.unet.FlowNetwork."""

    def __init__(self) -> None:
        super().__init__({"head": nn.Conv2d(32, 4, 1), "restore": nn.Conv2d(16, 8, 1)})
        for name, (inputs, outputs, size, stride) in LAYERS.items():
            convolution = nn.Conv2d(inputs, outputs, size, stride, (size - stride) // 2, bias=False)
            self[name] = nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

    def forward(self, channels: Tensor) -> tuple[Tensor, Tensor]:
        def doubled(name: str, values: Tensor) -> Tensor:
            return functional.interpolate(self[name](values), scale_factor=2)

        stem = self.stem(channels)
        fine = self.fine(self.to_fine(stem))
        middle = self.middle(self.to_middle(fine))
        coarse = self.coarse_again(self.coarse(self.to_coarse(middle)))
        middle = self.middle_again(middle + doubled("from_coarse", coarse))
        fine = self.fine_again(fine + doubled("from_middle", middle))
        detail = self.detail(stem + doubled("from_fine", fine))
        gain, offset = functional.pixel_shuffle(self.restore(detail), 2).unbind(1)
        return self.head(fine), gain * channels[:, 0] + offset

    def arrays(self) -> dict[str, np.ndarray]:
        fused = {name: fuse_conv_bn_eval(*self[name][:2]) for name in LAYERS}
        return weights(nn.ModuleDict(fused | {"head": self.head, "restore": self.restore}), np.float32)


@dataclass(frozen=True)
class Lesson:
    image: Grey
    cells: Floats
    ridges: Floats
    period: float

    @classmethod
    def of(cls, sample: Sample) -> "Lesson":
        image = sample.image()
        cells, ridges = labels(image, card=sample.source == "sd4")
        log_period = np.average(cells[..., LOG_PERIOD], weights=cells[..., TRUST] + 1e-6)
        return cls(image, cells, ridges, USUAL_PERIOD * float(np.exp(log_period)))

    def crop(self, dice: Generator) -> tuple[Floats, Floats, Floats]:
        """The image, cells and ridges of a random square: turned, scaled and perhaps mirrored."""
        scale = float(np.clip(np.exp(dice.normal(np.log(USUAL_PERIOD), 0.2)), 6, 15) / self.period)
        if dice.random() < 0.03:  # enough to tell a wrong resolution by
            scale *= dice.uniform(1.5, 2.3)
        angle, flip = dice.uniform(0, 2 * np.pi), dice.choice([-1, 1])
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [flip, 1] / scale
        inside = np.argwhere(self.cells[..., INSIDE])
        centre = dice.choice(inside)[::-1] * CELL + dice.normal(0, 25, 2)

        def warp(values: np.ndarray, step: int, interpolation: int, border: int) -> np.ndarray:
            shift = (turn @ np.full(2, (step - CROP) / 2) + centre - (step - 1) / 2) / step
            flags = interpolation | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(values, np.c_[turn, shift], (CROP // step,) * 2, flags=flags, borderMode=border)

        image = warp(self.image, 1, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE) / np.float32(255)
        cells = np.dstack([warp(part, CELL, cv2.INTER_LINEAR, 0) for part in np.dsplit(self.cells, 2)])
        present = warp(np.ones(self.cells.shape[:2], np.float32), CELL, cv2.INTER_LINEAR, 0)
        cells[..., LOG_PERIOD] = cells[..., LOG_PERIOD] / np.maximum(present, 0.01) + np.log(scale)
        cells[..., OUTSIDE] += 1 - present
        doubled = flip * (np.arctan2(cells[..., SINE], cells[..., COSINE]) - 2 * angle)
        cells[..., COSINE], cells[..., SINE] = np.cos(doubled), np.sin(doubled)
        margin = warp(np.ones_like(self.image), 1, cv2.INTER_NEAREST, 0) == 0
        image[margin] = np.quantile(image[::8, ::8], 0.8)
        return image, cells, warp(self.ridges, SHRINK, cv2.INTER_CUBIC, 0)


def resized(values: Floats, side: int) -> Floats:
    return cv2.resize(values, (side, side), interpolation=cv2.INTER_AREA if side < len(values) else cv2.INTER_LINEAR)


def example(dice: Generator, lessons: list[Lesson]) -> tuple[Floats, Floats, Floats]:
    image, cells, ridges = dice.choice(lessons).crop(dice)
    harm = dice.uniform(0.2, 1.3)
    present = np.ones(SHAPE, np.float32)
    if dice.random() < 0.55:
        present = resized(blur(cells[..., INSIDE], 0.7), CROP)
        if dice.random() < 0.5:
            edge = damage.contact(dice, SHAPE) / dice.uniform(6, 40)
            present = np.minimum(present, np.clip(0.5 + edge, 0, 1))
        present *= dice.random() > 0.08  # no finger at all
        image = 1 - damage.ink(dice, damage.darkness_of(image), present, harm).clip(0, 1)
        if dice.random() < 0.12 and present.mean() > 0.3:  # the last finger's residue
            residue = damage.darkness_of(dice.choice(lessons).crop(dice)[0]).clip(-1, 1)
            image -= dice.uniform(0.05, 0.25) * image[present > 0.5].std() * residue * (1 - present)
        elif dice.random() < 0.25:  # a rough background
            image -= dice.uniform(0, 0.25) * damage.noise(dice, SHAPE, 0.3, 0.7, 1, 1.4, 2, 4) * (1 - present)
    grey = (image * 255).clip(0, 255).astype(np.uint8)
    if dice.random() < 0.85:
        grey, hidden = damage.spoil(dice, image, harm)
        present = present * (1 - hidden)
    present = resized(present, CROP // CELL)
    cells[..., INSIDE] *= present > 0.55
    cells[..., TRUST] *= present > 0.4
    cells[..., OUTSIDE] = np.maximum(cells[..., OUTSIDE], present < 0.35)
    if dice.random() < 0.15:
        grey, ridges = 255 - grey, -ridges
    return normalise(grey), cells, ridges


def batch(dice: Generator, lessons: list[Lesson], size: int) -> list[Tensor]:
    examples = [example(dice, lessons) for _ in range(size)]
    return [torch.from_numpy(np.stack(part)) for part in zip(*examples, strict=True)]


def losses(network: Network, channels: Tensor, cells: Tensor, ridges: Tensor) -> dict[str, Tensor]:
    def mean(errors: Tensor, weight: Tensor) -> Tensor:
        return (errors * weight).sum() / weight.sum()

    outputs, restored = network(channels.permute(0, 3, 1, 2))
    logit, cosine, sine, log_period = outputs.unbind(1)
    inside, outside, trust = cells[..., INSIDE], cells[..., OUTSIDE], cells[..., TRUST]
    mask = inside * functional.softplus(-logit) + outside * functional.softplus(logit)
    turned = (cosine - cells[..., COSINE]) ** 2 + (sine - cells[..., SINE]) ** 2
    pixel_trust = functional.interpolate(trust[:, None], scale_factor=CELL // SHRINK)[:, 0]
    return {
        "mask": mask.mean(),
        "orientation": 2 * mean((turned + 0.02).sqrt(), trust),
        "period": 2 * mean((log_period - cells[..., LOG_PERIOD]).abs(), trust),
        "ridges": 3 * mean((restored - ridges) ** 2, pixel_trust),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=14_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    dice = seeded(arguments.seed)
    training, held_out = [], []
    for sample in samples():
        lesson = Lesson.of(sample)
        if lesson.cells[..., TRUST].sum() > 200:
            (held_out if sample.held_out else training).extend([lesson] * (2 if sample.family == "fvc2004" else 1))
    training = np.array(training)
    validation = batch(dice, np.array(held_out), 128)
    network = Network().to(memory_format=torch.channels_last)

    def report() -> dict[str, float]:
        return {name: round(value.item(), 4) for name, value in losses(network, *validation).items()}

    fit(network, lambda: losses(network, *batch(dice, training, BATCH)), arguments.steps, report=report)
    save("flow", network.arrays())


if __name__ == "__main__":
    main()
