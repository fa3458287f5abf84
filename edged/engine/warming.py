"""Trial runs on a synthetic print, so that every kernel is loaded, and every fault found, before a request comes."""

from dataclasses import replace
from functools import cache

import numpy as np

from edged.api.errors import BadRequestError
from edged.core import packing, pool
from edged.core.template import Grey, RidgeField
from edged.engine.prints.probes import Probe
from edged.engine.stopwatch import Stopwatch
from edged.extraction import extractor
from edged.extraction.model import Model
from edged.gallery.memory.parts import Part
from edged.gallery.stored_print import StoredPrint
from edged.index.cascade import Cascade
from edged.index.columns import Basis
from edged.index.narrowing import Sieve, passed
from edged.index.query import Query
from edged.index.ranking import Effort, rank
from edged.matching import small
from edged.matching.matcher import Matcher
from edged.matching.repeats import Press, repeat_of
from edged.ridges.directional import directional
from edged.ridges.filters import localized
from edged.synthetic import Finger


@cache
def _sample() -> Grey:
    return Finger(0).impression(0)


def require_fit(cascade: Cascade, model: Model) -> None:
    """Refuses a cascade that would fail on every print, which an empty gallery could not show."""
    template = extractor.extract(_sample(), model)
    description = extractor.describe(template, model)
    try:
        cascade.place([(template, description)])
    except ValueError:
        raise BadRequestError("The cascade was fitted to another model's vectors.", reason="other_model") from None


def warm_up(basis: Basis) -> None:
    for trial in TRIALS:
        trial(basis)


def warm_up_extraction(basis: Basis) -> None:
    Probe.of(extractor.extract(_sample(), basis.model), 0, basis, Stopwatch())


def _images(basis: Basis) -> None:
    image = _sample()
    localized(image)
    directional(image, 10)
    press = Press.of(extractor.extract(image, basis.model), image)
    repeat_of(press, press)


def _bare(basis: Basis) -> Probe:
    """A minutiae record, which needs none of extraction's kernels."""
    minutiae = np.random.default_rng(0).random((30, 5), np.float32) * np.array([300, 300, 6, 0, 1], np.float32)
    return Probe.of(extractor.from_minutiae(minutiae), 0, basis, Stopwatch())


def _patterns(basis: Basis) -> None:
    """Runs the classifier on a plain ridge field, which needs none of extraction's kernels."""
    template = replace(packing.unpack(_bare(basis).template), field=RidgeField(*np.ones((4, 40, 40), np.float32)))
    packing.unpack(Probe.of(template, 0, basis, Stopwatch()).template)


def _matcher(basis: Basis) -> None:
    packed = _bare(basis).template
    Matcher.default().scores(packed, [StoredPrint.from_bytes(StoredPrint(0, 0, 0, 0, "", packed).to_bytes()).template])


def _presses(basis: Basis) -> None:
    small.warm_up(extractor.extract(_sample(), basis.model))


def _index(basis: Basis) -> None:
    pool.warm_up()
    probe = _bare(basis)
    part = Part.of(probe.columns, np.zeros(1, np.int32))
    part = part.followed_by(part).without(np.arange(1))
    rows = part.rows_of(probe.columns.owners)
    query, sieve = Query.of(probe.template, basis.centroids), Sieve.of(probe.columns, basis, 0.99)
    rank([part.shard], [np.ones(1, np.bool_)], query, sieve, basis.centroids, Effort(1, 1, 0))
    passed(sieve, part.shard.sieved, rows)


TRIALS = (_images, _presses, _patterns, _index, _matcher)
"""The trial runs. The first and the last share few kernels, so that two processes can compile from either end."""
