"""Fit how rare each standing is among strangers, given the two prints' traits.

This is a survival model: the score is the cumulative hazard of a stranger's standing, and its slope the hazard.
"""

import math

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from edged.core import network as inference
from edged.core.arrays import Arrays
from edged.core.template import Floats
from edged.core.traits import AREA, ROUGHNESS, TRAITS
from edged.matching.calibration import PROFILE, Scorer, Verifier, ordered, standings_of
from tools.data import THINNED
from tools.train.learning import Perceptron, fit, weights
from tools.train.population import Print
from tools.train.trials import Trials

DECIBELS = 10 / math.log(10)
LEVELS = np.array([0, 1, 3, 6, 10, 13, 16, 20, 25, 30, 36])
"""The knots are the standings that score this among all strangers together."""
ANCHORS = np.array([0, 4, 10, 18, 36])
"""The traits set the slope at these levels, and it is interpolated between. The tail has too few pairs for more."""
BATCH = 512
"""Pairs a step for each knot, from those that reach it."""
PLENTY = 20_000
"""A knot that fewer pairs reach counts for less, or the network would learn them by heart."""
STEEPENING = 0.15
"""The most that the logarithm of the slope may rise at the last knot, where few pairs are left to measure it."""
TAIL, TAIL_GAIN = 10, 1.4
"""From this level, the most that a slope may be over that of all strangers together.

Few pairs of an unusual profile get so far, and the network makes their slopes up. Unbounded, strangers score over 100.
"""
DRAWS = 2
"""Of the slopes. A draw can fit one rare condition badly, and every score would pay for that in the margin."""
ENOUGH = 30
"""Impostors above a score for its rate to set the margin."""
FINGER_LIKE = 0.96
"""The share of real prints, damaged ones included, that are never discounted. A pair is only if both prints are."""
_UNLIKE = ("garbled", "odd", "tiny")


def calibrate(dice: Generator, impostors: Trials, verifier: Arrays, idle: tuple[str, ...] = ()) -> Arrays:
    """The `idle` conditions set no margin, because their pairs are scored in another way."""
    standings = standings_of(Verifier.load(verifier), impostors.strength, impostors.evidence)
    knots = np.r_[0, np.quantile(standings, 1 - 10 ** (-LEVELS[1:] / 10))].astype(np.float32)
    traits = ordered(impostors.profiles())
    conditions = impostors.conditions()
    real = traits[~(conditions["garbled"] | conditions["odd records"])][::50]
    sides = np.stack([whitening(impostors.probes), whitening(impostors.others)])

    def drawn() -> Arrays:
        slopes = fit_slopes(dice, standings, knots, traits)
        arrays = verifier | slopes | {"knots": knots, "steepest": steepest(slopes, real, knots), "whitening": sides}
        scores = impostors.scores(Scorer.load(arrays | {"margin": 0}))
        excesses = {name: round(excess(scores[chosen]), 1) for name, chosen in conditions.items() if chosen.any()}
        last = np.exp(arrays["steepest"][-1])
        print(f"{len(scores):,} pairs, last slope {last:.2f}, decibels overstated: {excesses}", flush=True)
        return arrays | {"margin": np.float32(max(excesses[name] for name in excesses if name not in idle))}

    return min((drawn() for _ in range(DRAWS)), key=lambda arrays: arrays["margin"])


def steepest(slopes: Arrays, real: Floats, knots: Floats) -> Floats:
    """Beyond the last knot nothing checks a slope, so none may be steeper there than the usual one.

    Nor than DECIBELS: a verdict is a log likelihood ratio, and that much a unit is all that such a ratio guarantees.
    """
    found = inference.Perceptron.load(slopes, "slopes")(real)
    last = min(np.median(found[:, -1]), np.median(found[:, -2]) + STEEPENING, math.log(DECIBELS))
    together = np.log(np.diff(LEVELS) / np.diff(knots))
    usual = np.quantile(found[:, :-1], 0.99, axis=0)
    bounded = np.where(LEVELS[:-1] >= TAIL, np.minimum(usual, together + math.log(TAIL_GAIN)), usual)
    return np.r_[bounded, last].astype(np.float32)


def fit_slopes(dice: Generator, standings: Floats, knots: Floats, traits: Floats) -> Arrays:
    starts, ends = knots[:, None], np.r_[knots[1:], np.float32(np.inf)][:, None]
    reaching = [np.flatnonzero(standings >= knot) for knot in knots]
    heed = torch.tensor([min(len(rows) / PLENTY, 1) ** 0.5 for rows in reaching])
    spreading = np.array([np.interp(LEVELS, ANCHORS, row) for row in np.eye(len(ANCHORS))], np.float32)
    mean = traits[::100].mean(axis=0)
    network = nn.ModuleDict({"slopes": Perceptron(2 * PROFILE, 48, 32, len(ANCHORS))})
    pooled = np.r_[np.diff(LEVELS) / np.diff(knots) / DECIBELS, 1]
    network.base = nn.Parameter(torch.from_numpy(np.log(pooled, dtype=np.float32)))

    def losses() -> dict[str, torch.Tensor]:
        rows = np.array([each[dice.integers(len(each), size=BATCH)] for each in reaching])
        anchored = network.slopes(torch.from_numpy(traits[rows] - mean))
        hazards = torch.einsum("kba,ak->kb", anchored, torch.from_numpy(spreading)) + network.base[:, None]
        exposed, ended = map(torch.from_numpy, (np.minimum(standings[rows], ends) - starts, standings[rows] < ends))
        return {"likelihood": ((hazards.exp() * exposed - ended * hazards).mean(dim=1) * heed).mean()}

    fit(network, losses, 3000, decay=0.03)
    arrays = weights(network, np.float32)
    arrays["slopes.0.bias"] -= arrays["slopes.0.weight"] @ mean
    arrays["slopes.2.weight"] = spreading.T @ arrays["slopes.2.weight"]
    arrays["slopes.2.bias"] = spreading.T @ arrays["slopes.2.bias"] + arrays.pop("base") + math.log(DECIBELS)
    return arrays


def whitening(prints: list[Print]) -> Floats:
    """Sensors differ in area and in how smooth they make ridges, so neither counts. Axis 0 is the area alone."""
    real = [each.profile[:TRAITS] for each in prints if each.form not in _UNLIKE and each.sample.source != THINNED]
    order = np.eye(TRAITS)[[AREA, *(trait for trait in range(TRAITS) if trait not in (AREA, ROUGHNESS))]]
    axes = (np.linalg.inv(np.linalg.cholesky(order @ np.cov(real, rowvar=False) @ order.T)) @ order)[1:]
    mean = np.mean(real, axis=0)
    reach = np.quantile(np.linalg.norm((real - mean) @ axes.T, axis=1), FINGER_LIKE)
    return (np.c_[axes, -axes @ mean] / reach).astype(np.float32)


def excess(scores: Floats) -> float:
    """The most decibels by which these strangers' scores overstate their rarity, from 15 to as far as is measured."""
    levels = np.linspace(15, max(10 * math.log10(len(scores) / ENOUGH), 15), 10)
    return float(np.max(np.quantile(scores, 1 - 10 ** (-levels / 10)) - levels))
