"""Draws the pipeline of Watson, Candela and Grother, from the card's box to its 840 vectors."""

import cv2
import numpy as np

from edged.api.errors import PoorQualityError
from edged.core.template import CELL, Floats, Grey
from edged.jobs.evaluation.pictures import BIFURCATION, ENDING, Canvas, Colour, Panel, coloured, paled, stroke
from edged.pattern import grids
from edged.pattern.watson import FILTERS, Pipeline
from edged.ridges import segmenter
from edged.ridges.ridge_valley import ridge_valley

_FILTER_TITLES = {
    "localized": "4.1 localized FFT filter",
    "directional10": "4.2 directional FFT filter, ten masks",
    "directional6": "4.2 directional FFT filter, six masks",
}


def watson_panels(image: Grey) -> tuple[list[Panel], str]:
    """Titled by the paper's sections, and a summary."""
    try:
        snip = segmenter.locate(image)
        panels = _segmenter_panels(image, snip)
        summary = f"The segmenter turned the print by {-np.degrees(snip.angle):.0f} degrees"
    except PoorQualityError:
        snip = segmenter.Snip(image.shape[1] / 2, image.shape[0] / 2, 0)
        panels = []
        summary = "The segmenter, which is made for ink on a card, found no print, so the middle of the image was taken"
    raster = segmenter.snipped(image, snip)
    filtered = {name: FILTERS[name](raster) for name in _FILTER_TITLES}
    pipeline = Pipeline()
    directions = ridge_valley(filtered[pipeline.filter])
    # The grid averages whatever it is given, so the cells' own places come out as those of its vectors.
    cells = (np.moveaxis(np.indices((grids.ROWS, grids.COLUMNS), np.float32)[::-1], 0, -1) + 0.5) * CELL
    places = grids.grid_vectors(cells, pipeline.grid, register=False)
    found = _strokes(paled(raster), cells[::2, ::2], directions[::2, ::2, :2], 0.9 * CELL)
    row, column = grids.core(directions)
    cv2.circle(found, (round((column + 0.5) * CELL), round((row + 0.5) * CELL)), 2 * CELL, ENDING, 2, cv2.LINE_AA)
    vectors = grids.grid_vectors(directions, pipeline.grid)
    return [
        *panels,
        ("3. the upright raster", coloured(raster)),
        *((title, coloured(filtered[name])) for name, title in _FILTER_TITLES.items()),
        ("5. ridge-valley directions after 4.1, and the core", found),
        (
            f"5. the {grids.VECTORS} vectors, registered",
            _strokes(np.full_like(found, 245), places, vectors, 0.7 * CELL),
        ),
    ], summary


def _segmenter_panels(image: Grey, snip: segmenter.Snip) -> list[Panel]:
    blocks = segmenter.foreground(image)
    chosen = _tinted(image, segmenter.cleaned(blocks), BIFURCATION)
    corners = cv2.boxPoints(((snip.x, snip.y), (segmenter.WIDTH, segmenter.HEIGHT), np.degrees(snip.angle)))
    cv2.polylines(chosen, [np.rint(corners).astype(np.int32)], True, ENDING, 2, cv2.LINE_AA)
    return [
        ("input at 500 dpi", coloured(image)),
        ("3. blocks darker than the threshold", _tinted(image, blocks, BIFURCATION)),
        ("3. cleaned, with the rectangle to snip", chosen),
    ]


def _tinted(image: Grey, blocks: segmenter.Blocks, colour: Colour) -> Canvas:
    canvas = paled(image)
    inside = np.nonzero(blocks.repeat(segmenter.BLOCK, 0).repeat(segmenter.BLOCK, 1))
    canvas[inside] = 0.6 * canvas[inside] + 0.4 * np.array(colour)
    return canvas


def _strokes(canvas: Canvas, places: Floats, doubled: Floats, reach: float) -> Canvas:
    """Each is as long as its vector, which is the paper's confidence."""
    for (x, y), (cosine, sine) in zip(places.reshape(-1, 2), doubled.reshape(-1, 2), strict=True):
        if half := reach * np.sqrt(complex(cosine, sine)):
            stroke(canvas, complex(x, y), half, BIFURCATION, 1)
    return canvas
