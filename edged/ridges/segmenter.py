"""Watson, Candela and Grother's segmenter (section 3): from a card's box to an upright raster of the last joint."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from edged.api.errors import PoorQualityError
from edged.core.template import Grey

WIDTH = 512
HEIGHT = 480
BLOCK = 8
FACTORS = np.linspace(0.1, 0.9, 17)
FOREGROUND_BLOCKS = (600, 7000)
"""The fewest and most blocks of a print: from a fingertip to a rolled print with its second joint."""
MOST_FOREGROUND = 0.9
"""Greatest share of the image that may be foreground. Taking everything has no transitions, and would always win."""
EROSIONS = 3
TOP_BLOCKS = 12
"""Number of foreground blocks from which a row of the rotated rectangle is the top of the print."""
LEAST_EDGE_POINTS = 5
"""Fewest points of an edge whose slope counts in the mean. A shorter edge says nothing of the slope."""

Blocks = NDArray[np.bool_]


@dataclass(frozen=True)
class Snip:
    """The rectangle to cut out, in the card's pixels."""

    x: float
    y: float
    """`x` and `y` are the rectangle's centre."""
    angle: float
    """The angle of the rectangle's top edge."""


def segment(image: Grey) -> Grey:
    """The paper's input is 832 x 768, but any size will do."""
    return snipped(image, locate(image))


def locate(image: Grey) -> Snip:
    """Steps 1 to 7."""
    blocks = cleaned(foreground(image))
    rows, columns = np.nonzero(blocks)
    # Working from the centroid does what the paper's translation of the map to its middle does.
    row, column = float(rows.mean()), float(columns.mean())
    angle = math.atan(slope(blocks, round(row), round(column)))
    top = top_of(blocks, row, column, angle)
    down = top * BLOCK + HEIGHT / 2
    middle = (BLOCK - 1) / 2
    return Snip(column * BLOCK + middle - down * math.sin(angle), row * BLOCK + middle + down * math.cos(angle), angle)


def foreground(image: Grey) -> Blocks:
    """Step 1: of the thresholds on block minima that give a print's area, the one with the fewest transitions."""
    rows, columns = image.shape[0] // BLOCK, image.shape[1] // BLOCK
    minima = image[: rows * BLOCK, : columns * BLOCK].reshape(rows, BLOCK, columns, BLOCK).min(axis=(1, 3))
    darkest, lightest = int(image.min()), int(image.max())
    most = min(FOREGROUND_BLOCKS[1], MOST_FOREGROUND * minima.size)
    candidates = (minima <= darkest + factor * (lightest - darkest) for factor in FACTORS)
    plausible = [blocks for blocks in candidates if FOREGROUND_BLOCKS[0] <= blocks.sum() <= most]
    if not plausible:
        raise _no_print()
    transitions = [np.diff(blocks, axis=0).sum() + np.diff(blocks, axis=1).sum() for blocks in plausible]
    return np.asarray(plausible[np.argmin(transitions)])


def cleaned(blocks: Blocks) -> Blocks:
    """Step 2: erode, keep the largest blob, and fill what lies between its blocks."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    eroded = cv2.erode(blocks.astype(np.uint8), cross, iterations=EROSIONS)
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(eroded, connectivity=4)
    if count == 1:
        raise _no_print()
    blob = labels == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()

    def between(axis: int) -> Blocks:
        after = np.flip(np.logical_or.accumulate(np.flip(blob, axis), axis), axis)
        return np.asarray(np.logical_or.accumulate(blob, axis) & after)

    return between(0) | between(1)


def slope(blocks: Blocks, row: int, column: int) -> float:
    """Steps 3 to 5: the tangent of the print's clockwise turn, from lines fitted to its left, right and top edges."""
    # A clockwise turn moves the sides left going down, and the top down going right.
    edges = ((blocks, row, -1), (blocks[:, ::-1], row, 1), (blocks.T, column, 1))
    slopes = []
    for turned, middle, sign in edges:
        along, across = left_edge(turned, middle)
        if len(along) >= LEAST_EDGE_POINTS:
            slopes.append(sign * np.polyfit(along, across, 1)[0])
    return float(np.mean(slopes)) if slopes else 0.0


def left_edge(blocks: Blocks, middle: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Step 3: rows and their left-most columns, up and down from the middle until the edge jumps by more than one."""
    leftmost, filled = blocks.argmax(axis=1), np.asarray(blocks.any(axis=1))
    jumps = (np.abs(np.diff(leftmost)) > 1) | ~filled[1:] | ~filled[:-1]
    stretch = np.concatenate([[0], np.cumsum(jumps)])
    rows = np.flatnonzero(stretch == stretch[middle])
    return rows, leftmost[rows]


def top_of(blocks: Blocks, row: float, column: float, angle: float) -> float:
    """Step 6: how many blocks below the centroid the print's top lies, along the rotated rectangle (so negative)."""
    reach = max(blocks.shape)
    down, across = np.meshgrid(
        np.arange(-reach, 1), np.arange(-WIDTH // BLOCK // 2, WIDTH // BLOCK // 2), indexing="ij"
    )
    rows = np.rint(row + down * math.cos(angle) + across * math.sin(angle)).astype(np.intp)
    columns = np.rint(column - down * math.sin(angle) + across * math.cos(angle)).astype(np.intp)
    inside = (rows >= 0) & (rows < blocks.shape[0]) & (columns >= 0) & (columns < blocks.shape[1])
    histogram = (blocks[rows * inside, columns * inside] & inside).sum(axis=1)
    below_the_top_border = (rows >= 0).all(axis=1)
    tops = np.flatnonzero(below_the_top_border & (histogram >= min(TOP_BLOCKS, histogram.max())))
    first = tops[0] if len(tops) else histogram.argmax()
    return float(first - reach - EROSIONS - 0.5)


def snipped(image: Grey, snip: Snip) -> Grey:
    """Step 8. What falls outside the card is white."""
    cosine, sine = math.cos(snip.angle), math.sin(snip.angle)
    turn = np.array([[cosine, -sine], [sine, cosine]])
    corner = np.array([snip.x, snip.y]) - turn @ [(WIDTH - 1) / 2, (HEIGHT - 1) / 2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    raster = cv2.warpAffine(image, np.column_stack([turn, corner]), (WIDTH, HEIGHT), flags=flags, borderValue=[255])
    return np.asarray(raster, np.uint8)


def _no_print() -> PoorQualityError:
    return PoorQualityError("No dark patch of a print's size was found on the card.", reason="no_print")
