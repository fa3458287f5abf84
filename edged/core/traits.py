"""What a print shows by itself of how easily a stranger's could agree with it. Each trait is of about unit size."""

import math

import numpy as np
from numpy.typing import NDArray

from edged.core.kernels import kernel
from edged.core.maths import ZERO, logarithm
from edged.core.template import ANGLE, CELL, DESCRIPTOR_SCALE, QUALITY, USUAL_PERIOD, Floats, Minutiae, X, Y

COUNT, SURE, AREA, CLARITY, REPETITION, SAMENESS, PARALLEL, ROUGHNESS = range(8)
"""How many minutiae there are, and how many sure ones; the area of the ridges and their mean confidence; how like each
minutia is to its likest far neighbour, and to all the others; how nearly the minutiae lie along one direction; and
how much the ridges' period varies from cell to cell.
"""
TRAITS = 8
_FAR = 40
"""Pixels from which a neighbour is far. Nearer minutiae share their surroundings, and so look alike in any print."""


@kernel
def traits_of(
    minutiae: Minutiae, descriptors: NDArray[np.int8], confidence: Floats, period: Floats, pitch: float
) -> Floats:
    count = len(minutiae)
    cosines = similarities(descriptors, descriptors)
    sure = repetition = sameness = 0.0
    direction = 0j
    for i in range(count):
        likest = np.float32(0)
        for j in range(count):
            dx, dy = minutiae[i, X] - minutiae[j, X], minutiae[i, Y] - minutiae[j, Y]
            cosine = cosines[i, j] if dx * dx + dy * dy > (_FAR * pitch) ** 2 else np.float32(0)
            likest = max(likest, cosine)
            sameness += cosine * cosine
        repetition += likest  # type: ignore[assignment]
        sure += minutiae[i, QUALITY] ** 3
        direction += complex(math.cos(2 * minutiae[i, ANGLE]), math.sin(2 * minutiae[i, ANGLE]))
    cells = np.count_nonzero(confidence) + 1
    traits = np.empty(TRAITS, np.float32)
    traits[COUNT] = math.log((count + 1) / 40)
    traits[SURE] = math.log((sure + 1) / 20)
    traits[AREA] = math.log(cells * (CELL / pitch / 250) ** 2)
    traits[CLARITY] = 4 * (confidence.sum() / cells - 0.75)
    traits[REPETITION] = 4 * repetition / (count + 1)
    traits[SAMENESS] = 8 * math.sqrt(sameness) / (count + 1)
    traits[PARALLEL] = 2 * abs(direction) / (count + 1)
    traits[ROUGHNESS] = _roughness(confidence, period)
    return traits


@kernel
def summary(confidence: Floats, period: Floats) -> tuple[int, float, float]:
    """A ridge field's number of cells, their mean confidence, and the geometric mean period of the clear ones."""
    cells, total, weights, logs = 0, 0.0, 0.0, 0.0
    for row in range(confidence.shape[0]):
        for column in range(confidence.shape[1]):
            own = confidence[row, column]
            cells += own != ZERO
            total += own
            weights += own * own
            logs += own * own * logarithm(np.float32(period[row, column]))
    return cells, total / max(cells, 1), math.exp(logs / weights) if weights else USUAL_PERIOD


@kernel
def _roughness(confidence: Floats, period: Floats) -> float:
    total = rough = 0.0
    for y in range(1, len(period) - 1):
        for x in range(1, period.shape[1] - 1):
            weight = confidence[y - 1, x] * confidence[y + 1, x] * confidence[y, x - 1] * confidence[y, x + 1]
            around = period[y - 1, x] + period[y + 1, x] + period[y, x - 1] + period[y, x + 1]
            if weight * confidence[y, x] * around > 0:
                total += weight
                rough += weight * abs(4 * period[y, x] / around - 1)
    return 2 * math.log((rough + 0.03) / (total + 1) / 0.03) if total else 0.0


@kernel
def similarities(first: NDArray[np.int8], second: NDArray[np.int8]) -> Floats:
    """The cosine between every two descriptors."""
    if first.shape[1] != second.shape[1]:
        raise ValueError("Descriptors of two models cannot be compared.")
    columns = np.ascontiguousarray(second.T).astype(np.float32)
    cosines = np.zeros((len(first), len(second)), np.float32)
    for i in range(len(first)):
        for k in range(0, first.shape[1], 4):
            a, b, c, d = (
                np.float32(first[i, k]),
                np.float32(first[i, k + 1]),
                np.float32(first[i, k + 2]),
                np.float32(first[i, k + 3]),
            )
            for j in range(len(second)):
                cosines[i, j] += (
                    a * columns[k, j] + b * columns[k + 1, j] + c * columns[k + 2, j] + d * columns[k + 3, j]
                )
    cosines *= np.float32(1 / DESCRIPTOR_SCALE**2)
    return cosines
