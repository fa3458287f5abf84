"""From patches of skin to the fingers of a hand: which way they point, where they part, and where each pad ends.

Lengths are pixels at 500 dpi. In the hand's frame the fingers point up, towards -y.
"""

import functools
import operator

import cv2
import numpy as np

from edged.core.template import CELL
from edged.extraction.skin import Patch

NARROWEST = 120
"""Least width of a finger, in pixels. A child's little finger is wider."""
_SLIVER = 56
"""Least width that is cut off the side of a patch, such as the edge of a thumb from a card's next box."""
_CLEAR_GAP = 0.5
"""Two fingers have no more skin on the line between them than this share of what the lesser has at its longest."""
_PITCH = 290
"""The usual distance between touching fingers."""
_SLANTS = np.tan(np.radians([0, -6, 6, -13, 13]))
_TURNS = np.exp(1j * np.radians(np.arange(0, 360, 4)))
_ARCH, _LENGTH, _ROW, _USUAL = 3.0, 2.2, 1.6, 0.8
"""Weights of the cues to the hand's direction, beside the comb: arched ridges, long patches, their row, being upright.
"""
_SURE = 0.55
_LEANS = np.exp(1j * np.radians(np.arange(-24, 25)))
_BY_OUTLINE = 0.85
"""How far the pads' outlines are believed about the hand's direction, as fitted on training prints."""
_SNUG = 0.02
"""A lean counts if the boxes around the pads are within about this share of their least area."""
_USUAL_PAD = 70_000
_THICKEST = 370
"""Thickness above which a patch may be two fingers, whose long axis lies across the hand."""
_CREASE = 0.6
"""The share that _CLEAR_GAP is between two fingers, for the crease between a pad and the joint below."""
_PAD_LENGTHS = (0.9, 1.75)
"""Least and greatest length of a pad, in widths of the finger."""
_VOID = 4
"""Cells without skin that end a part however short it is."""
_LEAST_PAD = 125**2
_SPECK = 0.33
"""Share of a finger's largest part below which another part is a speck."""


def pointing(skin: list[Patch]) -> tuple[complex, bool]:
    """The turn to the hand's frame, and whether it is sure which end of the fingers is their tip."""
    weights = [min(patch.area / _USUAL_PAD, 1) for patch in skin]
    arch = np.dot(weights, [patch.arch for patch in skin])
    length = np.dot(weights, [patch.elongation * (_thickness(patch) < _THICKEST) for patch in skin])
    whole = functools.reduce(operator.add, skin)
    # A loop's arch leans, so any turn within 37 degrees of it is as good as another.
    tips = _ARCH * np.minimum(-(arch * _TURNS).imag, 0.8 * abs(arch)) + _USUAL * _TURNS.real
    merit = tips + ((_ROW * whole.elongation - _LENGTH * length) * _TURNS**2).real + np.tile(_combs(whole), 2)
    best = int(merit.argmax())
    return complex(_TURNS[best]), bool(tips[best] > _SURE)


def _thickness(patch: Patch) -> float:
    """The short axis of an ellipse of its area and shape."""
    squashed = abs(patch.elongation)
    return float(np.sqrt(4 / np.pi * patch.area * np.sqrt((1 - squashed) / (1 + squashed))))


