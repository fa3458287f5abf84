"""What the presses of one finger say together: whether they can be one finger, and how much of it they have seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from edged.core.packing import unpack
from edged.core.template import CELL, DPI
from edged.extraction.quality import SMALL_AREA
from edged.matching.decision import pooled
from edged.matching.matcher import Matcher
from edged.matching.small.scores import ORDINARY_MINUTIAE, is_small, mosaics
from edged.matching.small.skin import HEADING_X, HEADING_Y, Skin, skin_of
from edged.matching.small.waves import CONFIDENCE, waves_of

ENOUGH_AREA = 80.0
"""Square millimetres of a finger from which a later press is likely to land on known skin."""
_PIXEL_AREA = (25.4 / DPI) ** 2
_CORE_MARGIN = 4
"""Cells of ridges on every side of a core, for two prints that show it to be sure of overlapping enough to match."""
_CLEAR = 0.6
_UNLIKE = 15.0
"""Score that a small press showing the core nearly always exceeds against another view of that core."""


@dataclass(frozen=True)
class Coverage:
    area: float
    """Square millimetres of the finger that were seen in one piece. Skin that several presses show counts once."""
    enough: bool


def coverage(prints: Sequence[bytes]) -> Coverage:
    """How much of a finger its prints have seen. One from a full-size sensor, or a minutiae record, is enough alone."""
    templates = [unpack(packed) for packed in prints]
    if not all(map(is_small, prints)):
        return Coverage(
            _PIXEL_AREA * max(each.field.area / each.scale**2 if each.field else 0 for each in templates), True
        )
    cells = max(np.count_nonzero(mosaic.target.skin.waves[..., CONFIDENCE]) for mosaic in mosaics(templates))
    area = _PIXEL_AREA * int(cells) * (CELL / templates[0].scale) ** 2
    return Coverage(area, area >= ENOUGH_AREA)


def contradict(first: Sequence[bytes], second: Sequence[bytes]) -> bool:
    """Whether two sets of prints, which no score joins, must be of two fingers.

    Small presses may just not overlap. They must if each set has seen much of the finger, or each has seen its core.
    """
    if all(_seen_widely(templates) for templates in (first, second)):
        return True
    if not all(any(map(_shows_core, templates)) for templates in (first, second)):
        return False
    return pooled([score for packed in first for score in Matcher.default().scores(packed, second).tolist()]) < _UNLIKE


def _seen_widely(templates: Sequence[bytes]) -> bool:
    return not all(map(_is_press, templates)) or coverage(templates).area > _PIXEL_AREA * SMALL_AREA


def _is_press(packed: bytes) -> bool:
    """Whether it is small, and not just a light touch of a large sensor that shows plenty of minutiae."""
    template = unpack(packed)
    large_sensor = template.field is not None and template.field.confidence.size * CELL**2 > 2 * SMALL_AREA
    return is_small(packed) and not (large_sensor and len(template.minutiae) >= ORDINARY_MINUTIAE)


def _shows_core(packed: bytes) -> bool:
    field = unpack(packed).field
    return field is not None and bool(_cores(skin_of(waves_of(field))).any())


def _cores(skin: Skin) -> np.ndarray:
    """The squares of four cells around which the ridges turn by half a turn, well inside clear ridges."""
    doubled = (skin.course[..., HEADING_X] + 1j * skin.course[..., HEADING_Y]) ** 2
    corners = [doubled[:-1, :-1], doubled[:-1, 1:], doubled[1:, 1:], doubled[1:, :-1], doubled[:-1, :-1]]
    turn = sum(np.angle(after * before.conj()) for before, after in pairwise(corners))
    confidence, around = skin.waves[..., CONFIDENCE].copy(), (2 * _CORE_MARGIN, 2 * _CORE_MARGIN)
    inside = cv2.erode(confidence, np.ones(around, np.uint8)) > 0
    clear = cv2.blur(confidence, around) >= _CLEAR
    found: np.ndarray = (turn > np.pi) & (inside & clear)[1:, 1:]
    return found
