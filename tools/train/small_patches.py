"""Train the descriptors of ridge patches: two impressions of one place are alike, and all other places unlike."""

import contextlib
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from edged.api.errors import PoorQualityError
from edged.core import packing
from edged.core.template import CELL, Floats, Grey
from edged.extraction.extractor import describe, extract
from edged.extraction.model import Model
from edged.matching.matcher import pairs
from edged.matching.small.patches import INPUTS, anchors_of, surroundings
from edged.matching.small.skin import HEADING_X, HEADING_Y, WEIGHT, Skin, skin_of
from edged.matching.small.waves import waves_of
from edged.matching.warp import fit_warp, move
from edged.ridges.analysis import analyse
from tools.data import Sample
from tools.train.learning import Perceptron, fit, weights
from tools.train.small_data import middle, sensor, window

_LEAST_PAIRED = 12
_WINDOWS = 4
"""Of each impression."""
_TWINS_IN_BATCH = 64
_PLACES = 8
_TEMPERATURE = 0.07


@dataclass(frozen=True)
class Twins:
    """Two views of some skin, and anchors at about the same places in both."""

    finger: int
    skins: tuple[Skin, Skin]
    anchors: tuple[Floats, Floats]


def view(image: Grey, corner: np.ndarray) -> tuple[Skin, np.ndarray] | None:
    """Its skin, and the pixel of the whole print on which the skin's cell (0, 0) is centred."""
    field = analyse(image, Model.default().flow).field
    if not field.mask.any():
        return None
    return skin_of(waves_of(field)), corner + CELL * (np.argwhere(field.mask).min(axis=0)[::-1] - 0.5) - 0.5


def twins_of(dice: Generator, impressions: list[Sample], finger: int, mirrored: bool) -> list[Twins]:
    """The matcher's paired minutiae say which places are the same."""
    model, prints, found = Model.default(), [], []
    for sample in impressions:
        with contextlib.suppress(PoorQualityError):
            image = sample.image()[:, :: -1 if mirrored else 1].copy()
            template = extract(image, model)
            prints.append((image, template.minutiae, packing.pack(template, describe(template, model))))
    for first, (image, minutiae, packed) in enumerate(prints if len(prints) > 1 else []):
        for _ in range(_WINDOWS):
            other, other_minutiae, other_packed = prints[(first + dice.integers(1, len(prints))) % len(prints)]
            paired = pairs(packed, other_packed)
            if len(paired) < _LEAST_PAIRED:
                continue
            warp = fit_warp(minutiae, other_minutiae, paired)
            centre = dice.normal(middle(image), 45)
            there = move(warp, *centre.astype(np.float32)[:, None], False)[:2, 0]
            size = sensor(dice)
            views = view(*window(image, centre, size)), view(*window(other, dice.normal(there, 20), size + 32))
            if views[0] is None or views[1] is None:
                continue
            (skin, origin), (other_skin, other_origin) = views
            anchors = anchors_of(skin, 1)
            moved = move(warp, *np.ascontiguousarray((CELL * anchors[:, :2] + origin).T, np.float32), False)
            places = np.rint((moved[:2].T - other_origin) / CELL).astype(int)
            columns, rows = places.clip(0, np.array(other_skin.waves.shape[1::-1]) - 1).T
            kept = (other_skin.traits[rows, columns, WEIGHT] > 0) & (moved[2] > 0.6)
            headings = other_skin.course[rows, columns, HEADING_X : HEADING_Y + 1]
            turned = (anchors[:, 2] + 1j * anchors[:, 3]) * np.exp(1j * warp.rotation)
            headings *= np.where(turned.real * headings[:, 0] + turned.imag * headings[:, 1] < 0, -1, 1)[:, None]
            if kept.sum() >= 2 * _PLACES:
                partners = np.c_[columns, rows, headings].astype(np.float32)
                found.append(Twins(finger, (skin, other_skin), (anchors[kept], partners[kept])))
    return found


def batch(dice: Generator, twins: list[Twins]) -> tuple[torch.Tensor, torch.Tensor]:
    """(2, places, INPUTS), and which pairs of places may be too near each other to count as different."""
    sides, spots, owners = ([], []), [], []
    for index in dice.integers(len(twins), size=_TWINS_IN_BATCH):
        chosen = dice.integers(len(twins[index].anchors[0]), size=_PLACES)
        ways = np.ones((_PLACES, 4), np.float32)
        ways[dice.random(_PLACES) < 0.5, 2:] = -1
        for side, skin, anchors in zip(sides, twins[index].skins, twins[index].anchors, strict=True):
            side.append(surroundings(skin, anchors[chosen] * ways))
        spots.append(twins[index].anchors[0][chosen, :2])
        owners.append(np.full(_PLACES, twins[index].finger))
    spots, owners = torch.from_numpy(np.concatenate(spots)), torch.from_numpy(np.concatenate(owners))
    together = torch.arange(len(spots)) // _PLACES
    near = torch.where(together[:, None] == together, torch.cdist(spots, spots) < 1.9, owners[:, None] == owners)
    return torch.from_numpy(np.array([np.concatenate(side) for side in sides])), near.fill_diagonal_(False)


def train_patches(dice: Generator, twins: list[Twins], checks: list[Twins], steps: int) -> dict[str, np.ndarray]:
    network = nn.ModuleDict({"patches": Perceptron(INPUTS, 128, 96, 32)})

    def loss(inputs: torch.Tensor, near: torch.Tensor) -> torch.Tensor:
        first, second = nn.functional.normalize(network.patches(inputs), dim=2)
        logits = (first @ second.T / _TEMPERATURE).masked_fill(near, -30)
        return (logits.logsumexp(0) + logits.logsumexp(1)).mean() / 2 - logits.diagonal().mean()

    held_out = [batch(dice, checks) for _ in range(8)]
    fit(
        network,
        lambda: {"patches": loss(*batch(dice, twins))},
        steps,
        report=lambda: f"held out {np.mean([loss(*each) for each in held_out]):.3f}",
    )
    return weights(network)
