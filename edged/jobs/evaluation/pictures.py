"""Draws a print's stages, and the paired minutiae of two prints."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from edged.core.packing import unpack
from edged.core.template import ANGLE, CELL, KIND, Grey, Minutiae, RidgeField, Template, X, Y
from edged.matching import matcher

Colour = tuple[int, int, int]
Canvas = NDArray[np.uint8]
"""(height, width, 3)"""
Panel = tuple[str, Canvas]

ENDING: Colour = (213, 62, 0)
BIFURCATION: Colour = (0, 102, 204)
NEUTRAL: Colour = (90, 90, 90)
DARKEST_GROUND = 100
"""Darkest grey under the marks: pale enough for them to stand out, and dark enough to judge the ridges."""
RADIUS = 5
TAIL = 15
MARGIN = 24
GAP = 10
TEXT_HEIGHT = 28
LEAST_PANEL_WIDTH = 220
STAGES_A_ROW = 3
_FRACTION_BITS = 4
"""Fractional bits of a coordinate. OpenCV draws between pixels when given fixed-point coordinates."""


def stages_sheet(stages: dict[str, Grey], template: Template | None, caption: str) -> Image.Image:
    """The grey `stages` in order, then the template's field and minutiae. A refused print has no template."""
    panels = [(name, coloured(picture)) for name, picture in stages.items()]
    if template is not None:
        ground = next(iter(stages.values()), None)
        if template.field is not None:
            panels.append(("ridge field", _flow(_faded(template, ground), template.field)))
        panels.append(("endings (red), bifurcations (blue)", marked(template, ground)))
    return sheet(panels, STAGES_A_ROW, caption)


def marked(template: Template, image: Grey | None) -> Canvas:
    canvas = _faded(template, image)
    for minutia in template.minutiae:
        _mark(canvas, minutia, {1: ENDING, -1: BIFURCATION}.get(int(minutia[KIND]), NEUTRAL))
    return canvas


def pair_sheet(prints: Sequence[bytes], images: Sequence[Grey | None] = (None, None), caption: str = "") -> Image.Image:
    """Two prints side by side, the second turned to lie as the first. Paired minutiae share a colour and a number."""
    templates = [unpack(packed) for packed in prints]
    canvases = [_faded(template, image) for template, image in zip(templates, images, strict=True)]
    first, second = (template.minutiae for template in templates)
    pairs = matcher.pairs(prints[0], prints[1])
    pairs = pairs[np.argsort(first[pairs[:, 0], Y], kind="stable")]
    turn = np.angle(np.exp(1j * (first[pairs[:, 0], ANGLE] - second[pairs[:, 1], ANGLE])).sum())
    panels = []
    for side, (minutiae, angle) in enumerate(((first, 0.0), (second, float(turn)))):
        canvas, placed = _turned(canvases[side], minutiae, angle)
        for minutia in np.delete(placed, pairs[:, side], axis=0):
            _mark(canvas, minutia, NEUTRAL, thickness=1)
        for number, minutia in enumerate(placed[pairs[:, side]], 1):
            _number(canvas, minutia, number)
        panels.append((f"{len(pairs)} of {len(minutiae)} minutiae paired", canvas))
    return sheet(panels, 2, caption)


