"""Which of a gallery's prints pass a probe's class bins and projection windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edged.core.cores import spread
from edged.core.intrinsics import prefetch
from edged.core.kernels import kernel
from edged.core.template import Floats
from edged.index.cascade import RADII, Grades, Values, outside
from edged.index.columns import Basis, Indices, Rows
from edged.index.lists import Mask
from edged.pattern import CLASSES, bin_weights

IN_BINS, IN_WINDOWS = 1, 2
SAMPLED = 1024
USUAL_DISTANCE = 0.5
FALLING, FARTHEST = 1.5, 3.0
"""Beyond the usual distance of mates, a print's closeness is 1 over a line of this slope, which ends at this height."""
_ROWS_AHEAD = 8
_HALF_FLOATS = np.arange(2**14, dtype=np.uint16).view(np.float16).astype(np.float32)
"""The float16 values under 2, by their bits: numba has no float16."""


class Centre(NamedTuple):
    """Where one probe lies on the cascade's lines."""

    values: Values
    scales: Floats
    grade: int

    @classmethod
    def of(cls, rows: Rows, row: int, scales: Floats) -> Self:
        return cls(rows.projections[row], scales, int(rows.grades[row]))


class Sieve(NamedTuple):
    """One probe's bins and windows."""

    weights: Floats
    least: float
    lows: Values
    highs: Values
    centre: Centre

    @classmethod
    def of(cls, probe: Rows, basis: Basis, hit_rate: float) -> Self:
        weights = bin_weights(probe.posteriors[0].astype(np.float32), hit_rate)
        windows = *basis.cascade.bounds(probe.placement, hit_rate), Centre.of(probe, 0, basis.cascade.scales)
        if weights is None:
            return cls(np.zeros(len(CLASSES), np.float32), 0.0, *windows)
        return cls(weights, 1.0, *windows)


class Sieved(NamedTuple):
    """What the bins and windows read of some rows."""

    posteriors: NDArray[np.uint16]
    projections: Values
    grades: Grades

    @classmethod
    def of(cls, rows: Rows) -> Self:
        return cls(rows.posteriors.view(np.uint16), rows.projections, rows.grades)


class Sample(NamedTuple):
    """Every so many rows of each part. To try all of a large gallery would take longer than to search it."""

    step: int
    sieved: Sieved

    @classmethod
    def of(cls, parts: Sequence[Rows], stages: int) -> Self:
        step = max(math.ceil(sum(map(len, parts)) / SAMPLED), 1)
        return cls(step, Sieved.of(Rows.joined([Rows.zeros(0, stages), *(part[::step] for part in parts)])))

    def kept(self, wanted: Sequence[Mask], sieve: Sieve) -> tuple[int, int]:
        """About how many of the wanted rows are in the bins, and in the windows."""
        sampled = np.concatenate([np.empty(0, np.bool_), *[mask[:: self.step] for mask in wanted]])
        reached = passed(sieve, self.sieved, sampled.nonzero()[0]).tobytes()
        return self.step * (len(reached) - reached.count(0)), self.step * reached.count(IN_WINDOWS)


@dataclass(frozen=True)
class Narrowed:
    survivors: list[Indices]
    """The rows of each part that pass the bins and windows."""
    in_bins: int

    @property
    def in_windows(self) -> int:
        return sum(map(len, self.survivors))


def possible(parts: Sequence[Rows], probe: Rows, masks: Sequence[Mask] | None = None) -> list[Mask]:
    """The rows of each part that the masks mark, less those of another finger position than the probe's."""
    finger = probe.fingers[0]
    if not finger:
        everyone = np.ones(max(map(len, parts), default=0), np.bool_)
        return [everyone[: len(part)] for part in parts] if masks is None else list(masks)
    same = [(part.fingers == 0) | (part.fingers == finger) for part in parts]
    return same if masks is None else list(map(np.logical_and, same, masks))


def narrow(
    parts: Sequence[Rows], probe: Rows, basis: Basis, hit_rate: float, masks: Sequence[Mask] | None = None
) -> Narrowed:
    """The rows that pass a probe's bins and windows. With `masks`, only among the rows that those mark."""
    sieve = Sieve.of(probe, basis, hit_rate)
    wanted = possible(parts, probe, masks)

    def split(number: int) -> tuple[Indices, int]:
        rows = np.flatnonzero(wanted[number])
        reached = passed(sieve, Sieved.of(parts[number]), rows)
        return rows[reached == IN_WINDOWS], int(np.count_nonzero(reached))

    pieces = spread(split, range(len(parts)))
    return Narrowed([rows for rows, _ in pieces], sum(in_bins for _, in_bins in pieces))


@kernel
def passed(sieve: Sieve, sieved: Sieved, rows: Indices) -> NDArray[np.uint8]:
    """How far each of the rows gets: 0, IN_BINS or IN_WINDOWS.

    It is free of branches, because whether a print passes is as hard to predict as a coin.
    """
    weights, least, lows, highs, _ = sieve
    posteriors, projections, grades = sieved
    reached = np.empty(len(rows), np.uint8)
    for index, row in enumerate(rows):
        coming = rows[min(index + _ROWS_AHEAD, len(rows) - 1)]
        prefetch(grades, coming)
        prefetch(posteriors, coming * len(CLASSES))
        prefetch(projections, coming * lows.shape[1])
        prefetch(projections, (coming + 1) * lows.shape[1] - 1)
        evidence = np.float32(0)
        for pattern in range(len(CLASSES)):
            evidence += _HALF_FLOATS[posteriors[row, pattern] % len(_HALF_FLOATS)] * weights[pattern]
        dropped = False
        for stage in range(lows.shape[1]):
            dropped |= outside(projections, grades, lows, highs, row, stage)
        reached[index] = (evidence >= least) * (IN_WINDOWS - dropped)
    return reached


@kernel
def closeness(centre: Centre, sieved: Sieved, rows: Indices) -> Floats:
    """How near the middle of the probe's windows each of the rows lies, up to 1."""
    values, scales, grade = centre
    _, projections, grades = sieved
    found = np.empty(len(rows), np.float32)
    for index, row in enumerate(rows):
        coming = rows[min(index + _ROWS_AHEAD, len(rows) - 1)]
        prefetch(grades, coming)
        prefetch(projections, coming * len(scales))
        prefetch(projections, (coming + 1) * len(scales) - 1)
        total = np.float32(0)
        for stage in range(len(scales)):
            apart = (np.float32(projections[row, stage]) - np.float32(values[stage])) * scales[stage]
            total += apart * apart
        distance = math.sqrt(total) / (RADII[grade] + RADII[min(grades[row], len(RADII) - 1)])
        found[index] = 1 / min(max(1 + FALLING * (distance - USUAL_DISTANCE), 1), FARTHEST)
    return found
