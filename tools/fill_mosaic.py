"""Makes new fingers from real templates, fast: patches of several prints of like flow, inside the outline of one.

A patch brings its ridges, minutiae and descriptors, so no network has to run. The host lends its class and projections.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edged.engine.probes import Probe
from edged.gallery.segment import Stored
from edged.kernels import kernel
from edged.minutiae.descriptors import to_integers, unit
from edged.search import matcher, record
from edged.search.cascade import ANY, LARGEST
from edged.search.columns import Basis, Columns, places
from edged.search.cores import spread
from edged.search.record import CONFIDENCE, ORIENTATION
from edged.search.vote import vote
from edged.template import ANGLE, CELL, MOST_CODES, MOST_MINUTIAE, QUALITY, Description, RidgeField, Template, X, Y

PREFIX = "filler-"
CANVAS = 72
"""Cells on a side. Every donor lies on it with the middle of its mask in the middle."""
PATCHES = 16
"""With far fewer, two made-up prints that share a patch would pass for one finger."""
DONORS = 48
"""The prints of other fingers, nearest to the host by their vectors, that may supply its patches."""
CLUSTERS = 512
JUDGES = 200
PULL = 0.7
VOTE_POWER = 3.5
SCORE_POWER = 9
"""Small patches resemble strangers less than whole prints do. These three make up for that, as `--hardness` shows."""
MOST_TRIES = 3
LAYOUTS = 256
LAYOUT_SPREAD = 11
"""Of the patches' middles, in cells."""
MOST_SHIFT = 1
"""Cells that a patch may be moved by."""
PLACE_JITTER = 0.5
ANGLE_JITTER = 0.02
PROJECTION_JITTER = 2


@dataclass(frozen=True)
class Donor:
    finger: str
    template: Template
    description: Description
    probe: Probe


class Mosaic:
    def __init__(self, donors: Sequence[Donor], basis: Basis, seed: int) -> None:
        self.real = Columns.joined([donor.probe.columns for donor in donors])
        self.qualities = [donor.template.quality for donor in donors]
        self.planes = np.zeros((len(donors), CANVAS, CANVAS, 4), np.float32)
        minutiae = [_lay_out(donor.template, canvas) for donor, canvas in zip(donors, self.planes, strict=True)]
        self.starts = np.cumsum([0, *map(len, minutiae)])
        self.minutiae = np.concatenate(minutiae)
        self.descriptors = _commoner(np.concatenate([donor.description.descriptors for donor in donors]), seed)
        signs = self.descriptors @ basis.model.describer.projections > 0
        self.codes = np.packbits(signs, axis=1).view(np.uint64).ravel()
        vectors = np.stack([donor.description.vector for donor in donors])
        fingers = np.unique([donor.finger for donor in donors], return_inverse=True)[1]
        likeness = np.where(fingers[:, None] == fingers, -np.inf, vectors @ vectors.T)
        spectra = np.fft.fft2(np.exp(2j * self.planes[..., ORIENTATION]) * (self.planes[..., CONFIDENCE] > 0))
        shortlists = [_one_a_finger(np.argsort(-row), fingers)[: 2 * DONORS] for row in likeness]
        self.partners = [_aligned(spectra, host, others) for host, others in enumerate(shortlists)]
        self.weights = _confusability(donors, fingers, basis)
        self.seed = seed
        middles = np.random.default_rng(seed).normal(CANVAS / 2, LAYOUT_SPREAD, (LAYOUTS, 1, 1, PATCHES, 2))
        cells = np.moveaxis(np.mgrid[:CANVAS, :CANVAS], 0, 2)[:, :, None]
        self.layouts = [np.square(cells - middle).sum(axis=3).argmin(axis=2) for middle in middles]

    def batch(self, numbers: range) -> tuple[list[Stored], Columns]:
        """The same numbers always give the same prints."""
        dice = np.random.default_rng([self.seed, numbers.start])
        hosts = dice.choice(len(self.real), len(numbers), p=self.weights)
        columns = self.real[hosts]
        jitter = dice.integers(-PROJECTION_JITTER, PROJECTION_JITTER + 1, columns.projections.shape)
        placed = columns.projections != ANY
        columns.projections[placed] = np.clip(columns.projections + jitter, -LARGEST, LARGEST)[placed]
        prints = []
        for row, (number, host) in enumerate(zip(numbers, hosts, strict=True)):
            template, sources = self._compose(host, dice)
            codes = self.codes[sources[:MOST_CODES]]
            columns.counts[row] = len(codes)
            columns.codes[row, : len(codes)] = codes
            columns.places[row, :, : len(codes)] = places(template.minutiae[: len(codes)])
            packed = record.pack(template, Description(self.descriptors[sources], codes, np.empty(0, np.float32)))
            prints.append(Stored(f"{PREFIX}{number:08}", 0, 0, template.quality, f"{number:032x}", packed))
        return prints, columns

    def _compose(self, host: int, dice: np.random.Generator) -> tuple[Template, NDArray[np.int64]]:
        partners = self.partners[host]
        tries = []
        # Some draws leave bare patches, where a real print of this outline would have had minutiae.
        enough = 0.8 * (self.starts[host + 1] - self.starts[host])
        while len(tries) < MOST_TRIES and not (tries and len(tries[-1][1]) >= enough):
            chosen = partners[np.resize(dice.permutation(len(partners)), PATCHES)]
            shifts = chosen[:, 1:] + dice.integers(-MOST_SHIFT, MOST_SHIFT + 1, (PATCHES, 2))
            layout = self.layouts[dice.integers(LAYOUTS)]
            tries.append(_patch(self.planes, self.minutiae, self.starts, host, chosen[:, 0].copy(), shifts, layout))
        planes, minutiae, sources = max(tries, key=lambda attempt: len(attempt[1]))
        minutiae[:, :3] += dice.normal(0, (PLACE_JITTER, PLACE_JITTER, ANGLE_JITTER), (len(minutiae), 3))
        minutiae[:, :2] = np.maximum(minutiae[:, :2], 0)
        minutiae[:, ANGLE] %= 2 * np.pi
        return Template(minutiae, RidgeField(*planes), self.qualities[host]), sources


