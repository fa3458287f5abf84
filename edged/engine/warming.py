"""Trial runs on a synthetic print, so that every kernel is loaded, and every fault found, before a request comes."""

from functools import cache

import numpy as np

from edged import extraction
from edged.engine.probes import Probe
from edged.engine.stopwatch import Stopwatch
from edged.errors import BadRequestError
from edged.gallery.snapshot import Snapshot
from edged.model import Model
from edged.ridges.directional import directional
from edged.ridges.filters import localized
from edged.search import matcher
from edged.search.cascade import Cascade
from edged.search.columns import Basis
from edged.search.narrowing import narrow
from edged.search.query import Query
from edged.search.scan import scan
from edged.search.vote import vote
from edged.synthetic import Finger
from edged.template import Grey


@cache
def _sample() -> Grey:
    return Finger(0).impression(0)


def require_fit(cascade: Cascade, model: Model) -> None:
    """Refuses a cascade that would fail on every print, which an empty gallery could not show."""
    template = extraction.extract(_sample(), model)
    description = extraction.describe(template, model)
    try:
        cascade.place([(template, description)])
    except ValueError:
        raise BadRequestError("The cascade was fitted to another model's vectors.", reason="other_model") from None


def warm_up(basis: Basis) -> None:
    image = _sample()
    localized(image)
    directional(image, 10)
    template = extraction.extract(image, basis.model)
    probe = Probe.of(template, 0, basis, Stopwatch())
    bare = Probe.of(extraction.from_minutiae(template.minutiae), 0, basis, Stopwatch())
    matcher.scores(probe.record, [probe.record, bare.record], basis.model)
    snapshot = Snapshot.of(basis, [probe.columns])
    snapshot.owned_by(probe.columns.owners)
    narrow(snapshot.parts, probe.columns, basis, 0.99)
    rows = np.arange(1)
    query = Query.of(probe.record, probe.columns, basis.model)
    scan(query, snapshot.parts[0], rows)
    vote(query, snapshot.parts[0], rows)