def _combs(whole: Patch) -> np.ndarray:
    """For half of the turns, the logarithm of how sharp a comb the skin makes when it is seen from above."""
    turns = _TURNS[: len(_TURNS) // 2]
    places, strengths = whole.places[::7] - whole.centre, whole.strengths[::7]
    bins = (((places * turns[:, None]).real + np.abs(places).max()) / (2 * CELL)).astype(int) + 12
    length = int(bins.max()) + 13
    bins += length * np.arange(len(turns))[:, None]
    profiles = np.bincount(bins.ravel(), np.tile(strengths, len(turns)), length * len(turns)).reshape(-1, length)
    teeth = cv2.GaussianBlur(profiles, (9, 1), 1.5) - cv2.GaussianBlur(profiles, (25, 1), 5)
    return np.asarray(np.log((teeth**2).sum(axis=1) + 1))


def fingers(skin: list[Patch], widest: float) -> list[Patch]:
    """Each finger with its joints, from left to right. A patch over `widest` is parted even where no gap shows."""
    pieces = [piece for patch in skin for piece in _parted(patch, widest) if piece.width >= NARROWEST]
    columns: list[Patch] = []
    for piece in sorted(pieces, key=lambda piece: -piece.area):
        offsets = [abs(piece.centre.real - each.centre.real) / (piece.width + each.width) for each in columns]
        if offsets and min(offsets) < 0.27:
            columns[int(np.argmin(offsets))] += piece
        else:
            columns.append(piece)
    return sorted(columns, key=lambda column: column.centre.real)


def hand_shaped(pads: list[Patch]) -> bool:
    """Whether the inner ones of three or four pads reach further than the outer. Those of a bad split may not."""
    first, *inner, last = (pad.centre for pad in pads)
    return all(((centre - first) / (last - first)).imag < 0 for centre in inner)


def handedness(pads: list[Patch]) -> float:
    """In degrees, how far the last fingertip lies below the first. A right hand has 9, give or take 4.

    `pointing` leans towards the turn that levels the tips, so the pads' own outlines correct it.
    """
    first, last = (complex(pad.centre.real, np.quantile(pad.places.imag, 0.02)) for pad in (pads[0], pads[-1]))
    turned = [pad.places[::3] * _LEANS[:, None] for pad in pads]
    boxes = sum(np.ptp(places.real, axis=1) * np.ptp(places.imag, axis=1) for places in turned)
    lean = np.average(np.angle(_LEANS, deg=True), weights=np.exp((1 - boxes / np.min(boxes)) / _SNUG))
    return float(np.angle(last - first, deg=True) + _BY_OUTLINE * lean)


def joints(finger: Patch) -> list[Patch]:
    """A finger's parts from the top down, without specks. Each ends at a crease, or as far down as a pad can reach."""
    depths = finger.places.imag - finger.places.imag.min()
    profile = _profile(depths, finger)
    shortest, longest = (max(int(share * profile.max()), 1) for share in _PAD_LENGTHS)
    parts, start = [], 0
    while len(skin := np.flatnonzero(profile[start:] > 0)):
        start += int(skin[0])
        gaps = _gaps(profile[start:])[:longest]
        gaps[:shortest] = np.convolve(gaps, np.ones(_VOID))[_VOID - 1 :][:shortest] > 0
        creases = np.flatnonzero(gaps <= max(gaps.min(), _CREASE / 2))
        end = start + max(int(creases[0]), 1) if gaps.min() < _CREASE else start + longest
        parts.append(finger[(depths >= CELL * start) & (depths < CELL * end)])
        start = end
    return [part for part in parts if part.area >= max(_LEAST_PAD, _SPECK * max(each.area for each in parts))]


def _parted(patch: Patch, widest: float) -> list[Patch]:
    if patch.width < NARROWEST + _SLIVER:
        return [patch]
    cuts = []
    for slant in _SLANTS:
        across = patch.places.real + slant * patch.places.imag
        across -= across.min()
        gaps = _gaps(_profile(across, patch))
        places = CELL * (np.arange(len(gaps)) + 0.5)
        gaps[(places < _SLIVER) | (places > across.max() - _SLIVER)] = np.inf
        if gaps.min() > _CLEAR_GAP and patch.width > widest:
            pitch = across.max() / max(round(across.max() / _PITCH), 2)
            gaps += 0.2 * (1 - np.cos(2 * np.pi * places / pitch))
            gaps[(places < pitch / 2) | (places > across.max() - pitch / 2)] = np.inf
        cuts.append((gaps.min() + abs(slant) / 4, across < places[gaps.argmin()]))
    gap, left = min(cuts, key=operator.itemgetter(0))
    if (gap > _CLEAR_GAP and patch.width <= widest) or left.all() or not left.any():
        return [patch]
    return _parted(patch[left], widest) + _parted(patch[~left], widest)


def _profile(distances: np.ndarray, patch: Patch) -> np.ndarray:
    """How many cells of skin lie at each distance, in steps of a cell."""
    fine = np.bincount((distances * (4 / CELL)).astype(int), patch.strengths)
    profile: np.ndarray = np.convolve(fine, np.bartlett(13) * (4 / 6))[8:-4:4]
    return profile


def _gaps(profile: np.ndarray) -> np.ndarray:
    """The profile, against the lower of its peaks on either side."""
    peaks = np.minimum(np.maximum.accumulate(profile), np.maximum.accumulate(profile[::-1])[::-1])
    gaps: np.ndarray = profile / (peaks + 1e-6)
    return gaps
