"""A print is one touch: ridges that are much fainter than the firm contact beside them were left by an earlier one."""

import cv2
import numpy as np

from edged.api.errors import PoorQualityError
from edged.core.kernels import kernel
from edged.core.maths import ONE
from edged.core.template import Floats, Strength
from edged.core.vectors import nth_least
from edged.ridges.analysis import Ridges, within
from edged.ridges.masks import Mask, main_parts

FAINT = 0.25
"""Share of the firm amplitude below which ridges are faint. More finds stronger residue, and cuts more light parts."""
_LEAST_RESIDUE = 30
"""Cells that are faint, with all their neighbours, before any is cut. Fewer cuts the light rims of more prints."""
_DOUBTFUL = 0.45
"""Share of the firm amplitude below which ridges go with faint ones that they join. Less leaves blotches of residue."""
_FIRM_CELLS, _FIRM_REACH = 12, 2
"""Cells that must reach the firm amplitude, and how far around each.

Less heeds a smaller fingertip, and ruled lines.
"""
_PURE = np.float32(0.5)
"""Purity below which ridges count for less in the firm amplitude.

More ignores more printed text, and more rough skin.
"""
_LEAST_AMPLITUDE, _LEAST_CELLS = 7.5, 30
"""Least amplitude in grey levels, and the cells that must reach it.

More refuses stronger residue, and fainter prints.
"""
_WET = 0.15
"""Extra depth of tone, in firm amplitudes, from which faint ridges are wet or over-inked, and stay."""
_DARK_GROUND = 0.5
"""Extra darkness of the ground, in firm amplitudes, from which the sensor is one whose ridges are light."""
_LEAST_GROUND = 20
"""Cells outside the print from which the ground's tone is read. With fewer, ridges are taken to be dark."""
_BARE_DEPTH, _LEAST_BARE_DEPTH = 3.0, 50.0
"""How far a knuckle's tone lies from the ridges': in firm amplitudes, and in grey levels. Less refuses smudged ink."""
_BARE_REACH = 3
"""Radius in cells around some cell of a knuckle that it must fill. Less takes bold print and blots for knuckles."""
_ROUND = 0.45
"""The share of the circle around it that a knuckle fills. Half a disc fills 0.5, and a margin or a corner less."""
_HOLE_TONES = (50, 245)
"""Range of greys beyond which a round patch is a hole in a card. Wider bounds take more holes for knuckles."""
_GROUND_AT_EDGE, _GROUND_DEPTH = 0.75, 0.3
"""A light patch is a knuckle if so much of the image's edge has the ridges' tone, within this share of its depth.

Otherwise it is paper beside a dark print.
"""


def residue_refusal() -> PoorQualityError:
    return PoorQualityError(
        "This looks like a mark left on the sensor: press again, flat and firmly. If it persists, wipe the sensor.",
        reason="residue",
    )


def one_touch(ridges: Ridges, strength: Strength) -> Ridges:
    """The ridges of the firm contact alone. Raises PoorQualityError if they are all residue."""
    amplitude, purity, tone = strength
    firm, firm_tone = _firm_contact(amplitude, purity, tone)
    if np.count_nonzero(amplitude >= _LEAST_AMPLITUDE) < _LEAST_CELLS or _has_knuckle(strength, firm):
        raise residue_refusal()
    residue = _residue(strength, firm, firm_tone)
    return ridges if residue is None else within(ridges, main_parts(ridges.flow.mask & ~residue))


def _residue(strength: Strength, firm: float, firm_tone: float) -> Mask | None:
    """The cells of each stretch of doubtful ridges that is partly faint, if enough of them are faint in all."""
    doubtful, faint = _faint_cells(strength.amplitude, strength.tone, firm, firm_tone)
    if np.count_nonzero(faint) < _LEAST_RESIDUE:
        return None
    count, stretches = cv2.connectedComponents(doubtful.view(np.uint8))
    return np.asarray((np.bincount(stretches[faint], minlength=count) > 0)[stretches.astype(np.intp)])


