"""Where a press lies on a target, roughly: the turn and shift under which their descriptors agree most."""

import math
from typing import NamedTuple

import numpy as np

from edged.core.kernels import kernel
from edged.core.network import dense
from edged.core.template import Floats
from edged.core.vectors import descending
from edged.matching.small.patches import Press, Target

_SEEDS = 10
"""Number of the most similar pairs of anchors, each of which proposes a placing."""
_NEUTRAL = 0.45
"""The similarity that speaks neither for nor against a placing."""
_LEVER = 3.0
"""Distance in cells at which two links fix the turn as well as one link's headings do."""


class Placing(NamedTuple):
    strength: float
    links: Floats
    """(count, 7): x and y on the press, x and y on the target, the turn's cosine and sine, and the similarity."""


@kernel
def place(press: Press, target: Target) -> Placing:
    similarity = dense(press.descriptors, target.descriptors)
    # Positive floats order as their bits do, and a maximum of integers is vectorised.
    levels = similarity.view(np.int32)
    peaks = np.zeros(len(levels), np.int32)
    for anchor in range(len(levels)):
        peak = np.int32(0)
        for cell in range(len(press.anchors)):
            peak = max(peak, levels[anchor, cell])
        peaks[anchor] = peak
    best = Placing(-np.inf, np.empty((0, 7), np.float32))
    seed = np.empty((1, 7), np.float32)
    for anchor in descending(peaks.view(np.float32))[:_SEEDS]:
        for cell in range(len(press.anchors)):
            if levels[anchor, cell] == peaks[anchor]:
                _link(press.anchors[cell], target.anchors[anchor], np.float32(1), seed[0])
                placing = _followed(press, target, similarity, seed)
                if placing.strength > best.strength:
                    best = placing
                break
    return _followed(press, target, similarity, best.links) if len(best.links) else best


@kernel
def rigid(links: Floats) -> tuple[complex, complex, complex]:
    """The links' centre on the press, their centre on the target, and the turn from the one to the other."""
    here = there = turn = 0j
    total = 0.0
    for link in links:
        weight = trust(link[6])
        here += weight * complex(link[0], link[1])
        there += weight * complex(link[2], link[3])
        total += weight
    here, there = here / total, there / total
    for link in links:
        lever = (complex(link[2], link[3]) - there) * (complex(link[0], link[1]) - here).conjugate()
        turn += trust(link[6]) * (lever + _LEVER**2 * complex(link[4], link[5]))
    return here, there, turn / (abs(turn) + 1e-30)


@kernel
def trust(similarity: float) -> float:
    return max(similarity - 0.3, 0.01) ** 2


@kernel
def _followed(press: Press, target: Target, similarity: Floats, known: Floats) -> Placing:
    """Links each anchor of the target to the most similar of the four cells around where the known links put it."""
    here, there, turn = rigid(known)
    back = turn.conjugate()
    rows, columns = press.numbers.shape
    links = np.empty((len(target.anchors), 7), np.float32)
    count, strength = 0, 0.0
    for anchor in range(len(target.anchors)):
        at = here + back * (complex(target.anchors[anchor, 0], target.anchors[anchor, 1]) - there)
        if not (0.5 <= at.real < columns - 1.5 and 0.5 <= at.imag < rows - 1.5):
            continue
        heading = back * complex(target.anchors[anchor, 2], target.anchors[anchor, 3])
        partner, most = -1, np.float32(-1)
        for row in range(int(at.imag), int(at.imag) + 2):
            for column in range(int(at.real), int(at.real) + 2):
                cell = press.numbers[row, column]
                if cell >= 0:
                    if press.anchors[cell, 2] * heading.real + press.anchors[cell, 3] * heading.imag < 0:
                        cell += len(press.anchors) // 2
                    if similarity[anchor, cell] > most:
                        partner, most = cell, similarity[anchor, cell]
        if partner >= 0:
            _link(press.anchors[partner], target.anchors[anchor], most, links[count])
            strength += float(most) - _NEUTRAL
            count += 1
    return Placing(strength / math.sqrt(count + 10), links[:count])


@kernel
def _link(own: Floats, other: Floats, similarity: np.float32, link: Floats) -> None:
    link[0], link[1], link[2], link[3] = own[0], own[1], other[0], other[1]
    link[4] = other[2] * own[2] + other[3] * own[3]
    link[5] = other[3] * own[2] - other[2] * own[3]
    link[6] = similarity
