"""Two prints as a pair of SVG pictures in one frame, with their corresponding minutiae numbered alike.

Places are complex numbers, x + iy. The markup holds only numbers, so it can go into a page as it is.
"""

import base64
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from edged.core.packing import unpack
from edged.core.template import ANGLE, CELL, Grey, Template, X, Y
from edged.jobs.evaluation.pictures import redrawn
from edged.matching import matcher

Places: TypeAlias = NDArray[np.complex128]

PAIRED = "#0a5fd0"
UNPAIRED = "#b45309"
DARKEST_RIDGE = 120
"""Darkest grey of a ridge: pale enough for marks to stand out, and dark enough to judge the ridges under them."""
EVENED_PIXELS = 8
"""About a ridge's period: the distance over which contrast is levelled."""
MARGIN = 22
USUAL_SIDE = 400
"""Side of the frame for which marks are sized. They are scaled with any other."""
RING = 3.6
TAIL = 11
LABEL = 7.2
"""The radius of a number's disc."""
_OFFSETS = np.outer((15, 22, 30, 40, 52), np.exp(2j * np.pi * np.arange(16) / 16)).ravel()
"""Where a number may stand, from its minutia."""


@dataclass(frozen=True)
class Pair:
    pictures: tuple[str, str]
    paired: int
    minutiae: tuple[int, int]


@dataclass(frozen=True)
class _Side:
    template: Template
    image: Grey | None
    turn: complex = 1
    """With `shift`, takes the template's places into the common frame."""
    shift: complex = 0

    @property
    def places(self) -> Places:
        return _places(self.template) * self.turn + self.shift

    @property
    def headings(self) -> Places:
        return np.asarray(np.exp(1j * (self.template.minutiae[:, ANGLE] + np.angle(self.turn))), complex)

    @property
    def extent(self) -> Places:
        if self.template.field is None:
            return self.places
        rows, columns = np.nonzero(self.template.field.mask)
        return np.append((columns + 0.5 + 1j * (rows + 0.5)) * CELL * self.turn + self.shift, self.places)


def draw_pair(first: bytes, second: bytes, image: Grey | None = None) -> Pair:
    """The first template is turned to lie as the second. Without its `image`, its ridges too are redrawn."""
    templates = unpack(first), unpack(second)
    pairs = matcher.pairs(first, second)
    sides = _Side(templates[0], image, *_alignment(*templates, pairs)), _Side(templates[1], None)
    pairs = pairs[np.argsort(sides[1].places[pairs[:, 1]].imag, kind="stable")]
    extent = np.concatenate([side.extent for side in sides])
    size = max(np.ptp(extent.real), np.ptp(extent.imag), USUAL_SIDE / 2) / USUAL_SIDE
    corner = complex(extent.real.min(), extent.imag.min()) - MARGIN * size * (1 + 1j)
    span = complex(extent.real.max(), extent.imag.max()) + MARGIN * size * (1 + 1j) - corner
    offsets = _label_offsets(sides, pairs, size, corner, span)
    box = f"{corner.real:.0f} {corner.imag:.0f} {span.real:.0f} {span.imag:.0f}"
    left, right = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{box}" role="img" aria-label="A print and its minutiae">'
        f"{_ground(side)}{_marks(side, pairs[:, column].tolist(), offsets, size)}</svg>"
        for column, side in enumerate(sides)
    )
    return Pair((left, right), len(pairs), (len(templates[0].minutiae), len(templates[1].minutiae)))


def _places(template: Template) -> Places:
    return np.asarray(template.minutiae[:, X] + 1j * template.minutiae[:, Y], complex)


def _alignment(moved: Template, fixed: Template, pairs: NDArray[np.intp]) -> tuple[complex, complex]:
    """The turn, scale and shift that bring the paired minutiae closest, by least squares."""
    if len(pairs) < 3:
        return 1, _places(fixed).mean() - _places(moved).mean()
    source, target = _places(moved)[pairs[:, 0]], _places(fixed)[pairs[:, 1]]
    centred = source - source.mean()
    turn = complex(np.vdot(centred, target - target.mean()) / max(np.vdot(centred, centred).real, 1)) or 1
    return turn, target.mean() - turn * source.mean()


