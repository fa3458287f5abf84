"""The paper's own path from an image to the 840 vectors, with each choice that its Table 2 compares."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from edged.core.template import Floats, Grey
from edged.pattern.grids import Grid, grid_vectors
from edged.pattern.registration import Directions
from edged.ridges.directional import directional
from edged.ridges.filters import localized
from edged.ridges.ridge_valley import ridge_valley
from edged.ridges.segmenter import segment

FILTERS: dict[str, Callable[[Grey], Grey]] = {
    "none": lambda image: image,
    "localized": localized,
    "directional10": partial(directional, masks=10),
    "directional6": partial(directional, masks=6),
}


@dataclass(frozen=True)
class Pipeline:
    """The defaults are the system that the paper chose."""

    segmented: bool = True
    """Whether to segment. Turn it off for images that are already an upright print and little else."""
    filter: str = "localized"
    registered: bool = True
    grid: Grid = "unequal"

    def __call__(self, image: Grey) -> Floats:
        return grid_vectors(self.directions(image), self.grid, self.registered)

    def directions(self, image: Grey) -> Directions:
        raster = segment(image) if self.segmented else image
        return ridge_valley(FILTERS[self.filter](raster))