def _one_a_finger(order: NDArray[np.int64], fingers: NDArray[np.int64]) -> NDArray[np.int64]:
    return order[np.sort(np.unique(fingers[order], return_index=True)[1])]


def _confusability(donors: Sequence[Donor], fingers: NDArray[np.int64], basis: Basis) -> NDArray[np.float64]:
    """Weights that favour the hosts whom other donors' fingers resemble."""
    real = Columns.joined([donor.probe.columns for donor in donors])
    records = [donor.probe.record for donor in donors]
    rows = np.arange(len(donors))
    judges = rows[:: len(rows) // JUDGES + 1]
    strangers = fingers[judges, None] != fingers
    votes = np.stack([vote(real[[judge]], real, rows) for judge in judges])
    scores = np.stack(spread(lambda judge: matcher.scores(records[judge], records, basis.model), judges.tolist()))
    high_vote, high_score = (
        np.sort(table * strangers, axis=0)[-JUDGES // 25 :].mean(axis=0) for table in (votes, scores)
    )
    weights = high_vote.astype(np.float64) ** VOTE_POWER * high_score.astype(np.float64) ** SCORE_POWER
    return weights / weights.sum()


def _commoner(descriptors: NDArray[np.int8], seed: int) -> NDArray[np.int8]:
    """Draws each descriptor towards the middle of its k-means cluster, where more strangers' descriptors lie."""
    vectors = unit(descriptors.astype(np.float32))
    middles = np.random.default_rng(seed).permutation(vectors)[:CLUSTERS]
    for _ in range(2):
        nearest = np.concatenate([(some @ middles.T).argmax(axis=1) for some in np.array_split(vectors, 50)])
        middles = np.zeros_like(middles)
        np.add.at(middles, nearest, vectors)
        middles = unit(middles)
    return to_integers(unit(vectors + PULL * middles[nearest]))


def _aligned(spectra: NDArray[np.complex64], host: int, others: NDArray[np.int64]) -> NDArray[np.int64]:
    """(DONORS, 3): those whose flow agrees best with the host's, each with the x and y shift at which it does."""
    agreement = np.fft.ifft2(spectra[host] * spectra[others].conj()).real.reshape(len(others), -1)
    shifts = (np.array(np.divmod(agreement.argmax(axis=1), CANVAS)[::-1]) + CANVAS // 2) % CANVAS - CANVAS // 2
    return np.c_[others, shifts.T][np.argsort(-agreement.max(axis=1))[:DONORS]]


def _lay_out(template: Template, canvas: NDArray[np.float32]) -> NDArray[np.float32]:
    """Draws the field on the canvas, and returns the minutiae as they lie there."""
    assert template.field is not None
    rows, columns = np.nonzero(template.field.mask)
    down, across = (round(CANVAS / 2 - cells.mean()) for cells in (rows, columns))
    fits = (np.minimum(rows + down, columns + across) >= 0) & (np.maximum(rows + down, columns + across) < CANVAS)
    planes = np.stack(list(vars(template.field).values()), axis=2)
    canvas[rows[fits] + down, columns[fits] + across] = planes[rows[fits], columns[fits]]
    minutiae = template.minutiae.copy()
    minutiae[:, [X, Y]] += CELL * across, CELL * down
    return minutiae


@kernel
def _patch(planes, minutiae, starts, host, donors, shifts, layout):  # type: ignore[no-untyped-def]
    """The (4, rows, columns) field, its minutiae best first, and where in `minutiae` each came from."""
    inside = planes[host, :, :, CONFIDENCE] > 0
    rows, columns = np.nonzero(inside)
    top, left = rows.min(), columns.min()
    field = np.zeros((4, rows.max() + 1 - top, columns.max() + 1 - left), np.float32)
    for row, column in zip(rows, columns):  # noqa: B905 (numba's zip has no `strict`)
        patch = layout[row, column]
        from_row = (row - shifts[patch, 1]) % CANVAS
        from_column = (column - shifts[patch, 0]) % CANVAS
        for plane in range(4):
            field[plane, row - top, column - left] = planes[donors[patch], from_row, from_column, plane]
    moved = np.empty((len(donors) * MOST_MINUTIAE, 5), np.float32)
    sources = np.empty(len(moved), np.int64)
    count = 0
    for patch in range(len(donors)):
        for source in range(starts[donors[patch]], starts[donors[patch] + 1]):
            column = int(minutiae[source, X] // CELL) + shifts[patch, 0]
            row = int(minutiae[source, Y] // CELL) + shifts[patch, 1]
            if 0 <= row < CANVAS and 0 <= column < CANVAS and inside[row, column] and layout[row, column] == patch:
                moved[count] = minutiae[source]
                moved[count, X] += CELL * (shifts[patch, 0] - left)
                moved[count, Y] += CELL * (shifts[patch, 1] - top)
                sources[count] = source
                count += 1
    best = np.argsort(-moved[:count, QUALITY])[:MOST_MINUTIAE]
    return field, moved[best], sources[best]
