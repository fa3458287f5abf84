"""Joining the presses of one finger into larger pieces of skin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edged.core.kernels import kernel
from edged.core.template import Floats
from edged.matching.small.dense import DenseMatcher
from edged.matching.small.locking import Lock, carried, slopes
from edged.matching.small.patches import Press, Target
from edged.matching.small.skin import DEPTH, Skin
from edged.matching.small.waves import CONFIDENCE, PHASE, WAVE_X, WAVE_Y, trimmed, wave_at, wrapped

_VERDICTS = (6.0, 1.0)
"""Verdicts that a press needs to join, sure ones first.

A wrong join costs its owner some skin, and helps no stranger.
"""
_MASS = 4
"""The plane after the waves': how much the presses that were laid on a cell weigh."""
_INVERSIONS = 6


@dataclass(frozen=True)
class Mosaic:
    members: list[int]
    """Indices of the presses that the mosaic is made of."""
    target: Target


def join(presses: Sequence[Floats], matcher: DenseMatcher) -> list[Mosaic]:
    """The mosaics of a finger, from its presses' waves. Every press is in one mosaic, if only by itself."""
    prepared = [matcher.press(waves) for waves in presses]
    waiting = sorted(range(len(presses)), key=lambda index: -presses[index][..., CONFIDENCE].sum())
    mosaics = []
    while waiting:
        mosaics.append(_grown(prepared, waiting, matcher))
        waiting = [index for index in waiting if index not in mosaics[-1].members]
    return mosaics


def _grown(presses: list[Press], waiting: list[int], matcher: DenseMatcher) -> Mosaic:
    """The first waiting press, with all that can be joined to it."""
    first, *others = waiting
    members, canvas = [first], _weighed(presses[first].skin)
    target = matcher.target(presses[first].skin.waves)
    for least in _VERDICTS:
        failures = 0
        while failures < len(others):
            index = others.pop(0)
            fit = matcher.fit(presses[index], target)
            if fit and matcher.verdict(fit) >= least:
                canvas = trimmed(_laid(canvas, _weighed(presses[index].skin), fit.lock))
                target = matcher.target(canvas[..., :_MASS].copy())
                members.append(index)
                failures = 0
            else:
                others.append(index)
                failures += 1
    return Mosaic(members, target)


def _weighed(skin: Skin) -> Floats:
    """The edge of a press is its worst part, so gives way to the middle of another."""
    return np.dstack([skin.waves, skin.waves[..., CONFIDENCE] * skin.course[..., DEPTH]])


@kernel
def _laid(canvas: Floats, press: Floats, lock: Lock) -> Floats:
    """A larger canvas, with the press blended in."""
    margin = max(press.shape[0], press.shape[1])
    grown = np.zeros((canvas.shape[0] + 2 * margin, canvas.shape[1] + 2 * margin, _MASS + 1), np.float32)
    grown[margin:-margin, margin:-margin] = canvas
    for row in range(grown.shape[0]):
        for column in range(grown.shape[1]):
            goal = complex(column - margin, row - margin)
            at = lock.here + (goal - lock.there) * lock.turn.conjugate()
            if not (-3 < at.real < press.shape[1] + 2 and -3 < at.imag < press.shape[0] + 2):
                continue
            for _ in range(_INVERSIONS):
                at += (goal - carried(lock, at.real, at.imag)) * lock.turn.conjugate()
            if abs(goal - carried(lock, at.real, at.imag)) < 0.05:
                _blend(grown[row, column], press, at, lock)
    return grown


@kernel
def _blend(cell: Floats, press: Floats, at: complex, lock: Lock) -> None:
    if not (0 <= at.real < press.shape[1] - 1 and 0 <= at.imag < press.shape[0] - 1):
        return
    nearest = press[int(at.imag + 0.5), int(at.real + 0.5)]
    u, v, phase, confidence = wave_at(press, at.real, at.imag, nearest[WAVE_X], nearest[WAVE_Y])
    if confidence <= 0:
        return
    across, down = slopes(lock, at.real, at.imag)
    area = across.real * down.imag - across.imag * down.real
    u, v = (u * down.imag - v * across.imag) / area, (v * across.real - u * down.real) / area
    phase += lock.polarity
    if u * cell[WAVE_X] + v * cell[WAVE_Y] < 0:
        u, v, phase = -u, -v, -phase
    cell[_MASS] += nearest[_MASS]
    share = nearest[_MASS] / cell[_MASS]
    slip = wrapped(phase - cell[PHASE])
    discord = share * (1 - share) * (1 - math.cos(slip))
    cell[WAVE_X] += share * (u - cell[WAVE_X])
    cell[WAVE_Y] += share * (v - cell[WAVE_Y])
    cell[PHASE] = wrapped(cell[PHASE] + share * slip)
    cell[CONFIDENCE] = (cell[CONFIDENCE] + share * (confidence - cell[CONFIDENCE])) * (1 - discord)