def _has_knuckle(strength: Strength, firm: float) -> bool:
    """Whether something round with no ridges presses far harder than the ridges do."""
    cores = _deep_cores(strength.amplitude, strength.tone, max(_BARE_DEPTH * firm, _LEAST_BARE_DEPTH))
    if not cores.any():
        return False
    deep = cv2.dilate(cores.view(np.uint8), np.ones((2 * _BARE_REACH + 1,) * 2, np.uint8))
    for outline in cv2.findContours(deep, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        inside = np.logical_and(cv2.fillPoly(np.zeros_like(deep), [outline], (1,)), deep)
        is_round = inside.sum() > _ROUND * np.pi * (cv2.minEnclosingCircle(outline)[1] + 0.5) ** 2
        if is_round and _HOLE_TONES[0] < np.median(strength.tone[inside]) < _HOLE_TONES[1]:
            return True
    return False


@kernel
def _firm_contact(amplitude: Floats, purity: Floats, tone: Floats) -> tuple[float, float]:
    """The amplitude that the firmest patch of ridges keeps throughout, and that patch's mean tone."""
    least = _least_around(amplitude * np.minimum(purity / _PURE, ONE), _FIRM_REACH).reshape(-1)
    firm = nth_least(least, max(len(least) - _FIRM_CELLS, 0))
    return float(firm), float(tone.reshape(-1)[least >= firm].mean())


@kernel
def _faint_cells(amplitude: Floats, tone: Floats, firm: float, firm_tone: float) -> tuple[Mask, Mask]:
    """The doubtful cells, and those that are faint with all their neighbours."""
    ground = tone.reshape(-1)[amplitude.reshape(-1) == 0]
    dark_ground = len(ground) >= _LEAST_GROUND and nth_least(ground, len(ground) // 2) < firm_tone - _DARK_GROUND * firm
    doubtful, faint = np.empty(tone.shape, np.bool_), np.empty(tone.shape, np.float32)
    for row in range(tone.shape[0]):
        for column in range(tone.shape[1]):
            share, darker = amplitude[row, column] / firm, (firm_tone - tone[row, column]) / firm
            doubtful[row, column] = (share > 0) & (share < _DOUBTFUL) & ((-darker if dark_ground else darker) < _WET)
            faint[row, column] = doubtful[row, column] & (share < FAINT)
    return doubtful, _least_around(faint, 1) > 0


@kernel
def _deep_cores(amplitude: Floats, tone: Floats, least: float) -> Mask:
    """The cells amid others whose tone is `least` from the ridges'. In a smudge with ridges it takes twice that."""
    ridged = tone.reshape(-1)[amplitude.reshape(-1) > 0]
    depth = nth_least(ridged, len(ridged) // 2) - tone
    near, at_edge = -_GROUND_DEPTH * depth.min(), 0
    for edge in (depth[0, :].copy(), depth[-1, :].copy(), depth[:, 0].copy(), depth[:, -1].copy()):
        at_edge += np.sum(np.abs(edge) < near)
    light_counts = at_edge > _GROUND_AT_EDGE * 2 * (tone.shape[0] + tone.shape[1])
    deep = np.empty(tone.shape, np.float32)
    for row in range(tone.shape[0]):
        for column in range(tone.shape[1]):
            away = abs(depth[row, column]) if light_counts else depth[row, column]
            deep[row, column] = away > (2 * least if amplitude[row, column] > 0 else least)
    return _least_around(deep, _BARE_REACH) > 0


@kernel
def _least_around(plane: Floats, reach: int) -> Floats:
    """The least value in the square around each cell. Beyond the plane's edge is zero."""
    rows, columns = plane.shape
    least, down = np.zeros(plane.shape, np.float32), np.empty(columns, np.float32)
    for row in range(reach, rows - reach):
        down[:] = np.inf
        for step in range(2 * reach + 1):
            line = plane[row - reach + step]
            for column in range(columns):
                down[column] = min(down[column], line[column])
        inner = least[row, reach : max(columns - reach, reach)]
        inner[:] = np.inf
        for step in range(2 * reach + 1):
            shifted = down[step:]
            for column in range(len(inner)):
                inner[column] = min(inner[column], shifted[column])
    return least
