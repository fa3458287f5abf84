"""Trial runs on a synthetic print, so that every kernel is loaded, and every fault found, before a request comes."""

from functools import cache

import numpy as np

from edged.api.errors import BadRequestError
from edged.core.template import Grey
from edged.engine.probes import Probe
from edged.engine.stopwatch import Stopwatch
from edged.extraction import extractor
from edged.extraction.model import Model
from edged.gallery.parts import Part
from edged.index.cascade import Cascade
from edged.index.columns import Basis
from edged.index.narrowing import Sieve
from edged.index.query import Query
from edged.index.sift import sift
from edged.index.visits import visits
from edged.index.vote import vote
from edged.matching.matcher import Matcher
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
    image = _sample()
    localized(image)
    directional(image, 10)
    template = extractor.extract(image, basis.model)
    probe = Probe.of(template, 0, basis, Stopwatch())
    bare = Probe.of(extractor.from_minutiae(template.minutiae), 0, basis, Stopwatch())
    Matcher.default().scores(probe.record, [probe.record, bare.record])
    _warm_index(probe, basis)


def _warm_index(probe: Probe, basis: Basis) -> None:
    part = Part.of(probe.columns, np.zeros(1, np.int32))
    part = part.followed_by(part).without(np.arange(1))
    rows = part.rows_of(probe.columns.owners)
    Sieve.of(probe.columns, basis, 0.99).passed(part.rows, rows)
    query = Query.of(probe.record, basis.centroids)
    sift(part.lists, visits(query.products, basis.centroids, 1), query.places, np.ones(1, np.bool_), 1, 1)
    vote(query, *part.lists.words(rows))
