"""Splits an image of several fingers, and says which finger each is."""

from itertools import combinations, islice
from typing import NamedTuple

import cv2
import numpy as np

from edged.api.errors import MismatchError, PoorQualityError
from edged.core.template import CELL, Grey
from edged.extraction import hand
from edged.extraction.skin import Patch, patches
from edged.extraction.touch import FAINT
from edged.formats.standards.positions import BOTH_THUMBS, RIGHT_SLAP, SLAPS, position_name
from edged.ridges.contrast import normalise
from edged.ridges.flow import estimate_flow
from edged.ridges.unet import FlowNetwork

_SHORTEST_SIDE = 540
"""Least length in which two fingers fit side by side. The images of most sensors are smaller, and are not searched."""
_LEAST_PATCH = 90**2
_WIDEST, _WIDEST_THUMB, _WIDEST_ROLLED = 450, 560, 900
"""The widest that one finger is taken to be: in a slap, of two thumbs, and rolled from nail to nail."""
_SAMPLE = 128
_LEAST_SKIN = 0.3
"""The flow network's certainty over a sample of a pad. Handwriting and smudges have less."""
_ENLARGED = 14
"""Ridge period from which an image is one finger at a higher resolution than was declared."""
_PARALLEL = (0.75, 0.5)
"""Agreement of direction above which ridges are a joint's: anywhere, and below a pad, where a joint is expected."""
_WHOLE_FINGER = 330
"""Least area, in square ridge periods, of a pad that makes a finger of its own where no slap was declared."""
_APART = 26
"""Least distance between two fingers' centres, in ridge periods.

More takes more pairs for one, and less splits scars.
"""
_SPLAY = 10
"""The periods that are taken off for each unit by which two parts' arches point apart, as those of one print do."""
_PAIR = 0.35, 660
"""The least elongation and the greatest width of two fingers that touch all along."""
_SCRAP = 0.5
"""Share of the second largest pad below which a pad is a scrap."""
_MISSING = 1.7
"""Ratio of one space between pads to the other from which it is a missing finger's."""
_DOUBTFUL, _CONTRARY = 0.0, -5.0
"""Bounds on `hand.handedness`, for the declared hand. Raising the first withholds more true hands' positions."""


class Cut(NamedTuple):
    """One finger of a slap, alone on blank paper."""

    image: Grey
    finger: int
    corner: tuple[int, int]
    """The cut's left and top in the slap."""


def split(image: Grey, slap: int, network: FlowNetwork) -> list[Cut]:
    """The fingers of a declared slap, at least one. Raises PoorQualityError, or MismatchError for the other hand."""
    columns, turn, sure = _fingers(patches(image, _LEAST_PATCH), _WIDEST_THUMB if slap == BOTH_THUMBS else _WIDEST)
    skin = ((part for part in hand.joints(column) if _period(image, part, turn, network)) for column in columns)
    pads = [pad for parts in skin for pad in islice(parts, 1)]
    if not pads:
        raise PoorQualityError(f"No finger was found in the {position_name(slap)}.", reason="no_ridges")
    pads = _without_scraps(pads)
    positions = _positions(pads, slap) if sure else None
    return [_cut(image, pad, turn, position) for pad, position in zip(pads, positions or [0] * len(pads), strict=True)]


def split_if_several(image: Grey, network: FlowNetwork) -> list[Cut]:
    """The fingers of an image that plainly holds two or more, and otherwise none."""
    skin = patches(image, _LEAST_PATCH) if max(image.shape) >= _SHORTEST_SIDE else []
    if not skin:
        return []
    places = np.concatenate([patch.places for patch in skin])
    hand_sized = max(np.ptp(places.real), np.ptp(places.imag)) > _WIDEST_ROLLED
    if hand_sized or len(skin) > 1:
        columns, turn, _ = _fingers(skin, _WIDEST if hand_sized and len(skin) > 2 else _WIDEST_ROLLED)
    else:
        columns, turn = _pressed_together(skin[0])
    parts = [(depth, part) for column in columns for depth, part in enumerate(hand.joints(column))]
    pads = [part for depth, part in parts if abs(part.courses.mean()) < _PARALLEL[depth > 0]]
    if len(pads) < 2:
        return []
    periods = [_period(image, pad, turn, network) for pad in pads]
    pads = [pad for pad, period in zip(pads, periods, strict=True) if 0 < _WHOLE_FINGER * period**2 < pad.area]
    if len(pads) < 2 or max(periods) >= _ENLARGED:
        return []
    period = float(np.mean([each for each in periods if each]))
    if len(pads) < 4 and sum(_one_print(*pair, period) for pair in combinations(pads, 2)) >= len(pads) - 1:
        return []
    if len(pads) == 2 and _one_is_residue(image, pads, turn):
        return []
    return [_cut(image, pad, turn, 0) for pad in pads]