def _label_offsets(
    sides: tuple[_Side, _Side], pairs: NDArray[np.intp], size: float, corner: complex, span: complex
) -> list[complex]:
    """For each pair, the nearest spot that in both pictures is clear of the marks and the other numbers."""
    anchors = np.array([side.places[pairs[:, column]] for column, side in enumerate(sides)]) / size
    marks = [np.append(side.places / size, side.places / size + (TAIL - 2) * side.headings) for side in sides]
    crowding = (np.abs(anchors[1, :, None] - anchors[1]) < 40).sum(axis=1)
    labels = np.full(anchors.shape, np.inf, complex)
    for pair in np.argsort(-crowding, kind="stable"):
        cost = np.abs(_OFFSETS)
        for column in range(2):
            spots = anchors[column, pair] + _OFFSETS
            inside = spots - corner / size
            clearance = np.min([inside.real, inside.imag, (span / size - inside).real, (span / size - inside).imag], 0)
            cost += 100 * np.maximum(LABEL - clearance, 0)
            cost += 6 * np.maximum(LABEL + RING + 1 - np.abs(spots[:, None] - marks[column]), 0).sum(axis=1)
            cost += 30 * np.maximum(2 * LABEL + 2 - np.abs(spots[:, None] - labels[column]), 0).sum(axis=1)
        labels[:, pair] = anchors[:, pair] + _OFFSETS[cost.argmin()]
    return list(labels[0] - anchors[0])


def _evened(image: Grey) -> Grey:
    """The image with its ridges as distinct in a smudged or faint part as in the rest, and the background white."""
    grey = image.astype(np.float32)
    relief = grey - cv2.GaussianBlur(grey, (0, 0), EVENED_PIXELS)
    depth = np.sqrt(cv2.GaussianBlur(relief**2, (0, 0), EVENED_PIXELS))
    faintest = max(float(np.percentile(depth, 95)) / 3, 1)
    ink = np.clip((1 - relief / np.maximum(depth, faintest)) / 2.4, 0, 1)
    return np.asarray(255 * (1 - ink * np.minimum(depth / faintest, 1) ** 2), np.uint8)


def _ground(side: _Side) -> str:
    template = side.template
    if side.image is not None:
        image, zoom = _evened(side.image), template.scale
    elif template.field is not None:
        image, zoom = redrawn(template.field), 1.0
    else:
        return ""
    faded = np.interp(image, (0, 255), (DARKEST_RIDGE, 255)).astype(np.uint8)
    encoded = base64.b64encode(cv2.imencode(".jpg", faded, (cv2.IMWRITE_JPEG_QUALITY, 88))[1].tobytes()).decode()
    turn = side.turn * zoom
    origin = side.shift - side.turn * (0.5 + 0.5j)
    matrix = " ".join(f"{part:.4f}" for each in (turn, 1j * turn, origin) for part in (each.real, each.imag))
    return (
        f'<image width="{image.shape[1]}" height="{image.shape[0]}" transform="matrix({matrix})"'
        f' href="data:image/jpeg;base64,{encoded}"/>'
    )


def _marks(side: _Side, paired: list[int], offsets: list[complex], size: float) -> str:
    places, headings = side.places, side.headings

    def mark(index: int, attributes: str, label: str = "") -> str:
        place, start, end = places[index], RING * headings[index], TAIL * headings[index]
        return (
            f'<g {attributes} transform="translate({place.real:.1f} {place.imag:.1f}) scale({size:.2f})">'
            f'<g class="mark"><circle r="{RING}"/>'
            f'<path d="M{start.real:.1f} {start.imag:.1f}L{end.real:.1f} {end.imag:.1f}"/>'
            f"{label}</g></g>"
        )

    alone = (mark(index, 'class="unpaired"') for index in range(len(places)) if index not in paired)
    numbered = (
        mark(index, f'data-pair="{number}"', _label(number, offset))
        for number, (index, offset) in enumerate(zip(paired, offsets, strict=True), 1)
    )
    return (
        '<g fill="none" stroke="currentColor" stroke-linecap="round"'
        ' text-anchor="middle" font-size="8.5" font-weight="600">'
        f'<g color="{UNPAIRED}" stroke-width="1.1">{"".join(alone)}</g>'
        f'<g color="{PAIRED}" stroke-width="1.7">{"".join(numbered)}</g></g>'
    )


def _label(number: int, offset: complex) -> str:
    start = RING * offset / abs(offset)
    x, y = f"{offset.real:.1f}", f"{offset.imag:.1f}"
    return (
        f'<g class="number"><path stroke-width="0.6" d="M{start.real:.1f} {start.imag:.1f}L{x} {y}"/>'
        f'<circle cx="{x}" cy="{y}" r="{LABEL}" fill="currentColor" stroke="#fff" stroke-width="0.8"/>'
        f'<text x="{x}" y="{y}" dy="3" fill="#fff" stroke="none">{number}</text></g>'
    )