def redrawn(field: RidgeField) -> Grey:
    """Each pixel blends the plane waves of its four nearest cells."""
    rows, columns = field.period.shape
    y, x = np.indices((rows * CELL, columns * CELL), np.float32) - (CELL - 1) / 2
    darkness = np.zeros(y.shape, np.float32)
    for row_step, column_step in np.ndindex(2, 2):
        row = (y // CELL + row_step).astype(np.intp)
        column = (x // CELL + column_step).astype(np.intp)
        down = y - row * CELL
        across = x - column * CELL
        cell = (row.clip(0, rows - 1), column.clip(0, columns - 1))
        normal = down * np.cos(field.orientation[cell]) - across * np.sin(field.orientation[cell])
        weight = (1 - np.abs(down) / CELL) * (1 - np.abs(across) / CELL) * field.mask[cell]
        darkness += weight * (1 + np.cos(field.phase[cell] + 2 * np.pi * normal / field.period[cell])) / 2
    return np.asarray(255 * (1 - darkness.clip(0, 1)), np.uint8)


def coloured(picture: Grey) -> Canvas:
    return np.dstack([picture] * 3)


def _faded(template: Template, image: Grey | None) -> Canvas:
    """A pale ground at the template's scale: the image, else the field's ridges, else blank."""
    if image is not None and template.scale != 1:
        image = np.asarray(cv2.resize(image, None, fx=template.scale, fy=template.scale), np.uint8)
    if image is None and template.field is not None:
        image = redrawn(template.field)
    if image is None:
        width, height = template.minutiae[:, [X, Y]].max(axis=0).astype(int) + MARGIN
        return np.full((height, width, 3), 245, np.uint8)
    return paled(image)


def paled(image: Grey) -> Canvas:
    return coloured(np.asarray(cv2.normalize(image, image.copy(), DARKEST_GROUND, 255, cv2.NORM_MINMAX), np.uint8))


def _flow(canvas: Canvas, field: RidgeField) -> Canvas:
    """A stroke along the ridges of every second cell, from red where it is doubtful to blue where it is clear."""
    for row, column in 2 * np.argwhere(field.mask[::2, ::2]):
        centre = complex(column + 0.5, row + 0.5) * CELL
        half = 0.8 * CELL * np.exp(1j * field.orientation[row, column])
        clear = float(field.confidence[row, column])
        colour = [doubtful + (sure - doubtful) * clear for doubtful, sure in zip(ENDING, BIFURCATION, strict=True)]
        stroke(canvas, centre, half, colour, 2)
    return canvas


def stroke(canvas: Canvas, centre: complex, half: complex, colour: Sequence[float], thickness: int) -> None:
    cv2.line(canvas, _fixed(centre - half), _fixed(centre + half), colour, thickness, cv2.LINE_AA, _FRACTION_BITS)


def _turned(canvas: Canvas, minutiae: Minutiae, angle: float) -> tuple[Canvas, Minutiae]:
    """The canvas and the minutiae turned by `angle`, and cropped to the minutiae."""
    cosine, sine = np.cos(angle), np.sin(angle)
    rotation = np.array([[cosine, -sine], [sine, cosine]])
    places = minutiae[:, [X, Y]] @ rotation.T
    shift = 2 * MARGIN - places.min(axis=0)
    placed = minutiae.copy()
    placed[:, [X, Y]] = places + shift
    placed[:, ANGLE] += angle
    width, height = (placed[:, [X, Y]].max(axis=0) + 2 * MARGIN).astype(int).tolist()
    turned = cv2.warpAffine(canvas, np.column_stack((rotation, shift)), (width, height), borderValue=(255, 255, 255))
    return np.asarray(turned, np.uint8), placed


def _mark(canvas: Canvas, minutia: Minutiae, colour: Colour, thickness: int = 2) -> None:
    place = complex(minutia[X], minutia[Y])
    heading = np.exp(1j * minutia[ANGLE])
    style = (colour, thickness, cv2.LINE_AA, _FRACTION_BITS)
    cv2.circle(canvas, _fixed(place), RADIUS << _FRACTION_BITS, *style)
    cv2.line(canvas, _fixed(place + RADIUS * heading), _fixed(place + TAIL * heading), *style)


def _number(canvas: Canvas, minutia: Minutiae, number: int) -> None:
    golden_ratio = (1 + 5**0.5) / 2
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(number * golden_ratio % 1, 1, 0.72))
    _mark(canvas, minutia, (red, green, blue))
    behind = complex(minutia[X] - 6, minutia[Y] + 4) - 14 * np.exp(1j * minutia[ANGLE])
    corner = (round(behind.real), round(behind.imag))
    cv2.putText(canvas, str(number), corner, cv2.FONT_HERSHEY_SIMPLEX, 0.4, (red, green, blue), 1, cv2.LINE_AA)


def _fixed(point: complex) -> tuple[int, int]:
    return round(point.real * 2**_FRACTION_BITS), round(point.imag * 2**_FRACTION_BITS)


def sheet(panels: list[Panel], per_row: int, caption: str) -> Image.Image:
    font = ImageFont.load_default(15)
    width = max(LEAST_PANEL_WIDTH, *(canvas.shape[1] for _, canvas in panels)) + GAP
    height = max(canvas.shape[0] for _, canvas in panels) + TEXT_HEIGHT + GAP
    top = TEXT_HEIGHT + GAP if caption else 0
    whole_width = max(min(per_row, len(panels)) * width, round(font.getlength(caption)) + GAP) + GAP
    page = Image.new("RGB", (whole_width, top + -(-len(panels) // per_row) * height), "white")
    pen = ImageDraw.Draw(page)
    pen.text((GAP, GAP), caption, "black", font)
    for index, (title, canvas) in enumerate(panels):
        row, column = divmod(index, per_row)
        pen.text((GAP + column * width, top + row * height + GAP // 2), title, NEUTRAL, font)
        page.paste(Image.fromarray(canvas), (GAP + column * width, top + row * height + TEXT_HEIGHT))
    return page