def _one_is_residue(image: Grey, pads: list[Patch], turn: complex) -> bool:
    """Whether one of two pads is so faint beside the other that the image is of one touch."""
    samples = [_sample(image, pad, turn) for pad in pads]
    contrasts = [float(cv2.absdiff(sample, cv2.blur(sample, (9, 9))).mean()) for sample in samples]
    return min(contrasts) < FAINT * max(contrasts)


def _pressed_together(patch: Patch) -> tuple[list[Patch], complex]:
    """The halves of a lone patch that may be two fingers side by side, and the turn that lays them so."""
    turn = complex(np.exp(-0.5j * np.angle(patch.elongation)))
    level = patch.turned(turn)
    if abs(patch.elongation) < _PAIR[0] or np.ptp(level.places.real) > _PAIR[1]:
        return [], turn
    if level.arch.imag > 0:
        turn = -turn
    return hand.fingers([patch.turned(turn)], _WIDEST), turn


def _one_print(one: Patch, other: Patch, period: float) -> bool:
    """Whether they are parts of one finger, on either side of a scar, a crease or a faint band."""
    way = other.centre - one.centre
    splay = ((other.arch - one.arch) * abs(way) / way).real
    return abs(way) / period - _SPLAY * splay < _APART


def _fingers(skin: list[Patch], widest: float) -> tuple[list[Patch], complex, bool]:
    """The fingers in the hand's frame, the turn to that frame, and whether it is sure which way up they are."""
    turn, sure = hand.pointing(skin) if skin else (1, False)
    return hand.fingers([patch.turned(turn) for patch in skin], widest), turn, sure


def _without_scraps(pads: list[Patch]) -> list[Patch]:
    """A fifth that is small is a scrap of a joint, or of a neighbouring box on a card."""
    areas = sorted((pad.area for pad in pads), reverse=True)
    return [pad for pad in pads if len(pads) <= 4 or pad.area >= min(areas[3], _SCRAP * areas[1])]


def _period(image: Grey, pad: Patch, turn: complex, network: FlowNetwork) -> float:
    """The period of the ridges in a sample of the pad, or 0 if it is not skin."""
    flow, _ = estimate_flow(normalise(_sample(image, pad, turn)), network)
    return float(np.median(flow.period[flow.mask])) if np.mean(flow.certainty * flow.mask) > _LEAST_SKIN else 0


def _sample(image: Grey, pad: Patch, turn: complex) -> Grey:
    centre = np.average(pad.places, weights=pad.strengths**2) / turn
    top, left = (max(round(at) - _SAMPLE // 2, 0) for at in (centre.imag, centre.real))
    return image[top : top + _SAMPLE, left : left + _SAMPLE]


def _positions(pads: list[Patch], slap: int) -> list[int] | None:
    """The finger positions of the pads from left to right, or None if their order is in doubt."""
    positions = list(SLAPS[slap])
    if slap != BOTH_THUMBS and len(pads) == len(positions) - 1:
        first, second = np.diff([pad.centre.real for pad in pads])
        if max(first, second) > _MISSING * min(first, second):
            del positions[1 if first > second else 2]
    if len(pads) != len(positions):
        return None
    if slap == BOTH_THUMBS:
        return positions
    if not hand.hand_shaped(pads):
        return None
    agreement = hand.handedness(pads) * (1 if slap == RIGHT_SLAP else -1)
    if agreement < _CONTRARY:
        other = "left" if slap == RIGHT_SLAP else "right"
        raise MismatchError(
            f"The {position_name(slap)} shows a {other} hand: use the other hand, correct `finger`, "
            "or declare a mirrored image.",
            reason="wrong_hand",
        )
    return positions if agreement > _DOUBTFUL else None


def _cut(image: Grey, pad: Patch, turn: complex, finger: int) -> Cut:
    places = pad.places / turn
    outline = cv2.convexHull(np.column_stack((places.real, places.imag)).astype(np.int32))
    left, top, width, height = cv2.boundingRect(outline)
    right, bottom = left + width + 2 * CELL, top + height + 2 * CELL
    left, top = max(left - 2 * CELL, 0), max(top - 2 * CELL, 0)
    cut = image[top:bottom, left:right].copy()
    outside = np.ones(cut.shape, np.uint8)
    outline -= (left, top)
    cv2.polylines(cv2.fillConvexPoly(outside, outline, (0,)), [outline], True, (0,), 2 * CELL)
    cut[outside.view(bool)] = np.median(cut[::4, ::4][outside[::4, ::4] > 0]) if outside[::4, ::4].any() else 255
    return Cut(cut, finger, (left, top))
